"""One of a user's own timers. It wraps a call, which is one or more attempts."""

from dataclasses import dataclass
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from calibrate.model.description import Judge, setting
from calibrate.model.timers.presets import NO_PRESET, PRESETS, UNLIMITED, Preset

if TYPE_CHECKING:
    from calibrate.model.distributions import Distribution

KINDS = ("total", "idle", "lease", "grace")
WORKLOAD_KEYS = ("calls", "takes", "silence", "hangs", "errors", "redraw", "match")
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
    """In loaded settings, the values of its preset are filled in."""

    inside: str | None = _fact(None, "text", "the timer around it")
    preset: str | None = _fact(None, "choice", "a known product", choices=tuple(PRESETS))
    kind: str = _fact("total", "choice", "what happens when it runs out", choices=KINDS)
    timeout: float | None = _limit(None, "limit", "the limit of one attempt")
    over_all_attempts: bool = _fact(False, "flag", "a total timeout covers all attempts and pauses together")
    retries: int | str | None = _limit(None, "retries", "attempts after the first")
    attempts: int | str | None = _limit(None, "attempts", "attempts in all")
    backoff: Backoff = NO_BACKOFF
    heartbeat: float | None = _limit(None, "limit", "how often live work resets an idle timer or a lease")
    workers: int | None = _limit(None, "cap", "attempts at once")
    calls: "Distribution | None" = _fact(None, "distribution", "calls for each attempt of the timer around it")
    takes: "Distribution | None" = _fact(None, "distribution", "what a healthy call needs")
    silence: "Distribution | None" = _fact(None, "distribution", "the longest silence of a healthy stream")
    hangs: float = _fact(0.0, "rate", "the share of attempts that never end")
    errors: float = _fact(0.0, "rate", "the share of attempts that fail at once")
    redraw: bool = _fact(False, "flag", "each attempt draws afresh what it takes")
    match: tuple[str, ...] = _fact((), "patterns", "the names of its calls in logs")

    @property
    def quirks(self) -> Preset:
        return PRESETS[self.preset] if self.preset else NO_PRESET

    @property
    def most_attempts(self) -> float:
        if UNLIMITED in (self.retries, self.attempts):
            return inf
        return int(self.attempts or self.quirks.retry_layers * int(self.retries or 0) + 1)

    @property
    def is_kept_alive(self) -> bool:
        """Its heartbeat comes in time, so it does not run out while the process lives."""
        return self.kind in ("idle", "lease") and (self.heartbeat or inf) < (self.timeout or inf)

    @property
    def cancels_after(self) -> float:
        """When it ends an attempt that hangs in silence."""
        cancels = self.kind in ("total", "idle") and not self.is_kept_alive
        return self.timeout if cancels and self.timeout else inf
