"""Advice on a tree of timers, from the inside out. The allowance for cut-offs belongs to the job."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, inf, log, prod

import numpy as np

from calibrate.advice.result import MIN_SAMPLES, Advice, Tradeoff
from calibrate.advice.timers.fit import Fitted, fit_timeout, rounded_up
from calibrate.advice.timers.nesting import with_room
from calibrate.advice.timers.replay import OPEN_S, Replays, Values, with_timer_values
from calibrate.config import Settings
from calibrate.config.durations import round_duration_above, spoken
from calibrate.config.keys import value_of
from calibrate.config.timers.names import Names
from calibrate.config.timers.tree import Tree, timeout_key
from calibrate.history.metrics.timers import killed_by_a_rollout
from calibrate.supervision.worst_case import WorstCase
from calibrate.text import counted, percent

SPENT_ON_HANGS = 0.9  # Of the allowance, by the timers that have hangs.
SLACK, WORTH_A_CHANGE, LEAST_GAIN = 2, 0.85, 0.01
MOST_ATTEMPTS, MANY_ATTEMPTS, MOST_ROOM = 6, 20, 3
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
        self._needs = {name: self._needs_of(name) for name in self._timers}
        self._harm = replays.harm(tree, root)
        self._tight = [name for name in self._timers if self._gains_from_a_tight_fit(name)]

    def advice(self) -> list[Advice]:
        """Limits are lowered only if the whole tree is then seen to be safe, and has no new flaw."""
        for may_lower in (True, False):
            advice: list[Advice] = []
            for name in self._timers:
                advice += self._retries(name)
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

    # What the work needs.

    def _needs_of(self, name: str) -> np.ndarray:
        if not self._tree.knows_work_of(name):
            return np.zeros(0)
        logged = self._workload.logged.get(name)
        if logged and not self._tree.children(name):
            by_silence = self._tree[name].kind == "idle"
            return np.array([(by_silence and logged.silence_of(call)) or s for call, s in logged.seconds.items()])
        return np.array(self._replays.needs(self._tree)[name])

    def _in_a_job(self, name: str) -> float:
        return max(self._tree.calls_in_a_job(name), 1)

    def _jobs_reaching(self, name: str, limit: float | None) -> float:
        """The share of healthy jobs that a limit harms, were their calls independent."""
        needs = self._needs[name]
        if limit is None or not len(needs) or self._tree[name].is_kept_alive:
            return 0.0
        if self._tree[name].kind == "grace":
            return killed_by_a_rollout(needs.tolist(), limit) or 0.0
        return float(1 - (1 - (needs >= limit).mean()) ** self._tree.calls_in_a_job(name))

    def _has_hangs(self, name: str) -> bool:
        return self._tree[name].hangs > 0 and self._tree[name].kind in ("total", "idle")

    def _repeats_a_cut_off(self, name: str) -> bool:
        """A call that it cuts off is slow again at each retry, so with very many of those it costs more than hangs."""
        return prod(self._tree[each].most_attempts for each in self._tree.lineage(name)) > MANY_ATTEMPTS

    def _gains_from_a_tight_fit(self, name: str) -> bool:
        """Were the whole allowance its own."""
        if not self._has_hangs(name) or self._repeats_a_cut_off(name) or self._samples(name) < MIN_SAMPLES:
            return False
        allowed = SPENT_ON_HANGS * self._allowed / self._in_a_job(name)
        best = fit_timeout(self._needs[name], self._samples(name), allowed, "", tight=True).best
        return self._is_to_blame(name) or self._is_worth_lowering(name, best)

    def _allowance(self, name: str) -> float:
        """The timers that are fitted tightly share what the others leave, each by the time that its hangs cost."""
        if name not in self._tight:
            return self._allowed / self._in_a_job(name)
        others = [each for each in self._timers if each not in self._tight and self._tree[each].kind != "grace"]
        kept = [each for each in others if not self._is_to_blame(each)]
        taken = sum(self._jobs_reaching(each, self._tree[each].timeout) for each in kept)
        left = SPENT_ON_HANGS * self._allowed - min(taken, self._allowed / 2)
        cost = {each: self._hangs_in_a_job(each) * float(np.quantile(self._needs[each], 0.99)) for each in self._tight}
        weight = 0.7 * cost[name] / (sum(cost.values()) or 1) + 0.3 / len(cost)
        return left * weight / self._in_a_job(name)

    def _hangs_in_a_job(self, name: str) -> float:
        return self._tree[name].hangs * self._tree.calls_in_a_job(name)

    def _samples(self, name: str) -> int:
        if name in self._workload.logged and not self._tree.children(name):
            return len(self._needs[name])
        return int(min(len(self._needs[name]), self._workload.sample_size(self._root) * self._in_a_job(name)))

    def _fit(self, name: str) -> Fitted:
        noun = f"healthy {'call' if self._tree.calls_in_a_job(name) != 1 or not self._tree.children(name) else 'job'}"
        fit = partial(fit_timeout, samples=self._samples(name), allowed=self._allowance(name), noun=noun)
        fitted = fit(self._needs[name], tight=name in self._tight)
        if self._repeats_a_cut_off(name) and self._tree[name].kind in ("total", "idle"):
            fitted = replace(fitted, best=max(fitted.best, rounded_up(SLACK * float(self._needs[name].max()))))
        logged = self._workload.logged.get(name)
        if logged and len(logged.slow) > self._allowance(name) * len(logged.seconds):
            reason = (
                f"{len(logged.slow):,} of {counted(len(logged.seconds), noun)} were cut off at about "
                f"{spoken(logged.cut_at)}, and look slow, not hung. The log cannot show how long they needed; measure "
                "again under a longer limit."
            )
            return Fitted(max(fitted.best, rounded_up(SLACK * logged.cut_at)), logged.cut_at, "lower_bound", reason)
        return fitted

    # The decisions.

    def _timeout(self, name: str, inner_values: Values, may_lower: bool) -> Iterator[Advice]:
        timer, key, samples = self._tree[name], timeout_key(name), self._samples(name)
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
        count = self._workload.thin.get(inner, self._samples(name))
        if count:
            return f"The log has {counted(count, 'healthy call')} of {inner}, and a first figure needs {MIN_SAMPLES}."
        return f"No logged call matches {inner}; give their names as timers.{inner}.match."

    def _facts(self, name: str, inner_values: Values) -> Advice:
        fitted, needs = self._fit(name), self._needs[name]
        best = fitted.best
        if self._tree.children(name) and (self._tree[name].kind == "total" or self._is_to_blame(name)):
            best = max(best, min(self._time_for_retries(name, inner_values), MOST_ROOM * best))
        if self._tree[name].kind in ("lease", "grace"):  # If it costs little more, it covers every delivery.
            delivery_s = WorstCase(with_timer_values(self._tree, inner_values), one_delivery=True).work_s(name)
            best = round_duration_above(delivery_s) if best <= delivery_s <= MOST_ROOM * best else best
        span = (max(float(needs.min()), 0.01), float(needs.max()))
        return Advice(
            key=timeout_key(name),
            status=fitted.status,
            samples=self._samples(name),
            reason=fitted.reason,
            best=best,
            low=fitted.low,
            high=SLACK * best if fitted.status == "measured" else None,
            tradeoff=Tradeoff(
                "healthy jobs that it harms", "cut_share", partial(self._jobs_reaching, name), self._allowed, span
            ),
        )

    def _time_for_retries(self, name: str, inner_values: Values, share: float = 0.1) -> float:
        """What an outer timer needs for hangs inside it to be retried, in all but this share of the allowance."""
        tree = self._tree
        if not any(tree[each].hangs or tree[each].errors for each in tree.within(name)):
            return 0.0
        opened = {timeout_key(each): OPEN_S for each in tree.lineage(name)}
        single = {key: n for each in tree.lineage(name) for key, n in tree.count_for(each, 1).items()}
        needs = self._replays.tallies(with_timer_values(tree, {**inner_values, **opened, **single}), repeats=True)[
            name
        ].needs
        return rounded_up(float(np.quantile(needs, 1 - share * self._allowed / self._in_a_job(name)))) if needs else 0.0

    def _decided(self, name: str, facts: Advice, inner_values: Values, may_lower: bool) -> Advice:
        timer, best = self._tree[name], facts.best
        current = timer.timeout
        does = {"lease": "repeats", "grace": "lets a rollout kill"}.get(timer.kind, "cuts off")
        today, after = (percent(self._jobs_reaching(name, limit)) for limit in (current, best))
        lowest = self._lowest(name, facts, inner_values) if timer.kind in ("total", "idle") else best
        if current is None:
            bounds_a_hang = self._has_hangs(name) and facts.status == "measured" and may_lower
            cost = f"it {does} {percent(self._jobs_reaching(name, lowest))} of healthy jobs"
            gain = f"a hang lasts at most {spoken(lowest)}"
            return replace(facts, action="optional", value=lowest, gain=gain, cost=cost, to_write=bounds_a_hang)
        if current < best and self._is_to_blame(name):
            waits = "a rollout may wait" if timer.kind == "grace" else "a hang lasts"
            cost = f"{waits} {spoken(best)}, not {spoken(current)}"
            return facts.changed_to(best, f"it {does} {today} of healthy jobs today, and {after} after", cost)
        if current < best and self._is_crowded_out(name, inner_values):
            return facts.changed_to(best, ROOM, f"a hang lasts {spoken(best)}, not {spoken(current)}")
        if may_lower and facts.status == "measured" and self._is_worth_lowering(name, lowest):
            cost = f"it {does} {percent(self._jobs_reaching(name, lowest))} of healthy jobs"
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
            and timer.cancels_after < self._time_for_retries(name, inner_values, 0.4)
        )

    def _is_to_blame(self, name: str) -> bool:
        reaching = self._jobs_reaching(name, self._tree[name].timeout)
        if self._tree[name].kind == "grace":
            return reaching > self._allowed
        others = max(
            self._jobs_reaching(each, self._tree[each].timeout)
            for each in self._timers
            if self._tree[each].kind != "grace"
        )
        return (
            self._harm.is_too_much and reaching > 0 and reaching >= min(others, self._allowed / (3 * len(self._timers)))
        )

    def _lowest(self, name: str, facts: Advice, inner_values: Values) -> float:
        """The least to which it may be brought down.

        A log shows a stream's first silence and not its longest, so only its whole length is sure to be enough.
        """
        logged, best = self._workload.logged.get(name), float(facts.best)
        if self._tree.children(name):
            stuck_s = WorstCase(with_timer_values(self._tree, inner_values), one_call=True).work_s(name)
            return max(best, self._time_for_retries(name, inner_values), rounded_up(stuck_s) if stuck_s < inf else 0)
        if logged and self._tree[name].kind == "idle" and self._tree[name].silence:
            whole = list(logged.seconds.values())
            return max(best, fit_timeout(whole, len(whole), self._allowance(name), "", tight=name in self._tight).best)
        return best

    def _is_worth_lowering(self, name: str, lowest: float) -> bool:
        timer = self._tree[name]
        current = timer.timeout or inf
        is_a_deadline = timer.kind == "total" or (timer.kind == "idle" and not self._tree.children(name))
        if not is_a_deadline or timer.preset == "approval":
            return False
        job_s = float(self._needs[self._root].mean()) if len(self._needs[self._root]) else 0.0
        saves_s = self._hangs_in_a_job(name) * (current - lowest)
        return current > SLACK * lowest or (lowest <= WORTH_A_CHANGE * current and saves_s > LEAST_GAIN * job_s)

    def _retries(self, name: str) -> Iterator[Advice]:
        """Enough attempts that hangs and errors fail under half as many jobs as a limit may cut off."""
        tree, timer = self._tree, self._tree[name]
        retrying = [each for each in tree.lineage(name) if (tree[each].retries, tree[each].attempts) != (None, None)]
        if tree.children(name) or not retrying or self._samples(name) < MIN_SAMPLES:
            return
        nearest, trouble = retrying[0], timer.hangs + timer.errors
        if len(tree.innermost(nearest)) > 1 or tree[nearest].kind == "lease":  # It is not this call's own retry.
            return
        key, attempts = tree.count_key(nearest), prod(tree[each].most_attempts for each in retrying)
        calls = tree.calls_in_a_job(name)
        tolerated = self._allowed / 2 / len(tree.innermost(self._root)) / calls
        wanted = min(ceil(log(tolerated) / log(trouble)), MOST_ATTEMPTS) if 0 < trouble < 1 and tolerated < 1 else 1

        def failing(count: float) -> str:
            return percent(1 - (1 - trouble**count) ** calls)

        reason = f"{percent(trouble)} of attempts hang or fail, which fails {failing(attempts)} of jobs, if at random."
        facts = Advice(key=key, status="measured", samples=self._samples(name), reason=reason)
        if attempts >= wanted:
            yield facts.kept_at(self._value(key))
            return
        own = ceil(wanted * tree[nearest].most_attempts / attempts)
        value = tree.count_for(nearest, own)[key]
        gain = f"hangs and errors fail {failing(attempts)} of jobs today, and {failing(wanted)} after"
        yield replace(facts, best=value).changed_to(value, gain, f"a provider that is down gets {own} requests a call")
