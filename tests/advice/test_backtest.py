import pytest

from calibrate.config import ProgressSettings
from calibrate.supervision.progress import STREAKS
from tests.support import START, jsonl


def calls(session, gaps, same=False, **more):
    at = START
    return [
        {"session": session, "tool": "t", "args": 0 if same else n, "timestamp": (at := at + gap), **more}
        for n, gap in enumerate(gaps)
    ]


def test_each_limit_is_shown_with_the_call_at_which_it_acts(cli, write):
    rows = calls("fine", [1] * 5) + calls("loop", [1] * 9, True) + calls("quiet", [1, 1, 400]) + calls("many", [1] * 12)
    config = write("c.toml", '[turn]\nmax_tool_calls = 10\n[session]\ndeadline = 600\non_deadline = "kill"\n')
    result = cli(
        "backtest", write("log.jsonl", jsonl(rows + calls("long", [200] * 6))), "--config", config, "--format", "json"
    )
    assert [(run["session"], run["action"], run["detector"], run["call_index"]) for run in result.json["runs"]] == [
        ("fine", "none", None, None),
        ("loop", "stop", "identical_repetition", 4),
        ("quiet", "warn", "idle_warning", 2),
        ("many", "stop", "tool_cap", 9),
        ("long", "stop", "session_deadline", 3),
    ]


def test_a_new_turn_starts_afresh_and_the_wait_for_the_human_is_not_idleness(cli, write):
    rows = [{**row, "turn": n // 3} for n, row in enumerate(calls("chat", [5000, 1, 1] * 4, True))]
    assert cli("backtest", write("log.jsonl", jsonl(rows)), "--format", "json").json["runs"][0]["action"] == "none"


@pytest.mark.parametrize("lowered", [0, 1])
def test_on_public_runs_no_success_is_stopped(cli, write, data, lowered):
    config = write(
        "c.toml", "[progress]\n" + "".join(f"{n} = {getattr(ProgressSettings(), n) - lowered}\n" for n in STREAKS)
    )
    logs = [data / f"tool-calls/{name}.jsonl.gz" for name in ("gemini-swebench", "agents-study", "tau-bench")]
    summary = cli("backtest", *logs, "--config", config, "--format", "json").json["summary"]
    assert (summary["success"]["runs"], summary["success"]["stopped"]) == (471, 0)
    assert summary["failure"]["calls_saved"] >= 300
