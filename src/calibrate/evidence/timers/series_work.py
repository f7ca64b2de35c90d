"""What a series says that the calls of one timer need.

Buckets and percentiles give each call an interval. So there are two readings: the most that the calls can have needed,
from which values are advised, and the least, which alone can show an error.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from calibrate.evidence.fit import MARGIN, MOST_RAISE, past_a_heavy_tail
from calibrate.evidence.survival import samples_needed
from calibrate.evidence.timers.logged import JUST_OVER, Logged, guess_the_needs, sort_cut_offs
from calibrate.evidence.timers.series_cut_offs import Limits, sorted_out
from calibrate.logs.checkins import Floats
from calibrate.logs.series import Series, Spread
from calibrate.logs.timed_calls import TimedCall
from calibrate.model.durations import SHORTEST_S, round_duration_above, spoken
from calibrate.model.loaded_tree import LoadedTree
from calibrate.text import percent

IN_THE_TAIL, MOST_CALLS = 50, 20_000  # Evenly spaced quantiles stand for more calls than these need.
PAST_THE_END = 2  # Times the last edge: the limit that is advised where few enough calls are past it.
_WITHIN = 0.999  # A call at the edge of a bucket fits a limit of that length.
_NEARLY_ALL, _CLOSE = 0.95, 0.75


@dataclass(frozen=True, eq=False)
class SeriesWork:
    """`allowed` is the share of these calls that a limit may cut off. One under `floor_s` would harm other series."""

    series: Series
    tree: LoadedTree
    name: str
    allowed: float
    floor_s: float = 0.0

    @cached_property
    def limits(self) -> Limits:
        return Limits.around(self.name, self.tree, self.series)

    @cached_property
    def _outcomes(self) -> tuple[Spread, Spread, float]:
        return sorted_out(self.series, self.limits)

    @property
    def whole(self) -> Spread:
        return self._outcomes[0]

    @property
    def cut_off(self) -> Spread:
        return self._outcomes[1]

    @property
    def calls(self) -> float:
        return self.whole.total + self.cut_off.total

    @property
    def cut_share(self) -> float:
        return self.cut_off.total / (self.calls or 1)

    @property
    def is_cut_off_too_often(self) -> bool:
        return self.cut_off.total > self.allowed * self.calls

    @cached_property
    def silences(self) -> Spread | None:
        """None if a call is silent throughout. A stream that outlasted an idle limit was never silent for that long."""
        if (first := self._first_output) or not self._may_stream:
            return first
        whole, idle_s = self.whole, self.limits.idle_s
        return Spread(
            np.zeros(len(whole.low)), np.where(whole.low >= idle_s, _WITHIN * idle_s, whole.high), whole.count
        )

    @property
    def _may_stream(self) -> bool:
        streams = self.tree[self.name].streams
        return self.series.kind == "request" or self.tree[self.name].quirks.is_a_proxy if streams is None else streams

    @cached_property
    def _first_output(self) -> Spread | None:
        first, streams = self.series.first_output, self.tree[self.name].streams
        if first is None or not first.total or streams is False:
            return None
        shows_a_stream = self.series.first_output_was_sent and first.total >= _NEARLY_ALL * self.series.succeeded.total
        return first if streams or shows_a_stream else None

    @property
    def strain(self) -> float:
        """How near it comes to the limits around it. Of several series, the one with the most is judged."""
        if self.is_cut_off_too_often:
            return MOST_RAISE + self.cut_share
        tails = []
        for timer in map(self.tree.__getitem__, self.tree.lineage(self.name)):
            low, high = self.need_of(timer.traits.hears_bytes).around(1 - self.allowed / 2)
            tails.append((high if high < inf else PAST_THE_END * low) / (timer.timeout or 1e9))
        return max(tails)

    @property
    def has_intervals(self) -> bool:
        return not all(each.is_exact for each in (self.whole, self.silences or self.whole))

    def logged(self, *, at_least: bool = False) -> Logged:
        size = min(round(self.calls), round(IN_THE_TAIL / self.allowed), MOST_CALLS)
        cut = round(size * self.cut_off.total / self.calls)
        shares = np.arange(1, size - cut + 1) / max(size - cut, 1)
        logged = self._with_cut_offs(shares, cut) if cut else Logged()
        whole = self._seconds(self.whole, shares, at_least)
        silences = self._seconds(self.silences, shares, at_least).tolist() if self.silences else [None] * len(whole)
        finished = {
            TimedCall("", s, first_output_s=first): s for s, first in zip(whole.tolist(), silences, strict=True)
        }
        logged.seconds = finished | {call: logged.seconds[call] for call in logged.slow}
        logged.errors = round(size * self._outcomes[2] / self.calls)
        return logged

    def _with_cut_offs(self, shares: Floats, count: int) -> Logged:
        """They are slow calls or hangs. Intervals cannot tell those apart, unless no call finished anywhere near."""
        spread = self._first_output or self.whole
        low, high = spread.at(shares)
        middles = np.maximum(np.where(high < inf, np.sqrt(np.maximum(low, high / 4) * high), low), SHORTEST_S / 10)
        logged = Logged({TimedCall("", seconds): seconds for seconds in middles.tolist()})
        limits = self.cut_off.at(np.arange(1, count + 1) / count)[1].tolist()
        calls = [TimedCall("", limit, outcome="timeout") for limit in limits]
        if spread.is_exact:
            sort_cut_offs(logged, calls, self.tree, self.name, self.allowed)
        elif count < len(shares) and high.max() <= min(limits) / 2:
            logged.hangs, logged.maybe_slow = count, limits
        else:
            guess_the_needs(logged, list(zip(calls, limits, strict=True)))
        return logged

    def _seconds(self, spread: Spread, shares: Floats, at_least: bool) -> Floats:
        low, high = spread.at(shares)
        if at_least:
            seconds = np.where(low < high, low / _WITHIN, low)
        else:
            past_the_end = low / _WITHIN if self.open_end(spread) else PAST_THE_END / MARGIN * low
            seconds = np.where(high == inf, past_the_end, np.where(low < high, _WITHIN * high, high))
        return np.maximum(seconds, SHORTEST_S / 10)

    def need_of(self, by_silence: bool) -> Spread:
        return (by_silence and self.silences) or self.whole

    def open_end(self, spread: Spread) -> str:
        """Why no value can be advised, if too many calls are in an interval that has no end."""
        past = spread[spread.high == inf]
        share = past.total / spread.total if past.total else 0
        if not share or (share <= self.allowed + 1e-9 and spread.total >= samples_needed(self.allowed)):
            return ""
        over_s = past.low.min() or self.whole.around(1)[0]
        unknown = f"{percent(share)} of {self.series.name} took over {spoken(over_s)}"
        if self.series.run:
            return f"{unknown}, and the summary does not say how long they needed; test again with a longer timeout"
        return f"The buckets end too soon: {unknown}, and nothing says how long; add longer buckets"

    def too_coarse(self, by_silence: bool, limit_s: float) -> str:
        """Why the two readings differ at this limit."""
        spread = self.need_of(by_silence)
        if by_silence and self.silences and not self._first_output:
            return f"{self.series.name} has only whole times, and a stream is silent for less"
        around = spread[(spread.low < limit_s) & (spread.high > limit_s)]
        if not around.total:
            return f"The intervals of {self.series.name} are too coarse to tell"
        low, high = float(around.low.min()), float(around.high.max())
        between = f"between {spoken(low)} and {spoken(high)}" if high < inf else f"over {spoken(low)}"
        share = percent(around.total / self.calls)
        return f"{self.series.name} is too coarse there: it says only that {share} took {between}"

    def doubt(self, by_silence: bool, limit_s: float) -> str:
        """Why it cannot show that a limit is long enough, though it shows no harm."""
        spread, name = self.need_of(by_silence), self.series.name
        if why := self.open_end(spread):
            return why
        longer = self.whole[self.whole.low >= limit_s].total / self.calls
        if by_silence and self.silences and not self._first_output and longer > self.allowed:
            return (
                f"{percent(longer)} of {name} outlasted it and succeeded, so they are taken for streams, whose "
                "silences were not measured. If they do not stream, give the timer `streams = false`"
            )
        if by_silence and self.series.kind == "request" and self.whole.is_exact and longer > self.allowed:
            return (
                f"{percent(longer)} of {name} outlasted it, as streams or by a second upstream. One that it cut off "
                "after the first byte is still logged as a 200, so look for timeouts in the proxy's error log"
            )
        end_s, near = self.abrupt_end
        if near and limit_s <= JUST_OVER * end_s:
            longer_s = round_duration_above(past_a_heavy_tail(end_s, near, self.allowed))
            return (
                f"{name} has only the calls that finished, and about {percent(near)} of those came close to it; "
                f"measure again under a limit of {spoken(longer_s)}"
            )
        return ""

    @cached_property
    def abrupt_end(self) -> tuple[float, float]:
        """Where a source leaves out the calls that were cut off, their sign is that many others end just before a time.

        This gives that time, and their share, which is 0 if there is no such sign.
        """
        low_s, high_s = self.whole.around(1)
        end_s = min([high_s, *(each for each in self.limits.seconds if each > low_s)])
        if self.series.records_cut_offs or end_s == inf or not self.whole.total:
            return end_s, 0.0
        high = np.minimum(self.whole.high, end_s)
        inside = np.clip((high - _CLOSE * end_s) / np.maximum(high - self.whole.low, SHORTEST_S), 0, 1)
        near = float(inside @ self.whole.count) / self.whole.total
        return end_s, near if near > self.allowed else 0.0
