"""What was not judged, and how a team adopts the check: --strict, --new-only and [waive]."""

from xml.etree import ElementTree

import pytest

from tests.support import OWN, SECRET, findings

TURNS = OWN + "turn.max_tool_calls = 500\n"
WORKER = """
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 3
  template:
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: app
          args: [serve, --timeout, "45", --port=80, --max-retries=2]
          resources: {limits: {cpu: 500m}}
          livenessProbe: {httpGet: {port: 8080}, timeoutSeconds: 1}
          env:
            - {name: LLM_TIMEOUT, value: "600"}
            - {name: ACK, value: 90s}
            - {name: RETRY_URL, value: "https://example.org"}
            - {name: PORT, value: "8080"}
"""


def unjudged(result):
    return {each["name"]: (each["value"], each["was"]) for each in result.json["unjudged"]}


def test_timers_that_stand_for_no_setting_are_listed_and_nothing_else_is(check):
    result = check(a_toml=TURNS + 'watch.poll = 2\nwatch.idle_text = "Go on"', k_yaml=WORKER)
    assert {name: value for name, (value, _) in unjudged(result).items()} == {
        "watch.poll": "2s",
        "LLM_TIMEOUT": "600",
        "ACK": "90s",
        "terminationGracePeriodSeconds": "30",
        "livenessProbe.timeoutSeconds": "1",
        "--timeout": "45",
        "--max-retries": "2",
    }
    headline = check("--format", "table", a_toml=TURNS, k_yaml=WORKER).out.splitlines()[0]
    assert headline.count("6 values not judged; nothing was taken from k.yaml") == 1


def test_a_secret_is_compared_and_never_shown(check, write):
    secret = "kind: Secret\nmetadata: {name: s}\nstringData: {JOB_TIMEOUT: '%d', PASS_TTL: %s}\n---\n"
    pod = "kind: Pod\nspec: {containers: [{name: a, envFrom: [{secretRef: {name: s}}]}]}"
    old = ["--baseline", write("old.toml", TURNS), "--baseline", write("old.yaml", secret % (7771, SECRET) + pod)]
    result = check(*old, a_toml=TURNS, k_yaml=secret % (7772, SECRET) + pod)
    assert "JOB_TIMEOUT" in findings(result, "warning")
    assert "777" not in result.text.replace(str(write("x", "").parent), "")


def test_a_side_that_no_scenario_tests_is_listed(check):
    assert list(unjudged(check(a_toml=OWN + 'health.check_interval = "1m"\nhealth.cooldown = "5h"'))) == [
        "health.check_interval"
    ]


@pytest.mark.parametrize(
    ("toml", "manifest", "name"),
    [
        ("", WORKER.replace('"600"', '"6"'), "LLM_TIMEOUT"),
        ("", WORKER.replace("      terminationGracePeriodSeconds: 30\n", ""), "terminationGracePeriodSeconds"),
        ("watch.poll = 60", WORKER, "watch.poll"),
        ("objectives.max_cut_off = 0.5", WORKER, "objectives.max_cut_off"),
        ("workload.rounds = 3", WORKER, "workload.rounds"),
        ('waive.stopwatch = "later"', WORKER, "waive.stopwatch"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_cannot_be_judged_and_has_changed_warns_and_fails_when_strict(check, write, toml, manifest, name):
    old = ["--baseline", write("old.toml", TURNS), "--baseline", write("old.yaml", WORKER)]
    lenient, strict = (check(*old, *flag, a_toml=TURNS + toml, k_yaml=manifest) for flag in ([], ["--strict"]))
    assert (lenient.code, name in findings(lenient, "warning")) == (0, True)
    assert list(findings(strict)) == [name]


def test_strict_passes_what_has_not_changed(check, write):
    old = ["--baseline", write("old.toml", TURNS), "--baseline", write("old.yaml", WORKER)]
    result = check(*old, "--strict", a_toml=TURNS, k_yaml=WORKER.replace("replicas: 3", "replicas: 9"))
    assert (result.code, unjudged(result)["LLM_TIMEOUT"]) == (0, ("600", "600"))


def test_new_only_spares_old_errors_and_no_new_or_worse_ones(check, write):
    bad = OWN + "turn.max_tool_calls = 100\n"
    options = ["--baseline", write("old.toml", bad)]
    assert check(*options, a_toml=bad).code == 1
    result = check(*options, "--new-only", a_toml=bad)
    assert (result.code, "baseline fails this too" in findings(result, "warning")["turn.max_tool_calls"]) == (0, True)
    assert list(findings(check(*options, "--new-only", a_toml=bad + "turn.stream_timeout = 45"))) == [
        "turn.stream_timeout"
    ]
    assert check(*options, "--new-only", a_toml=bad.replace("100", "5")).code == 1
    assert "needs --baseline" in check("--new-only", a_toml=bad).err


def test_a_waiver_excuses_its_own_rule_alone_and_is_in_every_report(check):
    config = OWN + 'turn.max_tool_calls = 100\n[waive]\nstopwatch = "our turns are short"\n'
    assert check(a_toml=config).code == 0
    for form in ("table", "markdown", "json", "junit"):
        assert "our turns are short" in check("--format", form, a_toml=config).text
    assert "honest_retries" in findings(check(a_toml=config.replace("100", "20")))["turn.max_tool_calls"]
    misspelled = check(a_toml=config.replace("stopwatch", "stop_watch"))
    assert (misspelled.code, "is stopwatch" in findings(misspelled, "warning")["waive.stop_watch"]) == (1, True)


def test_a_rule_of_the_workload_is_waived_by_its_settings_key(check):
    config = OWN + "session.deadline = 60\nworkload.run = 100\n"
    assert check(a_toml=config).code == 1
    assert check(a_toml=config + '[waive]\nsession.deadline = "we want them short"').code == 0


def test_a_new_container_is_not_excused_by_an_old_one(check, write):
    compose = "services:\n  a: {environment: [CONVERSATION_TIMEOUT=900]}\n"
    options = "--baseline", write("old.yml", compose), "--new-only", "--seeds", 2
    result = check(*options, c_yml=compose + "  b: {environment: [CONVERSATION_TIMEOUT=900]}\n")
    assert [each["verdict"] for each in result.json["containers"]] == ["pass", "fail"]


def test_text_that_xml_forbids_is_spelled_out_in_junit(check):
    result = check(
        "--format", "junit", a_toml=OWN + 'turn.max_tool_calls = 100\n[waive]\nstopwatch = "short \\uFFFE turns"\n'
    )
    assert "short \\ufffe turns" in "".join(ElementTree.fromstring(result.out).itertext())
