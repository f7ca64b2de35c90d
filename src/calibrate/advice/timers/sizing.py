"""How long each timer of a job must be. The allowance for cut-offs belongs to the job, and is divided here."""

from dataclasses import replace
from functools import partial
from math import inf, prod

import numpy as np

from calibrate.advice.timers.fit import Fitted, fit_timeout, rounded_up
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.evidence.timers.replay import OPEN_S, Replays, Values, with_timer_values
from calibrate.history.metrics.timers import killed_by_a_rollout
from calibrate.model.durations import spoken
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.supervision.worst_case import WorstCase
from calibrate.text import counted

SPENT_ON_HANGS = 0.9  # Of the allowance, by the timers that have hangs.
SLACK, WORTH_A_CHANGE, LEAST_GAIN = 2, 0.85, 0.01
MANY_ATTEMPTS = 20


class Sizing:
    """`needs` has, for each timer under `root`, the least timeout that each healthy attempt needs."""

    def __init__(self, tree: Tree, root: str, replays: Replays) -> None:
        self._tree, self._root, self._replays = tree, root, replays
        self._workload, self._allowed = replays.workload, replays.workload.allowed
        self._timers = tree.within(root)
        self.needs = {name: self._needs_of(name) for name in self._timers}
        self._harm = replays.harm(tree, root)
        self._tight = [name for name in self._timers if self._gains_from_a_tight_fit(name)]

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

    def samples(self, name: str) -> int:
        if name in self._workload.logged and not self._tree.children(name):
            return len(self.needs[name])
        return int(min(len(self.needs[name]), self._workload.sample_size(self._root) * self._in_a_job(name)))

    def jobs_reaching(self, name: str, limit: float | None) -> float:
        """The share of healthy jobs that a limit harms, were their calls independent."""
        needs = self.needs[name]
        if limit is None or not len(needs) or self._tree[name].is_kept_alive:
            return 0.0
        if self._tree[name].kind == "grace":
            return killed_by_a_rollout(needs.tolist(), limit) or 0.0
        return float(1 - (1 - (needs >= limit).mean()) ** self._tree.calls_in_a_job(name))

    def is_to_blame(self, name: str) -> bool:
        reaching = self.jobs_reaching(name, self._tree[name].timeout)
        if self._tree[name].kind == "grace":
            return reaching > self._allowed
        others = max(
            self.jobs_reaching(each, self._tree[each].timeout)
            for each in self._timers
            if self._tree[each].kind != "grace"
        )
        return (
            self._harm.is_too_much and reaching > 0 and reaching >= min(others, self._allowed / (3 * len(self._timers)))
        )

    def has_hangs(self, name: str) -> bool:
        return self._tree[name].hangs > 0 and self._tree[name].kind in ("total", "idle")

    def _hangs_in_a_job(self, name: str) -> float:
        return self._tree[name].hangs * self._tree.calls_in_a_job(name)

    def _repeats_a_cut_off(self, name: str) -> bool:
        """A call that it cuts off is slow again at each retry, so with very many of those it costs more than hangs."""
        return prod(self._tree[each].most_attempts for each in self._tree.lineage(name)) > MANY_ATTEMPTS

    def _gains_from_a_tight_fit(self, name: str) -> bool:
        """Were the whole allowance its own."""
        if not self.has_hangs(name) or self._repeats_a_cut_off(name) or self.samples(name) < MIN_SAMPLES:
            return False
        allowed = SPENT_ON_HANGS * self._allowed / self._in_a_job(name)
        best = fit_timeout(self.needs[name], self.samples(name), allowed, "", tight=True).best
        return self.is_to_blame(name) or self.is_worth_lowering(name, best)

    def is_worth_lowering(self, name: str, lowest: float) -> bool:
        timer = self._tree[name]
        current = timer.timeout or inf
        is_a_deadline = timer.kind == "total" or (timer.kind == "idle" and not self._tree.children(name))
        if not is_a_deadline or timer.preset == "approval":
            return False
        job_s = float(self.needs[self._root].mean()) if len(self.needs[self._root]) else 0.0
        saves_s = self._hangs_in_a_job(name) * (current - lowest)
        return current > SLACK * lowest or (lowest <= WORTH_A_CHANGE * current and saves_s > LEAST_GAIN * job_s)

    def _allowance(self, name: str) -> float:
        """The timers that are fitted tightly share what the others leave, each by the time that its hangs cost."""
        if name not in self._tight:
            return self._allowed / self._in_a_job(name)
        others = [each for each in self._timers if each not in self._tight and self._tree[each].kind != "grace"]
        kept = [each for each in others if not self.is_to_blame(each)]
        taken = sum(self.jobs_reaching(each, self._tree[each].timeout) for each in kept)
        left = SPENT_ON_HANGS * self._allowed - min(taken, self._allowed / 2)
        cost = {each: self._hangs_in_a_job(each) * float(np.quantile(self.needs[each], 0.99)) for each in self._tight}
        weight = 0.7 * cost[name] / (sum(cost.values()) or 1) + 0.3 / len(cost)
        return left * weight / self._in_a_job(name)

    def fit(self, name: str) -> Fitted:
        noun = f"healthy {'call' if self._tree.calls_in_a_job(name) != 1 or not self._tree.children(name) else 'job'}"
        fit = partial(fit_timeout, samples=self.samples(name), allowed=self._allowance(name), noun=noun)
        fitted = fit(self.needs[name], tight=name in self._tight)
        if self._repeats_a_cut_off(name) and self._tree[name].kind in ("total", "idle"):
            fitted = replace(fitted, best=max(fitted.best, rounded_up(SLACK * float(self.needs[name].max()))))
        logged = self._workload.logged.get(name)
        if logged and len(logged.slow) > self._allowance(name) * len(logged.seconds):
            reason = (
                f"{len(logged.slow):,} of {counted(len(logged.seconds), noun)} were cut off at about "
                f"{spoken(logged.cut_at)}, and look slow, not hung. The log cannot show how long they needed; measure "
                "again under a longer limit."
            )
            return Fitted(max(fitted.best, rounded_up(SLACK * logged.cut_at)), logged.cut_at, "lower_bound", reason)
        return fitted

    def time_for_retries(self, name: str, inner_values: Values, share: float = 0.1) -> float:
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

    def lowest(self, name: str, best: float, inner_values: Values) -> float:
        """The least to which it may be brought down.

        A log shows a stream's first silence and not its longest, so only its whole length is sure to be enough.
        """
        logged = self._workload.logged.get(name)
        if self._tree.children(name):
            stuck_s = WorstCase(with_timer_values(self._tree, inner_values), one_call=True).work_s(name)
            return max(best, self.time_for_retries(name, inner_values), rounded_up(stuck_s) if stuck_s < inf else 0)
        if logged and self._tree[name].kind == "idle" and self._tree[name].silence:
            whole = list(logged.seconds.values())
            return max(best, fit_timeout(whole, len(whole), self._allowance(name), "", tight=name in self._tight).best)
        return best
