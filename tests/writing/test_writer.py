"""A write changes what it says, where that takes effect and in the user's form, or it changes nothing."""

import json
import os
from pathlib import Path

import pytest

from calibrate.config import load
from calibrate.errors import InputError
from calibrate.model.forms import in_form_of
from calibrate.model.sources import load_sources
from calibrate.writing.writer import NotWritten, Writer
from tests.timers import config_text, nested

WAIT, GRACE = "timers.queue.timeout", "timers.pod.timeout"
POD = """kind: Deployment
metadata: {name: w}
spec:
  template:
    spec:
      containers:
        - name: a
          env:
            - {name: WAIT, value: "60"}
        - name: sidecar
"""


def services(**bodies):
    return "services:\n" + "".join(f"  {name}:\n    image: x\n    {body}\n" for name, body in bodies.items())


@pytest.fixture
def attempt(write, tmp_path, monkeypatch):
    """Gives the files that changed, or else the reasons. The first file is the one source."""
    monkeypatch.chdir(tmp_path)

    def attempt(files, to=None, values=None, container=None, pod="compose-grace", sources=None):
        sources = sources or list(files)[:1]
        timers = nested(pod={"preset": pod}, queue={"preset": "jetstream"})
        files = {"fleet.toml": config_text(timers, env={"WAIT": WAIT}, check={"sources": sources}), **files}
        for name, text in files.items():
            write(name, text)
        reasons = None
        try:
            Writer([Path(each) for each in to or sources], Path("fleet.toml"), container).write(
                values or {WAIT: 720.0}, {}
            )
        except NotWritten as refusal:
            reasons = str(refusal)
        now = {path.name: path.read_bytes().decode() for path in tmp_path.iterdir()}
        changed = {name: text for name, text in now.items() if text != files.get(name)}
        assert not (reasons and changed)
        return reasons or changed

    return attempt


@pytest.mark.parametrize(
    ("old", "seconds", "new"),
    [
        *[("60", 720, "720"), ("60.0", 720, "720.0"), ("60s", 720, "720s"), ("1m", 720, "12m"), ("1m", 90, "90s")],
        *[
            ("1h", 5400, "90m"),
            ("1m30s", 720, "720s"),
            ("500ms", 2, "2000ms"),
            ("2s", 1.5, "1500ms"),
            ("1M", 720, "12M"),
        ],
        *[("1 minute", 720, "12 minutes"), ("2 minutes", 60, "1 minute"), ("2min", 90, "90sec"), ("off", 720, "720")],
        *[("PT1M", 720, "PT12M"), ("PT1M", 90, "PT90S"), ("P1D", 7200, "PT2H"), ("PT1S", 1.5, "PT1.5S")],
    ],
)
def test_a_duration_keeps_its_form(old, seconds, new):
    assert in_form_of(old, WAIT, float(seconds)) == new


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.env", "WAIT=1m\n", "WAIT=12m\n"),
        ("a.env", 'export WAIT = "60s"  # not 60s', 'export WAIT = "720s"  # not 60s'),
        ("a.env", 'A="x\ny"\r\nWAIT=60\nB="p\r\nq"\r\n', 'A="x\ny"\r\nWAIT=720\nB="p\r\nq"\r\n'),
        ("a.env", "WAIT=60\nWAIT='60'\n", "WAIT=60\nWAIT='720'\n"),
        ("a.env", "A=1\r\n", "A=1\r\nWAIT=720\r\n"),
        ("a.env", "export A=1", "export A=1\nexport WAIT=720"),
        ("c.yml", services(a="environment: [WAIT=1m]"), services(a="environment: [WAIT=12m]")),
        ("c.yml", services(a="environment: {É: 😀, WAIT: 60.0}"), services(a="environment: {É: 😀, WAIT: 720}")),
        ("k.yml", POD.replace('"60"', '"60s"'), POD.replace('"60"', '"720s"')),
    ],
)
def test_only_the_value_changes(attempt, name, old, new):
    assert attempt({name: old}) == {name: new}


@pytest.mark.parametrize("body", ["environment: ['WAIT=${W:-5}']", "environment: {WAIT: $W}", "env_file: .env"])
def test_a_value_that_compose_takes_from_an_env_file_is_written_there(attempt, body):
    files = {"c.yml": services(a=body), ".env": f"# Ours.\n{'WAIT' if 'env_file' in body else 'W'}=1m\n"}
    assert ".env:2: WAIT=12m takes effect only there" in attempt(files)
    assert attempt(files, to=[".env"]) == {".env": files[".env"].replace("1m", "12m")}


@pytest.mark.parametrize("to", ["fleet.toml", "new.toml", "new.env"])
@pytest.mark.parametrize(("key", "place"), [(WAIT, "k.yml:9"), (GRACE, "k.yml:6")])
def test_no_other_file_hides_what_a_manifest_deploys(attempt, to, key, place):
    assert place in attempt({"k.yml": POD}, to=[to], values={key: 720.0}, pod="kubernetes-grace")


SHARED = "x-env: &env {WAIT: 60}\n" + services(a="environment: *env", b="environment: {<<: *env, B: 1}")


@pytest.mark.parametrize(
    "files",
    [
        {"c.yml": SHARED},
        {"c.yml": services(a="environment: {WAIT: 60}", b="extends: a")},
        {"c.yml": services(a="env_file: e", b="env_file: e"), "e": "WAIT=60\n"},
        {"c.yml": services(a="environment: [WAIT=$W]", b="environment: [OTHER=$W]"), ".env": "W=60\n"},
        {"c.yml": services(a="environment: [WAIT=$W]", b="command: sh -c 'sleep $W'"), ".env": "W=60\n"},
    ],
    ids=["an anchor", "extends", "an env file", "a reference", "a command"],
)
def test_what_another_container_shares_is_not_changed_for_one(attempt, files):
    assert " of b;" in attempt(files, to=list(files), container="a")


def test_with_no_container_named_all_that_are_alike_get_the_value(attempt):
    assert attempt({"c.yml": SHARED}) == {"c.yml": SHARED.replace("60", "720")}
    apart = services(a="environment: [WAIT=60]", b="environment: [WAIT=1m]")
    assert attempt({"c.yml": apart}) == {"c.yml": apart.replace("60", "720").replace("1m", "12m")}
    assert attempt({"c.yml": apart}, container="b") == {"c.yml": apart.replace("1m", "12m")}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"c.yml": services(a="environment: ['WAIT=${W:-60}']")}, "c.yml:4: set WAIT=720 by hand"),
        ({"c.yml": services(a="environment: ['WAIT=${W}s']"), ".env": "W=60"}, "c.yml:4: set WAIT=720s by hand"),
        ({"c.yml": "x-n: &n 60\n" + services(a="environment: {WAIT: *n}\n    scale: *n")}, "c.yml:1: set WAIT=720"),
        ({"c.yml": services(a="environment: [WAIT=$W]\n    command: go --poll $W"), ".env": "W=60"}, "command of a"),
        ({"a.env": "WAIT=60\n", "dev.env": "WAIT=60\n"}, "dev.env: no manifest reads it"),
        ({"a.env": "BASE=60\nWAIT=$BASE\n"}, "would also change BASE"),
        ({"c.yml": services(a="environment: [A=1]")}, "no file sets WAIT"),
    ],
)
def test_what_cannot_be_written_alone_is_left_to_the_user(attempt, files, words):
    assert words in attempt(files, to=list(files))


def test_a_value_that_an_override_file_would_hide_is_not_written(attempt):
    files = {"compose.yaml": services(a="environment: [WAIT=60]")}
    assert "compose.override.yaml" in attempt(files | {"compose.override.yaml": files["compose.yaml"]})


def test_an_env_file_is_not_written_over_what_the_container_sets_itself(attempt):
    files = {"k.yml": POD, "a.env": "WAIT=60\n"}
    assert "the one at k.yml:9" in attempt(files, sources=list(files))


AS_JSON = json.dumps({"kind": "Pod", "spec": {"containers": [{"name": "a"}]}}, indent=1)
FIELD = "terminationGracePeriodSeconds"


@pytest.mark.parametrize(
    ("name", "old", "before", "added"),
    [
        ("k.yml", POD, "containers:", f"{FIELD}: 720\n      "),
        ("k.yml", POD.replace("\n", "\r\n"), "containers:", f"{FIELD}: 720\r\n      "),
        ("k.yml", "kind: Pod\nspec: {containers: [{name: a}]}", "containers:", f"{FIELD}: 720, "),
        ("k.json", AS_JSON, '"containers"', f'"{FIELD}": 720,\n  '),
        ("c.yml", services(a="environment: [WAIT=60]"), "environment:", "stop_grace_period: 720s\n    "),
    ],
)
def test_a_field_that_is_not_there_yet_is_added(attempt, name, old, before, added):
    pod = "compose-grace" if name == "c.yml" else "kubernetes-grace"
    assert attempt({name: old}, values={GRACE: 720.0}, pod=pod) == {name: old.replace(before, added + before)}


def test_values_for_several_files_are_written_all_or_none(attempt, monkeypatch):
    files = {"c.yml": services(a="env_file: e\n    stop_grace_period: 1m"), "e": "WAIT=60\n"}
    values = {WAIT: 720.0, GRACE: 900.0}
    assert "e:1: WAIT=720" in attempt(files, values=values)
    assert attempt(files, list(files), values) == {"c.yml": files["c.yml"].replace("1m", "15m"), "e": "WAIT=720\n"}

    syncs = iter([None, OSError(28, "No space left on device"), None])

    def sync(_):
        if error := next(syncs):
            raise error

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(InputError, match="No space left"):
        attempt(files, list(files), values)
    assert {name: Path(name).read_text() for name in files} == files


@pytest.mark.parametrize(
    ("old", "new"),
    [("900", "120"), ("900.0", "120.0"), ('"15m"', '"2m"'), ("'900s'", "'120s'"), ('"900"', '"120"')],
)
def test_toml_keeps_its_form_and_its_line_ends(write, old, new):
    text = "# Ours.\r\n[Gate]\ntimeout = {}  # Why.\r\n\n[nats]\r\nuser = 'a'\n"
    path = write("a.toml", text.format(old))
    Writer([path], None).write({"gate.timeout": 120.0}, {})
    assert path.read_bytes().decode() == text.format(new)


def test_an_entry_of_a_table_leaves_the_others(write):
    path = write("a.toml", '[session.backend_deadlines]\n"Codex:gpt-5.4" = "20m"\n')
    Writer([path], None).write({"session.backend_deadlines.codex:GPT-5.4": 90.0}, {})
    assert load(path).session.backend_deadlines == {"Codex:gpt-5.4": 1200, "codex:GPT-5.4": 90}


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("", "cp1252"), *(("\ufeff", each) for each in ("utf-8", "utf-16-le", "utf-16-be"))],
)
def test_a_file_keeps_its_encoding(write, mark, encoding):
    text = mark + "# café\nCONVERSATION_TIMEOUT={}\n"
    path = write("a.env", text.format(900).encode(encoding))
    Writer([path], None).write({"gate.timeout": 120.0}, {})
    assert path.read_bytes() == text.format(120).encode(encoding)


def test_a_teams_own_supervisor_gets_none_of_our_variables_and_defaults(write):
    path, toml = write("a.env", "CONVERSATION_TIMEOUT=900\n"), write("a.toml", 'supervisor = "own"\n')
    with pytest.raises(NotWritten, match=r"session\.deadline = 600s belongs there"):
        Writer([path], path).write({"session.deadline": 600.0}, {})
    assert Writer([toml], None).write({}, kept={"gate.timeout": 120.0}) == {}


@pytest.mark.parametrize("toml_is_last", [False, True])
@pytest.mark.parametrize("field", ["", f"{FIELD}: 30\n      "], ids=["a default", "written"])
def test_a_toml_value_never_hides_a_deployed_one(write, field, toml_is_last):
    timers = nested(pod={"preset": "kubernetes-grace", "timeout": 720}, queue={"timeout": 720})
    files = [write("a.toml", config_text(timers, env={"WAIT": WAIT}))]
    files.insert(not toml_is_last, write("k.yml", POD.replace("containers:", field + "containers:")))
    timers = load_sources(files).only(None).config.settings.timers
    assert (timers["pod"].timeout, timers["queue"].timeout) == (30, 60)
