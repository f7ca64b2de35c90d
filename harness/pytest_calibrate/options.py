"""Our options. Each is registered only once it is needed, and only if no conftest or plugin has its name."""

from collections.abc import Mapping, Sequence
from typing import Any

import pytest


def _positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


_positive.__name__ = "positive number"  # As argparse names it in an error.

# Each states its default. Without one, pytest 8 gives no value to an option that is registered late.
_OPTIONS: Mapping[str, Mapping[str, Any]] = {
    "--fleet-config": {
        "metavar": "FILE",
        "action": "append",
        "default": None,
        "help": "The config under test. Default: the nearest fleet.toml.",
    },
    "--fleet-container": {
        "metavar": "NAME",
        "default": None,
        "help": "Test this container alone, where the config's sources have several.",
    },
    "--fleet-seed": {
        "metavar": "N",
        "type": int,
        "default": 0,
        "help": "Seed of fleet_run and fleet_search. Default: 0.",
    },
    "--chaos-examples": {
        "metavar": "N",
        "type": _positive,
        "default": 200,
        "help": "Length of the chaos search. Default: 200.",
    },
    "--chaos-seed": {"metavar": "N", "type": int, "default": 0, "help": "Seed of the chaos search. Default: 0."},
    "--chaos-output": {"metavar": "FOLDER", "default": "chaos-findings", "help": "Where findings are written."},
}


_PARSER, _REGISTERED = pytest.StashKey[pytest.Parser](), pytest.StashKey[set[str]]()


def register_those_given(config: pytest.Config, parser: pytest.Parser, arguments: Sequence[str]) -> None:
    """Call it once the first conftests are loaded. A later one may still want a name that was not given."""
    config.stash[_PARSER], config.stash[_REGISTERED] = parser, set()
    try:
        known, unknown = parser.parse_known_and_unknown_args(arguments)
    except pytest.UsageError:  # pytest is about to report it.
        return
    given = {argument.partition("=")[0] for argument in unknown}
    _register(config, [name for name in _OPTIONS if name in given or (known.help and _is_free(parser, name))])


def register_the_rest(config: pytest.Config) -> None:
    """Call it once all conftests are loaded."""
    if parser := config.stash.get(_PARSER, None):
        _register(config, [name for name in _OPTIONS if _is_free(parser, name)])


def value_of(config: pytest.Config, name: str) -> Any:
    return config.getoption(name) if name in config.stash.get(_REGISTERED, ()) else _OPTIONS[name]["default"]


def _register(config: pytest.Config, names: Sequence[str]) -> None:
    for name in names:
        config.stash[_PARSER].getgroup("calibrate").addoption(name, **_OPTIONS[name])
        config.stash[_REGISTERED].add(name)


def _is_free(parser: pytest.Parser, name: str) -> bool:
    try:
        return name in parser.parse_known_and_unknown_args([name])[1]
    except pytest.UsageError:  # It wants a value.
        return False
