"""The distributions that a scenario can draw from."""

from collections.abc import Callable
from functools import partial
from itertools import chain, cycle, repeat
from math import exp, log
from random import Random
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from calibrate.model.durations import parse_duration

Sampler = Callable[[], float]
Seconds = Annotated[float, BeforeValidator(lambda value: parse_duration(value))]
Positive = Annotated[Seconds, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Fixed(Model):
    dist: Literal["fixed"] = "fixed"
    value: Positive

    @property
    def mean(self) -> float:
        return self.value

    def quantile(self, share: float) -> float:
        return self.value

    def sampler(self, random: Random) -> Sampler:
        return repeat(self.value).__next__


class Uniform(Model):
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


class Exponential(Model):
    dist: Literal["exponential"] = "exponential"
    mean: Positive

    def quantile(self, share: float) -> float:
        return -self.mean * log(1 - share)

    def sampler(self, random: Random) -> Sampler:
        return partial(random.expovariate, 1 / self.mean)


class Lognormal(Model):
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


class Observed(Model):
    """Values from a log, in their order from a random start, so that bursts stay bursts."""

    dist: Literal["observed"] = "observed"
    log: str = ""
    values: tuple[float, ...] = Field(default=(), repr=False)

    @property
    def mean(self) -> float:
        return sum(self.values) / len(self.values) if self.values else float("inf")

    def quantile(self, share: float) -> float:
        return sorted(self.values)[int(share * len(self.values))]

    def sampler(self, random: Random) -> Sampler:
        return cycle(chain(self.values[(start := random.randrange(len(self.values))) :], self.values[:start])).__next__


def _table(value: Any) -> Any:
    return value if isinstance(value, dict | Model) else {"dist": "fixed", "value": value}


Distribution = Annotated[
    Fixed | Uniform | Exponential | Lognormal | Observed, Field(discriminator="dist"), BeforeValidator(_table)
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
