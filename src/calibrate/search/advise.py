"""Advice on the timers of one kind of job: the remedies of `check`, and then what is worth changing beyond them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf

from calibrate.advice.result import Advice, Tradeoff
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.model.durations import spoken
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.rules.finding import Values
from calibrate.rules.timers.doubts import doubt
from calibrate.search.limits import ceiling, in_steps
from calibrate.search.retries import advise_retries
from calibrate.search.sizing import SLACK
from calibrate.search.timers import Remedies, Search
from calibrate.text import continued, counted, percent

ROOM = "it leaves room for the timers inside it"
_OF_SHORT_LIMITS = ("short_fallback", "healthy_jobs", "rollout")


class Adviser:
    def __init__(self, case: Case, search: Search, remedies: Remedies) -> None:
        self._case, self._tree, self._search, self._remedies = case, case.tree, search, remedies
        self._sizing = search.sizing
        self._retries = [each for name in case.tree for each in advise_retries(case, name)]

    def advice(self) -> list[Advice]:
        values = self.values()
        now = self._case.with_values(values)
        advice = [each for name in self._tree.inside_out for each in self._timeout(name, now, values)]
        advice += [each for each in self._retries if each.key not in self._remedies.values]
        advised = {each.key for each in advice}
        return advice + [self._for_a_finding(key, value) for key, value in values.items() if key not in advised]

    def values(self) -> Values:
        """Limits are lowered only if the whole tree is then seen to be safe, and has no new warning of harm."""
        needed = self._remedies
        more_retries = {each.key: each.value for each in self._retries if each.to_write}
        for may_lower in (True, False):
            wanted = self._beyond({**more_retries, **needed.values}, may_lower)
            if wanted == needed.values:
                break
            found = self._search.remedies(wanted, frozen=wanted.keys())
            added = found.adds_to(needed)
            if not added or (added == {"warning"} and not may_lower):
                return found.values
        return needed.values

    def _beyond(self, values: Values, may_lower: bool) -> Values:
        now, values = self._case.with_values(values), dict(values)
        for name in self._tree.inside_out:
            key = timeout_key(name)
            if key not in values and (value := self._better(name, now, may_lower)):
                values[key] = in_steps(self._tree[name], value)
                now = now.with_values({key: values[key]})
        return values

    def _better(self, name: str, now: Case, may_lower: bool) -> float | None:
        timer, sizing = self._tree[name], self._sizing
        if not sizing.can_fit(name) or timer.is_kept_alive:
            return None
        may_be_too_short = any(
            each.rule in _OF_SHORT_LIMITS and each.identity[1] == name and each.severity == "warning"
            for each in self._remedies.left
        )
        if may_be_too_short or self._case.has_a_percentile_at_its_limit(name) or self._is_crowded_out(name, now):
            return max(min(sizing.best(name, now), ceiling(self._tree, name)[0]), timer.runs_out_after)
        if not timer.traits.cancels:
            return None
        if not may_lower or sizing.fit(name).status != "measured":
            return None
        if timer.timeout is None:
            bounds_a_hang = self._tree.loads[name].hangs and self._could_use_a_timeout(name)
            return sizing.lowest(name, now) if bounds_a_hang else None
        if not sizing.is_worth_lowering(name, sizing.fit(name).best or inf):  # That spares a replay.
            return None
        lowest = sizing.lowest(name, now)
        return lowest if sizing.is_worth_lowering(name, lowest) else None

    def _is_crowded_out(self, name: str, now: Case) -> bool:
        """A timer inside it was raised, and its retries no longer fit."""
        timer, inner = self._tree[name], self._tree.within(name)[1:]
        was_raised = any(now.tree[each].cancels_after > self._tree[each].cancels_after for each in inner)
        if not (was_raised and timer.traits.is_a_deadline):
            return False
        return timer.cancels_after < self._sizing.time_for_retries(name, now, share=0.4)

    def _could_use_a_timeout(self, name: str) -> bool:
        """A loop of retries, a group, or a pod whose manifest was not given, has no timeout to switch on."""
        timer, children = self._tree[name], self._tree.children(name)
        is_a_retry_loop = timer.most_attempts > 1 and bool(children)
        is_a_group = any(map(self._tree.is_dispensable, children))
        return timer.traits.cancels and not (timer.quirks.reads or is_a_retry_loop or is_a_group)

    def _timeout(self, name: str, now: Case, values: Values) -> Iterator[Advice]:
        timer, key = self._tree[name], timeout_key(name)
        samples = self._case.needs[name].samples if name in self._case.needs else 0
        if timer.timeout is None and not self._could_use_a_timeout(name):
            return
        if self._sizing.can_fit(name) and not timer.is_kept_alive:
            yield self._decided(name, self._facts(name, now), now)
        elif key in values:
            yield self._for_a_finding(key, values[key])
        elif timer.is_kept_alive and timer.timeout:
            reason = "Its heartbeat resets it, so it does not limit the work."
            yield Advice(key=key, status="measured", samples=samples, reason=reason).kept_at(timer.timeout)
        else:
            yield Advice(key=key, status="insufficient", samples=samples, reason=self._what_is_missing(name))

    def _for_a_finding(self, key: str, value: object) -> Advice:
        asking = [each.text for each in self._search.at_first if any(key in mend for mend in each.mends)]
        gain = f"it mends this: {continued(asking[0])}" if asking else ROOM
        facts = Advice(key=key, status="lower_bound", samples=0, reason="The other timers call for it.", best=value)
        return facts.changed_to(value, gain, "")

    def _what_is_missing(self, name: str) -> str:
        if why := self._case.open_end(name):
            return f"{why}."
        unknown = [each for each in self._tree.innermost(name) if not self._tree.knows_work_of(each)]
        if not unknown and name not in self._case.needs:
            return f"Nothing says how long {name} is silent while it streams; give a `silence`."
        inner = unknown[0] if unknown else name
        count = self._case.evidence.thin.get(inner) or (self._case.needs[name].samples if not unknown else 0)
        if count:
            return f"The log has {counted(count, 'healthy call')} of {inner}, and a first figure needs {MIN_SAMPLES}."
        if self._case.evidence.calls is None:
            return f"Nothing says how long {inner} takes; give logs, or timers.{inner}.takes."
        return f"No logged call matches {inner}; give their names as timers.{inner}.match."

    def _harmed(self, name: str, limit: float | None) -> float:
        need = self._case.needs[name]
        return need.share_over(limit) if self._tree.is_spared(name) else self._case.jobs_harmed_at(name, limit)

    def _facts(self, name: str, now: Case) -> Advice:
        fit, need, best = self._sizing.fit(name), self._case.needs[name], self._sizing.best(name, now)
        what = "healthy calls that it cuts off" if self._tree.is_spared(name) else "healthy jobs that it harms"
        allowed = fit.allowed if self._tree.is_spared(name) else self._case.allowed
        span = (max(need.seconds[0], 0.01), need.seconds[-1])
        return Advice(
            key=timeout_key(name),
            status="lower_bound" if self._sizing.hides_a_tail(name) else fit.status,
            samples=need.samples,
            reason=fit.reason,
            best=best,
            low=fit.low,
            high=SLACK * best if fit.status == "measured" else None,
            tradeoff=Tradeoff(what, "cut_share", partial(self._harmed, name), allowed, span),
        )

    def _decided(self, name: str, facts: Advice, now: Case) -> Advice:
        timer, current, value = self._tree[name], self._tree[name].timeout, now.tree[name].timeout
        whom = "running jobs" if timer.traits.starts_at_a_rollout else "healthy jobs"
        if self._tree.is_spared(name):
            whom = "its healthy calls"

        def harm_at(limit: float) -> str:
            share = self._harmed(name, limit)
            return f"it {timer.traits.does} {'up to ' * bool(share and self._case.at_least)}{percent(share)} of {whom}"

        if current is None:
            offered = value or in_steps(timer, self._sizing.lowest(name, now))
            gain = f"a hang lasts at most {spoken(offered)}"
            return replace(
                facts, action="optional", value=offered, gain=gain, cost=harm_at(offered), to_write=bool(value)
            )
        if value is not None and value != current:
            waits = "a rollout may wait" if timer.traits.starts_at_a_rollout else "a hang lasts"
            waiting = f"{waits} {spoken(value)}, not {spoken(current)}"
            facts = replace(facts, high=facts.high and max(facts.high, value))
            if value < current:
                return facts.changed_to(value, waiting, harm_at(value))
            if self._harmed(name, current) == self._harmed(name, value):
                return facts.changed_to(value, ROOM, waiting)
            after = f"{percent(self._harmed(name, value))} after"
            if facts.status == "lower_bound":
                after = "fewer after, though the slowest work is not known"
            return facts.changed_to(value, f"{harm_at(current)} today, and {after}", waiting)
        standing = [
            each for each in self._remedies.left if each.setting == facts.key and each.workload and each.is_harm
        ]
        if standing:
            return replace(facts, doubt=self._remedies.redesigns.get(standing[0].identity) or standing[0].text)
        if current < facts.best and (why := doubt(self._case, name)):
            return replace(facts, value=facts.best, doubt=why)
        high = facts.high and max(facts.high, current)
        return replace(facts, low=min(facts.low or 0, current), high=high).kept_at(current)
