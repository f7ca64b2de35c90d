"""From failures to findings: one for each remedy, which may mend several."""

from collections.abc import Iterator, Sequence

from calibrate.check.failures import Failure, Failures
from calibrate.check.findings import SEVERITIES, Finding
from calibrate.check.remedy import Values, culprits, nearest
from calibrate.model.keys import key_named, spelled, value_of, with_values
from calibrate.model.loader import Config
from calibrate.model.settings import Settings
from calibrate.sim.scenario.file import is_built_in

MOST_NAMED = 4
_OPENINGS = {"observed": "On your logs, ", "declared": "On your [workload], ", "built-in": ""}


def findings_of(failures: Failures, config: Config) -> Iterator[Finding]:
    settings, waivers = config.credited, config.plan.waive
    left = [
        each.excused("note", f"Waived: {waivers[each.rule].value}") if each.rule in waivers else each
        for each in failures.all()
    ]
    left.sort(key=lambda failure: SEVERITIES.index(failure.severity))
    while left:
        first, *others = left
        change = first.find_remedy()
        mended = with_values(settings, change)
        # What has an excuse is not mended in passing, so that a remedy never asks for more than it must.
        alike = [each for each in others if each.excuse == first.excuse or (each.excuse and first.excuse)]
        alike = [each for each in alike if (each.severity == "note") == (first.severity == "note")]
        group = [first, *(each for each in alike if change and each.is_mended_by(mended))]
        left = [each for each in others if not any(each is member for member in group)]
        if first.scenario and not first.excuse:
            change = _nearest_for(group, change, settings, failures)
        yield _finding(group, change, config)


def _nearest_for(group: Sequence[Failure], change: Values, settings: Settings, failures: Failures) -> Values:
    def mends_all(other: Settings) -> bool:
        return all(failure.is_mended_by(other) for failure in group)

    near = nearest(change, settings, mends_all)
    return near if near == change or failures.breaks_nothing(with_values(settings, near)) else change


def _finding(group: Sequence[Failure], change: Values, config: Config) -> Finding:
    first, settings = group[0], config.credited
    key = next(iter(change), first.setting)
    blamed = culprits(change, settings) if first.scenario else spelled({key: value_of(settings, key)})
    sentences = [f"{_OPENINGS[first.workload]}{blamed} {first.text}."]
    if others := list(dict.fromkeys(each.rule for each in group if each.rule != first.rule)):
        more = f" and {len(others) - MOST_NAMED} more" if len(others) > MOST_NAMED + 1 else ""
        verb = "is also worse in" if first.is_regression else "also fails"
        sentences.append(f"It {verb} {', '.join(others[:MOST_NAMED] if more else others)}{more}.")
    if first.excuse:
        sentences.append(first.excuse)
    elif first.workload == "built-in" and first.scenario and is_built_in(first.scenario):
        sentences.append(_ways_to_replace(key))
    if not (first.is_regression and first.excuse):
        sentences.append(f"It passes with {spelled(change)}." if change else "No value that was tried passes.")
    source = config.sources.get(key) or config.source_of(key_named(key).about.fallback or key)
    return Finding(first.severity, source, key, " ".join(sentences), first.rule, first.workload)


def _ways_to_replace(key: str) -> str:
    about = key_named(key).about
    declared = about.workload or ("checkins" if key_named(key).section in ("gate", "watchdog") else None)
    ways = "--logs" + (f" or workload.{declared}" if declared else "")
    if about.informed_by is None:
        return "That is on the built-in workload; if it is not like yours, name the scenario under [waive]."
    return f"That is on the built-in workload; {ways} can put yours in its place."
