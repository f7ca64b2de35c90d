import base64
import re
from xml.etree import ElementTree

import pytest

from tests.support import OWN, ROOT, SECRET, checkins_csv, findings, uniform_gaps

MANIFEST = f"""
apiVersion: v1
kind: ConfigMap
metadata: {{name: fleet}}
data: {{CONVERSATION_TIMEOUT: "120", NATS_URL: "nats://fleet:4222"}}
---
kind: Secret
metadata: {{name: bus}}
data: {{NATS_PASSWORD: {base64.b64encode(SECRET.encode()).decode()}}}
---
kind: Deployment
metadata: {{name: agents}}
spec:
  template:
    spec:
      containers:
        - name: good
          envFrom: [{{configMapRef: {{name: fleet}}}}, {{secretRef: {{name: bus}}}}]
        - name: slow
          envFrom: [{{configMapRef: {{name: fleet}}}}, {{secretRef: {{name: bus}}}}]
          env:
            - {{name: CONVERSATION_TIMEOUT, value: "900"}}
        - name: proxy
"""


def test_the_defaults_pass_and_say_what_the_verdict_rests_on(cli):
    result = cli("check", ROOT / "scenarios/fleet.toml", "--format", "json")
    assert (result.code, result.json["verdict"], result.json["basis"]) == (0, "pass", "built-in")
    assert "objectives.max_wait" in result.json["assumed"]
    assert "gate.timeout" not in result.json["assumed"]
    assert "not configured" in findings(result, "note")["nats.url"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("gate.timeout", '"900s"'),
        ("gate.timeout", '"5s"'),
        ("watchdog.reminder_interval", '"15m"'),
        ("health.cooldown", "0"),
        ("turn.max_tool_calls", "10"),
        ("session.idle_warning", "10"),
        ("progress.identical_repetition", "500"),
        ("progress.oscillation", "2"),
        ("watchdog.stall_after", '"5s"'),
        ("loops.severe_cooldown", '"1s"'),
        ("turn.stream_timeout", '"90s"'),
        ("session.backend_deadlines.codex", '"30s"'),
    ],
)
def test_a_harmful_value_fails_and_the_value_that_is_named_passes(check, key, value):
    result = check(a_toml=f"{key} = {value}\n")
    assert (result.code, list(findings(result))) == (1, [key])
    assert findings(result)[key].startswith("a.toml:1: ")
    remedy = re.search(rf"It passes with {key} = (\S+)\.$", findings(result)[key])[1]
    assert check("--seeds", 3, a_toml=f'{key} = "{remedy}"\n').code == 0


def test_a_plain_watchdog_passes_with_warnings_and_gets_no_credit(check):
    result = check(a_env="CONVERSATION_TIMEOUT=120\n")
    assert result.code == 0
    assert {"gate.priority_bypass", "gate.max_hold"} <= findings(result, "warning").keys()
    assert result.json["containers"][0]["settings"]["gate.priority_bypass"] == {"value": False, "source": "default"}


def test_files_layer_left_to_right(check):
    assert check(a_env="CONVERSATION_TIMEOUT=900", b_env="CONVERSATION_TIMEOUT=120").code == 0
    assert check(b_env="CONVERSATION_TIMEOUT=120", a_env="CONVERSATION_TIMEOUT=900").code == 1


def test_each_container_is_judged_alone(check):
    result = check(k_yaml=MANIFEST)
    assert {each["name"]: each["verdict"] for each in result.json["containers"]} == {
        "Deployment/agents/good": "pass",
        "Deployment/agents/slow": "fail",
    }
    assert findings(result)["gate.timeout"].startswith("k.yaml:22 (CONVERSATION_TIMEOUT)")


def test_compose_with_an_env_file_and_interpolation(check, write):
    write(".env", "GATE=900")
    write("common.env", "CONVERSATION_TIMEOUT=120")
    compose = (
        "services:\n  a: {env_file: common.env}\n  b:\n    environment:\n      - CONVERSATION_TIMEOUT=${GATE:-120}\n"
    )
    assert [each["verdict"] for each in check(c_yml=compose).json["containers"]] == ["pass", "fail"]


def test_a_teams_own_names_and_units(check):
    mapping = OWN + '[env]\nQUIET_MS = { key = "gate.timeout", unit = "ms" }\n'
    assert check(a_toml=mapping, a_env="QUIET_MS=120000").code == 0
    assert check(a_toml=mapping, a_env="QUIET_MS=900000").code == 1
    assert "passes with QUIET_MS=120000" in findings(check(a_toml=mapping, a_env="QUIET_MS=120"))["gate.timeout"]


def test_seconds_written_for_milliseconds(check):
    assert "looks like seconds" in findings(check(a_env="AGENTIS_CHAT_STREAM_TIMEOUT_MS=120"))["turn.stream_timeout"]


def test_the_password_under_the_wrong_name_is_named_and_never_shown(check):
    reads = OWN + '[nats]\npassword_env = ["NATS_PASS"]\n'
    deployed = f"NATS_URL=nats://fleet\nNATS_PASSWORD={SECRET}\n"
    assert (
        "It sets NATS_PASSWORD: rename that to NATS_PASS"
        in findings(check(a_toml=reads, a_env=deployed))["nats.password_env"]
    )
    assert check(a_toml=reads, a_env=deployed.replace("PASSWORD", "PASS")).code == 0
    assert "not checked" in findings(check(a_env=deployed), "warning")["nats.password_env"]
    assert check(a_env=f"NATS_URL=nats://fleet:{SECRET}@fleet").code == 0


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a_env": "PATH=/bin"}, "nothing to check"),
        ({"a_toml": OWN, "a_env": "QUIET_MS=900000"}, "nothing to check"),
        ({"a_toml": OWN + "objectives.max_wait = 60"}, "nothing to check"),
        (
            {"a_toml": "gate.timeout = 120", "v_yaml": "env:\n  CONVERSATION_TIMEOUT: 900"},
            "v.yaml:2: CONVERSATION_TIMEOUT reaches no",
        ),
        ({"a_toml": "gate.timeout = 120", "c_yml": "include: [more.yml]"}, "the include file more.yml is missing"),
        ({"a_env": "CONVERSATON_TIMEOUT=900"}, "nearly matches CONVERSATION_TIMEOUT"),
        ({"a_env": "CONVERSATION_TIMEOUT=${GATE}"}, "cannot be resolved"),
        ({"a_env": f"NATS_PASS='{SECRET}\n"}, "a.env:1"),
        ({"k_yaml": MANIFEST.partition("---")[2]}, "ConfigMap fleet is in none of the files"),
        ({"k_yaml": f"kind: Secret\nstringData: [{SECRET}"}, "k.yaml:2: not valid YAML"),
        ({"k_yaml": "kind: Pod\nspec:\n\tcontainers: []\n"}, "indent with spaces"),
        ({"k_yaml": "```yaml\nkind: Pod\n```\n"}, "remove the Markdown fence"),
        ({"k_yaml": "kind:\xa0Pod\nspec: {}\n"}, "line 1 has a no-break space"),
    ],
)
def test_what_cannot_be_judged_is_exit_2(check, files, message):
    result = check(**files)
    assert result.code == 2
    assert message in result.err


def test_a_config_map_is_judged_though_its_workload_is_not_given(check):
    other = "kind: Pod\nspec: {containers: [{name: redis, envFrom: [{configMapRef: {name: x, optional: true}}]}]}"
    result = check(
        a_toml=OWN, k_yaml=f"kind: ConfigMap\nmetadata: {{name: f}}\ndata: {{CONVERSATION_TIMEOUT: 900}}\n---\n{other}"
    )
    assert list(findings(result)) == ["gate.timeout"]


def test_what_was_not_seen_is_a_warning(check, write):
    config = OWN + 'nats.password_env = ["NATS_PASS"]\n' + '[env]\nEVERY = "watchdog.reminder_interval"'
    compose = (
        "services:\n  a:\n    ports: !reset []\n    environment: [NATS_URL=nats://fleet, 'NATS_PASS=${NATS_PASS}']"
    )
    warned = findings(check(a_toml=config, c_yml=compose), "warning").keys()
    assert warned >= {"gate.timeout", "watchdog.reminder_interval", "nats.password_env"}
    sessions = write("runs.csv", "outcome,duration\n" + "success,5\n" * 40)
    assert check("--logs", sessions, a_env="CONVERSATION_TIMEOUT=120").json["basis"] == "built-in"


def test_require(check):
    assert list(findings(check("--require", "watchdog.reminder_interval", a_env="CONVERSATION_TIMEOUT=120"))) == [
        "watchdog.reminder_interval"
    ]


def test_a_regression_fails_though_both_configs_meet_the_expectations(check, write):
    old = write("old.env", "CONVERSATION_TIMEOUT=120")
    assert check(a_env="CONVERSATION_TIMEOUT=200").code == 0
    result = check("--baseline", old, a_env="CONVERSATION_TIMEOUT=200")
    assert "is a regression" in findings(result)["gate.timeout"]
    assert any(
        change["verdict"] == "worse" and change["high"] < 0 for change in result.json["containers"][0]["changes"]
    )
    assert check("--baseline", old, a_env="CONVERSATION_TIMEOUT=125").code == 0


def test_logs_add_the_teams_habits_and_thin_ones_are_refused(check, write):
    result = check(
        "--logs", write("busy.csv", checkins_csv(uniform_gaps(75, 105, 200))), a_env="CONVERSATION_TIMEOUT=120"
    )
    assert (result.code, result.json["basis"]) == (1, "observed")
    assert (
        "too thin" in check("--logs", write("thin.csv", checkins_csv([600] * 5)), a_env="CONVERSATION_TIMEOUT=120").err
    )


@pytest.mark.parametrize("prefix", ["", OWN])
@pytest.mark.parametrize(("gate", "code"), [(240, 1), (120, 0)])
def test_on_the_real_log(check, data, prefix, gate, code):
    assert check("--logs", data / "checkins/entire.csv", a_toml=f"{prefix}gate.timeout = {gate}").code == code


def test_a_teams_own_scenarios(check, write):
    write("ours/strict.toml", "seeds = 2\n[expect]\ngate_open_share = { min = 0.85 }\n")
    write("ours/fleet.toml", "[gate]\ntimeout = 120\n")
    assert (
        "passes with CONVERSATION_TIMEOUT=60"
        in findings(check("--scenarios", "ours", a_env="CONVERSATION_TIMEOUT=120"))["gate.timeout"]
    )


@pytest.mark.parametrize("gate", [120, 900])
def test_junit_and_markdown_agree_with_the_exit_status(check, tmp_path, gate):
    result = check("--junit", "out.xml", "--format", "markdown", a_env=f"CONVERSATION_TIMEOUT={gate}")
    assert bool(ElementTree.parse(tmp_path / "out.xml").findall(".//failure")) == bool(result.code) == (gate == 900)
    assert result.out.startswith(f"## calibrate check: {'FAIL' if result.code else 'PASS'}")


@pytest.mark.parametrize("order", [("plain", "polling"), ("polling", "plain")])
def test_each_container_has_its_own_verdict_whatever_their_order(check, order):
    variables = {"plain": "CALIBRATE_GATE_MAX_HOLD=30m", "polling": "CALIBRATE_PROGRESS_POLLING_TOOLS=bash"}
    compose = "services:\n" + "".join(f"  {name}: {{environment: [{variables[name]}]}}\n" for name in order)
    result = check("--seeds", 3, a_toml="supervisor = 'calibrate'", c_yml=compose)
    assert {each["name"]: each["verdict"] for each in result.json["containers"]} == {"plain": "pass", "polling": "fail"}
    assert list(findings(result)) == ["progress.polling_tools"]
