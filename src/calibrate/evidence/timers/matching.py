"""Matching logged calls to timers."""

from collections.abc import Iterator, Sequence

from calibrate.logs.timed_calls import TimedCall
from calibrate.model.loaded_tree import LoadedTree


class Matching:
    """The calls of the timers under one outermost timer. A call belongs to the innermost timer that matches it."""

    def __init__(self, tree: LoadedTree, root: str, calls: Sequence[TimedCall]) -> None:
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
        self.calls: dict[str, list[TimedCall]] = {}
        for call, timer in self.timer_of.items():
            self.calls.setdefault(timer, []).append(call)

    def _match(self, call: TimedCall) -> str | None:
        patterns = {name: self.tree.loads[name].match or (name,) for name in self.tree.inside_out}
        catch_alls = [name for name, each in patterns.items() if each == ("*",)]
        by_name = [name for name, each in patterns.items() if name not in catch_alls and call.is_named(each)]
        by_kind = [name for name, each in patterns.items() if name not in catch_alls and call.is_a(each)]
        own = self.tree.within(self.root)
        return next((name for name in by_name or by_kind or catch_alls if name in own), None)

    def _around_a_whole_job(self) -> str | None:
        """Where no timer names the jobs: the innermost that is around all others, and not around single requests."""
        found, name = None, self.root
        while children := self.tree.children(name):
            timer, load = self.tree[name], self.tree.loads[name]
            if name in self.timer_of.values() or (load.calls and load.calls.mean != 1) or load.match:
                break
            found = found if timer.quirks.is_client and len(children) == 1 else name
            if len(children) > 1:
                break
            name = children[0]
        return found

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
        outer = [name for name in self.tree.within(self.root) if self.tree.children(name)]
        on_the_trunk = set(filter(self.tree.is_around_a_job, outer))
        jobs = [call for call, timer in self.timer_of.items() if timer in on_the_trunk and not self._is_inner(call)]
        return sorted(jobs, key=lambda call: call.timestamp or 0) if any(job in self.children for job in jobs) else []

    def _is_inner(self, call: TimedCall) -> bool:
        return call.parent is not None and (call.parent in self.timer_of or self._is_inner(call.parent))
