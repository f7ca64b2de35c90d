"""Speaking of values in the user's own names and units: their variables, and their manifest's fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from calibrate.model.durations import UNITS, spoken
from calibrate.model.forms import duration_like, in_form_of
from calibrate.model.keys import key_named, shown, value_of
from calibrate.model.loader import Config
from calibrate.model.timers.fields import Fields, number_for, pre_stop_s
from calibrate.model.timers.tree import timer_of
from calibrate.sources.fields import GRACE, STOP_GRACE, THRESHOLD
from calibrate.text import listed


@dataclass(frozen=True)
class Names:
    config: Config

    def of(self, key: str) -> str:
        """The variable or field that sets it, or that the user mapped to it; or else the key."""
        if variable := self.config.source_of(key).variable:
            return variable
        if key in self.config.sources:
            return key
        mapped = [name for name, each in self.config.bindings.items() if each.key == key and each.source.file]
        return mapped[-1] if mapped else key

    def is_a_field(self, key: str) -> bool:
        return self.of(key) in self._fields(key)

    def number(self, key: str, value: Any) -> Any:
        """What the variable or field must hold for the key to have this value, with times in seconds."""
        if self.is_a_field(key) and value is not None and key_named(key).about.is_duration:
            return number_for(self.of(key), value, self._fields(key))
        return value

    def written(self, key: str, value: Any) -> str:
        """The value as it must be written under that name, in the form of the present one."""
        name, variable = self.of(key), self.config.variables.get(key)
        old = (variable.value if variable else None) or ""
        if binding := self.config.bound.get(key) or self.config.bindings.get(name):
            return in_form_of(old, key, value, UNITS[binding.unit])
        if name == key or value is None:
            return shown(key, value)
        number = self.number(key, value)
        if name == STOP_GRACE:
            return duration_like(old, number)
        return str(number) if self.is_a_field(key) else shown(key, value)

    def setting(self, key: str, value: Any) -> str:
        """As in ACK_WAIT=30, or MCP_TIMEOUT=60 (0.06s) where the number alone would mislead."""
        return self._setting(key, value, self.written(key, value))

    def current(self, key: str) -> str:
        config, value = self.config, value_of(self.config.credited, key)
        if self.is_a_field(key) and key in config.variables:
            said = self._setting(key, value, config.variables[key].value or "")
            return said if config.is_written(key) else said.replace(":", " at its default of", 1)
        timer = config.settings.timers.get(timer_of(key) or "")
        if timer and timer.preset and value is not None and key not in config.sources:
            return f"{self.setting(key, value)} (the default of {timer.preset})"
        return self.setting(key, value)

    def settings(self, values: Mapping[str, Any]) -> str:
        return listed([self.setting(key, value) for key, value in values.items()])

    def _fields(self, key: str) -> Fields:
        timer = timer_of(key)
        return self.config.fields_of(timer) if timer and timer in self.config.settings.timers else {}

    def _setting(self, key: str, value: Any, written: str) -> str:
        name = self.of(key)
        if name == key:
            return f"{key} = {written}"
        if binding := self.config.bound.get(key) or self.config.bindings.get(name):
            is_plain = binding.unit == "s" or written[-1:].isalpha() or not key_named(key).about.is_duration
            return f"{name}={written}" if is_plain else f"{name}={written} ({shown(key, value)})"
        if name == GRACE and (asleep_s := pre_stop_s(self._fields(key))):
            return f"{name}: {written} (of which preStop sleeps {asleep_s:g})"
        if name == THRESHOLD and value:
            return f"{name}: {written} ({spoken(value)})"
        return f"{name}: {written}"
