"""What the logged calls of one timer needed, and how many of their attempts hung or failed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from math import inf, sqrt
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrate.evidence.fit import MOST_RAISE, Sample, extrapolated
from calibrate.evidence.hangs import diagnose
from calibrate.evidence.timers.hidden_hangs import hidden_hangs, suspected_timeout, timeout_of_each_attempt
from calibrate.logs.tables import Session
from calibrate.logs.timed_calls import TimedCall
from calibrate.model.distributions import Observed
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import Timer

JUST_OVER = 1.05
_AT_THE_LIMIT, _FEWEST_LATE, _MOST_HUNG_SHARE = 0.95, 3, 0.5
_STILL_AT_WORK = 0.5  # A killed job whose calls went on for this share of its limit was slow, and had not hung.


@dataclass
class Logged:
    """`seconds` has each call that did its work, or would have. What a `slow` one needed is a guess, as it was cut off.

    `hangs` counts attempts, of which `hidden` were inside a call that went on to succeed.
    """

    seconds: dict[TimedCall, float] = field(default_factory=dict)
    lost_s: dict[TimedCall, float] = field(default_factory=dict)  # To hidden hangs.
    failed_from_inside: dict[TimedCall, float] = field(default_factory=dict)  # And how long each lasted.
    slow: list[TimedCall] = field(default_factory=list)
    cut_at: float = 0.0
    hangs: int = 0
    hidden: int = 0
    maybe_slow: list[float] = field(default_factory=list)  # The limits that ended the hangs which no retry got past.
    hidden_timeout: float = 0.0
    suspected_timeout: float | None = None
    killed: int = 0  # Jobs that left no span of their own, and are taken for hangs.
    errors: int = 0

    @property
    def attempts(self) -> int:
        return len(self.seconds) + self.hangs + self.errors

    def silence_of(self, call: TimedCall) -> float | None:
        """The first output shows the least that its longest silence can have been."""
        first = call.first_output_s
        return (
            None
            if first is None or call.outcome != "success"
            else min(max(first - self.lost_s.get(call, 0.0), 1e-3), self.seconds[call])
        )


def logged_work(calls: Sequence[TimedCall], tree: LoadedTree, name: str, allowed: float) -> Logged:
    """`allowed` is the share of these calls that a limit may cut off."""
    logged, timer, is_innermost = Logged(), tree[name], not tree.children(name)
    succeeded = [call for call in calls if call.outcome in ("success", "unknown", "noop") and call.duration_s]
    logged.seconds = {call: call.duration_s or 0.0 for call in succeeded}
    if is_innermost:
        usual_s = float(np.quantile(list(logged.seconds.values()) or [0], 0.9))
        failed = [call.duration_s or 0 for call in calls if call.outcome in ("failure", "timeout")]
        _take_out_hidden_hangs(logged, [seconds for seconds in failed if seconds > usual_s], tree, name)
    late_from = _late_from(calls, timer, list(logged.seconds.values()))
    cut_off = []
    for call in calls:
        if call.outcome == "timeout" or (
            call.outcome in ("failure", "stopped") and (call.duration_s or 0) >= late_from
        ):
            cut_off.append(call)
        elif call.outcome == "failure" and (not is_innermost or _is_an_answer(call)):
            logged.seconds[call] = call.duration_s or 0.0
        elif call.outcome == "failure":
            logged.errors += 1
    if cut_off:
        sort_cut_offs(logged, cut_off, tree, name, allowed)
    return logged


def _is_an_answer(call: TimedCall) -> bool:
    """A tool's error goes to the model, and the job goes on."""
    return call.kind == "tool" and not (call.parent and call.parent.outcome == "failure")


def _take_out_hidden_hangs(logged: Logged, failed_after: Sequence[float], tree: LoadedTree, name: str) -> None:
    """In a stream, the wait for a retry comes before the first output, and an idle limit does not bound the rest."""
    calls, timer = list(logged.seconds), tree[name]
    by_silence = timer.traits.hears_bytes
    waits = np.array([(by_silence and call.first_output_s) or logged.seconds[call] for call in calls], float)
    if found := hidden_hangs(waits, failed_after, timer, tree.loads[name].logged_under):
        logged.hangs = logged.hidden = int(found.hangs.sum())
        logged.hidden_timeout = found.timeout
        for index in np.flatnonzero(found.hangs):
            logged.seconds[calls[index]] -= waits[index] - found.needs[index]
            logged.lost_s[calls[index]] = waits[index] - found.needs[index]
    else:
        logged.suspected_timeout = suspected_timeout(waits, timer)


def _late_from(calls: Sequence[TimedCall], timer: Timer, finished: Sequence[float]) -> float:
    """A timeout may be logged as any other error. Errors come early, so one from this time on counts as one."""
    at_the_limit = _AT_THE_LIMIT * timer.cancels_after
    if not finished:
        return at_the_limit
    slowest = float(np.quantile(finished, 0.99))
    failed = [call.duration_s or 0 for call in calls if call.outcome in ("failure", "stopped")]
    late = sum(seconds > slowest for seconds in failed)
    return min(at_the_limit, slowest if late >= max(_FEWEST_LATE, 0.05 * len(failed)) else inf)


def _limit_that_ended(calls: Sequence[TimedCall], longest_s: float, tree: LoadedTree, name: str) -> float:
    """For calls of unknown length: the limit in force, unless that is so far above all work that it must be newer."""
    seen_s = max(longest_s, *(call.worked_for_s or 0.0 for call in calls))
    limit = min(tree.loads[name].logged_under or inf, *(tree[each].cancels_after for each in tree.lineage(name)))
    return limit if limit < inf and (not seen_s or seen_s <= limit < 2 * seen_s) else seen_s


def sort_cut_offs(logged: Logged, calls: list[TimedCall], tree: LoadedTree, name: str, allowed: float) -> None:
    """Into hangs and slow calls. A hang is drawn afresh for each attempt, so a call that lost them all was slow."""
    finished = list(logged.seconds.values())
    longest = max(finished, default=0.0)
    timer, logged_under = tree[name], tree.loads[name].logged_under
    unknown = max(call.duration_s or 0 for call in calls) or _limit_that_ended(calls, longest, tree, name)
    took = [call.duration_s or unknown for call in calls]
    each = [timeout_of_each_attempt(seconds, timer, logged_under) or 0 for seconds in took]
    limits = [
        limit if limit and (longest <= JUST_OVER * limit or limit in (timer.timeout, logged_under)) else s
        for limit, s in zip(each, took, strict=True)
    ]
    runs = [Session("success", duration_s=seconds or 1e-6) for seconds in finished]
    hung = diagnose([*runs, *(Session("timeout", duration_s=limit) for limit in limits)], allowed).hung[len(runs) :]

    lost_all = np.array(limits) < np.array(took)
    by_chance = len(finished) * (logged.hidden / max(logged.attempts, 1)) ** timer.most_attempts
    hung[lost_all] = lost_all.sum() <= by_chance + 3 * sqrt(by_chance)
    worked_s = np.array([call.worked_for_s or 0.0 for call in calls])
    hung[worked_s > _STILL_AT_WORK * unknown] = False
    if len(calls) > _MOST_HUNG_SHARE * (len(calls) + len(finished)):
        hung[:] = False
    logged.hangs += int(hung.sum())
    logged.killed = int((hung & (worked_s > 0)).sum())
    if not (logged.hidden or logged.killed):
        logged.maybe_slow = list(compress(limits, hung & ~_were_retried(calls, logged.seconds)))

    slow = [(call, limit) for call, limit, has_hung in zip(calls, limits, hung, strict=True) if not has_hung and limit]
    guess_the_needs(logged, slow)


def _were_retried(calls: Sequence[TimedCall], finished: Iterable[TimedCall]) -> NDArray[np.bool_]:
    """Whether the same call succeeded later, in a parent that did too. A parent alone may have given a fallback."""
    last_success: dict[tuple[TimedCall | None, str], float] = {}
    for call in finished:
        if call.outcome == "success" and call.parent and call.parent.outcome == "success":
            key = call.parent, call.name
            last_success[key] = max(last_success.get(key, 0.0), call.timestamp or inf)
    return np.array([last_success.get((call.parent, call.name), 0.0) > (call.timestamp or 0.0) for call in calls])


def guess_the_needs(logged: Logged, slow: Sequence[tuple[TimedCall, float]]) -> None:
    """Of calls that were cut off, each at its limit, from how those that finished thin out."""
    finished = list(logged.seconds.values())
    logged.slow = [call for call, _ in slow]
    logged.cut_at = float(np.median([limit for _, limit in slow])) if slow else 0.0
    values = np.array([*finished, *(limit for _, limit in slow)])
    sample = Sample(values, np.arange(len(values)) >= len(finished), "call")
    steps = min(len(slow), 50)
    guesses = [
        extrapolated(sample, logged.cut_at, (step + 0.5) / steps * len(slow) / len(values)) for step in range(steps)
    ]
    for number, (call, limit) in enumerate(slow):
        logged.seconds[call] = min(max(guesses[number % steps], JUST_OVER * limit), MOST_RAISE * limit)


def load_keys(logged: Logged, is_innermost: bool) -> dict[str, Any]:
    """`takes` and `silence` are in one order, so that a draw of both is of one call."""
    calls = Random(0).sample(list(logged.seconds), len(logged.seconds))
    keys: dict[str, Any] = {"takes": as_observed(logged.seconds[call] for call in calls)}
    if not is_innermost:
        return keys
    keys["silence"] = None
    if any(map(logged.silence_of, calls)):
        keys["silence"] = as_observed(logged.silence_of(call) or logged.seconds[call] for call in calls)
    return keys | {"hangs": logged.hangs / logged.attempts, "errors": logged.errors / logged.attempts}


def as_observed(values: Iterable[float]) -> Observed:
    return Observed.model_construct(values=tuple(values))
