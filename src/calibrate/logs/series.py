"""A series: how long the calls to one model, or the requests for one route, took."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Literal

import numpy as np

from calibrate.logs.checkins import Flags, Floats

Kind = Literal["model", "request", "tool", "job", "other"]


@dataclass(frozen=True, eq=False)
class Spread:
    """So many calls took over `low` and at most `high` seconds. The last `high` can be infinite, and a count broken."""

    low: Floats = field(default_factory=lambda: np.zeros(0))
    high: Floats = field(default_factory=lambda: np.zeros(0))
    count: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, intervals: Iterable[tuple[float, float, float]]) -> "Spread":
        return cls._in_order(*np.array([each for each in intervals if each[2] > 0], float).reshape(-1, 3).T)

    @classmethod
    def _in_order(cls, low: Floats, high: Floats, count: Floats) -> "Spread":
        order = np.lexsort((low, high))
        return cls(low[order], high[order], count[order])

    @classmethod
    def exactly(cls, seconds: Floats) -> "Spread":
        values, counts = np.unique(seconds[np.isfinite(seconds)], return_counts=True)
        return cls(values, values, counts.astype(float))

    @classmethod
    def of_percentiles(cls, points: Mapping[float, float], count: float) -> "Spread":
        """`points` has the time of each share. Unless the share 1 is among them, the last interval is open."""
        shares = [0.0, *sorted(points), 1.0]
        times = np.maximum.accumulate([0.0, *(points[each] for each in sorted(points)), inf])
        return cls.of(zip(times[:-1], times[1:], count * np.diff(shares), strict=True))

    def __add__(self, other: "Spread") -> "Spread":
        low, high = np.append(self.low, other.low), np.append(self.high, other.high)
        return self._in_order(low, high, np.append(self.count, other.count))

    def __getitem__(self, which: Flags) -> "Spread":
        return Spread(self.low[which], self.high[which], self.count[which])

    @property
    def total(self) -> float:
        return float(self.count.sum())

    @property
    def is_exact(self) -> bool:
        return bool((self.low == self.high).all())

    def at(self, shares: Floats) -> tuple[Floats, Floats]:
        """The least and the most that each of these quantiles can be."""
        if not len(shares):
            return shares, shares

        def quantiles(ends: Floats) -> Floats:
            order = np.argsort(ends, kind="stable")
            reached = np.cumsum(self.count[order]) / self.total
            return ends[order][np.minimum(np.searchsorted(reached, shares - 1e-9), len(order) - 1)]

        return quantiles(self.low), quantiles(self.high)

    def around(self, share: float) -> tuple[float, float]:
        """The same for one quantile. With no calls, both are 0."""
        if not self.total:
            return 0.0, 0.0
        low, high = self.at(np.array([share]))
        return float(low[0]), float(high[0])


@dataclass(frozen=True, eq=False)
class Series:
    """`source` is the product that measured it. `run` tells apart the load tests that must not be added up.

    `gave_up` has the calls that a timeout ended or whose client left, and `failed` those with any other error.
    Where the source does not record the former, its times show only the calls that came through.
    """

    source: str
    kind: Kind
    succeeded: Spread
    gave_up: Spread = field(default_factory=Spread)
    failed: Spread = field(default_factory=Spread)
    first_output: Spread | None = None
    model: str = ""
    method: str = ""
    route: str = ""
    upstream: str = ""
    run: str = ""
    files: tuple[str, ...] = ()
    records_cut_offs: bool = True
    first_output_was_sent: bool = True  # A model server also times the first token of an answer that it holds back.

    @property
    def calls(self) -> int:
        return round(self.succeeded.total + self.gave_up.total + self.failed.total)

    @property
    def name(self) -> str:
        subject = self.model or " ".join(filter(None, (self.method, self.route))) or f"all {self.noun}s"
        upstream = f" to {self.upstream}" if self.upstream else ""
        return f"{subject}{upstream} ({', '.join(filter(None, (self.source, self.run)))})"

    @property
    def noun(self) -> str:
        return "request" if self.kind == "request" else "call"

    @property
    def names(self) -> tuple[str, ...]:
        """By which a pattern can match it."""
        return self.name, self.model, self.route, f"{self.method} {self.route}".strip(), self.upstream, self.source

    def __add__(self, other: "Series") -> "Series":
        """Of one subject, as from a log that was rotated, or from two replicas."""
        ours, theirs = self.first_output, other.first_output
        return replace(
            self,
            succeeded=self.succeeded + other.succeeded,
            gave_up=self.gave_up + other.gave_up,
            failed=self.failed + other.failed,
            first_output=ours + theirs if ours and theirs else None,
            files=tuple(dict.fromkeys(self.files + other.files)),
        )
