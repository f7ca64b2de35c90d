"""Writes the reference of rules and presets from their registries, and the README's picture from the chat example."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from math import inf
from pathlib import Path

from calibrate.cli.folders import repository_in
from calibrate.model.durations import exact, spoken
from calibrate.model.timers.presets import PRESETS, UNLIMITED, Preset
from calibrate.report.map_figure import map_pictures
from calibrate.rules import catalog
from calibrate.rules.registry import Registry
from calibrate.verdict.repository import RepositoryJudge

DOCS = Path(__file__).parent
UNITS = {"ms": "**milliseconds**", "m": "**minutes**"}
Rules = Mapping[str, tuple[str, str]]
PAGE = """# Rules and presets

`make reference` writes this page from the code.

## Rules

Each finding comes from a rule. Its name is `rule` in the JSON, and [a waiver](check.md#waiving-a-finding) takes it.
Its level is given in brackets, with any exception in its text.

### On any timers

{common}

### On a repository

{repository}

### On declared or measured timers

{timers}

### On a config

{config}

## Presets

A *preset* holds the [kind](timers.md#kinds-of-timer), the defaults and the quirks of one product's timer.
[The code](../src/calibrate/model/timers/presets) names the version of each. A bare number in a variable is seconds,
unless a note or a `unit` in `[env]` says otherwise. Presets whose timeout is in a manifest are listed as not judged
when no manifest has it.

### Tested against the product

[A test](../tests/conformance) runs the real product with short timers, and compares its attempts, duplicates and times.
Each Python client and retry library also runs with its true defaults on simulated time, and
[one whole stack](../results/timer-stack.md) is measured.

{tested}

### From the product's source or manual

{untested}
"""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def described(registry: Registry) -> Rules:
    return {rule.name: (rule.level, " ".join(rule.paragraph.split())) for rule in registry}


def rule_table(rules: Rules, without: Iterable[str] = ()) -> str:
    rows = sorted((name, level, meaning) for name, (level, meaning) in rules.items() if name not in without)
    return table(("Rule", "Finds"), ((f"`{name}` ({level})", meaning) for name, level, meaning in rows))


def defaults_of(preset: Preset) -> str:
    values = preset.values
    timeout = spoken(values["timeout"]) if values.get("timeout") else "in the manifest" if preset.reads else "off"
    facts = [values.get("kind", "total"), timeout]
    facts += [f"{values[key]} {key}" for key in ("retries", "attempts") if values.get(key) not in (None, UNLIMITED)]
    facts += ["endless retries"] * (UNLIMITED in values.values())
    return ", ".join(facts)


def notes_of(preset: Preset) -> str:
    unit = f"In {UNITS[preset.unit]}." if preset.unit in UNITS else ""
    longest = f"At most {exact(preset.longest)}." if preset.longest < inf else ""
    return " ".join(filter(None, (unit, longest, preset.note)))


def preset_table(*, was_run: bool) -> str:
    chosen = {name: each for name, each in PRESETS.items() if each.was_run == was_run}
    rows = ((f"`{name}`", defaults_of(each), notes_of(each)) for name, each in chosen.items())
    return table(("Preset", "Kind and defaults", "Notes"), rows)


def reference() -> str:
    of_repositories, of_timers = described(catalog.WAY_RULES), described(catalog.TIMER_RULES)
    common = dict(of_repositories.items() & of_timers.items())
    return PAGE.format(
        common=rule_table(common),
        repository=rule_table({**of_repositories, **catalog.OTHER_REPOSITORY_RULES}, without=common),
        timers=rule_table(of_timers, without=common),
        config=rule_table({**described(catalog.DEPLOYMENT_RULES), **catalog.OTHER_CONFIG_RULES}),
        tested=preset_table(was_run=True),
        untested=preset_table(was_run=False),
    )


def picture() -> bytes:
    verdict = RepositoryJudge(repository_in([DOCS.parent / "examples" / "chat"])).verdict()
    (drawn,) = map_pictures(verdict.map, verdict.remedies)
    return base64.b64decode(drawn.uri.partition(",")[2])


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference())
    (DOCS / "timers.svg").write_bytes(picture())
