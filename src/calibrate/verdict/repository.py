"""The verdict on a repository."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from calibrate.discovery.repository import Repository
from calibrate.discovery.ways import Map
from calibrate.model.sources import Sources
from calibrate.rules.catalog import WAY_RULES
from calibrate.rules.finding import SEVERITIES, Finding, Severity
from calibrate.rules.ways.words import timer_at, timers_at
from calibrate.search.remedy import Remedy
from calibrate.search.ways import Mended, line_of, mended, remedies_for
from calibrate.sources.lookalikes import Lookalike
from calibrate.sources.origin import Origin
from calibrate.verdict.changes import Change
from calibrate.verdict.corrections import changed_standards, unmatched_corrections, unmatched_waivers
from calibrate.verdict.differences import differences
from calibrate.verdict.other_values import ChangedValue, changed_values, other_values
from calibrate.verdict.repeats import one_for_each_cause, without_repeats
from calibrate.verdict.scales import Scales
from calibrate.verdict.unread_files import stand_ins, unread_files

if TYPE_CHECKING:
    from calibrate.advice.result import Look
    from calibrate.evidence.timers.evidence import SeriesUse
    from calibrate.logs.tables import Logs
    from calibrate.verdict.measured import Measurements


@dataclass(frozen=True)
class RepositoryVerdict:
    """`changed` are the values that differ from the baseline and that no timer has taken."""

    repository: Repository
    map: Map
    findings: Sequence[Finding]
    remedies: Sequence[Remedy]
    changed: Sequence[ChangedValue]
    series: Sequence["SeriesUse"] = ()

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @cached_property
    def other_values(self) -> list[Lookalike]:
        """Finding them reads every file, so it waits until a report asks."""
        return other_values(self.repository)


class RepositoryJudge:
    """`declared` is a config beside the folder that gets a verdict of its own. The logs may be meant only for that."""

    def __init__(
        self,
        repository: Repository,
        baseline: Repository | None = None,
        logs: "Logs | None" = None,
        *,
        declared: Sources | None = None,
        new_only: bool = False,
        strict: bool = False,
        seed: int = 0,
    ) -> None:
        self._new, self._old = repository, baseline
        self._declared = declared
        self._new_only = new_only
        self._config = repository.corrections.config
        self._unjudged_severity: Severity = "error" if strict else "warning"
        self._measurements: Measurements | None = None
        self.map = repository.map
        if logs or any(each.load.takes for each in self.map.timers):
            from calibrate.verdict import measured  # The simulator is slow to import.

            self._measurements = measured.Measurements(self._config, self.map, logs, seed)
            if baseline:
                self.map = measured.as_logged(self.map, baseline.map)
            self.map = self._measurements.with_known_work(self.map, may_lack=declared is not None)

    def verdict(self) -> RepositoryVerdict:
        findings = one_for_each_cause(self._weighed_findings(self.map), self.map)
        findings = [self._with_its_remedy(each) for each in findings]

        changes = self._changes_besides(findings)
        newly_unknown = {each.setting for each in changes if each.rule == "unknown"}
        findings = [each for each in findings if not (each.rule == "unknown" and each.setting in newly_unknown)]

        others = without_repeats([*changes, *self._findings_on_files()])
        findings += [self._scales.weighed(each, self._config) for each in others]
        findings.sort(key=_most_urgent_first)
        remedies = remedies_for(self.map, self._mending.values)
        series = self._measurements.series_uses(self.map) if self._measurements else ()
        return RepositoryVerdict(self._new, self.map, findings, remedies, self._changed_values, series)

    def advice(self) -> tuple[Mapping[str, float], Sequence["Look"]]:
        """The timeouts that fit the work, where it is known, and those that `check` then asks for."""
        if self._measurements is None:
            return self._mending.values, ()
        values, looks = self._measurements.advice(self.map)
        return mended(self.map, self._weighed_findings, start=values).values, looks

    @cached_property
    def _mending(self) -> Mended:
        return mended(self.map, self._weighed_findings)

    @cached_property
    def _by_the_rules(self) -> list[Finding]:
        return WAY_RULES.findings(self.map)

    def _findings(self, found: Map) -> list[Finding]:
        findings = list(self._by_the_rules if found is self.map else WAY_RULES.findings(found))
        if self._measurements:
            findings += self._measurements.findings(found)
        return findings

    def _weighed_findings(self, found: Map) -> list[Finding]:
        findings = self._findings(found)
        if self._change:
            findings = [self._change.compared(each, found) for each in findings]
        return [self._scales.weighed(each, self._config) for each in findings]

    def _with_its_remedy(self, finding: Finding) -> Finding:
        if finding.severity != "error":
            return finding
        if all(each.identity != finding.identity for each in self._mending.left):
            return replace(finding, passes_with="the remedies")
        timer = timer_at(finding.setting, self.map)
        others = timers_at(finding.involves, self.map)
        if any(each.is_written and line_of(each) == line_of(timer) for each in others):
            return replace(finding, way_out="Both come from that one value. Give the outer limit a value of its own.")
        if finding.way_out or finding.rule == "out_of_range":
            return finding
        way_out = timer.timer.quirks.way_out or timer.timer.traits.way_out
        return replace(finding, way_out=f"No legal value clears it. {way_out}")

    def _changes_besides(self, findings: Sequence[Finding]) -> list[Finding]:
        """What differs from the baseline, where none of these findings says so already."""
        if self._change is None:
            return []
        said = {each.setting for each in findings if each.is_a_change}
        of_timers = differences(self.map, self._change, self._unjudged_severity)
        changes = [each for each in of_timers if each.setting not in said and not self._is_left_to_the_config(each)]
        return changes + [each.finding(self._unjudged_severity) for each in self._changed_values]

    def _is_left_to_the_config(self, difference: Finding) -> bool:
        is_unjudged = difference.rule == "changed" and difference.severity != "note"
        return is_unjudged and self._is_declared(difference.source)

    def _is_declared(self, place: Origin | None) -> bool:
        """Whether the verdict on the config judges the value on this line, or else says itself that it does not."""
        if self._declared is None or place is None or place.file is None:
            return False
        file = (self._new.folder.root / place.file).resolve()
        return (file, place.line) in self._declared.lines_read

    def _findings_on_files(self) -> Iterator[Finding]:
        yield from unread_files(self._new, self._old, self._differing_files, new_only=self._new_only)
        yield from stand_ins(self._new.folder)
        yield from unmatched_corrections(self._new)
        yield from unmatched_waivers(self._new)
        if self._old:
            yield from changed_standards(self._new, self._old, self._unjudged_severity)

    @cached_property
    def _scales(self) -> Scales:
        return Scales(self._config.plan.waive, self._new_only, self._borrowed_files())

    def _borrowed_files(self) -> set[Path]:
        """The files that git ignores. A baseline from git has no version of its own of them."""
        folder = self._new.folder
        if self._old is None or self._old.folder.root != folder.root:
            return set()
        names = set(folder.all_names)
        files = {place.file for timer in self.map.judged for place in timer.places if place.file}
        return {each.resolve() for each in files if str(each) not in names}

    @cached_property
    def _change(self) -> Change | None:
        if self._old is None:
            return None
        old = self._old.map
        if self._measurements:
            old = self._measurements.with_known_work(self._with_present_loads(old), may_lack=True)
        return Change(self.map, old, self._findings(old))

    def _with_present_loads(self, old: Map) -> Map:
        """The baseline is held to the work that is known now."""
        now = self.map.named
        kept = [each for each in old.timers if each.name in now]
        return old.with_timers({each: replace(each, load=now[each.name].load) for each in kept})

    @cached_property
    def _differing_files(self) -> list[str]:
        if self._old is None:
            return []
        return self._new.files_that_differ(self._old)

    @cached_property
    def _changed_values(self) -> list[ChangedValue]:
        if self._old is None:
            return []
        changed = changed_values(self._new, self._old, self._differing_files)
        return [each for each in changed if each.value is None or not self._is_declared(each.place)]


def _most_urgent_first(finding: Finding) -> tuple[int, bool, bool, bool]:
    return SEVERITIES.index(finding.severity), not finding.is_a_change, not finding.is_harm, finding.is_likely
