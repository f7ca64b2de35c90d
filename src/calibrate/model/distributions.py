"""The distributions that a scenario can draw from."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import chain, cycle, pairwise, repeat
from math import exp, log
from random import Random
from statistics import NormalDist, fmean
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from calibrate.model.durations import parse_duration
from calibrate.model.references import REFERENCES
from calibrate.text import quoted

Sampler = Callable[[], float]
_NEARLY_ZERO = 1e-9  # Zero has no logarithm.
Seconds = Annotated[float, BeforeValidator(lambda value: parse_duration(value))]
Positive = Annotated[Seconds, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Spread(Model):
    def as_written(self) -> Any:
        """As a TOML file holds it."""
        return {"dist": self.model_dump(include={"dist"})["dist"], **self.model_dump(exclude_defaults=True)}


class Fixed(Spread):
    dist: Literal["fixed"] = "fixed"
    value: Positive

    @property
    def mean(self) -> float:
        return self.value

    def quantile(self, share: float) -> float:
        return self.value

    def sampler(self, random: Random) -> Sampler:
        return repeat(self.value).__next__

    def as_written(self) -> Any:
        return self.value


class Uniform(Spread):
    dist: Literal["uniform"] = "uniform"
    low: Seconds
    high: Positive

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        return self

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2

    def quantile(self, share: float) -> float:
        return self.low + share * (self.high - self.low)

    def sampler(self, random: Random) -> Sampler:
        return partial(random.uniform, self.low, self.high)


class Exponential(Spread):
    dist: Literal["exponential"] = "exponential"
    mean: Positive

    def quantile(self, share: float) -> float:
        return -self.mean * log(1 - share)

    def sampler(self, random: Random) -> Sampler:
        return partial(random.expovariate, 1 / self.mean)


class Lognormal(Spread):
    dist: Literal["lognormal"] = "lognormal"
    median: Positive
    sigma: float = Field(default=0.6, ge=0, le=4)

    @property
    def mean(self) -> float:
        return self.median * exp(self.sigma**2 / 2)

    def quantile(self, share: float) -> float:
        return self.median * exp(self.sigma * NormalDist().inv_cdf(share))

    def sampler(self, random: Random) -> Sampler:
        return partial(random.lognormvariate, log(self.median), self.sigma)


class Percentiles(Spread):
    """Lognormal from each point to the next. Past the last it has that one's value, which is a lower bound."""

    dist: Literal["percentiles"] = "percentiles"
    points: tuple[tuple[float, Positive], ...]  # Each share, with its value.

    @model_validator(mode="before")
    @classmethod
    def _from_keys(cls, table: Any) -> Any:
        if "points" in table:
            return table
        points = sorted(_point(key, value) for key, value in table.items() if key != "dist")
        if len(dict(points)) < max(len(points), 2):
            raise ValueError('give two or more different percentiles, such as p50 = "4s" and p99 = "70s"')
        for (low_share, low), (high_share, high) in pairwise(points):
            if high < low:
                raise ValueError(f"p{100 * high_share:g} is below p{100 * low_share:g}")
        return {"points": points}

    @property
    def mean(self) -> float:
        return fmean(self.quantile((step + 0.5) / 1000) for step in range(1000))

    @property
    def last(self) -> float:
        return self.points[-1][1]

    @property
    def unknown_share(self) -> float:
        return round(1 - self.points[-1][0], 9)

    def quantile(self, share: float) -> float:
        return min(self.extrapolated(share), self.last)

    def extrapolated(self, share: float) -> float:
        """Past the last point, as if it went on as before."""
        points_below = bisect_left(self.points, (share,))
        (low_share, low), (high_share, high) = self._segment(points_below)
        position = (_score(share) - _score(low_share)) / (_score(high_share) - _score(low_share))
        return low * exp(position * log(high / low))

    def share_over(self, value: float) -> float:
        """The share that takes longer, extrapolated past the points. No two points may have the same value."""
        points_below = sum(point < value for _, point in self.points)
        (low_share, low), (high_share, high) = self._segment(points_below)
        position = log(max(value, _NEARLY_ZERO) / low) / log(high / low)
        score = _score(low_share) + position * (_score(high_share) - _score(low_share))
        return 1 - NormalDist().cdf(score)

    def _segment(self, points_below: int) -> tuple[tuple[float, float], tuple[float, float]]:
        """The two points around a position, or the two nearest to one that is outside them."""
        above = min(max(points_below, 1), len(self.points) - 1)
        return self.points[above - 1], self.points[above]

    def sampler(self, random: Random) -> Sampler:
        return lambda: self.quantile(random.random())

    def as_written(self) -> Any:
        return {"dist": self.dist} | {f"p{100 * share:g}": value for share, value in self.points}


def _point(key: str, value: Any) -> tuple[float, float]:
    """TOML reads an unquoted `p99.9` as a table."""
    if isinstance(value, dict) and len(value) == 1:
        ((decimals, value),) = value.items()
        key = f"{key}.{decimals}"
    found = re.fullmatch(r"p(100|\d\d?)[._]?(\d{0,3})", key.lower())
    if not found or float(f"{found[1]}.{found[2]}") > 100:
        raise ValueError(f"{quoted(key)} is no percentile; write one as p50, p99 or p99.9")
    return round(float(f"{found[1]}.{found[2]}") / 100, 9), parse_duration(value)


def _score(share: float) -> float:
    return NormalDist().inv_cdf(min(max(share, 1e-6), 1 - 1e-6))


class Observed(Spread):
    """Values from a log, in their order from a random start, so that bursts stay bursts."""

    dist: Literal["observed"] = "observed"
    log: str = ""
    values: tuple[float, ...] = Field(default=(), repr=False)

    def __hash__(self) -> int:
        """Quick, however long the log."""
        return hash((self.log, len(self.values), self.values[:8]))

    @property
    def mean(self) -> float:
        return sum(self.values) / len(self.values) if self.values else float("inf")

    def quantile(self, share: float) -> float:
        return sorted(self.values)[int(share * len(self.values))]

    def sampler(self, random: Random) -> Sampler:
        return cycle(chain(self.values[(start := random.randrange(len(self.values))) :], self.values[:start])).__next__

    def as_written(self) -> Any:
        return {"dist": self.dist, "log": self.log} if self.log else super().as_written()


def _table(value: Any) -> Any:
    if isinstance(value, str) and value.lower() in REFERENCES:
        return REFERENCES[value.lower()]
    return value if isinstance(value, dict | Model) else {"dist": "fixed", "value": value}


Distribution = Annotated[
    Fixed | Uniform | Exponential | Lognormal | Percentiles | Observed,
    Field(discriminator="dist"),
    BeforeValidator(_table),
]


class BadDistribution(ValueError):
    """`within` are the keys, inside its table, of what is wrong."""

    def __init__(self, cause: str, within: tuple[str, ...] = ()) -> None:
        super().__init__(cause)
        self.within = within


def parse_distribution(written: object) -> Distribution:
    """Raises `BadDistribution`."""
    try:
        distribution: Distribution = TypeAdapter[Any](Distribution).validate_python(written)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        cause = error["msg"].removeprefix("Value error, ")
        if error["type"] == "union_tag_not_found":
            cause = 'name the distribution, as in { dist = "lognormal", median = "40s", sigma = 0.6 }'
        raise BadDistribution(cause[0].lower() + cause[1:], tuple(map(str, error["loc"][1:]))) from None
    if isinstance(distribution, Observed) and not (distribution.log or distribution.values):
        raise BadDistribution('an observed distribution needs log = "FILE"')
    return distribution
