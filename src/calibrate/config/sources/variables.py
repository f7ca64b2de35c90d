"""Environment variables that stand for settings, and their references to one another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from calibrate.config.keys import FIXED_KEYS


@dataclass(frozen=True)
class Binding:
    """The setting that a variable sets, and the unit of a bare number in it. `source` is its line under `[env]`."""

    key: str
    unit: str = "s"
    unit_is_given: bool = False  # Or else a timer's preset decides.
    preset: str | None = None
    source: str = ""

    @property
    def timer(self) -> str | None:
        section, _, rest = self.key.partition(".")
        return rest.partition(".")[0] if section == "timers" else None


@dataclass(frozen=True)
class Spot:
    """The characters of a file among which a value is written."""

    place: str  # As in `file:line`.
    start: int
    end: int
    name: str = ""  # Of the entry of an env file.
    is_a_neighbour: bool = False  # The value is a default, and its field would go before the key that stands here.
    in_braces: bool = False

    @property
    def path(self) -> Path:
        return Path(self.place.rpartition(":")[0])


@dataclass(frozen=True)
class Variable:
    """A variable of a deployment. `value` is None when it is set from something that we cannot see."""

    value: str | None = field(repr=False)
    source: str
    secret: bool = False
    unresolved: bool = False  # Its value needs a variable that no file gave.
    if_unset: tuple[str, ...] = ()  # Its value holds as long as the shell sets none of these.
    filled_from: tuple[str, ...] = ()  # The variables that its own text refers to.
    spot: Spot | None = field(default=None, compare=False)  # Where to change it, which a reference may lead away from.


Environment = Mapping[str, Variable]

MAX_VALUE = 10_000


def _bindings() -> dict[str, Binding]:
    keys = [key for key in FIXED_KEYS.values() if key.about.kind != "table"]
    ours = {"_".join(["calibrate", *key.path]).upper(): Binding(key.name) for key in keys}
    theirs = {key.about.variable: Binding(key.name, key.about.unit) for key in keys if key.about.variable}
    return ours | theirs


BINDINGS = _bindings()
"""Where two variables set one key, the later one wins, and is the one that gets written."""


def made_from(value: str, source: str, used: Sequence[Variable], spot: Spot | None) -> Variable:
    """A variable whose value took in these others, and with them their secrets and doubts."""
    unresolved = len(value) > MAX_VALUE or any(other.unresolved for other in used)
    if_unset = tuple(dict.fromkeys(name for other in used for name in other.if_unset))
    if used:
        spots = {other.spot for other in used}
        spot = spots.pop() if len(spots) == 1 else None
    return Variable(value[:MAX_VALUE], source, any(other.secret for other in used), unresolved, if_unset, spot=spot)
