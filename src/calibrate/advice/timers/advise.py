"""Advice on a tree of timers, from the inside out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf

from calibrate.advice.result import Advice, Tradeoff
from calibrate.advice.timers.nesting import with_room
from calibrate.advice.timers.retries import advise_retries
from calibrate.advice.timers.sizing import SLACK, Sizing
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.evidence.timers.replay import Replays, Values, with_timer_values
from calibrate.model.durations import round_duration_above, spoken
from calibrate.model.keys import value_of
from calibrate.model.settings import Settings
from calibrate.model.timers.names import Names
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.supervision.worst_case import WorstCase
from calibrate.text import counted, percent

MOST_ROOM = 3  # Times what healthy work needs.
ROOM = "it leaves room for the timers inside it"
ENOUGH_JOBS = 3  # Times the jobs in which one may be cut off. Fewer cannot show that a tree is safe.


def advise_tree(tree: Tree, replays: Replays, names: Names) -> list[Advice]:
    """`tree` has the workload of `replays` in its keys."""
    return [advice for root in tree.roots for advice in _Adviser(tree, root, replays, names).advice()]


def changes_in(advice: Sequence[Advice]) -> dict[str, float]:
    return {each.key: each.value for each in advice if each.to_write}


class _Adviser:
    """For the timers of one kind of job."""

    def __init__(self, tree: Tree, root: str, replays: Replays, names: Names) -> None:
        self._tree, self._root, self._replays, self._names = tree, root, replays, names
        self._workload, self._allowed = replays.workload, replays.workload.allowed
        self._timers = [name for name in tree.inside_out if root in tree.lineage(name)]
        self._sizing = Sizing(tree, root, replays)

    def advice(self) -> list[Advice]:
        """Limits are lowered only if the whole tree is then seen to be safe, and has no new flaw."""
        for may_lower in (True, False):
            advice: list[Advice] = []
            for name in self._timers:
                advice += advise_retries(self._tree, name, self._sizing.samples(name), self._allowed)
                advice += self._timeout(name, changes_in(advice), may_lower)
            values = with_room(self._tree, changes_in(advice), self._names)
            lowers = any(self._is_lowered(each) for each in advice)
            if not lowers or (values is not None and self._is_safe_with(values)):
                break
        return [self._with_room(each, values or {}) for each in advice]

    def _is_lowered(self, advice: Advice) -> bool:
        return advice.to_write and advice.key.endswith(".timeout") and advice.value < (self._value(advice.key) or inf)

    def _value(self, key: str) -> float | None:
        value: float | None = value_of(Settings(timers=self._tree), key)
        return value

    def _is_safe_with(self, values: Values) -> bool:
        return not self._replays.harm(with_timer_values(self._tree, values), self._root).is_too_much

    def _with_room(self, advice: Advice, values: Values) -> Advice:
        value, current = values.get(advice.key), self._value(advice.key)
        if value is None or value == advice.value:
            return advice
        if current is not None and advice.action == "change" and advice.value < current <= SLACK * value:
            return advice.changed_to(value, advice.gain, advice.cost) if value > current else advice.kept_at(current)
        gain = advice.gain if advice.action == "change" and advice.value > (current or 0) else ""
        return advice.changed_to(value, gain or ROOM, f"it is now {spoken(value)}")

    def _timeout(self, name: str, inner_values: Values, may_lower: bool) -> Iterator[Advice]:
        timer, key, samples = self._tree[name], timeout_key(name), self._sizing.samples(name)
        if timer.timeout is None and not self._could_use_a_timeout(name):
            return
        if timer.is_kept_alive and timer.timeout:
            reason = "Its heartbeat resets it, so it does not limit the work."
            yield Advice(key=key, status="measured", samples=samples, reason=reason).kept_at(timer.timeout)
        elif samples < MIN_SAMPLES:
            yield Advice(key=key, status="insufficient", samples=samples, reason=self._what_is_missing(name))
        else:
            yield self._decided(name, self._facts(name, inner_values), inner_values, may_lower)

    def _could_use_a_timeout(self, name: str) -> bool:
        """A loop of retries, or a pod whose manifest was not given, has no timeout to switch on."""
        timer = self._tree[name]
        is_a_retry_loop = timer.most_attempts > 1 and bool(self._tree.children(name))
        return timer.kind in ("total", "idle") and not timer.quirks.in_manifest and not is_a_retry_loop

    def _what_is_missing(self, name: str) -> str:
        unknown = [each for each in self._tree.innermost(name) if not self._tree.knows_work_of(each)]
        inner = unknown[0] if unknown else name
        count = self._workload.thin.get(inner, self._sizing.samples(name))
        if count:
            return f"The log has {counted(count, 'healthy call')} of {inner}, and a first figure needs {MIN_SAMPLES}."
        return f"No logged call matches {inner}; give their names as timers.{inner}.match."

    def _facts(self, name: str, inner_values: Values) -> Advice:
        fitted, needs = self._sizing.fit(name), self._sizing.needs[name]
        best = fitted.best
        if self._tree.children(name) and (self._tree[name].kind == "total" or self._sizing.is_to_blame(name)):
            best = max(best, min(self._sizing.time_for_retries(name, inner_values), MOST_ROOM * best))
        if self._tree[name].kind in ("lease", "grace"):  # If it costs little more, it covers every delivery.
            delivery_s = WorstCase(with_timer_values(self._tree, inner_values), one_delivery=True).work_s(name)
            best = round_duration_above(delivery_s) if best <= delivery_s <= MOST_ROOM * best else best
        span = (max(float(needs.min()), 0.01), float(needs.max()))
        return Advice(
            key=timeout_key(name),
            status=fitted.status,
            samples=self._sizing.samples(name),
            reason=fitted.reason,
            best=best,
            low=fitted.low,
            high=SLACK * best if fitted.status == "measured" else None,
            tradeoff=Tradeoff(
                "healthy jobs that it harms",
                "cut_share",
                partial(self._sizing.jobs_reaching, name),
                self._allowed,
                span,
            ),
        )

    def _decided(self, name: str, facts: Advice, inner_values: Values, may_lower: bool) -> Advice:
        timer, best = self._tree[name], facts.best
        current = timer.timeout
        does = {"lease": "repeats", "grace": "lets a rollout kill"}.get(timer.kind, "cuts off")
        today, after = (percent(self._sizing.jobs_reaching(name, limit)) for limit in (current, best))
        lowest = self._sizing.lowest(name, best, inner_values) if timer.kind in ("total", "idle") else best
        if current is None:
            bounds_a_hang = self._sizing.has_hangs(name) and facts.status == "measured" and may_lower
            cost = f"it {does} {percent(self._sizing.jobs_reaching(name, lowest))} of healthy jobs"
            gain = f"a hang lasts at most {spoken(lowest)}"
            return replace(facts, action="optional", value=lowest, gain=gain, cost=cost, to_write=bounds_a_hang)
        if current < best and self._sizing.is_to_blame(name):
            waits = "a rollout may wait" if timer.kind == "grace" else "a hang lasts"
            cost = f"{waits} {spoken(best)}, not {spoken(current)}"
            return facts.changed_to(best, f"it {does} {today} of healthy jobs today, and {after} after", cost)
        if current < best and self._is_crowded_out(name, inner_values):
            return facts.changed_to(best, ROOM, f"a hang lasts {spoken(best)}, not {spoken(current)}")
        if may_lower and facts.status == "measured" and self._sizing.is_worth_lowering(name, lowest):
            cost = f"it {does} {percent(self._sizing.jobs_reaching(name, lowest))} of healthy jobs"
            return facts.changed_to(lowest, f"a hang lasts {spoken(lowest)}, not {spoken(current)}", cost)
        if current < best and self._workload.sample_size(self._root) < ENOUGH_JOBS / self._allowed:
            seen = counted(int(self._workload.sample_size(self._root)), "healthy job")
            return replace(facts, value=best, doubt=f"{seen} are too few to show that it is long enough")
        high = facts.high and max(facts.high, current)
        return replace(facts, low=min(facts.low or 0, current), high=high).kept_at(current)

    def _is_crowded_out(self, name: str, inner_values: Values) -> bool:
        """A timer inside it was raised, and its retries no longer fit."""
        inner = [timeout_key(each) for each in self._tree.within(name)[1:]]
        was_raised = any(inner_values.get(key, 0) > (self._value(key) or inf) for key in inner)
        timer = self._tree[name]
        return (
            was_raised
            and timer.kind == "total"
            and timer.cancels_after < self._sizing.time_for_retries(name, inner_values, 0.4)
        )
