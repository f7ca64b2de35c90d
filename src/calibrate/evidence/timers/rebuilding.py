"""Logged jobs as work for the simulator, with their hangs and errors taken out and their overlap kept."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

from calibrate.evidence.timers.logged import Logged
from calibrate.evidence.timers.matching import Matching
from calibrate.logs.timed_calls import TimedCall
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import FALLBACK, PARALLEL, SEQUENCE
from calibrate.sim.parts.timers.work import Draws, Work, in_order

# A gap of under this share of its job is put at the job's end. An overlap of under this share of a call is none.
_NEGLIGIBLE = 0.05


class _Timed(NamedTuple):
    """`work` is None for a call that hung or failed."""

    start: float
    end: float
    work: Work | None

    def follows(self, moment: float) -> bool:
        return self.start + _NEGLIGIBLE * (self.end - self.start) >= moment


class Rebuilder:
    """Inner timers that the log lacks draw their work, and so do the fallbacks that a job did not need."""

    def __init__(self, tree: LoadedTree, matching: Matching, logged: Mapping[str, Logged]) -> None:
        self._tree, self._matching, self._logged = tree, matching, logged
        self._draws = Draws(tree, Random(0))
        unlogged = [name for name in tree if tree.knows_work_of(name) and logged.keys().isdisjoint(tree.within(name))]
        self._drawn = {name: [child for child in tree.children(name) if child in unlogged] for name in tree}
        self._slow = {call for each in logged.values() for call in each.slow}

    def job(self, call: TimedCall) -> Work | None:
        """None for one that hung."""
        work = self._work(call)
        return work and self._wrapped(work, until=None)

    def _work(self, call: TimedCall) -> Work | None:
        name = self._matching.timer_of[call]
        logged = self._logged[name]
        if not self._tree.children(name):
            return Work(name, logged.seconds[call], logged.silence_of(call)) if call in logged.seconds else None
        steps, lost_s = self._steps(call, name)
        own_s = logged.seconds.get(call, logged.failed_from_inside.get(call))
        if call in self._slow and lost_s:  # It was cut off for the time that its hangs took, and was not slow itself.
            own_s = None
        has_ended = call.duration_s or call.outcome == "timeout"
        if own_s is None and has_ended and not self._has_a_slow_call(call):
            return None
        return Work.around(name, steps, at_least=(own_s or 0.0) - lost_s)

    def _has_a_slow_call(self, call: TimedCall) -> bool:
        return any(each in self._slow or self._has_a_slow_call(each) for each in self._matching.inner(call))

    def _steps(self, call: TimedCall, name: str) -> tuple[list[Work], float]:
        """Also the time that went to hangs and errors."""
        timed, clock = self._timed(call, name), call.timestamp or 0.0
        order = self._tree[name].order
        if order == FALLBACK or (order == PARALLEL and not call.timestamp):
            works = [each.work for each in timed if each.work]
            lost_s = sum(each.end - each.start for each in timed) - sum(work.takes for work in works)
            return self._as_declared(name, works), max(lost_s, 0.0)
        steps: list[Work] = []
        lost_s = 0.0
        for together in _overlapping(timed):
            start, end = together[0].start, max(each.end for each in together)
            step = _side_by_side(together) if len(together) > 1 else together[0].work
            if step and call.timestamp and start - clock > _NEGLIGIBLE * (call.duration_s or 0):
                steps.append(Work.pause(start - clock))
            if step:
                steps.append(step)
            lost_s += max(end - start - (step.takes if step else 0.0), 0.0)
            clock = max(clock, end)
        drawn = [work for child in self._drawn[name] for work in self._draws.calls_of(child)]
        if drawn and order == PARALLEL:
            return [Work.group(PARALLEL, [Work.group(SEQUENCE, steps), *drawn])], lost_s
        return steps + drawn, lost_s

    def _timed(self, call: TimedCall, name: str) -> list[_Timed]:
        """A call with no time follows the one before."""
        found, end = [], call.timestamp or 0.0
        for each in sorted(self._matching.inner(call), key=lambda each: each.timestamp or 0):
            start, work = each.timestamp or end, self._work(each)
            end = start + (each.duration_s or 0.0)
            found.append(_Timed(start, end, work and self._wrapped(work, until=name)))
        return found

    def _as_declared(self, name: str, works: Sequence[Work]) -> list[Work]:
        order, by_timer = self._tree[name].order, []
        for child in self._tree.children(name):
            own = [work for work in works if work.timer == child]
            is_drawn = not own and (order == FALLBACK or child in self._drawn[name])
            by_timer.append(self._draws.calls_of(child) if is_drawn else own)
        return in_order(order, by_timer)

    def _wrapped(self, work: Work, until: str | None) -> Work:
        """In a call of each timer between its own and that one."""
        while (outer := self._tree[work.timer].inside) and outer != until:
            is_a_fallback = self._tree[outer].order == FALLBACK
            work = Work.around(outer, self._as_declared(outer, [work]) if is_a_fallback else [work])
        return work


def _overlapping(timed: Sequence[_Timed]) -> Iterator[list[_Timed]]:
    """In groups, each of which begins when the one before has ended."""
    together: list[_Timed] = []
    end = 0.0
    for each in timed:
        if together and each.follows(end):
            yield together
            together = []
        together.append(each)
        end = max(end, each.end)
    if together:
        yield together


def _side_by_side(together: Sequence[_Timed]) -> Work:
    """In lanes. A call joins the lane that became free last before it began, and else opens one."""
    lanes: list[list[Work]] = []
    free_at: list[float] = []
    for each in together:
        free = [lane for lane, moment in enumerate(free_at) if each.follows(moment)]
        lane = max(free, key=free_at.__getitem__, default=len(lanes))
        if lane == len(lanes):
            lanes.append([])
            free_at.append(together[0].start)
        if each.start > free_at[lane]:
            lanes[lane].append(Work.pause(each.start - free_at[lane]))
        if each.work:
            lanes[lane].append(each.work)
        free_at[lane] = each.end
    return Work.group(PARALLEL, [Work.group(SEQUENCE, lane) for lane in lanes])
