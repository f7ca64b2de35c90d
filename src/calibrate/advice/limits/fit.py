"""Advice on any upper limit: a value that almost no healthy run or turn reaches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibrate.advice.result import EARLIER_SHARE, MIN_SAMPLES, Advice, round_up
from calibrate.advice.stats.survival import CONFIDENCE, samples_needed, tolerance_bound
from calibrate.config.durations import spoken
from calibrate.logs.checkins import Flags, Floats
from calibrate.text import counted, percent

MARGIN = 1.2
NEAR = 0.75
FEWEST_TO_TELL = 5


@dataclass(frozen=True)
class Sample:
    """In order of time. A value that was `cut_off` shows only that more was needed."""

    values: Floats
    cut_off: Flags
    noun: str

    @classmethod
    def complete(cls, values: list[float], noun: str) -> "Sample":
        return cls(np.array(values, float), np.zeros(len(values), bool), noun)

    @property
    def split(self) -> int:
        return round(len(self.values) * EARLIER_SHARE)

    @property
    def limit(self) -> float:
        """Where runs were usually cut off."""
        return float(np.median(self.values[self.cut_off]))

    @property
    def finished_near_limit(self) -> int:
        return int((~self.cut_off & (self.values >= NEAR * self.limit)).sum())

    @property
    def looks_hung(self) -> bool:
        """Of those still running near the limit, under a tenth finished. Of slow ones, a fifth or more would."""
        cut = int(self.cut_off.sum())
        return cut >= FEWEST_TO_TELL and self.finished_near_limit < 0.1 * (cut + self.finished_near_limit)


def advise_limit(key: str, sample: Sample, share: float, what: str, say: Callable[[float], str] = spoken) -> Advice:
    """`what` completes "at most 1% of runs ...", as in "take over"."""
    values, cut_off = sample.values, sample.cut_off
    count = len(values)
    if count < MIN_SAMPLES:
        needs = f"a first figure needs {MIN_SAMPLES}, a bound {samples_needed(share)}"
        reason = f"The log has {counted(count, sample.noun)}; {needs}."
        return Advice(key, "insufficient", count, reason)
    bound = tolerance_bound(values, cut_off, share)
    if cut_off.mean() > share:
        finished_beyond_the_cuts = (values[~cut_off] > values[cut_off].max()).sum()
        if bound is None or finished_beyond_the_cuts < cut_off.sum():
            return _censored(key, sample)
    if bound is None:
        longest = float(values.max())
        reason = (
            f"The most in {counted(count, sample.noun)} was {say(longest)}, but bounding the top {percent(share)} "
            f"needs {samples_needed(share)} or more that ran to their end; until then allow at least twice that."
        )
        return Advice(key, "lower_bound", count, reason, round_up(max(2 * longest, 1)), longest)
    # The earlier part proposes. The whole log, and a failure on the later part, may only make that safer.
    earlier = tolerance_bound(values[: sample.split], cut_off[: sample.split], share) or bound
    later = values[sample.split :][~cut_off[sample.split :]]
    value = MARGIN * max(bound, earlier)
    reason = f"With {percent(CONFIDENCE)} confidence, at most {percent(share)} of {sample.noun}s {what} {say(bound)}"
    if len(later) and (later >= value).mean() > share:
        value = MARGIN * float(np.quantile(later, 1 - share, method="higher"))
        reason += "; the later ones needed more, and the value covers them"
    value = round_up(max(value, 1))
    return Advice(key, "measured", count, reason + ".", value, bound, max(2 * value, round_up(float(values.max()))))


def _censored(key: str, sample: Sample) -> Advice:
    cut = int(sample.cut_off.sum())
    count, limit = len(sample.values), sample.limit
    facts = f"{percent(cut / count)} of {sample.noun}s were cut off, most at about {spoken(limit)}"
    near = f"{sample.finished_near_limit or 'none'} finished after {spoken(NEAR * limit)}"
    longest = float(sample.values.max())
    if sample.looks_hung:
        reason = f"{facts}, and {near}: probably hung, and nothing suggests that a longer limit would help."
        return Advice(key, "lower_bound", count, reason, round_up(MARGIN * limit), limit)
    evidence = "they look slow, not hung" if cut >= FEWEST_TO_TELL else "too few to tell slow from hung"
    reason = (
        f"{facts}, and {near}: {evidence}. The log cannot show how long they needed; raise the limit and measure again."
    )
    return Advice(key, "lower_bound", count, reason, round_up(max(2 * limit, min(longest, 4 * limit))), limit)
