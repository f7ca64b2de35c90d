"""The search for one set of values that clears what is wrong with the timers of one kind of job."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any

from calibrate.model.durations import exact, round_duration_above
from calibrate.model.keys import value_of
from calibrate.model.timers.tree import timeout_key, timer_of
from calibrate.rules.case import Case
from calibrate.rules.catalog import TIMER_RULES
from calibrate.rules.finding import Finding, Severity, Values
from calibrate.search.limits import ceiling, in_steps, way_out
from calibrate.search.remedy import line_of

if TYPE_CHECKING:
    from calibrate.search.sizing import Sizing

MOST_ROUNDS = 40
MOST_COVER = 3  # Times what healthy work needs, for a lease or a grace period to cover a sum of inner limits.
_NEXT_TRY = 1.15
Identity = tuple[str, str]
Weigh = Callable[[Case], Sequence[Finding]]


@dataclass(frozen=True)
class Remedies:
    """`left` are the findings that remain with these `values`, and `redesigns` what to do about some instead."""

    values: Values = field(default_factory=dict)
    left: Sequence[Finding] = ()
    redesigns: Mapping[Identity, str] = field(default_factory=dict)

    def adds_to(self, other: "Remedies") -> set[Severity]:
        """The severities of the harm that it leaves and the other does not."""
        known = {(each.identity, each.severity) for each in other.left}
        added = [each for each in self.left if (each.identity, each.severity) not in known and each.is_harm]
        return {each.severity for each in added} - {"note"}


class Search:
    """It clears each error that `weigh` gives, and each warning of harm that its own values would bring."""

    def __init__(self, case: Case, weigh: Weigh = TIMER_RULES.findings) -> None:
        self._case, self._weigh = case, weigh
        self.at_first = weigh(case)

    @cached_property
    def sizing(self) -> "Sizing":
        from calibrate.search.sizing import Sizing  # NumPy is slow to import.

        return Sizing(self._case)

    def remedies(self, start: Values | None = None, frozen: Collection[str] = ()) -> Remedies:
        """A key that no value can put right stays as it is, and the search begins again without it."""
        values, tries = self._with_ties(start or {}), Counter[Identity]()
        now = self._case.with_values(values)
        found = self._weigh(now) if values else self.at_first
        for _ in range(MOST_ROUNDS):
            before = dict(values)
            for finding in self._to_clear(found, values):
                change = self._change(finding, now, values, before, tries[finding.identity])
                tries[finding.identity] += 1
                if change and change.keys().isdisjoint(frozen):
                    values = self._with_ties({**values, **change})
                    now = self._case.with_values(values)
            if values == before:
                break
            found = self._weigh(now)
        errors = [finding for finding in found if finding.severity == "error"]
        if in_vain := {
            key for each in errors for key in _keys_to_move(each) if key in values and key not in (start or {})
        }:
            return self.remedies(start, {*frozen, *in_vain})
        redesigns = {
            each.identity: text for each in self._to_clear(found, values) if (text := self._redesign(each, now))
        }
        changed = {key: value for key, value in values.items() if value != value_of(self._case.config.settings, key)}
        return Remedies(changed, found, redesigns)

    def beyond(self, needed: Remedies) -> Remedies:
        """Further values, which clear warnings too. None of them changes one that is `needed`."""
        now, wanted = self._case.with_values(needed.values), dict[str, float]()
        for finding in (each for each in needed.left if each.severity == "warning" and each.mends and not each.remark):
            mend = self._fitted_instead(finding, now, needed.values) or finding.mends[0]
            for key, value in mend.items():
                if key not in needed.values and value <= ceiling(now.tree, timer_of(key) or "")[0]:
                    wanted[key] = max(value, wanted.get(key, 0))
        if not wanted:
            return Remedies(left=needed.left)
        found = self.remedies({**needed.values, **wanted}, frozen=needed.values.keys())
        if found.adds_to(needed):
            return Remedies(left=needed.left)
        return Remedies({key: value for key, value in found.values.items() if key not in needed.values}, found.left)

    def is_new(self, finding: Finding) -> bool:
        was_there = any(each.identity == finding.identity for each in self.at_first)
        return finding.severity != "note" and finding.is_harm and not was_there

    def _with_ties(self, values: Values) -> dict[str, Any]:
        """Timeouts that one line of a file sets move together."""
        tied = dict(values)
        for keys in self._ties:
            if asked := [values[key] for key in keys if values.get(key)]:
                tied |= dict.fromkeys(keys, max(asked))
        return tied

    @cached_property
    def _ties(self) -> list[list[str]]:
        config, by_line = self._case.config, defaultdict(list)
        for key in filter(config.variables.__contains__, map(timeout_key, self._case.tree)):
            by_line[line_of(key, config)].append(key)
        return [keys for keys in by_line.values() if len(keys) > 1]

    def _to_clear(self, found: Sequence[Finding], values: Values) -> list[Finding]:
        """From the inside out. A value that moves anyway also clears its old warnings, where that costs little."""
        errors = {each.identity for each in self.at_first if each.severity == "error"}
        wanted = [
            each
            for each in found
            if each.severity == "error"
            or self.is_new(each)
            or (each.severity == "warning" and (each.identity in errors or self._is_in_passing(each, values)))
        ]
        tree = self._case.tree
        depths = {name: len(tree.around(name)) for name in tree}
        return sorted(wanted, key=lambda each: -depths.get(timer_of(each.setting) or "", 0))

    def _is_in_passing(self, finding: Finding, values: Values) -> bool:
        key, name = finding.setting, timer_of(finding.setting) or ""
        asked = finding.mends[0].get(key) if finding.mends else None
        if key not in values or asked is None or key != timeout_key(name) or asked <= (values[key] or inf):
            return False
        now = self._case.with_values(values)
        is_worth_it = now.has_a_written_bound(name) or asked <= MOST_COVER * values[key]
        return bool(is_worth_it and asked <= ceiling(now.tree, name)[0])

    def _change(self, finding: Finding, now: Case, values: Values, before: Values, tries: int) -> Values:
        if fitted := self._fitted_instead(finding, now, values):
            return fitted
        name = timer_of(finding.setting) or ""
        if not finding.mends and name in now.tree and now.open_end(name):
            return {}
        if finding.mends:
            wanted = finding.mends[min(tries, len(finding.mends) - 1)]
        elif finding.workload and finding.setting == timeout_key(name) and (limit := now.tree[name].timeout):
            is_moved = finding.setting in before or not self.sizing.can_fit(name)
            fit = 0.0 if is_moved else self.sizing.best(name, now)
            wanted = {finding.setting: fit if fit > limit else round_duration_above(_NEXT_TRY * limit)}
        else:
            return {}
        change = {key: self._sensible(key, value, finding, now, values, before) for key, value in wanted.items()}
        return {key: value for key, value in change.items() if value != value_of(now.config.settings, key)}

    def _fitted_instead(self, finding: Finding, now: Case, values: Values) -> Values:
        """Where the work is shown to fit, an inner limit that is far too long comes down, and no outer one goes up."""
        if finding.or_fitted is None:
            return {}
        name, under = finding.or_fitted
        if timeout_key(name) in values or not self.sizing.can_fit(name) or self.sizing.fit(name).status != "measured":
            return {}
        lowest = in_steps(now.tree[name], self.sizing.lowest(name, now))
        return {timeout_key(name): lowest} if lowest < under and self.sizing.is_worth_lowering(name, lowest) else {}

    def _sensible(self, key: str, value: Any, finding: Finding, now: Case, values: Values, before: Values) -> Any:
        """A timeout that goes up goes at least to its fitted value, and never past what its product takes."""
        name = timer_of(key) or ""
        current = now.tree[name].timeout
        if key != timeout_key(name) or value is None or current is None:
            return value
        if value < current:  # Another finding of this round may have asked for more.
            return current if values.get(key) != before.get(key) else value
        most, _ = ceiling(now.tree, name)
        if value > most and finding.severity != "error":
            return current
        if key not in values and name in now.needs and self.sizing.can_fit(name) and not now.tree[name].is_kept_alive:
            value = max(value, self.sizing.best(name, now))
        return max(min(in_steps(now.tree[name], value), most), current)

    def _redesign(self, finding: Finding, now: Case) -> str:
        if finding.way_out:
            return finding.way_out
        for key in _keys_to_move(finding):
            name = timer_of(key) or ""
            most, by = ceiling(now.tree, name)
            if key == timeout_key(name) and most < inf:
                why = f"{by} should be at most" if now.tree[by].quirks.longest == inf else f"{by} allows at most"
                longest = min(ceiling(now.tree, by)[0], now.tree[by].quirks.longest)
                return f"No value will do, as {why} {exact(longest)}. {way_out(now.tree[by])}"
        return ""


def _keys_to_move(finding: Finding) -> list[str]:
    return list(finding.mends[-1]) if finding.mends else [finding.setting]
