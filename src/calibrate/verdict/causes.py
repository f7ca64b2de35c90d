"""One finding for each change to our own settings, however many scenarios it mends, and one set of those changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from calibrate.model.keys import key_named, with_values
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.model.settings import Settings
from calibrate.rules.finding import SEVERITIES, Finding, Values
from calibrate.search.settings import nearest
from calibrate.sim.scenario.file import is_built_in
from calibrate.text import listed, some_of
from calibrate.verdict.own_settings import OwnJudge
from calibrate.verdict.timers import NO_VALUE

MOST_NAMED, MOST_ROUNDS = 4, 3


def by_cause(judge: OwnJudge, config: Config) -> Iterator[Finding]:
    settings = config.credited
    left = sorted(judge.findings(), key=lambda finding: SEVERITIES.index(finding.severity))
    while left:
        first, *others = left
        change = judge.change_for(first)
        mended = with_values(settings, change)
        # What has an excuse is not mended in passing, so that a remedy never asks for more than it must.
        alike = [each for each in others if bool(each.remark) == bool(first.remark)]
        alike = [each for each in alike if (each.severity == "note") == (first.severity == "note")]
        group = [first, *(each for each in alike if change and _mends([each], mended))]
        left = [each for each in others if not any(each is member for member in group)]
        if first.scenario and first.severity == "error":
            near = nearest(change, settings, partial(_mends, group))
            change = near if judge.breaks_nothing(with_values(settings, near)) else change
        yield _blamed(group, change, config)


def all_together(findings: Sequence[Finding], config: Config, judge_of: Callable[[Config], OwnJudge]) -> Values:
    """Each change was found alone, so they are tried together, and what then fails is mended too."""
    values: dict[str, object] = {}
    for _ in range(MOST_ROUNDS):
        wanted = {key: value for each in reversed(findings) for mend in each.mends for key, value in mend.items()}
        if wanted.items() <= values.items():
            break
        values |= wanted
        mended = config.with_new_values(values)
        findings = list(by_cause(judge_of(mended), mended))
    return values


def _mends(group: Sequence[Finding], settings: Settings) -> bool:
    return all(each.is_mended_by and each.is_mended_by(settings) for each in group)


def _blamed(group: Sequence[Finding], change: Values, config: Config) -> Finding:
    first = group[0]
    key, details = next(iter(change), first.setting), [first.detail]
    if first.scenario and change:
        details = [f"With {listed([Names(config).current(each) for each in change])}, {first.detail}"]
    if others := list(dict.fromkeys(each.rule for each in group if each.rule != first.rule)):
        details.append(f"The same goes for {some_of(others, MOST_NAMED)}.")
    if not first.remark and first.workload == "built-in" and first.scenario and is_built_in(first.scenario):
        details.append(_ways_to_replace(key))
    is_an_error = first.severity == "error"
    return replace(
        first,
        setting=key,
        detail=" ".join(filter(None, details)),
        mends=(change,) if change and is_an_error else (),
        way_out=NO_VALUE if is_an_error and not change else "",
    )


def _ways_to_replace(key: str) -> str:
    about = key_named(key).about
    if about.informed_by is None:
        return "That is on the built-in workload; if it is not like yours, name the scenario under [waive]."
    declared = about.workload or ("checkins" if key_named(key).section in ("gate", "watchdog") else None)
    ways = f"--logs or workload.{declared}" if declared else "--logs"
    return f"That is on the built-in workload; {ways} can put yours in its place."
