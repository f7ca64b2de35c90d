"""Changes to what a config is judged by. They could make any value pass, so they are never silent."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from calibrate.model.description import Judge
from calibrate.model.distributions import Observed
from calibrate.model.keys import FIXED_KEYS, keys_in, shown, value_of
from calibrate.model.loader import Config
from calibrate.model.plan import Entry
from calibrate.model.timers.timer import TimerTable
from calibrate.sources.origin import BASELINE, Origin

Changed = tuple[Origin, str, str]  # Its source, its name, and what happened to it.


def changed_yardsticks(new: Config, old: Config) -> Iterator[Changed]:
    for key in FIXED_KEYS.values():
        if key.about.judge is not Judge.YARDSTICK or key.section != "objectives":
            continue
        was, now = (shown(key.name, value_of(each.settings, key.name)) for each in (old, new))
        if was != now:
            yield new.source_of(key.name), key.name, f"goes from {was} to {now}"
    yield from _work_of_timers(new, old)
    yield from _entries("workload", new.plan.workload, old.plan.workload)
    yield from _entries("waive", new.plan.waive, old.plan.waive)
    if _written(new.plan.check, "logs") != _written(old.plan.check, "logs"):
        yield _source(new.plan.check, "logs"), "check.logs", "names other logs"
    if lost := [
        name for name in _written(old.plan.check, "sources") if name not in _written(new.plan.check, "sources")
    ]:
        yield _source(new.plan.check, "sources"), "check.sources", f"no longer has {', '.join(lost)}"


def _work_of_timers(new: Config, old: Config) -> Iterator[Changed]:
    for name, before in old.settings.timers.items():
        if name not in new.settings.timers:
            if new.settings.timers:
                yield BASELINE, f"timers.{name}", "is gone"
            continue
        for key in keys_in(TimerTable(), ("timers", name)):
            was, now = (_as_written(value_of(each.settings, key.name)) for each in (old, new))
            is_on_record = key.path[-1] == "logged_under" and now == before.timeout
            is_read = key.name in new.variables and new.source_of(key.name).variable not in new.bindings  # A field.
            if key.about.judge is Judge.YARDSTICK and was != now and not (is_on_record or is_read):
                yield new.place_of(key.name), key.name, "has changed"


def _as_written(value: Any) -> Any:
    """A baseline from git has its logs in another folder."""
    return Path(value.log).name if isinstance(value, Observed) and value.log else value


def _entries(section: str, new: Mapping[str, Entry], old: Mapping[str, Entry]) -> Iterator[Changed]:
    for name in {**new, **old}:
        if name not in old:
            yield new[name].source, f"{section}.{name}", "is new"
        elif name not in new:
            yield BASELINE, f"{section}.{name}", "is gone"
        elif new[name].written != old[name].written:
            yield new[name].source, f"{section}.{name}", "has changed"


def _written(entries: Mapping[str, Entry], name: str) -> Any:
    return entries[name].written if name in entries else []


def _source(entries: Mapping[str, Entry], name: str) -> Origin:
    return entries[name].source if name in entries else BASELINE
