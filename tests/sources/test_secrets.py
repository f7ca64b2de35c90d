"""No text of an env file or a manifest is printed, unless it is the parsed value of a timer or a setting."""

import base64
import json

import pytest

from tests.timers import config_text, deployment

WORD, DIGITS = "sk-hunter2", "48151623"
PEM_LINE = "MIIEvQIBADANBgkqhkiG9w0s1TimeBAQEFAASC"
CONFIG = config_text(
    {"pod": {"preset": "kubernetes-grace"}, "model": {"inside": "pod", "timeout": 30}},
    env={"LLM_TIMEOUT": "timers.model.timeout", "LLM_RETRIES": "timers.model.retries"},
)
REFUSED = {
    "two on a line": ("a.env", f"LLM_TIMEOUT=30 API_KEY={WORD}\n"),
    "a count on such a line": ("a.env", f"LLM_RETRIES=3 {WORD}\n"),
    "a text on such a line": ("a.env", f"NATS_USER=bob NATS_PASS={WORD}\n"),
    "a prompt on such a line": ("a.env", f"CALIBRATE_WATCH_IDLE_TEXT=Go on GH_TOKEN={WORD}\n"),
    "an unclosed quote": ("a.env", f'LLM_TIMEOUT="30\nAPI_KEY={WORD}"\n'),
    "an unclosed quote in a text": ("a.env", f'NATS_USER="bob\n{WORD}"\n'),
    "a quote that never closes": ("a.env", f'LLM_TIMEOUT="30\nAPI_KEY={WORD}\n'),
    "the wrong value": ("a.env", f"LLM_TIMEOUT={WORD}\n"),
    "a number out of range": ("a.env", f"LLM_TIMEOUT={DIGITS}000\n"),
    "a reference": ("a.env", f"KEY={WORD}\nLLM_TIMEOUT=$KEY\n"),
    "a choice": ("a.env", f"CALIBRATE_NATS_DELIVERY={WORD}\n"),
    "a pattern": ("a.env", f"CALIBRATE_WATCH_PROMPT_PATTERN=(?P<{WORD}>)\n"),
    "a list of Compose": ("c.yml", f"services:\n  a:\n    environment:\n      - LLM_TIMEOUT=30\n        KEY={WORD}\n"),
    "a field": ("k.yml", deployment({"LLM_TIMEOUT": 30}, pod=f"terminationGracePeriodSeconds: {WORD},")),
}
SECRET_NAMES = [
    "ONE_TIME_TOKEN",
    "ONE_TIME_CODE",
    "RETRY_PIN",
    "API_RETRY_KEY",
    "oneTimeOtp",
    "LEASE_ID",
    "TIME_BASED_MFA",
]
UNLISTED = {
    **{name: ("a.env", f"LLM_TIMEOUT=30\n{name}={DIGITS}\n") for name in SECRET_NAMES},
    "a reference": ("a.env", f"LLM_TIMEOUT=30\nDB_PASSWORD={DIGITS}\nPOLL_INTERVAL=$DB_PASSWORD\n"),
    "a line of a key": ("a.env", f"LLM_TIMEOUT=30\nKEY=begin\n{PEM_LINE}\n"),
    "an option": ("k.yml", deployment({"LLM_TIMEOUT": 30}, container=f"args: [--one-time-token, '{DIGITS}'],")),
    "a field of its own": ("k.yml", deployment({"LLM_TIMEOUT": 30}, spec=f"oneTimeToken: {DIGITS},")),
}


def leaks(text):
    return [secret for secret in (WORD, DIGITS, PEM_LINE) if secret in text]


@pytest.mark.parametrize("case", REFUSED)
def test_an_error_gives_the_place_and_never_the_text(cli, write, case):
    name, text = REFUSED[case]
    result = cli("check", write("a.toml", CONFIG), write(name, text), "--all")
    assert (result.code, leaks(result.text), f"{name}:" in result.err) == (2, [], True)


@pytest.mark.parametrize("case", UNLISTED)
def test_what_looks_secret_is_never_listed_with_its_value(cli, write, tmp_path, case):
    name, text = UNLISTED[case]
    files = write("a.toml", CONFIG), write(name, text)
    baseline = write(f"old/{name}", text.replace(DIGITS, f"{DIGITS}1"))
    result = cli("check", *files, "--baseline", baseline, "--all", "--html", "a.html")
    assert (result.code, leaks(result.text + (tmp_path / "a.html").read_text())) == (0, [])
    assert cli("init", "--from", name).code == 0
    assert leaks(cli("check", "--all").text) == []


def test_an_ordinary_timer_is_still_listed_with_its_value(cli, write):
    env = write("a.env", "LLM_TIMEOUT=30\nCLAUDE_CODE_IDLE_MS=4500\nKEEPALIVE=75\nPOLL_INTERVAL\n")
    listed = cli("check", write("a.toml", CONFIG), env, "--format", "json").json["unjudged"]
    assert {each["name"]: each["value"] for each in listed}.items() >= {
        ("CLAUDE_CODE_IDLE_MS", "4500"),
        ("KEEPALIVE", "75"),
        ("POLL_INTERVAL", "(not resolved)"),
    }


def store(kind, text):
    value = base64.b64encode(text.encode()).decode() if kind == "Secret" else text
    return json.dumps({"kind": kind, "metadata": {"name": "m"}, "data": {"app.env": value}}) + "\n---\n"


GATE = "CONVERSATION_TIMEOUT"
INSIDE = [f"A=1\n{GATE}=900\nKEY={WORD}", f"export {GATE}='900'", f"{GATE}: 900", f'{{"{GATE}": 900}}', f"-D{GATE}=900"]


@pytest.mark.parametrize("kind", ["ConfigMap", "Secret"])
@pytest.mark.parametrize("text", INSIDE)
def test_a_setting_inside_a_stored_file_is_not_passed_for_another_containers(cli, write, kind, text):
    result = cli("check", write("k.yml", store(kind, text) + deployment({GATE: 120})))
    assert (result.code, leaks(result.text)) == (2, [])
    assert f"k.yml:1: {GATE} is set inside another value" in result.err


def test_it_is_judged_once_it_is_listed_and_a_mere_mention_is_no_setting(cli, write):
    manifest = write("k.yml", store("ConfigMap", INSIDE[0]) + deployment({"A": 1}))
    assert cli("check", manifest, write("a.env", INSIDE[0]), "--seeds", 2).code == 1
    script = (
        f'# {GATE}=900 was too long\necho "{GATE}=${{{GATE}:-900}}"\n{GATE} = int(text)\nRaise {GATE}: see the manual'
    )
    assert cli("check", write("k.yml", store("ConfigMap", script) + deployment({GATE: 120})), "--seeds", 2).code == 0


@pytest.mark.parametrize(
    ("mapped", "other"),
    [("NGINX_PROXY_READ_TIMEOUT", "NGINX_PROXY_SEND_TIMEOUT"), ("APP_MAX_EXECUTION_TIME", "APP_MAX_EXECUTION_STEPS")],
)
def test_a_variable_nearly_matches_only_one_that_is_not_set(cli, write, mapped, other):
    config = write("a.toml", config_text({"job": {}}, env={mapped: "timers.job.timeout"}))
    assert "nearly matches" in cli("check", config, write("a.env", f"{other}=60\n")).text
    assert "nearly matches" not in cli("check", config, write("a.env", f"{other}=60\n{mapped}=60\n")).text
