"""Histograms, access logs and load tests, as each product writes them."""

import gzip
import json
from math import inf

import pytest
from prometheus_client.openmetrics.exposition import generate_latest as open_metrics

from calibrate.errors import InputError
from calibrate.logs.measurements import access_log
from calibrate.logs.reader import read_logs
from calibrate.logs.tables import ReadOptions
from tests import measurements as m

SECONDS = [*[2.0] * 90, *[12.0] * 8, 45.0, 70.0]
FILES = {
    "vLLM": (m.vllm(llama=SECONDS), "llama (vLLM)", (40, 50)),
    "query": (m.query(SECONDS, {"__name__": f"{m.VLLM}_bucket", "model_name": "llama"}), "llama (vLLM)", (40, 50)),
    "nginx": (m.nginx(SECONDS), "POST /chat (nginx)", (45, 45)),
    "ingress": (m.ingress(SECONDS, "prod-app-80"), "POST /chat to prod-app-80 (ingress-nginx)", (45, 45)),
    "ALB": (m.alb(SECONDS), "POST /chat to agents (ALB)", (45, 45)),
    "Ollama": (m.ollama(SECONDS), "POST /api/chat (Ollama)", (45, 45)),
    "Locust": (m.locust(SECONDS), "POST /chat (Locust, file)", (44.5, 70)),
    "k6": (m.k6(SECONDS), "all requests (k6, file)", (12, 70)),
    "GuideLLM": (m.guidellm(SECONDS), "llama (GuideLLM, file, run 1)", (12, 70)),
}
SAVED = {
    "as it is": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "a mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def series(write):
    return lambda text, **options: read_logs([write("file", text)], ReadOptions(**options)).series


@pytest.fixture
def refusal(series):
    def refusal(text):
        with pytest.raises(InputError) as raised:
            series(text)
        return str(raised.value)

    return refusal


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("product", FILES)
def test_each_gives_its_calls_and_an_interval_around_their_p99(series, product, saved):
    text, name, p99 = FILES[product]
    (only,) = series(SAVED[saved](text))
    assert (only.name, only.calls, only.succeeded.around(0.99)) == (name, 100, pytest.approx(p99))


def test_open_metrics_with_exemplars(series):
    text = open_metrics(m.registry_of(m.VLLM, m.VLLM_BUCKETS, ({"model_name": "a"}, SECONDS))).decode()
    (only,) = series(text.replace("} 90.0\n", '} 90.0 # {trace_id="0a1b"} 1.9 1772442000.0\n'))
    assert (only.calls, only.succeeded.around(0.5)) == (100, (1.5, 2))


def test_the_last_bucket_is_open(series):
    (only,) = series(m.dump(m.VLLM, (1, 10), ({"model_name": "a"}, SECONDS)))
    assert only.succeeded.around(0.95) == (10, inf)


def test_litellms_keys_and_teams_are_added_up_and_its_timeouts_are_counted(series):
    observed = [({"requested_model": "gpt", "hashed_api_key": key}, SECONDS) for key in ("secret-a", "secret-b")]
    failures = 'litellm_deployment_failure_responses_total{{requested_model="gpt",exception_status="{}"}} 7.0\n'.format
    (only,) = series(m.dump("litellm_llm_api_latency_metric", (5, 60), *observed) + failures(408) + failures(400))
    assert (only.name, only.succeeded.total, only.gave_up.total) == ("gpt (LiteLLM)", 200, 7)


def test_opentelemetry_tells_timeouts_errors_and_tools_apart(series):
    def labels(operation, error=""):
        return {"gen_ai_operation_name": operation, "gen_ai_request_model": "gpt", "error_type": error}

    observed = [(labels("chat"), SECONDS), (labels("chat", "APITimeoutError"), [60]), (labels("chat", "500"), [1, 1])]
    found = series(m.dump("gen_ai_client_operation_duration_seconds", (5, 80), *observed, (labels("embeddings"), [1])))
    assert [(each.kind, each.succeeded.total, each.gave_up.total, each.failed.total) for each in found] == [
        ("model", 100, 1, 2),
        ("other", 1, 0, 0),
    ]


def test_an_ingress_histogram_goes_by_service_and_status(series):
    def labels(status):
        return {"ingress": "web", "service": "app", "path": "/", "method": "POST", "status": status}

    observed = [(labels("200"), SECONDS), (labels("504"), [60]), (labels("499"), [30]), (labels("404"), [0.1] * 500)]
    (only,) = series(m.dump("nginx_ingress_controller_request_duration_seconds", (5, 10), *observed))
    assert (only.name, only.calls, only.gave_up.total) == ("POST / to app (ingress-nginx)", 102, 2)


def test_the_bare_results_of_a_query(series):
    (only,) = series(json.dumps(json.loads(m.query(SECONDS, {"model_name": "a"}))["data"]["result"]))
    assert only.calls == 100


@pytest.mark.parametrize("is_bare", [True, False])
def test_a_query_whose_keys_are_in_another_order(series, is_bare):
    results = json.loads(m.query(SECONDS, {"model_name": "a"}))["data"]["result"]
    turned = [{"value": each["value"], "metric": each["metric"]} for each in results]
    answer = {"data": {"result": turned, "resultType": "vector"}, "status": "success"}
    (only,) = series(json.dumps(turned if is_bare else answer, indent=2))
    assert only.calls == 100


def test_rates_stand_for_the_fewest_calls_that_can_give_them(series):
    (only,) = series(m.query(SECONDS * 50, {"model_name": "a"}, scale=1e-5))
    assert (only.calls, only.succeeded.around(0.99)) == (100, (40, 50))


def test_a_range_of_counters_goes_on_over_a_restart(series):
    def result(le, values):
        metric = {"__name__": f"{m.VLLM}_bucket", "le": le}
        return {"metric": metric, "values": [[60 * step, str(each)] for step, each in enumerate(values)]}

    data = {"resultType": "matrix", "result": [result("5", [10, 40, 5]), result("+Inf", [10, 50, 6])]}
    (only,) = series(json.dumps({"status": "success", "data": data}))
    assert only.succeeded.count.tolist() == [45, 11]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (m.vllm(a=SECONDS).replace("+Inf", "9000"), "lacks its last bucket"),
        (m.vllm(a=SECONDS).replace("} 99.0", "} 9.0", 1), "holds fewer calls than the one before"),
        (m.vllm(a=SECONDS).replace("} 99.0", "} many", 1), "is no sample of a metric"),
        (m.dump("python_gc_seconds", (1,), ({"a": "b"}, [1])), "it has python_gc_seconds"),
        (m.query(SECONDS, {}).replace('"le"', '"pod"'), "a quantile alone hides the slowest calls"),
        ('{"status":"error","errorType":"bad_data","error":"parse error"}', "an error of Prometheus"),
        (m.nginx(SECONDS, ending="uct=0.001 uht=0.250"), "add $request_time"),
        (m.nginx(SECONDS, ending=""), "add $request_time"),
        (m.locust(SECONDS).rpartition(",70000,70000")[0], "the row is cut short"),
        (m.k6(SECONDS).replace('"med"', '"med": "a", "p(1)"'), "its fields are not as we know them"),
        ("metric_name,timestamp,metric_value\nhttp_req_duration,1772442000,2000\n", "--summary-export"),
    ],
    ids=lambda each: each[:30],
)
def test_a_file_that_would_mislead_is_refused_with_its_cause(refusal, text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize("percentiles", ["50%,95%,99%", "p50,p95,p99"])
@pytest.mark.parametrize("others", ["User Count,Type,Name,Requests/s", "users,a,b,rps"])
def test_locusts_history_is_never_check_ins(cli, write, percentiles, others):
    rows = "".join(f"{1772442000 + 60 * step},10,,Aggregated,2.5,900,4000,9000\n" for step in range(200))
    result = cli("suggest", write("run_stats_history.csv", f"Timestamp,{others},{percentiles}\n{rows}"))
    assert result.code == 2
    assert "_stats.csv" in result.text


def test_locusts_folder_is_read_by_its_summary(write):
    write("run/a_stats_history.csv", "Timestamp,User Count,Type,Name,Requests/s,50%,95%\n1772442000,1,,All,1,2,3\n")
    logs = read_logs([write("run/a_stats.csv", m.locust(SECONDS)).parent])
    assert (len(logs.checkins), [each.calls for each in logs.series]) == (0, [100])


def test_failures_of_a_load_test_that_end_at_a_round_time_were_cut_off(series):
    (at_a_limit,) = series(m.locust([*[2.0] * 90, *[60.01] * 10], failures=10))
    (elsewhere,) = series(m.locust(SECONDS, failures=10))
    assert (at_a_limit.succeeded.around(0.5)[1] < 3, at_a_limit.gave_up.total > 0) == (True, True)
    assert (elsewhere.failed.total, elsewhere.succeeded.around(1)[1]) == (pytest.approx(10), 70)


def test_what_k6_prints(series):
    (only,) = series(
        "    HTTP\n"
        "    http_req_duration..............: avg=3.1s min=812µs med=900.5ms max=1m10s p(90)=2s p(95)=12s\n"
        "    http_req_failed................: 0.00%  0 out of 100\n"
        "    http_reqs......................: 100    2.5/s\n"
    )
    assert (only.calls, only.succeeded.high.tolist()) == (100, pytest.approx([0.9005, 2, 12, 70]))


def test_the_runs_of_a_sweep_are_kept_apart(series):
    assert [each.succeeded.around(1)[1] for each in series(m.guidellm([1.0] * 50, SECONDS))] == [1, 70]


@pytest.mark.parametrize(
    ("ending", "first_s"),
    [
        ("{0:.3f}", None),
        ('"198.51.100.2" {0:.3f}', None),
        ("0.001 {0:.3f} .", None),
        ('"{0:.3f}" "-"', None),
        ('rt={0:.3f} uct="0.001" uht="0.250" urt="{0:.3f}"', 0.25),
        ("uht=0.010, 0.250 urt=0.010, 0.500 request_time={0:.3f}", 0.25),
    ],
)
def test_the_request_time_is_found_in_any_layout_of_nginx(series, ending, first_s):
    (only,) = series(m.nginx(SECONDS, ending=ending))
    assert only.succeeded.around(1) == (70, 70)
    assert (only.first_output and only.first_output.around(1)[0]) == first_s


@pytest.mark.parametrize("as_lines", [True, False])
def test_nginx_in_json(series, as_lines):
    rows = [{"request": "POST /chat?a=1 HTTP/1.1", "status": "200", "request_time": f"{each:.3f}"} for each in SECONDS]
    (only,) = series("".join(f"{json.dumps(row)}\n" for row in rows) if as_lines else json.dumps(rows, indent=2))
    assert (only.name, only.succeeded.around(1)) == ("POST /chat (nginx)", (70, 70))


def test_the_prefix_and_the_errors_of_a_containers_log_are_passed_over(write):
    error = '2026/03/02 09:00:00 [error] 7#7: *1 upstream timed out, request: "POST /chat HTTP/1.1", host: "a"\n'
    lines = [error, *m.nginx(SECONDS).splitlines(keepends=True)]
    logs = read_logs([write("file", "".join(f"proxy-1  | {line}" for line in lines))])
    assert (logs.skipped, [each.calls for each in logs.series]) == (0, [100])


@pytest.mark.parametrize("written", [m.nginx, m.alb])
def test_a_504_has_the_time_at_which_it_was_cut_off(series, written):
    (only,) = series(written(SECONDS, limit_s=30))
    assert (only.gave_up.total, only.gave_up.around(1)[0]) == (2, pytest.approx(30, abs=0.01))


def test_ids_and_secrets_in_a_path_are_not_kept(series):
    assert series(m.locust(SECONDS, "user:secret@example.org/run/sk-live-SecretSecretSecret"))[0].route == "/run/{id}"
    paths = ("/run/17/ask?key=secret", "/run/0a1b2c3d-secret/ask", "/run/ada@example.org/ask", "/v1/ask")
    assert [each.route for each in series("".join(m.nginx([1], path) for path in paths))] == [
        "/run/{id}/ask",
        "/v1/ask",
    ]


def test_endless_routes_are_bounded(series):
    names = ("".join(chr(ord("a") + int(digit)) for digit in str(number)) for number in range(9000))
    found = series("".join(m.nginx([1], f"/{name}/page") for name in names))
    assert (len(found) < 5000, sum(each.calls for each in found)) == (True, 9000)


@pytest.mark.parametrize("written", [m.nginx, m.alb, m.ollama])
def test_since(series, written):
    (only,) = series(written(SECONDS), since=m.START.timestamp() + 60 * 89.5)
    assert only.calls == 10


def test_a_large_log_is_read_alike_on_several_cores(write, monkeypatch):
    log = write(
        "a.log", m.nginx(SECONDS * 50) + m.nginx([1], ending="(cut) 1.000") + m.nginx(SECONDS * 40, "/ask", limit_s=30)
    )
    monkeypatch.setattr(access_log, "LARGE", 0)
    logs = read_logs([log])
    assert [(each.route, each.calls, each.gave_up.total) for each in logs.series] == [
        ("/chat", 5000, 0),
        ("/ask", 4000, 80),
    ]
    assert "a.log:5001: it is not laid out" in logs.notes[0]


def test_locusts_columns_in_any_order_and_with_points_for_thousands(series):
    (only,) = series("100%;95%;50%;Requests/s;Request Count;Name\n70.000;12.000;2.000;2,5;1.000;/chat\n")
    assert (only.calls, only.succeeded.around(0.95)[1]) == (1000, 12.5)


def test_lines_with_no_time_are_passed_over(series):
    of_uvicorn = 'INFO: 10.0.0.9:5 - "POST /chat HTTP/1.1" 200 OK\n'
    (only,) = series(m.nginx(SECONDS * 200, ending="") + m.nginx(SECONDS).replace("\n", f"\n{of_uvicorn}"))
    assert only.calls == 100


def test_json_after_the_name_of_a_container(series):
    (only,) = series("app-1  | started\n" + 'proxy-1  | {"uri": "/chat", "status": 200, "requestTime": 2.5}\n' * 7)
    assert (only.route, only.calls) == ("/chat", 7)


def test_websockets_are_said_to_be_left_out(write):
    logs = read_logs([write("a.log", m.nginx(SECONDS) + m.nginx([99] * 3, limit_s=60, timed_out=101))])
    assert ([each.calls for each in logs.series], "3 WebSockets" in logs.notes[0]) == ([100], True)


@pytest.mark.parametrize("quoted", [m.nginx([1], ending=""), m.nginx([1]), m.ollama([1]), m.vllm(a=[1])], ids=range(4))
def test_a_table_whose_cells_quote_a_measurement_stays_a_table(write, quoted):
    cell = quoted.replace('"', '""')
    logs = read_logs([write("a.csv", "session,tool,args,result\n" + f'a,bash,cat log,"{cell}"\n' * 5)])
    assert (len(logs.tool_calls), logs.series) == (5, [])


def test_a_rotated_log_is_one_series(write):
    logs = read_logs([write("access.log", m.nginx(SECONDS)), write("access.log.1", m.nginx([5.0] * 7))])
    assert [each.calls for each in logs.series] == [107]
