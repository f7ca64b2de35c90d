"""How long each timer of a job must be. The allowance for cut-offs belongs to the job, and is divided here."""

from dataclasses import replace
from functools import cached_property
from math import inf, prod

import numpy as np

from calibrate.evidence.fit import Fit, Sample, fit_limit, past_a_heavy_tail, tightened
from calibrate.evidence.samples import MIN_SAMPLES, round_up
from calibrate.evidence.timers.need import percentiles_of
from calibrate.evidence.timers.replay import OPEN
from calibrate.model.durations import SHORTEST_S
from calibrate.rules.case import Case
from calibrate.supervision.worst_case import WorstCase

SPENT_ON_HANGS = 0.9  # Of the allowance, by the timers that have hangs.
SLACK, WORTH_A_CHANGE, LEAST_GAIN = 2, 0.85, 0.01
MOST_ROOM = 3  # Times what healthy work needs.
MANY_ATTEMPTS = 20
_WHAT = "need over"


def rounded_up(seconds: float) -> float:
    return round_up(seconds, SHORTEST_S)


class Sizing:
    """The search starts from these estimates. `case` is as it was found, and `now` has the values chosen so far."""

    def __init__(self, case: Case) -> None:
        self._case, self._tree, self._needs = case, case.tree, case.needs
        self._fits: dict[str, Fit] = {}

    def can_fit(self, name: str) -> bool:
        return name in self._needs and self._needs[name].samples >= MIN_SAMPLES and not self._case.open_end(name)

    def fit(self, name: str) -> Fit:
        """To its healthy work alone."""
        if name not in self._fits:
            self._fits[name] = self._fit(name, self._allowance(name), tight=name in self._tight)
        return self._fits[name]

    def best(self, name: str, now: Case) -> float:
        """Also with room for the retries inside it."""
        best, timer = max(self.fit(name).best or 0.0, self._for_an_unseen_tail(name)), self._tree[name]
        if self._repeats_a_cut_off(name):
            best = max(best, rounded_up(SLACK * self._needs[name].seconds[-1]))
        # A lease or a grace period is made to cover a written bound, and so all the retries within that.
        is_covered = not timer.traits.cancels and now.has_a_written_bound(name)
        is_at_fault = self._case.is_too_short(name)
        if self._tree.children(name) and (timer.traits.is_a_deadline or is_at_fault) and not is_covered:
            best = max(best, min(self.time_for_retries(name, now), MOST_ROOM * best))
        return best

    def _for_an_unseen_tail(self, name: str) -> float:
        """Single calls show how their times thin out. A series or a few percentiles do not, so they get more room."""
        evidence, allowed = self._case.evidence, self._case.allowed
        tails = []
        for inner in self._tree.within(name):
            work, need = evidence.series_work.get(inner), self._needs.get(inner)
            if need and (work or inner not in evidence.logged) and not self._tree.optional_part(inner):
                tails.append((need.known_up_to, need.unknown_share))
            if work and not (work.silences and self._tree.hears_output(name, inner)):
                tails.append(work.abrupt_end)
        limits = [past_a_heavy_tail(known_s, share, allowed) for known_s, share in tails if share > allowed]
        return rounded_up(max(limits)) if limits else 0.0

    def lowest(self, name: str, now: Case) -> float:
        """The least to which it may be brought down.

        A log shows a stream's first silence and not its longest, so only its whole length is sure to be enough.
        """
        best, logged = self.best(name, now), self._case.evidence.logged.get(name)
        if (work := self._case.evidence.series_work.get(name)) and 0 < work.floor_s < inf:
            best = max(best, rounded_up(work.floor_s))
        if not logged and (declared := percentiles_of(name, self._tree)):  # They do not say how many calls they are of.
            best = max(best, rounded_up(SLACK * declared.last))
        if self._tree.children(name):
            stuck_s = WorstCase(now.tree, one_call=True).work_s(name)
            return max(best, self.time_for_retries(name, now), rounded_up(stuck_s) if stuck_s < inf else 0)
        if logged and self._tree[name].traits.hears_bytes and self._tree.loads[name].silence:
            whole = replace(Sample.complete(list(logged.seconds.values()), "call"), step=SHORTEST_S)
            return max(best, fit_limit(whole, self._allowance(name), _WHAT).best or 0)
        return best

    def time_for_retries(self, name: str, now: Case, share: float = 0.1) -> float:
        """What an outer timer needs for hangs inside it to be retried, in all but this share of the allowance."""
        if not self._tree.has_trouble(name):
            return 0.0
        opened = now.tree.with_timers(dict.fromkeys(self._tree.lineage(name), OPEN))
        needs = now.replays.tallies(opened, repeats=True)[name].needs
        level = 1 - share * self._case.allowed / self._in_a_job(name)
        return rounded_up(float(np.quantile(needs, level))) if needs else 0.0

    def is_worth_lowering(self, name: str, lowest: float) -> bool:
        timer, tree = self._tree[name], self._tree
        current = timer.timeout or inf
        limits_a_hang = timer.traits.is_a_deadline or (timer.traits.cancels and not tree.children(name))
        if not limits_a_hang or timer.quirks.waits_for_a_human or self.hides_a_tail(name):
            return False
        if self._has_a_series_that_hides_work(name):
            return False
        if self._repeats_a_cut_off(name):  # Its value rests on the one longest call, which the next log may lack.
            return current > SLACK * lowest
        job = self._needs.get(self._case.root)
        saves_s = self._hangs_in_a_job(name) * (current - lowest)
        saves_enough = saves_s > LEAST_GAIN * (float(np.mean(job.seconds)) if job else 0.0)
        return current > SLACK * lowest or (lowest <= WORTH_A_CHANGE * current and saves_enough)

    def _has_a_series_that_hides_work(self, name: str) -> bool:
        """It has no end, or it is of an inner timer and does not say how many of those calls a job makes."""
        inside = self._case.evidence.series_inside(name, self._tree)
        return any(work.name != name or work.floor_s == inf for work, _ in inside)

    def hides_a_tail(self, name: str) -> bool:
        inner = [self._needs[each] for each in self._tree.within(name) if each in self._needs]
        return any(need.hides_its_tail(self._case.allowed) for need in inner) and not self._tree.optional_part(name)

    def _fit(self, name: str, allowance: float, tight: bool) -> Fit:
        need, is_a_call = self._needs[name], self._tree.calls_in_a_job(name) != 1 or not self._tree.children(name)
        # Values that were drawn from a shorter log show no more than it does.
        picked = np.linspace(0, len(need.seconds) - 1, need.samples).round().astype(int)
        values = np.maximum(np.asarray(need.seconds)[picked], SHORTEST_S)
        cut_off = np.zeros(len(values), bool)
        if need.unknown_share > allowance:
            cut_off[len(values) - round(need.unknown_share * len(values)) :] = True
            values[cut_off] = np.minimum(values[cut_off], need.known_up_to)
        sample = Sample(values, cut_off, "healthy call" if is_a_call else "healthy job", step=SHORTEST_S)
        fit = fit_limit(sample, allowance, _WHAT)
        return tightened(fit, _WHAT) if tight else fit

    def _in_a_job(self, name: str) -> float:
        return max(self._tree.calls_in_a_job(name), 1)

    def _hangs_in_a_job(self, name: str) -> float:
        return self._tree.loads[name].hangs * self._tree.calls_in_a_job(name)

    def _repeats_a_cut_off(self, name: str) -> bool:
        """A call that it cuts off is slow again at each retry, so with very many of those it costs more than hangs."""
        attempts = prod(self._tree[each].attempts_on_failure for each in self._tree.lineage(name))
        return self._tree[name].traits.cancels and attempts > MANY_ATTEMPTS and not self._tree.optional_part(name)

    @cached_property
    def _tight(self) -> list[str]:
        """The timers whose hangs cost enough time to be fitted tightly, were the whole allowance their own."""
        found = []
        for name, timer in self._tree.items():
            has_hangs = self._tree.loads[name].hangs and timer.traits.cancels
            if (
                not has_hangs
                or self._repeats_a_cut_off(name)
                or self._tree.optional_part(name)
                or not self.can_fit(name)
            ):
                continue
            best = self._fit(name, SPENT_ON_HANGS * self._case.allowed / self._in_a_job(name), tight=True).best or inf
            if name in self._case.culprits or self.is_worth_lowering(name, best):
                found.append(name)
        return found

    def _allowance(self, name: str) -> float:
        """The timers that are fitted tightly share what the others leave, each by the time that its hangs cost."""
        case, tree = self._case, self._tree
        if part := tree.optional_part(name):
            return self._left_to_omit(part) * self._in_a_job(part) / self._in_a_job(name)
        if name not in self._tight:
            sharing = len(case.culprits) if name in case.culprits else 1
            return case.allowed / sharing / self._in_a_job(name)
        running = [each for each in tree if not tree[each].traits.starts_at_a_rollout]
        taken = sum(case.jobs_harmed_by(each) for each in running if each not in (*self._tight, *case.culprits))
        left = SPENT_ON_HANGS * case.allowed - min(taken, case.allowed / 2)
        cost = {each: self._hangs_in_a_job(each) * self._needs[each].quantile(0.99) for each in self._tight}
        weight = 0.7 * cost[name] / (sum(cost.values()) or 1) + 0.3 / len(cost)
        return left * weight / self._in_a_job(name)

    def _left_to_omit(self, part: str) -> float:
        """Of `objectives.max_omitted`, what its hangs and errors leave for its slow calls."""
        most = self._case.evidence.objectives.max_omitted
        troubles = [self._tree.loads[each].hangs + self._tree.loads[each].errors for each in self._tree.within(part)]
        return max(most - sum(troubles) ** self._tree[part].attempts_on_failure, most / 10)
