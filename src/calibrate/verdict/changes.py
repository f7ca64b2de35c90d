"""A repository beside its baseline: which errors are old, and which warnings the change turns into errors."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from calibrate.discovery.found import Found
from calibrate.discovery.ways import Map, Way
from calibrate.rules.finding import Finding
from calibrate.rules.ways.words import seconds, timer_at, timers_at
from calibrate.verdict.counterparts import counterparts, same_work, values_of

_RULES_ON_LIMITS = ("no_room", "too_short", "healthy_jobs", "rollout")
_RULES_ON_FAILURES = ("unbounded_hang", "endless_retries", "long_pauses", "rate_limited")
_BY_CHANCE = 1e-4


class Change:
    """`was` has the baseline's timer for each name of a new one, where there is one."""

    def __init__(self, new: Map, old: Map, old_findings: Sequence[Finding]) -> None:
        self.old = old
        self.was = {timer.name: other for timer, other in counterparts(new, old).items()}
        self._old_findings = {each.identity: each for each in old_findings}

    def compared(self, finding: Finding, now: Map) -> Finding:
        """The finding as the baseline bears on it. `now` is the new map, perhaps with other values on trial."""
        timer = timer_at(finding.setting, now)
        if finding.severity == "error":
            return replace(finding, is_old=self._is_old(finding, timer, now))
        if finding.rule in _RULES_ON_LIMITS:
            return self._compared_limit(finding, timer, now)
        if finding.rule in _RULES_ON_FAILURES:
            return self._compared_failure(finding, timer, now)
        return finding

    def _old_finding(self, finding: Finding, timer: Found) -> Finding | None:
        was = self.was.get(timer.name)
        if was is None:
            return None
        return self._old_findings.get((finding.rule, was.name))

    def _is_old(self, error: Finding, timer: Found, now: Map) -> bool:
        was = self.was.get(timer.name)
        if was is None:
            return False
        before = self._old_finding(error, timer)
        if before and (before.severity == "error" or not before.is_harm):
            return error.size <= before.size + _BY_CHANCE
        if error.rule == "ignored" and was.limit.ignored and not timer.limit.product.startswith("celery"):
            return True  # It had no effect on a request before, and may well be meant for the worker's heartbeat.
        if before and timer.timer.traits.hands_out_again and not before.mends:
            return was.runs_out_after <= timer.runs_out_after  # To bound a job at last is no new fault.
        if self._takes_the_place_of_a_longer(timer, now):
            return False
        return self._is_only_brought_to_light([timer, *timers_at(error.involves, now)])

    def _is_only_brought_to_light(self, timers: Sequence[Found]) -> bool:
        """Whether the baseline has the same values, but did not show that the last timer is inside the first."""
        if not all(map(self._is_unchanged, timers)):
            return False
        outer, *others = (self.was[each.name] for each in timers)
        inner = others[-1] if others else None
        ways = [way for way in self.old.ways_of.get(outer, ()) if inner is None or inner in way.within(outer)]
        return not any(way.link(inner, outer).is_shown for way in ways)

    def _is_unchanged(self, timer: Found) -> bool:
        was = self.was.get(timer.name)
        return was is not None and values_of(was) == values_of(timer)

    def _compared_limit(self, finding: Finding, timer: Found, now: Map) -> Finding:
        was = self.was.get(timer.name)
        if was is None:
            if finding.is_harm and self._is_a_new_limit_on_old_work(timer, now):
                return _blamed_on_the_change(finding, "This change adds that limit.")
            return finding
        if finding.is_harm and _is_lowered(timer, was):
            had_s = was.runs_out_after + timer.asleep_s
            if had_s == inf:
                return _blamed_on_the_change(finding, "This change adds that limit.")
            finding = replace(finding, mends=({finding.setting: had_s},))
            return _blamed_on_the_change(finding, f"This change lowers it from {seconds(had_s)}.")
        if finding.is_harm and self._takes_the_place_of_a_longer(timer, now):
            return _blamed_on_the_change(finding, "Before this change, that work took a route with a longer limit.")
        if finding.rule == "healthy_jobs" and self._has_stopped_streaming(timer, was, now):
            return _blamed_on_the_change(finding, "With this change it no longer streams.")
        return finding

    def _is_a_new_limit_on_old_work(self, timer: Found, now: Map) -> bool:
        return any(self._limit_before(timer, way, now) > timer.runs_out_after for way in now.ways_of[timer])

    def _takes_the_place_of_a_longer(self, timer: Found, now: Map) -> bool:
        """As when a location of nginx is taken out, and its requests fall to another."""
        if not timer.timer.quirks.is_a_proxy:
            return False
        for way in now.ways_of[timer]:
            old_timers = [other for each in self._old_ways(way, now) for other in each.timers]
            limits = [each.runs_out_after for each in old_timers if each.limit.product == timer.limit.product]
            if limits and timer.runs_out_after < min(limits) < inf:
                return True
        return False

    def _limit_before(self, timer: Found, way: Way, now: Map) -> float:
        """The tightest limit like this one that the same work had. Zero if the work is new, or that is unknown."""
        if timer is way.timers[0]:
            old_ways = self._ways_of_a_replaced_call(way, now)
            same_kind = [other for each in old_ways for other in each.timers if other.timer.kind == timer.timer.kind]
            if any("timeout" in other.unknown for other in same_kind):
                return 0
        else:
            old_ways = self._old_ways(way, now)
        if not old_ways:
            return 0
        alike = [other for each in old_ways for other in each.timers if _ends_work_alike(timer, other)]
        return min((other.runs_out_after for other in alike), default=inf)

    def _old_ways(self, way: Way, now: Map) -> list[Way]:
        """The baseline's ways of the same work that pass through all of this way's functions."""
        return [each for each in same_work(way, now, self.old) if each.functions >= way.functions]

    def _ways_of_a_replaced_call(self, way: Way, now: Map) -> list[Way]:
        """The baseline's ways of the same work, without those whose own client is still there."""
        siblings = [each for each in now.namesakes(way.work) if each.timers]
        kept_clients = {self.was.get(each.timers[0].name) for each in siblings}
        replaced = [each for each in same_work(way, now, self.old) if kept_clients.isdisjoint(each.timers[:1])]
        return [each for each in replaced if each.functions >= way.functions or each.functions <= way.functions]

    def _has_stopped_streaming(self, timer: Found, was: Found, now: Map) -> bool:
        if not timer.is_an_idle_proxy:
            return False
        for way in now.ways_of[timer]:
            if way.answer is None or way.answer.streams is not False:
                continue
            old_ways = [each for each in self._old_ways(way, now) if was in each.timers]
            if old_ways and all(map(_streams_throughout, old_ways)):
                return True
        return False

    def _compared_failure(self, finding: Finding, timer: Found, now: Map) -> Finding:
        if self._old_finding(finding, timer) or not self._brings_it_about(timer, now):
            return finding
        was = self.was.get(timer.name)
        if was and was.timer.timeout and not timer.timer.timeout:
            finding = replace(finding, mends=({timer.key(): was.timer.timeout},), way_out="")
        else:
            finding = replace(finding, mends=(), way_out="Undo it, or give it a bound.")
        return _blamed_on_the_change(finding, "This change brings that about.")

    def _brings_it_about(self, timer: Found, now: Map) -> bool:
        """Whether the change gives a judged timer other values, or puts endless retries around an old call."""
        if was := self.was.get(timer.name):
            return self.old.is_judged(was) and not was.unknown and values_of(was) != values_of(timer)
        if timer.attempts < inf:
            return False
        return any(self._old_ways(way, now) for way in now.ways_of[timer] if way.timers[0] is not timer)


def _blamed_on_the_change(finding: Finding, remark: str) -> Finding:
    return replace(finding, severity="error", remark=remark, is_a_change=True)


def _is_lowered(timer: Found, was: Found) -> bool:
    if "timeout" in was.unknown or was.left_out:
        return False
    return timer.runs_out_after < was.runs_out_after


def _ends_work_alike(timer: Found, other: Found) -> bool:
    if timer.timer.traits.cancels:
        return other.timer.traits.cancels
    return other.timer.kind == timer.timer.kind


def _streams_throughout(way: Way) -> bool:
    return bool(way.work.streams and way.answer and way.answer.streams)
