"""A repository with its histograms, access logs and load tests: which timer each finds, and what it then advises."""

import json
import re

import pytest

from tests import measurements as m
from tests.discovery.samples import flask_app

TWO_MODELS = """
    from openai import OpenAI

    quick = OpenAI(timeout=20, max_retries=0)
    deep = OpenAI(timeout=20, max_retries=0)

    def title(text):
        return quick.chat.completions.create(model="small", messages=text)

    def answer(text):
        return deep.chat.completions.create(model="large", messages=text)
"""
ONE_MODEL = """
    from openai import OpenAI

    client = OpenAI(timeout={}, max_retries=0)
    client.chat.completions.create(model="large", messages=[], stream={})
"""
NGINX = """
    server {
        location /chat { proxy_pass http://127.0.0.1:8000; proxy_read_timeout 60s; }
        location /search { proxy_pass http://127.0.0.1:8001; proxy_read_timeout 60s; }
    }
"""
INGRESS = """
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {0}
  annotations: {{nginx.ingress.kubernetes.io/proxy-read-timeout: "60"}}
spec:
  rules: [{{http: {{paths: [{{path: /, backend: {{service: {{name: {0}}}}}}}]}}}}]
"""
SLOW, QUICK = m.times(30), m.times(2)


@pytest.fixture
def suggest(repo):
    def suggest(files, log):
        repo.write(files).write({"logs/file": log})
        return repo.cli("suggest", "logs/file", "--config", ".", "--format", "json").json

    return suggest


def changes(report):
    return {key: each["value"] for key, each in report["settings"].items() if each["action"] == "change"}


def actions(report):
    return [each["action"] for each in report["settings"].values()]


def share_over(limit_s, seconds):
    return sum(each > limit_s for each in seconds) / len(seconds)


def test_each_model_finds_the_client_that_asks_it(suggest, repo):
    report = suggest({"app.py": TWO_MODELS}, m.vllm(small=m.times(4), large=SLOW))
    timers = {each["model"]: (each["timers"][0]["name"], each["timers"][0]["by"]) for each in report["series"]}
    assert timers == {"small": ("app-quick-openai", "by its model"), "large": ("app-deep-openai", "by its model")}
    assert repo.check("--logs", "logs").errors == [("healthy_jobs", "app.py:4")]
    assert "It goes to app-deep-openai, by its model." in repo.cli("suggest", "logs").text


def test_a_guess_among_several_clients_warns_and_changes_nothing(suggest, repo):
    app = TWO_MODELS.replace('"small"', "text.model").replace('"large"', "text.model").replace("20", "900", 1)
    assert changes(suggest({"app.py": app}, m.vllm(large=SLOW))) == {}
    checked = repo.check("--logs", "logs")
    assert (checked.errors, "These may be another client's calls" in checked.said) == ([], True)

    told = '[check]\nsources = ["."]\n[timers.app-deep-openai]\nmatch = ["large"]\n'
    assert list(changes(suggest({"fleet.toml": told}, m.vllm(large=SLOW)))) == ["timers.app-deep-openai.timeout"]


def test_a_route_that_is_given_to_a_server_leaves_the_clients_alone(suggest):
    told = '[check]\nsources = ["."]\n[timers.Procfile-gunicorn]\nmatch = ["/chat*"]\n'
    files = {"app.py": flask_app("timeout=10, max_retries=0"), "Procfile": "web: gunicorn app:app", "fleet.toml": told}
    changed = changes(suggest(files, m.nginx(SLOW)))
    assert ("timers.Procfile-gunicorn.timeout" in changed, [each for each in changed if "openai" in each]) == (True, [])


def test_each_route_finds_its_location_and_the_new_limit_is_written(suggest, repo):
    log = m.nginx(SLOW, "/chat/17", limit_s=60) + m.nginx(m.times(12), "/search") + m.nginx(QUICK, "/health")
    report = suggest({"nginx.conf": NGINX}, log)
    (limit_s,) = changes(report).values()
    assert share_over(limit_s, SLOW) < 0.01 < share_over(60, SLOW)
    assert repo.check("--logs", "logs").errors == [("healthy_jobs", "nginx.conf:2")]

    assert "they were still at work after 1 min" in repo.check("--logs", "logs").said
    assert repo.cli("suggest", "logs", "--write", ".").code == 0
    assert f"8000; proxy_read_timeout {limit_s:g}s;" in (repo.path / "nginx.conf").read_text()
    assert repo.check("--logs", "logs").errors == []
    assert not changes(suggest({}, log))


def test_each_upstream_finds_its_ingress(suggest, repo):
    files = {f"{name}.yaml": INGRESS.format(name) for name in ("chat", "shop")}
    suggest(files, m.ingress(SLOW, "prod-chat-80", "/ask", 60) + m.ingress(QUICK, "prod-shop-80", "/ask"))
    assert repo.check("--logs", "logs").errors == [("healthy_jobs", "chat.yaml:5")]


@pytest.mark.parametrize(("left_after_s", "errors"), [(60, 1), (0.5, 0)])
def test_a_499_is_a_cut_off_only_at_a_limit(repo, left_after_s, errors):
    left = m.nginx([90] * 150, limit_s=left_after_s, timed_out=499)
    repo.write({"nginx.conf": NGINX, "a.log": m.nginx([each for each in SLOW if each < 60][:1000]) + left})
    assert len(repo.check("--logs", "a.log").errors) == errors


def test_what_looks_like_hangs_raises_no_limit_and_is_a_warning(suggest, repo):
    assert changes(suggest({"nginx.conf": NGINX}, m.nginx([*QUICK, *[600] * 60], limit_s=60))) == {}
    assert "They are hangs or a slower kind of work" in repo.check("--logs", "logs").said


def test_dockers_own_log_file_is_refused_with_the_way_to_save_its_text(repo):
    rows = ({"log": line, "stream": "stdout", "time": "2026-01-01T00:00:00Z"} for line in m.nginx(SLOW).splitlines())
    result = repo.write({"a-json.log": "\n".join(map(json.dumps, rows))}).cli("suggest", "a-json.log")
    assert (result.code, "docker logs" in result.text) == (2, True)


def test_users_who_leave_at_any_time_were_not_cut_off(repo):
    left = "".join(m.nginx([99], limit_s=each, timed_out=499) for each in m.times(6, 100))
    repo.write({"nginx.conf": NGINX, "a.log": m.nginx(QUICK) + left})
    assert repo.check("--logs", "a.log").data["findings"] == []


def test_no_log_lowers_a_proxys_limit(suggest):
    assert changes(suggest({"nginx.conf": NGINX}, m.nginx(m.times(0.1)))) == {}


@pytest.mark.parametrize(
    "slow",
    [
        m.nginx(m.times(90, 25), "/chat/report", 60),
        "".join(m.nginx(m.times(45, 20, seed=ord(each)), f"/chat/{each}/run", 60) for each in "abcdefgh"),
        m.nginx(SLOW, "/chat/docs/summarize", 60).replace(" 504 ", " 502 "),
    ],
    ids=["rare", "spread over paths", "named like no work"],
)
def test_a_slow_route_is_not_hidden_by_a_busy_one(suggest, repo, slow):
    assert min(changes(suggest({"nginx.conf": NGINX}, m.nginx(QUICK) + slow)).values()) > 90
    assert repo.check("--logs", "logs").errors == [("healthy_jobs", "nginx.conf:2")]


def test_a_model_that_has_only_timeouts_counts(suggest, repo):
    quick = m.dump("litellm_llm_api_latency_metric", (1, 5, 30), ({"requested_model": "small"}, QUICK))
    failures = 'litellm_deployment_failure_responses_total{requested_model="large",exception_status="408"} 400\n'
    suggest({"app.py": TWO_MODELS}, quick + failures)
    assert repo.check("--logs", "logs").errors == [("healthy_jobs", "app.py:4")]


def test_a_streams_whole_time_is_not_its_silence(suggest, repo):
    report = suggest({"nginx.conf": NGINX}, m.nginx(m.times(90)))
    checked = repo.check("--logs", "logs")
    assert (changes(report), checked.errors) == ({}, [])
    assert "taken for streams, whose silences were not measured" in checked.said


@pytest.mark.parametrize(("median_s", "found"), [(10, []), (90, ["in_doubt"])])
def test_the_time_to_its_headers_does_not_show_later_silences(repo, median_s, found):
    repo.write({"nginx.conf": NGINX, "a.log": m.nginx(m.times(median_s), ending="rt={:.3f} uht=0.500")})
    assert [each["rule"] for each in repo.check("--logs", "a.log").data["findings"]] == found


@pytest.mark.parametrize(("streams", "errors"), [(True, 0), (False, 1)])
def test_a_client_that_streams_is_judged_by_the_first_token(repo, streams, errors):
    first = m.dump("vllm:time_to_first_token_seconds", (1, 5, 20), ({"model_name": "large"}, QUICK))
    repo.write({"app.py": ONE_MODEL.format(40, streams), "metrics": m.vllm(large=SLOW) + first})
    assert len(repo.check("--logs", "metrics").errors) == errors


def test_a_limit_inside_a_bucket_is_a_warning_and_is_raised_past_its_end(suggest, repo):
    report = suggest({"app.py": ONE_MODEL.format(100, False)}, m.vllm(large=[*[20.0] * 1900, *[65.0] * 100]))
    checked = repo.check("--logs", "logs")
    assert (checked.errors, len(checked.warnings)) == ([], 1)
    assert "too coarse there: it says only that 5% took between 1 min and 2 min" in checked.said
    assert min(changes(report).values()) > 120


def test_buckets_that_end_too_soon_give_no_value(suggest, repo):
    log = m.dump(m.VLLM, (1, 5, 10), ({"model_name": "large"}, m.times(8)))
    assert actions(suggest({"app.py": ONE_MODEL.format(300, False)}, log)) == ["none"]
    assert "The buckets end too soon" in repo.check("--logs", "logs").said


def test_a_histogram_without_its_cut_offs_does_not_vouch_for_the_limit_that_made_them(suggest, repo):
    log = m.vllm(large=[each for each in SLOW if each < 60])
    assert actions(suggest({"app.py": ONE_MODEL.format(60, False)}, log)) == ["none"]
    assert "has only the calls that finished" in repo.check("--logs", "logs").said
    (lowered_s,) = changes(suggest({"app.py": ONE_MODEL.format(3000, False)}, log)).values()
    assert share_over(lowered_s, SLOW) < 0.01


def test_a_sweep_is_judged_by_its_hardest_run(suggest):
    report = suggest({"app.py": ONE_MODEL.format(20, False)}, m.guidellm(QUICK, SLOW, QUICK, model="large"))
    assert [each["name"][-6:-1] for each in report["series"] if each["timers"][0]["judged"]] == ["run 2"]
    assert share_over(*changes(report).values(), SLOW) < 0.01


def test_too_few_calls_are_an_error_that_counts_them(repo):
    result = repo.write({"app.py": TWO_MODELS, "a": m.vllm(large=QUICK[:3])}).cli("check", ".", "--logs", "a")
    assert (result.code, "the logs have 3 calls of large (vLLM)" in result.text) == (2, True)


def test_with_no_timer_at_all_the_cut_offs_come_first(cli, write):
    result = cli("suggest", write("a.log", m.nginx(SLOW, limit_s=60)))
    assert "7.6% of POST /chat (nginx) were cut off, by a limit that was not given" in result.text


def test_a_declared_timer_takes_the_series_that_it_matches(check_timers, write):
    write("metrics", m.vllm(small=QUICK, large=SLOW))
    timers = {name: {"timeout": 20, "match": [name]} for name in ("small", "large")}
    report = check_timers(timers, "--logs", "metrics").json
    errors = [each["setting"] for each in report["findings"] if each["severity"] == "error"]
    assert errors == ["timers.large.timeout"]


def test_declared_percentiles_lower_a_limit_to_no_less_than_twice_the_last(cli, write):
    takes = '{ dist = "percentiles", p50 = 20, p95 = 40, p99 = 50 }'
    write("fleet.toml", f'supervisor = "own"\n[timers.model]\ntimeout = 900\ntakes = {takes}\n')
    assert changes(cli("suggest", "--format", "json").json) == {"timers.model.timeout": 100}


def test_counting_the_calls_over_one_limit_agrees_with_a_replay(check_timers, write):
    def cut_off(timers):
        findings = check_timers(timers, "--logs", "a.log").json["findings"]
        (said,) = [each["message"] for each in findings if each["rule"] == "healthy_jobs"]
        return float(re.search(r"([\d.]+)% of healthy jobs", said)[1])

    write("a.log", m.ollama(SLOW))
    alone = {"model": {"timeout": 60}}
    replayed = {"job": {"timeout": 9000}, "model": {"timeout": 60, "inside": "job"}}
    assert [cut_off(alone), cut_off(replayed)] == pytest.approx([100 * share_over(60, SLOW)] * 2, abs=0.2)


def test_a_declared_percentile_that_equals_its_limit_was_cut_off(cli, write):
    takes = '{ dist = "percentiles", p50 = 20, p95 = 50, p99 = 60 }'
    config = write("fleet.toml", f'supervisor = "own"\n[timers.model]\ntimeout = 60\ntakes = {takes}\n')
    assert "Its last percentile equals it" in cli("check", config).text
    assert min(changes(cli("suggest", "--format", "json", "--write", config).json).values()) >= 180
    assert not changes(cli("suggest", "--format", "json").json)
