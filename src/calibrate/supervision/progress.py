"""The progress monitor: it stops a turn that goes nowhere, and never one that is merely long.

Each detector counts a streak, warns one short of its threshold and stops at it. Two rounds are the same only if their
calls and their masked results are, so an edit-and-test cycle or a poll with new output is progress. Only hashes of
recent rounds are kept, so cost and memory do not grow with the turn.
"""

from collections import OrderedDict, deque
from typing import Protocol

from calibrate.model.durations import spoken
from calibrate.model.keys import key_named
from calibrate.model.settings import ProgressSettings
from calibrate.supervision.events import Record
from calibrate.supervision.near_repeats import RECURRING_ERROR, REORDERED, THROWAWAY, NearRepeats
from calibrate.supervision.rounds import Call, Round, as_text, masked
from calibrate.supervision.traits import Arguments, Result, arguments_of, result_of

LONGEST_CYCLE = 12
MEMORY = 512
# New text with no new call or result counts as progress, but only for this many times `no_progress` rounds.
TALK_FACTOR = 3
SAME_FAILURE_WARNING = 3
RECURRING_ERROR_LEAD = 2  # Half of that threshold is reached by runs that succeed, so it is warned of this far ahead.

# What the streak that each threshold limits means.
STREAKS = {
    "identical_repetition": "the same call gave the same result {} times in a row",
    "oscillation": "the same cycle of rounds ran {} times with the same results",
    "same_error": "{} rounds in a row failed with the same error",
    "error_storm": "every call failed for {} rounds in a row",
    "no_progress": "{} rounds or more brought no new call or result",
}


class Warn(Record):
    """Tell the model, so that it can change course."""

    detector: str
    reason: str


class EndTurn(Record):
    """End the turn gracefully, with this reason. `repeats` is the number of rounds that were wasted."""

    detector: str
    reason: str
    repeats: int = 0


class MonitorLike(Protocol):
    def observe(self, round: Round, now: float) -> Warn | EndTurn | None: ...


class _Recent:
    """How often each of the last `MEMORY` distinct things was seen."""

    def __init__(self) -> None:
        self._counts: OrderedDict[int, int] = OrderedDict()

    def add(self, key: int) -> int:
        count = self._counts[key] = self._counts.pop(key, 0) + 1
        if len(self._counts) > MEMORY:
            self._counts.popitem(last=False)
        return count


class ProgressMonitor:
    """Watches one turn. `streaks` holds the present count for each threshold."""

    def __init__(self, settings: ProgressSettings) -> None:
        self.streaks = dict.fromkeys(STREAKS, 0)
        self._settings = settings
        self._limits = {name: limit for name in STREAKS if (limit := getattr(settings, name)) is not None}
        self._rounds: deque[int] = deque(maxlen=LONGEST_CYCLE)  # Newest first.
        self._matches = [0] * LONGEST_CYCLE  # At p - 1: rounds in a row that equal the one p before them.
        self._steps, self._texts = _Recent(), _Recent()
        self._near = NearRepeats()
        self._stale = self._silent = 0
        self._error: int | None = None
        self._waiting_since: float | None = None
        self._over_budget = self._polled = False

    def observe(self, round: Round, now: float) -> Warn | EndTurn | None:
        results = [masked(call.result) for call in round.calls]
        calls = [(call.tool, as_text(call.args)) for call in round.calls]
        arguments = [arguments_of(text) for _, text in calls]
        traits = [result_of(call.result, result) for call, result in zip(round.calls, results, strict=True)]
        steps = [
            hash((made, result, call.error)) for call, made, result in zip(round.calls, calls, results, strict=True)
        ]
        times_seen = {step: self._steps.add(step) for step in dict.fromkeys(steps)}
        new = 1 in times_seen.values()
        polling = bool(steps) and all(map(self._is_a_poll, round.calls, arguments, traits))
        waiting = polling or self._polled  # What comes between two polls, such as a sleep, is part of the wait.
        self._polled = polling
        if new:
            self._waiting_since = now if polling else None
            self._over_budget = False
        elif waiting and not self._over_budget:
            return self._wait(now)
        self._count_repeats(hash(tuple(sorted(steps))) if steps else hash(round.text))
        self._count_errors(round, results)
        self._count_staleness(new, round.text)
        verdict = self._verdict()
        if not polling:
            self._near.add(round, hash(tuple(calls)), arguments, traits, self._error)
            verdict = _graver(verdict, self._near_verdict(max(times_seen.values(), default=0)))
        if verdict:
            return verdict
        for call, step in zip(round.calls, steps, strict=True):
            if call.error and times_seen[step] == SAME_FAILURE_WARNING:
                return Warn("no_progress", f"{call.tool} has failed in the same way {SAME_FAILURE_WARNING} times")
        return None

    @property
    def needs(self) -> dict[str, int]:
        """For each threshold, the highest value at which the turn would be stopped now."""
        needs = dict(self.streaks)
        for kind, count in self._near.counts.items():
            needs[kind.threshold] = max(needs[kind.threshold], count // kind.factor)
        return needs

    def _is_a_poll(self, call: Call, arguments: Arguments, result: Result) -> bool:
        """Codex waits for a quiet command by writing nothing to it."""
        if call.tool == "write_stdin" and not (arguments.sends_keys or call.error or result.failed):
            return True
        return call.tool in self._settings.polling_tools

    def _wait(self, now: float) -> Warn | None:
        """An unchanged poll is free within the budget. After one warning it counts as any other round."""
        if self._waiting_since is None:
            self._waiting_since = now
        if now - self._waiting_since <= self._settings.poll_budget:
            return None
        self._over_budget = True
        return Warn("identical_repetition", f"a poll has given the same answer for {spoken(now - self._waiting_since)}")

    def _count_repeats(self, key: int) -> None:
        matches = self._matches
        for index, earlier in enumerate(self._rounds):
            matches[index] = matches[index] + 1 if earlier == key else 0
        self._rounds.appendleft(key)
        self.streaks["identical_repetition"] = matches[0] + 1
        # A run of one round matches at every period, and is no cycle.
        passes = [run // period + 1 for period, run in enumerate(matches, 1) if run > matches[0]]
        self.streaks["oscillation"] = max(passes, default=1)

    def _count_errors(self, round: Round, results: list[str]) -> None:
        failed = bool(results) and all(call.error for call in round.calls)
        self.streaks["error_storm"] = self.streaks["error_storm"] + 1 if failed else 0
        # A failure that says nothing, like a search without a match, is not evidence of one and the same error.
        says_why = failed and any(result.strip() for result in results)
        error = hash(frozenset(results)) if says_why else None
        if error is None:
            self.streaks["same_error"] = 0
        elif error == self._error:
            self.streaks["same_error"] += 1
        else:
            self.streaks["same_error"] = 1
        self._error = error

    def _count_staleness(self, new: bool, text: str) -> None:
        new_text = bool(text.strip()) and self._texts.add(hash(masked(text))) == 1
        self._stale = 0 if new else self._stale + 1
        self._silent = 0 if new or new_text else self._silent + 1
        self.streaks["no_progress"] = max(self._silent, self._stale // TALK_FACTOR)

    def _verdict(self) -> Warn | EndTurn | None:
        warning = None
        for name, limit in self._limits.items():
            streak = self.streaks[name]
            if streak < limit - 1 or streak < 2:  # One round alone is no streak.
                continue
            detector = _detector_of(name)
            reason = STREAKS[name].format(streak)
            if streak >= limit:
                return EndTurn(detector, reason, max(streak, self._stale))
            warning = warning or Warn(detector, reason)
        return warning

    def _near_verdict(self, times_seen: int) -> Warn | EndTurn | None:
        warning = None
        for kind, count in self._near.counts.items():
            if count < 2 or kind.threshold not in self._limits:
                continue
            limit = kind.factor * self._limits[kind.threshold]
            if count >= limit:
                return EndTurn(_detector_of(kind.threshold), kind.reason.format(count), count)
            if kind is RECURRING_ERROR:  # Errors in a row, and those of one call, have warnings of their own.
                warns = count == limit - RECURRING_ERROR_LEAD and count > max(self.streaks["same_error"], times_seen)
            else:
                warns = count in (limit // 2, limit - 1)
            if warns:
                warning = Warn(_detector_of(kind.threshold), kind.reason.format(count))
        return warning or self._warning_of_reordering()

    def _warning_of_reordering(self) -> Warn | None:
        count, limit = self._near.reordered, self._limits.get(REORDERED.threshold)
        order_changed = count > self._near.counts[THROWAWAY]
        if limit and order_changed and count % (REORDERED.factor * limit) == 0:
            return Warn(_detector_of(REORDERED.threshold), REORDERED.reason.format(count))
        return None


def _graver(first: Warn | EndTurn | None, second: Warn | EndTurn | None) -> Warn | EndTurn | None:
    """A stop goes before a warning, and of two alike the first counts."""
    if isinstance(second, EndTurn) and not isinstance(first, EndTurn):
        return second
    return first or second


def _detector_of(threshold: str) -> str:
    return key_named(f"progress.{threshold}").about.detector or threshold
