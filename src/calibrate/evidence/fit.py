"""Fitting an upper limit: a value that almost no healthy run or turn reaches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from calibrate.evidence.drift import drift_message, recent_start
from calibrate.evidence.samples import AIMED, LEAST, MIN_SAMPLES, TO_STAY, Status, round_up
from calibrate.evidence.survival import kaplan_meier, samples_needed, tolerance_bound
from calibrate.logs.checkins import Flags, Floats
from calibrate.model.durations import spoken
from calibrate.text import counted, percent

MARGIN = 1.2
# Each second of a limit is lost again at every hang. Where that matters it is fitted tightly, and with more confidence.
TIGHT, TIGHT_MARGIN = 0.99, 1.02
LEAST_RAISE, MOST_RAISE = 2, 8
FEWEST_TO_TELL = 5
SAME_LIMIT = 0.95  # A run that was cut off at this share of a limit met that limit.
_BY_CHANCE = 0.02


@dataclass(frozen=True)
class Sample:
    """What healthy work needed. A value that was `cut_off` shows only that more was needed."""

    values: Floats
    cut_off: Flags
    noun: str
    timed: bool = False  # The values are in order of time, so a change over time can be seen.
    set_aside: int = 0  # How many more the log had, which were not healthy.
    say: Callable[[float], str] = spoken
    step: float = 1.0  # A limit is a whole number of these.

    @classmethod
    def complete(
        cls, values: list[float], noun: str, timed: bool = False, say: Callable[[float], str] = spoken
    ) -> "Sample":
        return cls(np.array(values, float), np.zeros(len(values), bool), noun, timed, say=say)

    def __len__(self) -> int:
        return len(self.values)

    def reaching(self, limit: float | None) -> int:
        """How many are known to need this much."""
        if limit is None:
            return 0
        return int((self.values >= np.where(self.cut_off, SAME_LIMIT * limit, limit)).sum())

    def share_reaching(self, limit: float | None) -> float:
        return self.reaching(limit) / max(len(self), 1)

    def unknown_at(self, limit: float) -> int:
        """How many were cut off earlier, and so may or may not need this much."""
        return int((self.cut_off & (self.values < SAME_LIMIT * limit)).sum())


@dataclass(frozen=True)
class Fit:
    """`sample` is the part of the log that counts, and `allowed` the share of it that a limit may cut off."""

    sample: Sample
    allowed: float
    status: Status
    reason: str
    low: float | None = None
    best: float | None = None
    drift: str = ""

    @property
    def is_censored(self) -> bool:
        """Too many were cut off for the log to show what they need."""
        return self.status == "lower_bound" and bool(self.sample.cut_off.mean() > self.allowed)

    def is_unsafe(self, limit: float | None, one_of_many: bool = False) -> bool:
        """With `one_of_many`, other samples meet the same limit, and one of them may look bad by chance alone."""
        reaching, count = self.sample.reaching(limit), len(self.sample)
        if not reaching:
            return False
        if one_of_many and count < samples_needed(self.allowed):
            return 1 - self._chance_of_at_most(reaching - 1) < _BY_CHANCE
        if self.status == "measured" and not one_of_many:
            return self._chance_of_at_most(reaching) > 1 - TO_STAY
        return reaching > self.allowed * count

    def shows_safe(self, limit: float) -> bool:
        if self.best is None or self.is_unsafe(limit):
            return False
        if self.status == "measured" or limit >= self.best:
            return True
        at_worst = self.sample.reaching(limit) + self.sample.unknown_at(limit)
        return len(self.sample) >= samples_needed(self.allowed) and self._chance_of_at_most(at_worst) <= 1 - TO_STAY

    def _chance_of_at_most(self, reaching: int) -> float:
        """For a limit that cuts off exactly the allowed share."""
        from scipy.special import bdtr

        return float(bdtr(reaching, len(self.sample), self.allowed))


def fit_limit(sample: Sample, allowed: float, what: str) -> Fit:
    """`what` completes "at most 1% of runs ...", as in "take over"."""
    start = recent_start(sample.values, _upper_end, samples_needed(allowed, AIMED)) if sample.timed else 0
    if not start:
        return _fit(sample, allowed, what)
    recent = replace(sample, values=sample.values[start:], cut_off=sample.cut_off[start:])
    recent = replace(recent, set_aside=sample.set_aside + start)
    before, after = (sample.say(float(np.median(part))) for part in (sample.values[:start], recent.values))
    drift = drift_message(f"{sample.noun}s", len(recent), before, after)
    fit = _fit(recent, allowed, what)
    return replace(fit, reason=f"{fit.reason} T{drift[1:]}.", drift=drift)


def _upper_end(values: Floats) -> float:
    return float(np.quantile(values, 0.95))


def _fit(sample: Sample, allowed: float, what: str) -> Fit:
    count, needed = len(sample), samples_needed(allowed)
    if count < MIN_SAMPLES:
        reason = f"The log has {counted(count, sample.noun)}; a first figure needs {MIN_SAMPLES}, a bound {needed}."
        return Fit(sample, allowed, "insufficient", reason)
    bound = tolerance_bound(sample.values, sample.cut_off, allowed, AIMED)
    if _hides_the_tail(sample, allowed, bound):
        return _censored(sample, allowed)
    if bound is None or count + sample.set_aside < needed:
        longest = float(sample.values.max())
        reason = (
            f"The most in {counted(count, sample.noun)} was {sample.say(longest)}, but bounding the top "
            f"{_fine(allowed)} needs {needed:,} or more; until then allow at least twice that."
        )
        return Fit(sample, allowed, "lower_bound", reason, longest, round_up(2 * longest, sample.step))

    # In a long tail the bound is one of the few longest values, and far above the need. Twice the p99 caps it.
    low = tolerance_bound(sample.values, sample.cut_off, allowed, LEAST) or bound
    typical = kaplan_meier(sample.values, sample.cut_off).outlasted_by(allowed) or bound
    best = round_up(max(min(MARGIN * bound, 2 * typical), 1.001 * low), sample.step)
    confidence, shown = (AIMED, bound) if bound <= best else (LEAST, low)
    return Fit(sample, allowed, "measured", _bounded(sample, allowed, what, confidence, shown), low, best)


def tightened(fit: Fit, what: str) -> Fit:
    """The least value that is safe with the highest confidence, if that is less than the usual one."""
    sample, allowed = fit.sample, fit.allowed
    if fit.is_censored:
        return _censored(sample, allowed, TIGHT_MARGIN)
    bound = tolerance_bound(sample.values, sample.cut_off, allowed, TIGHT)
    if fit.status != "measured" or bound is None or TIGHT_MARGIN * bound > (fit.best or 0):
        return fit
    reason = _bounded(sample, allowed, what, TIGHT, bound)
    return replace(fit, reason=reason, low=bound, best=round_up(TIGHT_MARGIN * bound, sample.step))


def _bounded(sample: Sample, allowed: float, what: str, confidence: float, bound: float) -> str:
    return (
        f"With {percent(confidence)} confidence, at most {_fine(allowed)} of {sample.noun}s {what} {sample.say(bound)}."
    )


def _fine(share: float) -> str:
    return percent(share) if share >= 0.01 else f"{100 * share:.2g}%"


def _hides_the_tail(sample: Sample, allowed: float, bound: float | None) -> bool:
    """Whether it is for the cut-offs, and not for the size of the log, that no bound can be given."""
    cut = sample.values[sample.cut_off]
    if not len(cut):
        return False
    too_many = len(cut) > allowed * len(sample)
    if bound is None:
        return too_many or len(sample) >= samples_needed(allowed)
    # A few that finish just past a limit only show that its timer is not exact.
    well_beyond = (sample.values[~sample.cut_off] > MARGIN * np.median(cut)).sum()
    return too_many and bool(well_beyond < FEWEST_TO_TELL)


def _censored(sample: Sample, allowed: float, margin: float = MARGIN) -> Fit:
    cut = sample.values[sample.cut_off]
    usual, highest = float(np.median(cut)), float(cut.max())
    facts = (
        f"{len(cut):,} of {counted(len(sample), sample.noun)} ({percent(len(cut) / len(sample))}) were cut off, "
        f"most at about {spoken(usual)}"
    )
    if len(cut) > allowed * len(sample):
        meaning = "while others were still finishing: they look slow, not hung"
    else:
        meaning = f"which is too near the {percent(allowed)} allowed to show where the slowest end"
    reason = f"{facts}, {meaning}. The log cannot show how long they needed; measure again under a longer limit."
    finished = MARGIN * float(np.quantile(sample.values, 1 - allowed / 2, method="higher"))
    guess = min(margin * extrapolated(sample, usual, allowed / 2), MOST_RAISE * usual)
    best = round_up(max(LEAST_RAISE * usual, MARGIN * highest, guess, finished), sample.step)
    return Fit(sample, allowed, "lower_bound", reason, usual, best)


def past_a_heavy_tail(known_s: float, share: float, allowed: float) -> float:
    """A limit for when this share takes over `known_s`, and twice a time is outlasted by a quarter as many."""
    return known_s * min(float(np.sqrt(2 * share / allowed)), MOST_RAISE)


def extrapolated(sample: Sample, limit: float, share: float) -> float:
    """The time that this share would outlast, if the durations under the limit go on as a lognormal."""
    finished = sample.values[~sample.cut_off & (sample.values < limit)]
    if not len(finished):
        return limit
    level = len(finished) / len(sample)
    score = NormalDist().inv_cdf
    sigma = np.log(limit / np.median(finished)) / (score(level) - score(level / 2))
    return limit * float(np.exp(sigma * (score(1 - share) - score(level))))
