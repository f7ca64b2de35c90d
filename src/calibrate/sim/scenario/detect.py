"""Telling a scenario file from other TOML files, so that a broken one is still found."""

import re
import tomllib
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from calibrate.errors import InputError
from calibrate.sources.files import read_text

_SCENARIO_KEY = re.compile(r"^[^\w\n]*(title|duration|seeds|world|faults|incident|expect)\s*[\].=]", re.M | re.I)
_KEY = re.compile(r"""(\w+)(?::[^\n"']*)?["']?\s*[=.\]]""")
_MISSPELLED = 0.8


def may_be_a_scenario(path: Path) -> bool:
    """For a folder that the user says holds scenarios."""
    return _has_a_scenario_key(_toml_in(path))


def is_surely_a_scenario(path: Path) -> bool:
    """Other programs have scenarios too, with a title and expectations. Ours speak of our metrics, world or faults."""
    try:
        text = _toml_in(path)
    except InputError:
        return False
    if not _has_a_scenario_key(text):
        return False
    from calibrate.sim.parts.catalog import INVARIANTS, METRICS

    metrics = {*METRICS, *INVARIANTS}
    try:
        data = _in_lower_case(tomllib.loads(text))
    except (ValueError, RecursionError):
        return any(key in metrics and key.count("_") > 1 for key in _KEY.findall(_without_comments(text)))
    return _bounds_a_metric(data, metrics) or _has_only_our_words(data, metrics)


def _toml_in(path: Path) -> str:
    return read_text(path) if path.suffix == ".toml" and path.is_file() else ""


def _has_a_scenario_key(text: str) -> bool:
    return bool(_SCENARIO_KEY.search(_without_comments(text)))


def _without_comments(text: str) -> str:
    return re.sub("#.*", "", text)


def _in_lower_case(table: object) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()} if isinstance(table, dict) else {}


def _bounds_a_metric(data: Mapping[str, Any], metrics: Collection[str]) -> bool:
    """A metric of one word, such as `alerts`, could be anybody's."""
    expect = _in_lower_case(data.get("expect"))
    bounded = [name for name, bound in expect.items() if _in_lower_case(bound).keys() & {"min", "max"}]
    return any("_" in name and name.partition(":")[0] in metrics for name in bounded)


def _has_only_our_words(data: Mapping[str, Any], metrics: Collection[str]) -> bool:
    """Or words that are nearly those, and at least one below the headings."""
    from calibrate.model.keys import FIXED_KEYS
    from calibrate.sim.parts.catalog import FAULTS
    from calibrate.sim.schema import Scenario, World

    faults = data["faults"] if isinstance(data.get("faults"), list) else []
    expect = _in_lower_case(data.get("expect"))
    sections = {key.section for key in FIXED_KEYS.values()}
    inner = [
        *(_is_nearly(name.partition(":")[0], metrics) for name in expect),
        *("_" in name or isinstance(bound, dict) for name, bound in expect.items()),
        *(_is_nearly(name, World.model_fields) for name in _in_lower_case(data.get("world"))),
        *(_is_nearly(str(_in_lower_case(fault).get("kind")), FAULTS) for fault in faults),
        *(_is_nearly(name.partition(".")[0], sections) for name in _in_lower_case(data.get("incident"))),
    ]
    headings = {*Scenario.model_fields, "timers"} - {"name", "source"}
    return bool(inner) and all(inner) and all(_is_nearly(name, headings) for name in data)


def _is_nearly(word: str, known: Collection[str]) -> bool:
    return word in known or bool(get_close_matches(word, list(known), n=1, cutoff=_MISSPELLED))
