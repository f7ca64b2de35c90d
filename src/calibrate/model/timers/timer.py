"""One of a user's own timers. It wraps a call, which is one or more attempts."""

from dataclasses import dataclass, fields
from functools import partial
from math import inf
from typing import TYPE_CHECKING, TypeVar

from calibrate.model.description import Judge, setting
from calibrate.model.timers.kinds import KINDS, Kind
from calibrate.model.timers.presets import NO_PRESET, PRESETS, UNLIMITED, Preset

if TYPE_CHECKING:
    from calibrate.model.distributions import Distribution

SEQUENCE, PARALLEL, FALLBACK = "sequence", "parallel", "fallback"
_limit = partial(setting, judge=Judge.TIMERS, in_seconds=True)
_fact = partial(setting, judge=Judge.YARDSTICK)


@dataclass(frozen=True, kw_only=True)
class Backoff:
    """The pause before retry n is `first` times `factor` to the power of n - 1, up to `max`, less some jitter."""

    first: float = _limit(0.0, "delay", "the pause before the first retry")
    factor: float = _limit(2.0, "factor", "how many times longer each pause is than the last")
    max: float | None = _limit(None, "limit", "the longest pause")
    jitter: float = _limit(0.0, "rate", "the largest share by which chance shortens a pause")


NO_BACKOFF = Backoff()


@dataclass(frozen=True, kw_only=True)
class Timer:
    """The policy alone. In loaded settings, the values of its preset are filled in."""

    inside: str | None = _fact(None, "text", "the timer around it")
    container: str | None = _fact(None, "text", "the service or container whose variables and fields it reads")
    preset: str | None = _fact(None, "choice", "a known product", choices=tuple(PRESETS))
    kind: str = _fact("total", "choice", "what happens when it runs out", choices=tuple(KINDS))
    timeout: float | None = _limit(None, "limit", "the limit of one attempt")
    over_all_attempts: bool = _fact(False, "flag", "a total timeout covers all attempts and pauses together")
    retries: int | str | None = _limit(None, "retries", "attempts after the first")
    attempts: int | str | None = _limit(None, "attempts", "attempts in all")
    backoff: Backoff = NO_BACKOFF
    obeys_retry_after: bool | None = _fact(None, "flag", "whether it waits as the server asks")
    heartbeat: float | None = _limit(None, "limit", "how often live work resets an idle timer or a lease")
    workers: int | None = _limit(None, "cap", "attempts at once")
    order: str = _fact(SEQUENCE, "choice", "how the timers inside it run", choices=(SEQUENCE, PARALLEL, FALLBACK))
    optional: bool = _fact(False, "flag", "if it fails, the timer around it goes on without it")
    streams: bool | None = _fact(None, "flag", "whether the progress inside it leaves as bytes")
    drains_in_pre_stop: bool | None = _fact(None, "flag", "whether jobs already drain while preStop sleeps")

    @property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @property
    def quirks(self) -> Preset:
        return PRESETS[self.preset] if self.preset else NO_PRESET

    @property
    def most_attempts(self) -> float:
        if UNLIMITED in (self.retries, self.attempts):
            return inf
        return int(self.attempts or self.quirks.retry_layers * int(self.retries or 0) + 1)

    @property
    def attempts_on_failure(self) -> float:
        return self.most_attempts if self.quirks.retries_failures else 1

    @property
    def longest_retry_after(self) -> float:
        if self.obeys_retry_after is None:
            return self.quirks.longest_retry_after
        if self.obeys_retry_after:
            return self.quirks.longest_retry_after or inf
        return 0

    @property
    def is_kept_alive(self) -> bool:
        """Its heartbeat comes in time, so it does not run out while the process lives."""
        return self.traits.hears_heartbeats and (self.heartbeat or inf) < (self.timeout or inf)

    @property
    def runs_out_after(self) -> float:
        """For an attempt that is silent."""
        return inf if self.timeout is None or self.is_kept_alive else self.timeout

    @property
    def cancels_after(self) -> float:
        return self.runs_out_after if self.traits.cancels else inf


@dataclass(frozen=True, kw_only=True)
class Load:
    """The workload of one timer."""

    calls: "Distribution | None" = _fact(None, "distribution", "calls for each attempt of the timer around it")
    takes: "Distribution | None" = _fact(None, "distribution", "what a healthy call needs")
    silence: "Distribution | None" = _fact(None, "distribution", "the longest silence of a healthy stream")
    hangs: float = _fact(0.0, "rate", "the share of attempts that never end")
    errors: float = _fact(0.0, "rate", "the share of attempts that fail at once")
    redraw: bool = _fact(False, "flag", "each attempt draws afresh what it takes")
    match: tuple[str, ...] = _fact((), "patterns", "the names of its calls in logs")
    logged_under: float | None = _fact(None, "limit", "the timeout that was in force when the logs were written")


@dataclass(frozen=True, kw_only=True)
class TimerTable(Load, Timer):
    """One table under `[timers]`, which holds both."""

    def part(self, side: "type[Side]") -> "Side":
        return side(**{each.name: getattr(self, each.name) for each in fields(side)})


Side = TypeVar("Side", Timer, Load)
