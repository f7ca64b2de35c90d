"""What a config file says about how it is to be judged: its `[check]`, `[workload]` and `[waive]` sections."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from calibrate.errors import InputError, did_you_mean
from calibrate.model.distributions import BadDistribution, Observed, parse_distribution
from calibrate.sources.origin import Origin
from calibrate.sources.toml_file import TomlFile
from calibrate.text import quoted

SECTIONS = ("check", "workload", "waive")
WORKLOADS = ("checkins", "turn", "rounds", "silence", "run", "jobs")
_LISTS = ("sources", "logs")


@dataclass(frozen=True)
class Entry:
    """`written` is the value as the file has it, and `value` has its paths resolved against that file's folder."""

    value: Any
    written: Any
    source: Origin


@dataclass(frozen=True)
class Plan:
    check: Mapping[str, Entry] = field(default_factory=dict)
    workload: Mapping[str, Entry] = field(default_factory=dict)
    waive: Mapping[str, Entry] = field(default_factory=dict)

    @property
    def sources(self) -> tuple[Path, ...]:
        return self._paths("sources")

    @property
    def logs(self) -> tuple[Path, ...]:
        return self._paths("logs")

    def _paths(self, name: str) -> tuple[Path, ...]:
        return tuple(self.check[name].value) if name in self.check else ()

    def with_toml(self, file: TomlFile) -> "Plan":
        return replace(
            self,
            check={**self.check, **dict(_lists(file))},
            workload={**self.workload, **dict(_workloads(file))},
            waive={**self.waive, **dict(_waivers(file))},
        )


def _section(file: TomlFile, name: str) -> tuple[str, Mapping[str, Any]]:
    heading = next((each for each in file.data if each.lower() == name), name)
    table = file.data.get(heading, {})
    if not isinstance(table, dict):
        raise InputError(f"{file.place([heading])}: {name} is a section: write [{name}], and its entries below that")
    return heading, table


def _known_entries(file: TomlFile, section: str, known: tuple[str, ...]) -> Iterator[tuple[str, Any, Origin]]:
    heading, table = _section(file, section)
    for name, written in table.items():
        source = file.place([heading, name])
        if name.lower() not in known:
            raise InputError(f"{source}: [{section}] has no {quoted(name)}{did_you_mean(name.lower(), known)}")
        yield name.lower(), written, source


def _beside(file: TomlFile, name: str) -> Path:
    return file.path.parent / Path(name).expanduser()


def _lists(file: TomlFile) -> Iterator[tuple[str, Entry]]:
    for name, written, source in _known_entries(file, "check", _LISTS):
        names = [written] if isinstance(written, str) else written
        if not isinstance(names, list) or not all(isinstance(each, str) and each.strip() for each in names):
            raise InputError(f'{source}: check.{name}: expected a list of paths, such as ["deploy/prod.env"]')
        yield name, Entry([_beside(file, each) for each in names], names, source)


def _workloads(file: TomlFile) -> Iterator[tuple[str, Entry]]:
    for name, written, source in _known_entries(file, "workload", WORKLOADS):
        try:
            distribution = parse_distribution(written)
        except BadDistribution as error:
            raise InputError(f"{source}: {'.'.join(['workload', name, *error.within])}: {error}") from None
        if isinstance(distribution, Observed):
            if not distribution.log:
                raise InputError(f'{source}: workload.{name}: an observed distribution needs log = "FILE"')
            yield name, Entry(_beside(file, distribution.log), distribution, source)
        else:
            yield name, Entry(distribution, distribution, source)


def _waivers(file: TomlFile) -> Iterator[tuple[str, Entry]]:
    """The name of a rule may be a setting's key, which TOML reads as nested tables unless it is quoted."""

    def walk(table: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[tuple[str, Entry]]:
        for word, reason in table.items():
            here = (*path, word)
            name, source = ".".join(here[1:]), file.place(here)
            if isinstance(reason, dict):
                yield from walk(reason, here)
            elif isinstance(reason, str) and reason.strip():
                yield name, Entry(reason, reason, source)
            else:
                raise InputError(
                    f'{source}: waive.{name}: give the reason as text, such as "nobody watches this fleet"'
                )

    heading, table = _section(file, "waive")
    return walk(table, (heading,))
