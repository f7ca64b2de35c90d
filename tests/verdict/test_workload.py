"""The team's workload takes the place of the built-in one, and `check` agrees with `suggest` about it."""

import re
from random import Random

import pytest

from tests.support import OWN, calls_jsonl, checkins_csv, findings, lognormal, sessions_csv, uniform_gaps

TIGHT = OWN + "session.deadline = 600\nturn.max_tool_calls = 25\n"
DECLARED = '[workload]\nrun = { dist = "lognormal", median = "4s" }\nrounds = { dist = "uniform", low = 2, high = 8 }\n'


def workloads(result):
    return {each["workload"] for each in result.json["findings"] if each["severity"] == "error"}


def test_tight_limits_fail_on_the_built_in_workload_which_says_how_to_replace_it(check):
    result = check(a_toml=TIGHT)
    assert (result.code, workloads(result)) == (1, {"built-in"})
    assert "--logs or workload.run" in findings(result)["session.deadline"]
    assert findings(result)["session.deadline"].endswith("It passes with session.deadline = 900s.")
    assert findings(result)["turn.max_tool_calls"].endswith("It passes with turn.max_tool_calls = 150.")


def test_they_pass_on_logs_of_short_jobs_and_against_a_baseline(check, write):
    log, old = (
        write("calls", calls_jsonl(turns=500, rounds=8, silence=0.6)),
        write("old.toml", OWN + "session.deadline = 3600"),
    )
    result = check("--logs", log, "--baseline", old, a_toml=TIGHT)
    assert (result.code, result.json["basis"]) == (0, "observed")


def test_they_pass_on_a_declared_workload_that_they_suit_and_on_no_other(check):
    result = check(a_toml=TIGHT + DECLARED)
    assert (result.code, result.json["basis"]) == (0, "declared")
    result = check(a_toml=TIGHT + DECLARED.replace("4s", "400s"))
    assert (list(findings(result)), workloads(result)) == (["session.deadline"], {"declared"})


def test_logs_come_before_what_is_declared(check, write):
    result = check("--logs", write("runs.csv", sessions_csv(lognormal(600))), a_toml=TIGHT + DECLARED)
    assert workloads(result) == {"observed"}


def test_a_workload_excuses_no_limit_that_is_far_too_slack(check):
    assert check(a_toml=OWN + "turn.stream_timeout = 20\nworkload.silence = 3").code == 0
    assert (
        "stalled_stream"
        in findings(check(a_toml=OWN + 'turn.stream_timeout = "3h"\nworkload.silence = 3'))["turn.stream_timeout"]
    )
    assert check(a_toml=OWN + 'turn.stream_timeout = "1h"\nworkload.silence = "45m"').code == 0


def test_declared_checkins_replace_the_built_in_ones(check):
    rare = OWN + 'gate.timeout = "12m"\n[objectives]\nmax_wait = "20m"\nmax_backup_wait = "30m"\n'
    assert check(a_toml=rare).code == 1
    assert check(a_toml=rare + '[workload]\ncheckins = { dist = "uniform", low = "60m", high = "100m" }').code == 0
    assert workloads(check(a_toml=OWN + 'gate.timeout = 120\nworkload.checkins = "90s"')) == {"declared"}


def test_a_stream_timeout_under_the_logged_silences_fails(check, write):
    log = write("calls", calls_jsonl(turns=500, rounds=3, silence=200))
    assert (
        "On your logs"
        in findings(check("--logs", log, a_toml=OWN + "turn.stream_timeout = 150"))["turn.stream_timeout"]
    )


@pytest.mark.parametrize(
    ("seconds", "severities"), [(90, ["error"]), (120, ["warning"]), (299, ["warning"]), (300, [])]
)
def test_the_stream_timeout_on_the_built_in_workload(check, write, seconds, severities):
    old = write("old.toml", OWN + "turn.stream_timeout = 300")
    found = check("--baseline", old, a_toml=OWN + f"turn.stream_timeout = {seconds}").json["findings"]
    assert [each["severity"] for each in found if each["setting"] == "turn.stream_timeout"] == severities


def test_mending_a_failure_is_no_regression_unless_it_goes_far_past_the_default(check, write):
    old = write("old.toml", OWN + "turn.stream_timeout = 45")
    assert check("--baseline", old, a_toml=OWN + "turn.stream_timeout = 300").code == 0
    assert check("--baseline", old, a_toml=OWN + "turn.stream_timeout = 1500").code == 1


def test_the_value_named_for_a_censored_log_passes(check, write):
    random = Random(0)
    cut = sessions_csv([1e9] * 250 + [random.uniform(30, 290) for _ in range(730)], 300)
    slow = sessions_csv([random.uniform(900, 1500) for _ in range(20)]).partition("\n")[2]
    log = write("runs.csv", re.sub(r"(?m)^[^,]*,", "", cut + slow))
    message = findings(check("--logs", log, a_toml=OWN + "session.deadline = 360"))["session.deadline"]
    value = re.search(r"It passes with session.deadline = (\S+)\.$", message)[1]
    assert check("--logs", log, a_toml=OWN + f'session.deadline = "{value}"').code == 0


@pytest.mark.parametrize("prefix", ["", OWN])
@pytest.mark.parametrize(("gate", "gaps"), [(900, (480, 720)), (120, (75, 105)), (5, (1200, 2400))])
def test_what_suggest_changes_fails_and_what_it_writes_passes(check, cli, write, prefix, gate, gaps):
    logs = [
        write("in.csv", checkins_csv(uniform_gaps(*gaps, 300))),
        write("runs.csv", sessions_csv(lognormal(600), 400)),
    ]
    options = [word for log in logs for word in ("--logs", log)]
    old = f"{prefix}[gate]\ntimeout = {gate}\n[session]\ndeadline = 400\n"
    assert findings(check(*options, old_toml=old)).keys() >= {"gate.timeout", "session.deadline"}
    assert cli("suggest", *logs, "--write", write("new.toml", old)).code == 0
    result = check("new.toml", *options, "--baseline", "old.toml", "--strict")
    assert findings(result) == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workload.runs = 5", "nearest known one is run"),
        ('workload.run = { median = "4s" }', "name the distribution"),
        ('workload.run = { dist = "lognormal" }', "workload.run.median"),
        ('workload.run = "soon"', "is not a duration"),
        ('check.sources = ["nowhere.yaml"]', "nowhere.yaml does not exist"),
        ("check.logs = 5", "a list of paths"),
        ("waive.long_gate = true", "give the reason"),
    ],
)
def test_a_mistake_in_the_plan_is_named_with_its_line(check, text, message):
    result = check(a_toml=f"gate.timeout = 120\n{text}")
    assert (result.code, "a.toml:2" in result.err, message in result.err) == (2, True, True), result.err
