from math import inf

import pytest

from calibrate.config import load
from calibrate.errors import InputError
from calibrate.model.sources import load_sources
from calibrate.model.timers.presets import PRESETS
from tests.timers import config_text, deployment


def timer_from(write, keys, *sources, env=None):
    files = [write("a.toml", config_text({"t": keys}, env=env or {})), *(write(*each) for each in sources)]
    return load_sources(files).only(None).config.settings.timers["t"]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_loads_and_names_its_source(write, preset):
    assert timer_from(write, {"preset": preset.upper()}).quirks.source


@pytest.mark.parametrize(
    ("keys", "attempts"),
    [
        ({"preset": "openai"}, 3),
        ({"preset": "openai", "attempts": 5}, 5),
        ({"preset": "jetstream"}, inf),
        ({"preset": "jetstream", "retries": 0}, 1),
        ({"preset": "litellm", "retries": 2}, 5),
        ({"retries": "Unlimited"}, inf),
        ({}, 1),
    ],
)
def test_a_users_count_replaces_the_presets_in_either_form(write, keys, attempts):
    assert timer_from(write, keys).most_attempts == attempts


def test_a_key_that_is_set_replaces_the_presets(write):
    timer = timer_from(write, {"preset": "openai", "timeout": "off", "kind": "total", "backoff": {"first": 2}})
    assert (timer.timeout, timer.kind, timer.backoff.max) == (None, "total", None)


@pytest.mark.parametrize(
    ("preset", "binding", "text", "seconds"),
    [
        ("openai", "timers.t.timeout", "60", 60),
        ("mcp", "timers.t.timeout", "60000", 60),
        ("mcp", "timers.t.timeout", "2m", 120),
        ("github-actions", "timers.t.timeout", "30", 1800),
        ("mcp", {"key": "timers.t.timeout", "unit": "s"}, "60", 60),
        ("gunicorn", "timers.t.timeout", "0", None),
    ],
)
def test_a_bare_number_counts_in_the_presets_unit(write, preset, binding, text, seconds):
    assert timer_from(write, {"preset": preset}, ("a.env", f"V={text}"), env={"V": binding}).timeout == seconds


def test_jetstream_takes_minus_one_for_unlimited(write):
    keys, env = {"preset": "jetstream", "attempts": 3}, {"V": "timers.t.attempts"}
    assert timer_from(write, keys, ("a.env", "V=-1"), env=env).most_attempts == inf


@pytest.mark.parametrize(
    ("preset", "manifest", "values"),
    [
        ("kubernetes-grace", deployment(), {"timeout": 30}),
        ("kubernetes-grace", deployment(pod="terminationGracePeriodSeconds: 600,"), {"timeout": 600}),
        ("kubernetes-liveness", deployment(container="livenessProbe: { exec: {} },"), {"timeout": 31, "heartbeat": 10}),
        (
            "kubernetes-liveness",
            deployment(container="livenessProbe: { periodSeconds: 20, timeoutSeconds: 5 },"),
            {"timeout": 65},
        ),
        ("kubernetes-liveness", deployment(), {"timeout": None}),
        ("kubernetes-job", deployment(kind="Job"), {"timeout": None, "retries": 6}),
        (
            "kubernetes-job",
            deployment(kind="Job", spec="activeDeadlineSeconds: 90, backoffLimit: 0,"),
            {"timeout": 90, "retries": 0, "over_all_attempts": True},
        ),
        (
            "kubernetes-job",
            deployment(kind="Job", pod="activeDeadlineSeconds: 90,"),
            {"timeout": 90, "over_all_attempts": False},
        ),
        ("compose-grace", "services: { a: { image: x } }", {"timeout": 10}),
        ("compose-grace", "services: { a: { stop_grace_period: '${G:-1m30s}' } }", {"timeout": 90}),
        (
            "kubernetes-grace",
            deployment(container="lifecycle: { preStop: { sleep: { seconds: 20 } } },"),
            {"timeout": 10},
        ),
        (
            "kubernetes-grace",
            deployment(container="lifecycle: { preStop: { exec: { command: [sleep, 5] } } },"),
            {"timeout": 25},
        ),
        ("compose-grace", deployment(), {"timeout": None}),
    ],
)
def test_a_preset_reads_the_containers_own_fields(write, preset, manifest, values):
    timer = timer_from(write, {"preset": preset}, ("a.yaml", manifest))
    assert {key: getattr(timer, key) for key in values} == values


def test_a_patch_that_leaves_a_field_out_does_not_reset_it(write):
    base = deployment(pod="terminationGracePeriodSeconds: 600,")
    assert timer_from(write, {"preset": "kubernetes-grace"}, ("a.yaml", base), ("b.yaml", deployment())).timeout == 600


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ('[timers.a]\ninside = "b"\n[timers.b]\ninside = "a"', 2, "a cycle: a is inside b is inside a"),
        ('[timers.a]\ninside = "a"', 2, "a cycle"),
        ('[timers.x]\ninside = "a"\n[timers.a]\ninside = "b"\n[timers.b]\ninside = "a"', 4, "a cycle"),
        ('[timers.job]\n[timers.a]\ninside = "jbo"', 3, "no timer is called 'jbo'; the nearest known one is job"),
        ('[timers.a]\npreset = "open-ai"', 2, "the nearest known one is openai"),
        ("[timers.a]\nretries = 2\nattempts = 3", 3, "both retries and attempts"),
        ('[timers.a]\npreset = "tenacity"\nerrors = 1', 3, "would never end"),
        ('[timers.a]\ntimeout = 9\n[timers.b]\ninside = "a"\npreset = "tenacity"\nerrors = 1', 6, "with no pause"),
        ('[timers.a]\npreset = "temporal"\ntimeout = 9\nhangs = 1', 4, "no deadline around it"),
        ('[timers.a]\n[timers.b]\ninside = "a"\ncalls = 1000000', 4, "too many to simulate"),
        ("[timers.a]\ntimout = 5", 2, "the nearest known one is timers.a.timeout"),
        ("[timers.a]\nhangs = 0.6\nerrors = 0.6", 3, "more than all"),
        ("[timers.a]\nheartbeat = 5", 2, "nothing resets a total timer"),
        ("[timers.a]\ncalls = 5", 2, "outermost"),
        ("[timers.a]\nbackoff = 5", 2, "expected a table"),
        ('[timers.a]\ntakes = { median = "5s" }', 2, "name the distribution"),
        ('[timers.a]\ntakes = { dist = "observed", log = "no.csv" }', 2, "does not exist"),
        ('[timers."gpt-4.1"]\ntimeout = 5', 2, "cannot name a timer"),
        ('[timers.model]\n[env]\nV = "timers.modle.timeout"', 3, "there is no [timers.modle]"),
    ],
)
def test_a_senseless_tree_is_refused_with_its_file_and_line(write, text, line, message):
    with pytest.raises(InputError) as refusal:
        load(path := write("a.toml", text))
    assert str(refusal.value).startswith(f"{path}:{line}: ") and message in str(refusal.value)
