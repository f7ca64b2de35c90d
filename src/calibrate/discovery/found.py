"""A timer that was found in a repository: what a file says, completed from its product's preset."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from calibrate.model.durations import parse_duration
from calibrate.model.timers.presets import NO_PRESET, PRESETS, UNLIMITED
from calibrate.model.timers.presets.preset import Preset
from calibrate.model.timers.timer import Backoff, Load, Timer
from calibrate.sources.deployed.parts import Limit, Route
from calibrate.sources.origin import Origin, one_per_line
from calibrate.sources.traced import Traced

COUNTS = ("attempts", "retries")
_PLAIN = ("backoff.factor", "backoff.jitter")
_ZERO = re.compile(r"0[0.]*[a-z]*")  # With any unit.
_OFF = ("infinity", "inf", "none", "off")


@dataclass(eq=False)
class Found:
    """`written` has the values that somebody chose, by their keys. `name` is given once all timers are known.

    With `is_one_of_several`, the same code has other values when it is reached in other ways.
    """

    limit: Limit
    timer: Timer
    written: Mapping[str, Traced]
    unknown: frozenset[str] = frozenset()
    gives_up_after: float = inf  # It starts no attempt after this long.
    least_pause: float = 0.0
    asleep_s: float = 0.0  # Of a grace period: what passes before the process is told to stop.
    load: Load = field(default_factory=Load)
    is_one_of_several: bool = False
    routes: list[Route] = field(default_factory=list)  # Those of a proxy that it limits.
    left_out: str = ""  # The user's reason to ignore it.
    name: str = ""

    @property
    def runs_out_after(self) -> float:
        """For all that the work gets of it. It is infinite where it is unknown or has no effect."""
        if self.limit.ignored or self.left_out or "timeout" in self.unknown:
            return inf
        return max(self.timer.runs_out_after - self.asleep_s, 0)

    @property
    def is_written(self) -> bool:
        return "timeout" in self.written and not self.limit.refused

    @property
    def ends_the_work(self) -> bool:
        """A proxy only stops waiting for it."""
        return self.timer.traits.cancels and not self.timer.quirks.is_a_proxy

    @property
    def is_an_idle_proxy(self) -> bool:
        return self.timer.quirks.is_a_proxy and self.timer.traits.hears_bytes

    @property
    def count_key(self) -> str:
        return next((key for key in COUNTS if key in self.written), "attempts")

    @property
    def attempts(self) -> float:
        """1 where that is unknown."""
        return 1 if "attempts" in self.unknown or self.left_out else self.timer.attempts_on_failure

    @property
    def defaulted(self) -> list[str]:
        given = set(map(subject_of, (*self.written, *self.unknown)))
        if self.limit.refused:
            given.discard("timeout")
        return [key for key in ("timeout", "attempts") if key not in given]

    @property
    def as_meant(self) -> float | None:
        """Its written timeout, also where the product does not take it."""
        if not self.limit.refused:
            return self.timer.timeout if "timeout" in self.written else None
        return found_from(replace(self.limit, refused="")).timer.timeout

    def key(self, key: str = "timeout") -> str:
        return f"timers.{self.name}.{key}"

    def place_of(self, key: str = "timeout") -> Origin:
        """Where to change it, or where to add it."""
        places = self.written[key].places if key in self.written else ()
        return places[0] if places else self.limit.place

    @property
    def places(self) -> tuple[Origin, ...]:
        """Those of its timeout come first, then those of its count."""
        keys = sorted(self.written, key=lambda key: (key != "timeout", key not in COUNTS))
        every = [place for key in keys for place in self.written[key].places]
        takes_a_timeout = self.limit.label or self.timer.quirks.values.get("timeout")
        if takes_a_timeout and "timeout" not in self.written:
            every.insert(0, self.limit.place)
        every += [self.limit.place, *self.limit.also_at, *self.limit.chosen_at]
        return one_per_line(every)

    def label_of(self, key: str = "timeout") -> str:
        """What the user's own file calls it."""
        if key in self.written and self.place_of(key).variable:
            return self.place_of(key).variable
        return self.limit.label if key == "timeout" else key

    def with_timeout(self, seconds: float | None) -> "Found":
        written = {**self.written, "timeout": self.written.get("timeout") or Traced(seconds, (self.limit.place,))}
        limit, timer = replace(self.limit, refused=""), replace(self.timer, timeout=seconds)
        return replace(self, limit=limit, timer=timer, written=written, unknown=self.unknown - {"timeout"})


def subject_of(key: str) -> str:
    """What a key is about, as `unknown` and `defaulted` name it."""
    if key in COUNTS:
        return "attempts"
    return "backoff" if key == "least_pause" else key.partition(".")[0]


def found_from(limit: Limit) -> Found:
    preset = PRESETS.get(limit.product, NO_PRESET)
    values: dict[str, Any] = {**preset.values, **limit.defaults}
    unknown = set()
    for key, given in limit.values.items():
        if key == "timeout" and limit.refused:
            continue
        for replaced in COUNTS if key in COUNTS else [key]:
            values.pop(replaced, None)
        try:
            values[key] = _value(key, given, limit.unit_s, preset.special)
        except ValueError:
            unknown.add(subject_of(key))
    gives_up_after = values.pop("gives_up_after", None) or inf
    least_pause = values.pop("least_pause", None) or 0
    backoff = _backoff(values, preset)
    others = {key: value for key, value in values.items() if subject_of(key) != "backoff"}
    timer = Timer(preset=limit.product or None, backoff=backoff, **others)
    return Found(limit, timer, limit.values, frozenset(unknown), gives_up_after, least_pause)


def _backoff(values: Mapping[str, Any], preset: Preset) -> Backoff:
    pauses = {key.removeprefix("backoff."): value for key, value in values.items() if key.startswith("backoff.")}
    if preset.pause_growth and not pauses.get("max"):
        pauses["max"] = preset.pause_growth * pauses.get("first", 0)
    return Backoff(**{key: value for key, value in pauses.items() if value is not None})


def _value(key: str, given: Traced, unit_s: float, special: Mapping[tuple[str, str], Any]) -> Any:
    """Raises ValueError where it is unknown, or is nothing that its product takes."""
    if not given.is_known:
        raise ValueError
    text = given.text.strip().strip("\"'").lower() if given.number is None else f"{given.number:.15g}"
    if given.value is None or text in _OFF:
        return UNLIMITED if key in COUNTS else None
    number = "0" if _ZERO.fullmatch(text) else text
    if (key, number) in special:
        return special[key, number]
    if key in COUNTS:
        return max(int(float(text)), 1 if key == "attempts" else 0)
    if key in _PLAIN:
        return float(text)
    if key == "timeout" and given.number and given.number < 0:
        return given.number * unit_s
    return round(parse_duration(given.number or text, unit_s), 6)
