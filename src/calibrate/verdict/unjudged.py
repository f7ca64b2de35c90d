"""What was given and was not judged, and how it differs from the baseline."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from calibrate.evidence.coverage import parts_in_use
from calibrate.model.description import Judge, Unjudged
from calibrate.model.keys import Key, shown, value_of
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.model.timers.tree import timeout_key, timer_of
from calibrate.sim.parts.catalog import sections_read_by
from calibrate.sources.origin import BASELINE, Origin
from calibrate.sources.unread import Unread
from calibrate.verdict.summary import unjudged_in
from calibrate.verdict.timers import TreeJudge

HIDDEN, UNSEEN = "(a secret)", "(not resolved)"
_UNMAPPED = "it stands for no setting; map a variable under [env]"
_NO_VARIABLE = "no timer reads it; use a preset that does, or set it from a variable that you map under [env]"


@dataclass(frozen=True)
class NotJudged:
    """`value` is None if it is gone, and `was` if the baseline lacks it or there is none."""

    source: Origin
    name: str
    value: str | None
    was: str | None
    reason: str = field(compare=False)
    differs: bool = False
    is_longer: bool = False  # A timer's limit, which then cuts off no more than before.


def unjudged_settings(config: Config, judged: Collection[str], baseline: Config | None) -> Iterator[NotJudged]:
    """`judged` are the keys on which the team's workload had a say."""
    was_declared = [key for key in baseline.declared if key.name not in config.sources] if baseline else []
    for key in (*config.declared, *was_declared):
        if key.name in judged or not (reason := _why_not(key, config)):
            continue
        value = shown(key.name, value_of(config.settings, key.name))
        was = shown(key.name, value_of(baseline.settings, key.name)) if baseline else None
        differs = was is not None and was != value
        if differs or key.name in config.sources:
            yield NotJudged(config.source_of(key.name), key.name, value, was, reason, differs)


def _why_not(key: Key, config: Config) -> str | None:
    about = key.about
    if not about.is_number or about.judge in (Judge.YARDSTICK, Judge.TIMERS, Judge.VARIABLES):
        return None
    if isinstance(about.judge, Unjudged):
        return about.judge.reason
    if about.judge is Judge.LOGS and about.informed_by:
        return f"only logs can judge it: {about.informed_by.value}"
    if about.judge is Judge.OUR_SCENARIOS and config.settings.supervisor == "own":
        return "its scenarios are about our supervisor"
    if key.section not in sections_read_by(parts_in_use(config)):
        return "no scenario of its mechanism applies"
    value, (low, high) = value_of(config.settings, key.name), about.judged_range
    if value is not None and not low <= value <= high:
        side = f"under {shown(key.name, low)}" if value < low else f"over {shown(key.name, high)}"
        return f"no scenario tests a value {side}"
    return None


def unjudged_timers(tree: TreeJudge, config: Config, old_config: Config | None) -> Iterator[NotJudged]:
    """A change that the baseline called for has been judged by that."""
    names, baseline = Names(config), tree.baseline
    for key, reason in unjudged_in(tree.case):
        name, value = timer_of(key) or "", value_of(config.settings, key)
        now = "(not known)" if value is None else names.written(key, value)
        found = NotJudged(config.place_of(key), names.of(key), now, None, reason)
        if baseline and old_config and name in baseline.old.tree:
            old = value_of(old_config.settings, key)
            differs = old != value and key not in baseline.called_for(tree.case)
            is_longer = key == timeout_key(name) and None not in (old, value) and value > old
            found = replace(found, was=names.written(key, old), differs=differs, is_longer=is_longer)
        yield found


def unjudged_values(unread: Sequence[Unread], baseline: Sequence[Unread] | None) -> Iterator[NotJudged]:
    before = {(each.owner, each.name): each for each in baseline or ()}
    now = {(each.owner, each.name): each for each in unread}
    for each in unread:
        old = _counterpart(each, before, now)
        differs = baseline is not None and (old is None or old.value != each.value)
        yield NotJudged(each.source, each.name, _shown(each), _shown(old) if old else None, _reason(each), differs)
    for old in before.values():
        if _counterpart(old, now, before) is None:
            yield NotJudged(BASELINE, old.name, None, _shown(old), _reason(old), differs=True)


def _reason(unread: Unread) -> str:
    return _UNMAPPED if unread.is_a_variable else _NO_VARIABLE


def _counterpart(
    one: Unread, others: Mapping[tuple[str, str], Unread], its_own: Mapping[tuple[str, str], Unread]
) -> Unread | None:
    """The one of the same name and owner, or else of an owner that may have been renamed."""
    renamed = (each for place, each in others.items() if each.name == one.name and place not in its_own)
    return others.get((one.owner, one.name)) or next(renamed, None)


def _shown(unread: Unread) -> str:
    if unread.value is None:
        return UNSEEN
    return HIDDEN if unread.secret else unread.value
