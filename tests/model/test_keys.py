from collections.abc import Mapping
from dataclasses import dataclass, field

import pytest

from calibrate.config import load
from calibrate.errors import InputError
from calibrate.model.description import Judge, setting
from calibrate.model.keys import DEFAULTS, differences, find_key, keys_in, value_of, with_values
from calibrate.model.loader import load_config
from calibrate.model.sources import load_sources

SLOW = "session.backend_deadlines.Codex:gpt-5.4"
TABLE = '[session]\ndeadline = 600\n[session.backend_deadlines]\n"Codex:gpt-5.4" = "20m"\n'


def test_an_entry_has_a_key_a_value_and_a_line_of_its_own(write):
    config = load_config(path := write("a.toml", TABLE))
    assert [key.name for key in config.declared] == ["session.deadline", SLOW]
    assert str(config.source_of(SLOW)) == f"{path}:4"
    assert differences(config.settings) == {"session.deadline": 600, SLOW: 1200}
    assert SLOW not in [key.name for key in keys_in(DEFAULTS)]


def test_a_name_that_the_table_lacks_follows_the_fallback(write):
    assert value_of(load(write("a.toml", TABLE)), "session.backend_deadlines.other") == 600


def test_a_later_table_replaces_an_earlier_one_and_a_variable_sets_one_entry(write):
    later = 'session.backend_deadlines = { a = 5 }\n[env]\nB_MS = { key = "Session.backend_deadlines.B", unit = "ms" }'
    (deployment,) = load_sources(
        [write("a.toml", TABLE), write("b.toml", later), write("c.env", "B_MS=9000")]
    ).deployments
    assert deployment.config.settings.session.backend_deadlines == {"a": 5, "B": 9}
    assert SLOW not in deployment.config.sources


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[session.backend_deadlines]\na = 5\nb = 'soon'", "a.toml:3: session.backend_deadlines.b: 'soon' is not a"),
        ("session.backend_deadlines = 5", "expected a table"),
        ("gate.timeout.a = 5", "gate.timeout: .* is not a duration"),
        ("[gates]", "unknown setting 'gates'"),
    ],
)
def test_a_bad_entry_is_located(write, text, message):
    with pytest.raises(InputError, match=message):
        load(write("a.toml", text))


@dataclass(frozen=True)
class Pause:
    first: float = setting(1.0, "duration", "", judge=Judge.SCENARIOS)


@dataclass(frozen=True)
class Timer:
    backoff: Pause = field(default_factory=Pause)


@dataclass(frozen=True)
class Tree:
    timers: Mapping[str, Timer] = setting({}, "table", "", judge=Judge.SCENARIOS, entry=Timer)


def test_sections_can_be_nested_and_named_by_the_user():
    tree = with_values(Tree(), {"TIMERS.Model.backoff.first": 5.0})
    assert tree == Tree({"Model": Timer(Pause(5.0))})
    assert [key.name for key in keys_in(tree)] == ["timers", "timers.Model.backoff.first"]
    assert [value_of(tree, f"timers.{name}.backoff.first") for name in ("Model", "new")] == [5, 1]
    assert find_key("timers.Model.backoff.last", tree) is None
