"""A chaos search as a test, and its finding as a scenario file."""

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pytest
import tomlkit

from calibrate.errors import InputError, did_you_mean
from calibrate.model.keys import DEFAULTS, differences, key_named, stored
from calibrate.model.settings import Settings
from calibrate.sim.parts.catalog import INVARIANTS, parts_of, what_is_read
from calibrate.sim.scenario.file import scenario_from
from calibrate.sources.files import replace_text
from pytest_calibrate import options
from pytest_calibrate.bench import Bench
from pytest_calibrate.components import NOT_SHOWN_BY_THEIRS, substituted
from pytest_calibrate.project import short
from pytest_calibrate.search import CRASH, Search
from pytest_calibrate.strategies import Tables


def require_clean(
    bench: Bench,
    *,
    examples: int | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    invariants: Sequence[str] | None = None,
    **components: Any,
) -> None:
    """`components` are the fields of `Components`."""
    option, theirs = partial(options.value_of, bench.request.config), replace(bench.components, **components)
    if invariants is None:
        invariants = [name for name in INVARIANTS if name not in NOT_SHOWN_BY_THEIRS or not theirs.watchdog]
    if not invariants or isinstance(invariants, str):
        raise InputError("invariants is a list of one or more names")
    for name in (name for name in invariants if name not in INVARIANTS):
        raise InputError(f"unknown invariant {name}{did_you_mean(name, INVARIANTS)}")
    with substituted(theirs) as substitutes:
        search = Search(settings or bench.config.credited, invariants, substitutes)
        found = search.run(examples or option("--chaos-examples"), option("--chaos-seed") if seed is None else seed)
        broken = search.broken(found) if found else []
    bench.request.node.user_properties += [("calibrate_config", bench.config_name)]
    bench.request.node.user_properties += [("examples", search.examples), *sorted(search.reached.items())]
    if found is None:
        if search.unreached:
            pytest.fail(f"The search proves too little, as it never saw: {'; '.join(search.unreached)}", pytrace=False)
        return
    text = _as_toml(found, broken, search)
    folder = bench.request.config.invocation_params.dir / option("--chaos-output")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{broken[0]}_{hashlib.sha256(text.encode()).hexdigest()[:6]}.toml"
    replace_text(path, text)
    saved = f"The smallest such world is in {shlex.quote(short(path))}. Move it into scenarios/ to keep it as a test."
    print(f"{saved}\n\n{text}")
    # After a crash, this raises it again with its traceback.
    replay = bench.replay(short(path), settings=settings, **components)
    pytest.fail(f"{replay.explanation}\n\n{saved}", pytrace=False)


def _as_toml(tables: Tables, broken: Sequence[str], search: Search) -> str:
    document = {"title": f"Found by a chaos search: {broken[0].replace('_', ' ')}", **tables}
    document["world"] = {key: _inline(value) for key, value in tables["world"].items()}
    if "timers" in tables:
        document["timers"] = {
            name: {key: _inline(v) for key, v in keys.items()} for name, keys in tables["timers"].items()
        }
    if not tables["faults"]:
        del document["faults"]
    read = what_is_read(parts_of(scenario_from(tables).world), search.settings)
    changed = {key: value for key, value in differences(read).items() if key_named(key).about.kind != "secret"}
    changed = {key: value for key, value in changed.items() if key_named(key).section != "timers"}
    if changed and not search.substitutes and not Search(DEFAULTS, search.invariants).broken(tables):
        document["incident"] = {section: _inline(values) for section, values in _nested(changed).items()}
    document["expect"] = {name: _inline({"max": 0}) for name in (search.invariants if CRASH in broken else broken)}
    return tomlkit.dumps(document)


def _nested(values: Tables) -> Tables:
    """Settings by their keys, as the tables of a file."""
    tables: Tables = {}
    for key, value in values.items():
        *sections, last = key_named(key).path
        table = tables
        for section in sections:
            table = table.setdefault(section, {})
        table[last] = stored(key, value)
    return tables


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value
