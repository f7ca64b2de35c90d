"""What is wrong with a tree by its sums alone. `check` reports these, and `suggest` proposes nothing that adds one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf, prod

from calibrate.evidence.timers.replay import Values, with_timer_values
from calibrate.model.durations import round_duration_above, round_duration_below, spoken
from calibrate.model.timers.names import Names
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.supervision.worst_case import WorstCase, pauses_s
from calibrate.text import counted, listed

_USUAL_DEADLINE_S = 3600.0


@dataclass(frozen=True)
class Flaw:
    """`rule` and `timer` make it the same flaw in another config. `key` is to blame.

    `mends` are changes that may remove it, the best first. `room` is one that only gives an outer timer more time.
    """

    rule: str
    timer: str
    key: str
    text: str
    is_error: bool = False
    mends: tuple[Values, ...] = ()
    room: Values = field(default_factory=dict)

    @property
    def identity(self) -> tuple[str, str]:
        return self.rule, self.timer


class Nesting:
    def __init__(self, tree: Tree, names: Names) -> None:
        self._tree, self._names = tree, names
        self._stuck = WorstCase(tree, one_call=True)

    def flaws(self) -> list[Flaw]:
        rules = (self._too_short, self._no_room, self._multiplied, self._unbounded, self._endless, self._slow_heartbeat)
        return [flaw for name in self._tree for rule in rules for flaw in rule(name)]

    def remedies(self, flaw: Flaw, first: Sequence[Values]) -> Iterator[Values]:
        """The changes with which the sums are seen to come out right, and to bring no new error."""
        errors = {each.identity for each in self.flaws() if each.is_error}
        for change in filter(None, (*first, *flaw.mends, flaw.room)):
            after = Nesting(with_timer_values(self._tree, change), self._names).flaws()
            if not any(
                each.identity == flaw.identity or (each.is_error and each.identity not in errors) for each in after
            ):
                yield change

    def _timeout(self, name: str) -> str:
        return self._names.current(timeout_key(name))

    def _count(self, name: str) -> str:
        return self._names.current(self._tree.count_key(name))

    def _too_short(self, name: str) -> Iterator[Flaw]:
        timer, delivery = self._tree[name], WorstCase(self._tree, one_delivery=True)
        if timer.kind not in ("lease", "grace") or timer.is_kept_alive or not timer.timeout:
            return
        if not timer.timeout < (worst := delivery.work_s(name)) < inf:
            return
        harm = "runs twice" if timer.kind == "lease" else "is killed by a rollout"
        text = (
            f"{self._timeout(name)} is shorter than the {spoken(worst)} that one delivery can take "
            f"({self._sum(name, delivery)}), so a slow job {harm}."
        )
        room = {timeout_key(name): round_duration_above(worst)}
        yield Flaw("too_short", name, timeout_key(name), text, not self._tree.knows_work_of(name), room=room)

    def _sum(self, name: str, worst: WorstCase) -> str:
        """How the time of one attempt comes about, from the timers inside it."""
        terms = []
        for child in self._tree.children(name):
            timer, attempts, calls = self._tree[child], worst.attempts(child), self._tree.most_calls(child)
            if timer.over_all_attempts and worst.call_s(child) == timer.timeout:
                terms.append(self._timeout(child))
                continue
            is_its_own = worst.attempt_s(child) == timer.cancels_after or not self._tree.children(child)
            term = self._timeout(child) if is_its_own else self._sum(child, worst)
            if attempts > 1:
                pauses = f" + {spoken(pause)} of pauses" if (pause := pauses_s(timer, attempts - 1)) else ""
                term = f"{attempts:,.0f} attempts x {_bracketed(term)}{pauses}"
            terms.append(f"{calls:,} calls x {_bracketed(term)}" if calls > 1 else term)
        return " + ".join(terms)

    def _limit_around(self, name: str) -> str | None:
        """The outer timer that ends a hang first. Calls that end keep an idle one from running out."""
        tree = self._tree
        is_one_silence = tree[name].kind == "idle" or not tree.children(name) or self._retries(name)
        outer = [each for each in tree.around(name) if tree[each].kind == "total" or is_one_silence]
        tightest = min(outer, key=lambda each: tree[each].cancels_after, default=None)
        return tightest if tightest and tree[tightest].cancels_after < inf else None

    def _retries(self, name: str) -> bool:
        return self._tree[name].most_attempts > 1

    def _no_room(self, name: str) -> Iterator[Flaw]:
        tree, timer, outer = self._tree, self._tree[name], self._limit_around(name)
        if outer is None or timer.kind == "grace":
            return
        limit, key = tree[outer].cancels_after, timeout_key(name)
        each_s = min(self._stuck.attempt_s(name), inf if timer.is_kept_alive else timer.timeout or inf)
        retries = 1 if timer.most_attempts == inf else timer.most_attempts - 1
        last_starts = retries * each_s + pauses_s(timer, retries) if retries else 0.0
        room = {timeout_key(outer): round_duration_above(last_starts + each_s)} if each_s < inf else {}
        shorter = {key: round_duration_below(limit / (retries + 1))} if timer.timeout else {}
        mends = (shorter,)

        if timer.timeout and timer.timeout >= limit:
            text = f"{self._timeout(name)} can never fire, as {self._timeout(outer)} around it runs out first."
            has_hangs = bool(retries) and any(tree[each].hangs for each in tree.within(name))
            if retries:
                text += f" So a hang is never retried, in spite of {self._count(name)}."
            yield Flaw("no_room", name, key, text, has_hangs, mends, room)
        elif (
            retries
            and each_s < inf
            and last_starts >= limit
            and (tree[outer].kind == "total" or not tree.children(name))
        ):
            pauses = f" and {spoken(pause)} of pauses" if (pause := pauses_s(timer, retries)) else ""
            text = (
                f"With {self._count(name)}, the last retry can never start after hangs: {retries:,.0f} x "
                f"{self._timeout(name) if each_s == timer.timeout else spoken(each_s)}{pauses} "
                f"make {spoken(last_starts)}, and {self._timeout(outer)} is around it."
            )
            fitting = int(min(limit // each_s, retries))
            fewer = tuple(tree.count_for(name, count) for count in range(fitting, max(fitting - 5, 1), -1))
            yield Flaw("no_room", name, tree.count_key(name), text, False, (*fewer, *mends), room)

    def _multiplied(self, name: str) -> Iterator[Flaw]:
        layers = [each for each in reversed(self._tree.lineage(name)) if self._retries(each)]
        if len(layers) < 2 or layers[-1] != name or any(map(self._retries, self._tree.within(name)[1:])):
            return
        counts = [self._tree[each].most_attempts for each in layers]
        factors = " x ".join("unlimited" if count == inf else f"{count:,.0f}" for count in counts)
        requests = "requests without end" if inf in counts else counted(int(prod(counts)), "request")
        text = (
            f"Retries multiply: {listed([self._count(each) for each in layers])} make {factors} = {requests} "
            "for one call while its provider is down."
        )
        # A queue's redelivery also covers a crash, so to switch that off is no remedy.
        outer = [each for each in layers[:-1] if self._tree[each].kind != "lease"]
        one_layer = {key: count for each in outer for key, count in self._tree.count_for(each, 1).items()}
        yield Flaw("retries_multiply", name, self._tree.count_key(layers[0]), text, mends=(one_layer,))

    def _unbounded(self, name: str) -> Iterator[Flaw]:
        tree = self._tree
        limits = [each for each in tree.lineage(name) if tree[each].cancels_after < inf]
        can_hang = tree[name].hangs or not tree.children(name)
        if not can_hang or any(tree[each].kind == "total" for each in limits):
            return
        if limits:
            text = (
                f"Nothing bounds a hang that sends keep-alives: {self._timeout(limits[0])} limits only a silence, "
                "and no total timer is around it."
            )
        else:
            text = f"Nothing bounds a hang in {name}: no total or idle timer would end it."
        totals = [each for each in tree.lineage(name) if tree[each].kind == "total"]
        mends = []
        for each in totals:
            inside = WorstCase(tree).work_s(each)
            mends.append({timeout_key(each): round_duration_above(inside) if inside < inf else _USUAL_DEADLINE_S})
        advice = "" if totals else " Put a timer of the kind total around it."
        yield Flaw("unbounded_hang", name, timeout_key(name), text + advice, mends=tuple(mends))

    def _endless(self, name: str) -> Iterator[Flaw]:
        tree, timer = self._tree, self._tree[name]
        deadlines = [each for each in tree.around(name) if tree[each].kind == "total" and tree[each].timeout]
        if timer.most_attempts == inf and timer.kind != "lease" and not deadlines and not timer.over_all_attempts:
            text = f"Nothing bounds a call that keeps failing: {self._count(name)}, and no total timer is around it."
            yield Flaw("endless_retries", name, tree.count_key(name), text, mends=(tree.count_for(name, 5),))

    def _slow_heartbeat(self, name: str) -> Iterator[Flaw]:
        timer, key = self._tree[name], f"timers.{name}.heartbeat"
        if timer.heartbeat and timer.timeout and not timer.is_kept_alive:
            text = f"{self._names.current(key)} resets nothing, as {self._timeout(name)} runs out before it comes."
            yield Flaw("slow_heartbeat", name, key, text, mends=({key: round_duration_below(timer.timeout / 2)},))


def with_room(tree: Tree, values: Values, names: Names, errors_only: bool = False) -> Values | None:
    """The values, and more time for each outer timer that they would leave too little. None if that cannot be."""
    before = {flaw.identity: flaw.is_error for flaw in Nesting(tree, names).flaws()}
    for _ in range(2 * len(tree) + 1):
        after = Nesting(with_timer_values(tree, values), names).flaws()
        added = [flaw for flaw in after if flaw.identity not in before or flaw.is_error > before[flaw.identity]]
        added = [flaw for flaw in added if flaw.is_error or not errors_only]
        if not added:
            return values
        if not added[-1].room:
            return None
        values = {**values, **added[-1].room}
    return None


def _bracketed(term: str) -> str:
    return f"({term})" if " + " in term else term
