"""The attempts of one call: when each is out of time, the pause before the next, and the time that is left.

| Kind  | Its clock                                | When it runs out                                 |
| ----- | ---------------------------------------- | ------------------------------------------------ |
| total | runs from the start of the attempt       | the attempt is aborted                           |
| idle  | starts again at each `SignOfLife`        | the same                                         |
| lease | the same                                 | another attempt starts, and the first goes on    |
| grace | runs from `Draining`                     | the attempt is aborted                           |

The first attempt to succeed completes the call. It fails when none is running and no more may start.
"""

from dataclasses import dataclass
from math import inf

from calibrate.model.timers.kinds import KINDS, Kind
from calibrate.model.timers.timer import NO_BACKOFF, Backoff, Timer
from calibrate.supervision.events import NEVER, Record, Tick, unexpected

_STEEPEST = 100  # No factor is applied more often than this, or it would overflow.


class CallWanted(Record):
    """The call begins."""


class AwaitingWorker(Record):
    """The attempt cannot begin yet, so its clock does not run."""

    attempt: int


class GotWorker(Record):
    attempt: int


class SignOfLife(Record):
    """The attempt is known to be alive `until` then. That is the present, unless the signs are sure to go on."""

    attempt: int
    until: float
    answering: bool = False  # Some of its answer has arrived.


class AttemptSucceeded(Record):
    attempt: int


class AttemptFailed(Record):
    """`retry_after` is the pause that the server asked for."""

    attempt: int
    retry_after: float | None = None


class Draining(Record):
    """A rollout or an eviction has begun."""


class CallCancelled(Record):
    """What the call is a part of has ended."""


class StartAttempt(Record):
    attempt: int


class AbortAttempt(Record):
    """End it, and all that is inside it."""

    attempt: int
    timed_out: bool


class LeaseExpired(Record):
    attempt: int


class CallOver(Record):
    outcome: str  # succeeded, failed or cancelled


CALL_WANTED, CALL_CANCELLED = CallWanted(), CallCancelled()
SUCCEEDED, FAILED, CANCELLED = (CallOver(outcome) for outcome in ("succeeded", "failed", "cancelled"))
_FIRST = StartAttempt(1)


def pause_before(retry: int, backoff: Backoff, chance: float = 0.0) -> float:
    """Retries count from 1. A `chance` of 0 gives the longest pause, and one of 1 the shortest."""
    full = min(backoff.first * backoff.factor ** min(retry - 1, _STEEPEST), backoff.max or inf)
    return full * (1 - backoff.jitter * chance)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """`timeout` limits an attempt, and `deadline` the whole call. The last four are as in a `Preset`."""

    kind: Kind = KINDS["total"]
    timeout: float = inf
    deadline: float = inf
    attempts: float = 1
    backoff: Backoff = NO_BACKOFF
    longest_retry_after: float = inf
    gives_up_on_longer: bool = False
    retries_streams: bool = True
    retries_failures: bool = True

    @classmethod
    def of(cls, timer: Timer) -> "Policy":
        limit, quirks = timer.timeout or inf, timer.quirks
        return cls(
            kind=timer.traits,
            timeout=inf if timer.over_all_attempts else limit,
            deadline=limit if timer.over_all_attempts else inf,
            attempts=timer.most_attempts,
            backoff=timer.backoff,
            longest_retry_after=timer.longest_retry_after,
            gives_up_on_longer=quirks.gives_up_on_longer and timer.obeys_retry_after is not False,
            retries_streams=quirks.retries_streams,
            retries_failures=quirks.retries_failures,
        )


class Attempts:
    """One for each call. `chance`, from 0 to 1, gives the jitter, and `ends_by` is an outer deadline."""

    __slots__ = (
        "_answering",
        "_chance",
        "_due",
        "_ends_by",
        "_holder",
        "_made",
        "_over",
        "_policy",
        "_retry_at",
        "wake_at",
    )

    def __init__(self, policy: Policy, chance: float, ends_by: float = NEVER) -> None:
        self.wake_at = NEVER
        self._policy, self._chance, self._ends_by = policy, chance, ends_by
        self._due: dict[int, float] = {}  # When each running attempt is out of time.
        self._holder = 0  # The attempt whose end leads to the next. Any other has lost its lease.
        self._made = 0
        self._retry_at = NEVER
        self._answering = self._over = False

    def ends_by(self, attempt: int) -> float:
        """The deadline to pass down to the calls inside this attempt."""
        return min(self._due[attempt], self._ends_by)

    def handle(self, event: Record, now: float) -> list[Record]:
        decisions = self._decide(event, now)
        self.wake_at = NEVER if self._over else min(self._due.get(self._holder, NEVER), self._retry_at, self._ends_by)
        return decisions

    def _decide(self, event: Record, now: float) -> list[Record]:
        policy = self._policy
        match event:
            case CallWanted():
                self._ends_by = min(self._ends_by, now + policy.deadline)
                return [self._start(now)] if now < self._ends_by else self._end(FAILED)
            case AttemptSucceeded():
                return self._end(SUCCEEDED) if self._due.pop(event.attempt, None) is not None else []
            case Tick():
                return [] if self._over else self._tick(now)
            case SignOfLife():
                if policy.kind.hears_heartbeats and self._is_holder(event.attempt):
                    self._due[event.attempt] = event.until + policy.timeout
                    self._answering |= event.answering
            case AttemptFailed():
                if self._due.pop(event.attempt, None) is not None:
                    if not policy.retries_failures:  # The queue takes a failure for done, and hands out no more.
                        self._holder, self._retry_at = 0, NEVER
                    return self._after(event.attempt, now, event.retry_after)
            case CallCancelled():
                return [*self._abort_all(timed_out=False), *self._end(CANCELLED)]
            case AwaitingWorker():
                if self._is_holder(event.attempt):
                    self._due[event.attempt] = NEVER
            case GotWorker():
                if self._is_holder(event.attempt):
                    self._start_clock(now)
            case Draining():
                if policy.kind.starts_at_a_rollout and self._is_holder(self._holder):
                    self._due[self._holder] = min(self._due[self._holder], now + policy.timeout)
            case _:
                raise unexpected(self, event)
        return []

    def _is_holder(self, attempt: int) -> bool:
        return attempt == self._holder and attempt in self._due

    def _start(self, now: float) -> StartAttempt:
        self._made = self._holder = self._made + 1
        self._retry_at, self._answering = NEVER, False
        self._start_clock(now)
        return _FIRST if self._made == 1 else StartAttempt(self._made)

    def _start_clock(self, now: float) -> None:
        self._due[self._holder] = NEVER if self._policy.kind.starts_at_a_rollout else now + self._policy.timeout

    def _tick(self, now: float) -> list[Record]:
        if now >= self._ends_by:
            return [*self._abort_all(timed_out=True), *self._end(FAILED)]
        if now >= self._retry_at:
            return [self._start(now)]
        attempt = self._holder
        if now < self._due.get(attempt, NEVER):
            return []
        if self._policy.kind.hands_out_again:
            self._due[attempt] = NEVER
            return [LeaseExpired(attempt), *self._after(attempt, now)]
        del self._due[attempt]
        return [AbortAttempt(attempt, True), *self._after(attempt, now)]

    def _after(self, attempt: int, now: float, retry_after: float | None = None) -> list[Record]:
        """The attempt has failed, or is out of time. A retry that could not start in time is not awaited."""
        if attempt == self._holder and not self._over:
            self._holder = 0
            retry_at = now + self._pause(retry_after)
            if retry_at == now < self._ends_by:
                return [self._start(now)]
            if retry_at < self._ends_by:
                self._retry_at = retry_at
        return [] if self._due or self._retry_at < NEVER else self._end(FAILED)

    def _pause(self, retry_after: float | None) -> float:
        """Without end, if there is to be no retry."""
        policy = self._policy
        if self._made >= policy.attempts or (self._answering and not policy.retries_streams):
            return NEVER
        if retry_after and retry_after <= policy.longest_retry_after:
            return retry_after
        if retry_after and policy.gives_up_on_longer:
            return NEVER
        chance, self._chance = self._chance, (self._chance * 997 + 0.618) % 1  # Its later digits serve the next pause.
        return pause_before(self._made, policy.backoff, chance)

    def _abort_all(self, timed_out: bool) -> list[Record]:
        running, self._due = self._due, {}
        return [AbortAttempt(attempt, timed_out) for attempt in running]

    def _end(self, outcome: CallOver) -> list[Record]:
        was_over, self._over = self._over, True
        return [] if was_over else [outcome]
