"""The variables that stand for settings."""

from dataclasses import dataclass

from calibrate.model.keys import FIXED_KEYS
from calibrate.model.timers.tree import timer_of
from calibrate.sources.origin import DEFAULT, Origin


@dataclass(frozen=True)
class Binding:
    """The setting that a variable sets, and the unit of a bare number in it. `source` is its line under `[env]`."""

    key: str
    unit: str = "s"
    unit_is_given: bool = False  # Or else a timer's preset decides.
    preset: str | None = None
    source: Origin = DEFAULT

    @property
    def timer(self) -> str | None:
        return timer_of(self.key)


def _bindings() -> dict[str, Binding]:
    keys = [key for key in FIXED_KEYS.values() if key.about.kind != "table"]
    ours = {"_".join(["calibrate", *key.path]).upper(): Binding(key.name) for key in keys}
    theirs = {key.about.variable: Binding(key.name, key.about.unit) for key in keys if key.about.variable}
    return ours | theirs


BINDINGS = _bindings()
"""Where two variables set one key, the later one wins, and is the one that gets written."""
