import gzip
import json
from collections import Counter

import pytest

from calibrate.errors import InputError
from calibrate.logs.reader import read_logs
from tests.support import SECRET, jsonl
from tests.timers import agent, model, otlp, span, tool

RUN = [model(0, 2), tool(2, 1), agent(0, 5)]


def kinds(logs):
    return Counter(call.kind for call in logs.calls if call.kind != "job")


@pytest.mark.parametrize(
    ("name", "models", "tools", "agents", "sessions"),
    [
        ("traces/kagent-tempo.json", 2, 1, 2, 1),
        ("traces/kagent-jaeger.json", 2, 1, 1, 1),
        ("traces/agento-collector.jsonl", 1, 0, 4, 2),
        ("traces/crewai-enveloped.jsonl.gz", 0, 41, 20, 16),
        ("traces/smolagents-openinference.json", 6, 0, 0, 1),
        ("traces/langfuse.json", 2, 1, 0, 1),
        ("traces/pydantic-ai-synthetic.jsonl.gz", 2762, 2074, 700, 700),
    ],
)
def test_public_traces(data, name, models, tools, agents, sessions):
    logs = read_logs([data / name])
    assert kinds(logs) == Counter(model=models, tool=tools, agent=agents)
    assert logs.counts == {
        "checkins": 0,
        "sessions": sessions,
        "tool_calls": tools,
        "calls": models + tools + agents,
        "skipped": 0,
    }


def test_public_latency_tables(data):
    calls = read_logs([data / "calls/llmperf.csv"]).calls
    assert Counter(call.outcome for call in calls) == {"success": 2306, "failure": 539}
    assert (calls[0].duration_s, calls[0].first_output_s) == pytest.approx((1.528, 0.558), abs=0.001)
    durations = [call.duration_s for call in read_logs([data / "calls/nonobench.csv"]).calls_for_timers()]
    assert (len(durations), round(max(durations))) == (1140, 3601)


def test_the_deadlines_six_runs_are_timeouts_for_health_and_each_run_is_backtested_once(cli, data):
    log = data / "traces/pydantic-ai-synthetic.jsonl.gz"
    overall = cli("health", log, "--now", "2026-12-27", "--format", "json").json["rows"][2]
    assert (overall["sessions"], overall["timeouts"]) == (700, 6)
    assert len(cli("backtest", log, "--format", "json").json["runs"]) == 700


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(otlp(*RUN)),
        json.dumps(otlp(*RUN), indent=2).replace("\n", "\r\n"),
        json.dumps([otlp(each) for each in RUN]),
        "".join(json.dumps(otlp(each), indent=1) for each in RUN),
        "\ufeff" + jsonl(otlp(each) for each in RUN) + "\n\n",
        jsonl({"timestamp": "2026-01-01T00:00:00Z", "data": otlp(each)} for each in RUN),
        jsonl([otlp(*RUN), otlp(*RUN)]),
        json.dumps({"batches": [{"instrumentationLibrarySpans": [{"spans": RUN}]}]}),
        gzip.compress(json.dumps(otlp(*RUN), indent=2).encode()),
    ],
    ids=["one line", "indented", "array", "documents", "lines", "envelopes", "repeated", "tempo", "gzip"],
)
def test_every_wrapping_gives_the_same_run(write, text):
    logs = read_logs([write("a", text)])
    assert [(call.kind, call.duration_s, call.job.kind) for call in logs.calls] == [
        ("model", 2, "agent"),
        ("agent", 5, "agent"),
        ("tool", 1, "agent"),
    ]
    assert [(each.backend, each.duration_s) for each in logs.sessions] == [("gpt", 5)]


def test_a_trace_may_spread_over_files_and_write_its_ids_in_either_case(write):
    files = [write("a", json.dumps(otlp(model(0, 2, parent="AB")))), write("b", json.dumps(otlp(agent(0, 5, id="ab"))))]
    assert [each.duration_s for each in read_logs(files).sessions] == [5]


def test_a_model_call_in_three_spans_is_the_innermost(write):
    spans = [agent(0, 9), model(0, 8, id="x"), model(0, 7, id="y", parent="x"), model(0, 6, parent="y")]
    assert [call.duration_s for call in read_logs([write("a", json.dumps(otlp(*spans)))]).calls] == [9, 6]


@pytest.mark.parametrize(("operation", "models"), [("responses", 1), (" Chat ", 1), ("create_agent", 0)])
def test_the_list_of_operations_is_open(write, operation, models):
    spans = [agent(0, 9), model(0, 1, gen_ai__operation__name=operation)]
    assert kinds(read_logs([write("a", json.dumps(otlp(*spans)))]))["model"] == models


def test_a_name_loses_its_id(write):
    crew = span("Crew_788cc2f4-02cb-4a1b-96ef-cf6f84c3d3d4.go", 0, 1, id="a", openinference__span__kind="AGENT")
    assert read_logs([write("a", json.dumps(otlp(crew)))]).calls[0].name == "Crew_*.go"


def test_a_killed_run_has_no_known_time(write):
    logs = read_logs([write("a", json.dumps(otlp(*RUN[:2])))])
    assert [(each.outcome, each.duration_s) for each in logs.sessions] == [("unknown", None)]
    assert "is missing" in logs.notes[0]


def test_runs_with_no_status_that_pile_up_at_a_round_time_are_timeouts(write):
    times = [5 + number / 10 for number in range(100)] + [60.01, 60.02, 60.03]
    logs = read_logs([write("a", jsonl(otlp(agent(0, took, trace=str(took))) for took in times))])
    assert Counter(each.outcome for each in logs.sessions) == {"success": 100, "timeout": 3}


@pytest.mark.parametrize(("content", "action"), [({}, "none"), ({"input__value": "q", "output__value": "r"}, "stop")])
def test_absent_arguments_are_unknown_and_never_equal(cli, write, content, action):
    spans = [agent(0, 30), *(tool(at, 1, id=f"t{at}", **content) for at in range(20))]
    assert cli("backtest", write("a", json.dumps(otlp(*spans))), "--format", "json").json["runs"][0]["action"] == action


@pytest.mark.parametrize("command", [["suggest", "--all"], ["backtest"], ["health"], ["init", "--from"]])
def test_no_prompt_or_result_reaches_any_output(cli, write, tmp_path, command):
    content = {"input__value": SECRET, "output__value": SECRET, "gen_ai__input__messages": SECRET}
    runs = (
        otlp(
            agent(0, 9, trace=str(n), **content),
            model(0, 1, trace=str(n), **content),
            tool(1, 1, trace=str(n), error=SECRET, **content),
        )
        for n in range(40)
    )
    result = cli(*command, write("a.jsonl", jsonl(runs) + '{"resourceSpans": [{"' + SECRET))
    assert result.code == 0 and "skipped 1 bad row" in result.err
    assert SECRET not in result.text + "".join(path.read_text() for path in tmp_path.glob("*.toml"))


def test_a_document_that_was_cut_short_is_refused_with_its_line(write):
    with pytest.raises(InputError, match=r"a:\d+: not valid JSON"):
        read_logs([write("a", json.dumps(otlp(*RUN), indent=2)[:900])])


def test_spans_that_are_not_about_a_model_are_not_taken_for_anything(write):
    with pytest.raises(InputError, match="none has GenAI, OpenInference or Langfuse attributes"):
        read_logs([write("a", json.dumps(otlp(span("GET /", 0, 1, id="a"))))])


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("name,duration_s\nsearch,1.5\n", ("search", 1.5, "success", None)),
        ("Latencies\n\nModel;Latency (ms);TTFT (ms)\ngpt;1500,5;200\n", ("gpt", 1.5005, "success", 0.2)),
        ("tool,duration_ms,status\nbash,30000,timed out\n", ("bash", 30, "timeout", None)),
        ("model,latency,status_code\ngpt,2,504\n", ("gpt", 2, "timeout", None)),
        ("name,duration_s,outcome\nsearch,2,error\n", ("search", 2, "failure", None)),
        ("duration\n2m\n", ("calls", 120, "success", None)),
    ],
)
def test_a_table_of_calls(write, text, call):
    (read,) = read_logs([write("calls.csv", text)]).calls
    assert (read.name, read.duration_s, read.outcome, read.first_output_s) == pytest.approx(call)


def test_a_table_of_sessions_stays_one_and_serves_as_calls(write):
    logs = read_logs([write("a.csv", "model,duration_s,outcome\ngpt,2,success\n")])
    assert (logs.counts["sessions"], logs.counts["calls"], logs.calls_for_timers()[0].name) == (1, 0, "gpt")
