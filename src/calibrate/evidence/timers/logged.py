"""Matching logged calls to timers, and rebuilding each logged job as work for the simulator."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from random import Random

from calibrate.evidence.timers.needs import Needs
from calibrate.logs.timed_calls import TimedCall
from calibrate.model.timers.tree import Tree
from calibrate.sim.parts.timers.work import OWN_TIME, Draws, Work

_NEGLIGIBLE = 0.05  # A gap between two calls of under this share of their job is put with the rest, at its end.


class Matching:
    """The calls of the timers under one outermost timer. A call belongs to the innermost timer that matches it."""

    def __init__(self, tree: Tree, root: str, calls: Sequence[TimedCall]) -> None:
        self.tree, self.root = tree, root
        self.timer_of: dict[TimedCall, str] = {}
        self.children: dict[TimedCall, list[TimedCall]] = {}
        found: dict[tuple[str, str, str, bool], str | None] = {}
        for call in calls:
            key = (call.name, call.label, call.kind, bool(call.session))
            if key not in found:
                found[key] = self._match(call)
            if timer := found[key]:
                self.timer_of[call] = timer
            if call.parent:
                self.children.setdefault(call.parent, []).append(call)
        jobs = [call for call in self.children if call.session]
        if self.timer_of and not any(job in self.timer_of for job in jobs) and (timer := self._around_a_whole_job()):
            self.timer_of |= dict.fromkeys(jobs, timer)

    def _match(self, call: TimedCall) -> str | None:
        patterns = {name: self.tree[name].match or (name,) for name in self.tree.inside_out}
        catch_alls = [name for name, each in patterns.items() if each == ("*",)]
        by_name = [name for name, each in patterns.items() if name not in catch_alls and call.is_named(each)]
        by_kind = [name for name, each in patterns.items() if name not in catch_alls and call.is_a(each)]
        own = self.tree.within(self.root)
        return next((name for name in by_name or by_kind or catch_alls if name in own), None)

    def _around_a_whole_job(self) -> str | None:
        """Where no timer names the jobs: the innermost that is around all others, and not around single requests."""
        found, name = None, self.root
        while children := self.tree.children(name):
            timer = self.tree[name]
            if name in self.timer_of.values() or (timer.calls and timer.calls.mean != 1) or timer.match:
                break
            found = found if timer.quirks.is_client and len(children) == 1 else name
            if len(children) > 1:
                break
            name = children[0]
        return found

    def calls_of(self, name: str) -> list[TimedCall]:
        return [call for call, timer in self.timer_of.items() if timer == name]

    def inner(self, call: TimedCall) -> Iterator[TimedCall]:
        """The nearest calls inside it that belong to timers inside its own."""
        inside = self.tree.within(self.timer_of[call])[1:]
        left = list(self.children.get(call, ()))
        while left:
            each = left.pop()
            if self.timer_of.get(each) in inside:
                yield each
            else:
                left += self.children.get(each, ())

    def failed_from_inside(self, call: TimedCall) -> bool:
        """Its last inner call failed, so its own timer was not what ended it."""
        last = max(self.children.get(call, ()), key=lambda each: each.timestamp or 0, default=None)
        return (
            call.outcome != "success"
            and last is not None
            and last.outcome in ("failure", "timeout")
            and last.kind != "tool"
        )

    def jobs(self) -> list[TimedCall]:
        """The calls that stand for a whole job and show what was inside it, in order of time."""
        on_the_trunk = {
            name
            for name in self.tree.within(self.root)
            if self.tree.children(name) and all(len(self.tree.children(outer)) == 1 for outer in self.tree.around(name))
        }
        jobs = [call for call, timer in self.timer_of.items() if timer in on_the_trunk and not self._is_inner(call)]
        return sorted(jobs, key=lambda call: call.timestamp or 0) if any(job in self.children for job in jobs) else []

    def _is_inner(self, call: TimedCall) -> bool:
        return call.parent is not None and (call.parent in self.timer_of or self._is_inner(call.parent))


class Rebuilder:
    """Logged jobs with their hangs and errors taken out. Inner timers that the log lacks draw what they declare."""

    def __init__(self, matching: Matching, needs: Mapping[str, Needs], logged: Collection[str]) -> None:
        self._matching, self._tree, self._needs = matching, matching.tree, needs
        tree = self._tree
        self._draws = Draws(tree, Random(0))
        unlogged = [name for name in tree if tree.knows_work_of(name) and not set(tree.within(name)) & set(logged)]
        self._drawn = {name: [child for child in tree.children(name) if child in unlogged] for name in tree}
        self._slow = {call for each in needs.values() for call in each.slow}
        self._around = {name: tree.around(name) for name in tree}

    def job(self, call: TimedCall) -> Work | None:
        """None for one that hung."""
        work = self._work(call)
        return work and self._wrapped(work, until=None)

    def _work(self, call: TimedCall) -> Work | None:
        name = self._matching.timer_of[call]
        needs = self._needs[name]
        if not self._tree.children(name):
            return Work(name, needs.seconds[call], needs.silence_of(call)) if call in needs.seconds else None
        inner = sorted(self._matching.inner(call), key=lambda each: each.timestamp or 0)
        steps, lost_s = self._steps(call, inner)
        # One that was cut off for the time that its hangs took was not slow itself.
        own_s = None if call in self._slow and lost_s else needs.seconds.get(call, needs.failed_from_inside.get(call))
        if own_s is None and call.duration_s and not self._has_a_slow_call(call):
            return None
        steps += [work for child in self._drawn[name] for work in self._draws.calls_of(child)]
        return Work.around(name, steps, at_least=(own_s or 0.0) - lost_s)

    def _has_a_slow_call(self, call: TimedCall) -> bool:
        return any(each in self._slow or self._has_a_slow_call(each) for each in self._matching.inner(call))

    def _steps(self, call: TimedCall, inner: Sequence[TimedCall]) -> tuple[list[Work], float]:
        """Also the time that went to hangs and errors. Of calls that ran side by side, only the last to end counts."""
        steps: list[Work] = []
        lost_s, clock, previous = 0.0, call.timestamp or 0.0, None
        for each in inner:
            start, took = each.timestamp or clock, each.duration_s or 0.0
            work = self._work(each)
            lost_s += max(took - (work.takes if work else 0.0), 0.0)
            if work is None:
                clock = max(clock, start + took)
                continue
            if previous and previous.timer == work.timer and start + min(took, previous.takes) / 2 < clock:
                if work.takes > previous.takes:
                    steps[-1], previous = self._wrapped(work, self._matching.timer_of[call]), work
            else:
                if start - clock > _NEGLIGIBLE * (call.duration_s or 0) and call.timestamp:
                    steps.append(Work(OWN_TIME, start - clock, size=0))
                steps.append(self._wrapped(work, self._matching.timer_of[call]))
                previous = work
            clock = max(clock, start + took)
        return steps, lost_s

    def _wrapped(self, work: Work, until: str | None) -> Work:
        """In a call of each timer between its own and that one."""
        for outer in self._around[work.timer]:
            if outer == until:
                break
            work = Work.around(outer, [work])
        return work
