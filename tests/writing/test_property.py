"""Over generated deployments: after a write a fresh read gives the value, and nothing else has changed."""

import re
import tempfile
from pathlib import Path

from hypothesis import event, given, settings
from hypothesis import strategies as st

from calibrate.model.sources import load_sources
from calibrate.writing.writer import NotWritten, Writer
from tests.timers import config_text

KEY = "timers.queue.timeout"
# Each spelling of a minute, with the pattern of any value in its form.
FORMS = {"60": r"[\d.]+", "60s": r"\d+m?s", "1m": r"\d+(m|s|ms)", "60000ms": r"\d+ms", "PT1M": r"PT[\d.]+[MS]"}
NAMES = ("a", "b", "c")
values = st.tuples(st.sampled_from(["", '"', "'"]), st.sampled_from(list(FORMS)))
noise = st.sampled_from(["", "# café: WAIT is 60\n", "\n", "# 😀\n"])


def quoted(value):
    return f"{value[0]}{value[1]}{value[0]}"


@st.composite
def env_text(draw, name):
    export, end = draw(st.sampled_from(["", "export "])), draw(st.sampled_from(["", " # 60"]))
    return f'{draw(noise)}NOTE="60\n1m"\n{export}{name}={quoted(draw(values))}{end}\nLAST=60\n'


@st.composite
def compose(draw):
    """The files, and for each container the thing that holds its value."""
    text = f"{draw(noise)}x-shared: &shared\n  WAIT: {quoted(draw(values))}\nservices:\n"
    holders = {}
    for name in NAMES[: draw(st.integers(1, 3))]:
        quote, value = draw(values)
        ways = {
            f"{name}'s mapping": f"environment:\n      PORT: 60\n      WAIT: {quote}{value}{quote}",
            f"{name}'s list": f"environment:\n      - {quote}WAIT={value}{quote}",
            "the anchor": "environment:\n      <<: *shared",
            "the env file": "env_file: shared.env",
            ".env": "environment: {WAIT: '${W:-5}'}",
        }
        holders[name] = draw(st.sampled_from(list(ways)))
        text += f"  {name}:\n    image: x\n    {ways[holders[name]]}\n{draw(noise)}"
    return {"source.yml": text, "shared.env": draw(env_text("WAIT")), ".env": draw(env_text("W"))}, holders


@st.composite
def kubernetes(draw):
    text = f"kind: ConfigMap\nmetadata: {{name: m}}\ndata:\n  WAIT: {quoted(draw(values))}\n---\n"
    text += f"kind: Pod\n{draw(noise)}metadata: {{name: p}}\nspec:\n  containers:\n"
    holders = {}
    for name in NAMES[: draw(st.integers(1, 3))]:
        ways = {
            f"{name}'s entry": f"- name: WAIT\n      value: {quoted(draw(values))}",
            "the ConfigMap": "- {name: WAIT, valueFrom: {configMapKeyRef: {name: m, key: WAIT}}}",
        }
        holders[f"Pod/p/{name}"] = holder = draw(st.sampled_from(list(ways)))
        text += f"  - name: {name}\n    env:\n    {ways[holder]}\n"
    if "the ConfigMap" not in holders.values():
        text = text.partition("---\n")[2]
    return {"source.yml": text}, holders


def timeouts(config):
    return {each.name: each.config.settings.timers["queue"].timeout for each in load_sources([config]).deployments}


def with_mixed_line_ends(text, random):
    return re.sub("\n", lambda _: random.choice(["\n", "\r\n"]), text)


def changed_values(old, new):
    """Each old value with its new one. All else must be the same."""
    before, after = (re.split(r"([\w.]+)", text) for text in (old, new))
    return [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]


@settings(max_examples=200)
@given(st.one_of(compose(), kubernetes()), st.sampled_from([1.5, 90.0, 720.0, 7200.0]), st.randoms(), st.data())
def test_a_write_changes_one_value_or_nothing(deployment, seconds, random, data):
    files, holders = deployment
    files = {name: with_mixed_line_ends(text, random) for name, text in files.items()}
    files["fleet.toml"] = config_text({"queue": {}}, env={"WAIT": KEY}, check={"sources": ["source.yml"]})
    container = data.draw(st.sampled_from([None, *holders]))
    chosen = [container] if container else list(holders)
    holds = {holders[name] for name in chosen}
    needed = {{"the env file": "shared.env", ".env": ".env"}.get(holder, "source.yml") for holder in holds}
    parts = [name for name in files if name != "shared.env" or "the env file" in holders.values()]
    targets = data.draw(st.one_of(st.just(needed), st.sets(st.sampled_from(parts), min_size=1)))
    is_shared = any(holder in holds for name, holder in holders.items() if name not in chosen)

    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_bytes(text.encode())
        config = Path(folder, "fleet.toml")
        try:
            was_written = bool(
                Writer([Path(folder, each) for each in sorted(targets)], config, container).write({KEY: seconds}, {})
            )
        except NotWritten:
            was_written = False
        event(f"written: {was_written}")
        changes = [
            each
            for name, old in files.items()
            for each in changed_values(old, Path(folder, name).read_bytes().decode())
        ]
        assert was_written == (needed <= targets and not is_shared)
        assert timeouts(config) == {name: seconds if was_written and name in chosen else 60 for name in holders}
    assert len(changes) == (len(holds) if was_written else 0)
    assert all(re.fullmatch(FORMS[old], new) for old, new in changes)
