"""Speaking of a timer's values in the user's own names and units: their variables, and their manifest's fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

from calibrate.model.durations import UNITS
from calibrate.model.forms import duration_like, in_form_of
from calibrate.model.keys import key_named, shown, value_of
from calibrate.model.loader import Config
from calibrate.model.timers import fields
from calibrate.sources.fields import GRACE, STOP_GRACE, THRESHOLD
from calibrate.text import listed


@dataclass(frozen=True)
class Names:
    config: Config

    def of(self, key: str) -> str:
        """The variable or field that sets it, or that is mapped to it; or else the key."""
        if variable := self.config.source_of(key).variable:
            return variable
        mapped = [name for name, binding in self.config.bindings.items() if binding.key == key]
        return mapped[-1] if mapped and key not in self.config.sources else key

    def written(self, key: str, value: Any) -> str:
        """The value as it must be written under that name, in the form of the present one."""
        name, variable = self.of(key), self.config.variables.get(key)
        old = (variable.value if variable else None) or ""
        if name in self.config.bindings:
            return in_form_of(old, key, value, UNITS[self.config.bindings[name].unit])
        if name == key or value is None or not key_named(key).about.is_duration:
            return shown(key, value)
        if name == THRESHOLD:
            return str(fields.threshold_for(value, self.config.fields))
        if name == GRACE:
            value += fields.pre_stop_s(self.config.fields)
        whole_s = ceil(value - 0.5 if value < 0.5 else value)
        return duration_like(old, whole_s) if name == STOP_GRACE else str(whole_s)

    def setting(self, key: str, value: Any) -> str:
        """As in ACK_WAIT=30, or MCP_TIMEOUT=60 (0.06s) where the number alone would mislead."""
        name, written = self.of(key), self.written(key, value)
        if name == key:
            return f"{key} = {written}"
        binding = self.config.bindings.get(name)
        is_plain = binding.unit == "s" or written[-1:].isalpha() if binding else name != THRESHOLD
        if name == GRACE and value and (asleep_s := fields.pre_stop_s(self.config.fields)):
            return f"{name}: {written} (of which preStop sleeps {asleep_s:g})"
        means = "" if is_plain or value is None or not key_named(key).about.is_duration else f" ({shown(key, value)})"
        return f"{name}{'=' if binding else ': '}{written}{means}"

    def current(self, key: str) -> str:
        value = value_of(self.config.settings, key)
        preset = self.config.settings.timers[key_named(key).path[1]].preset
        is_presets = preset and value is not None and key not in self.config.sources
        return self.setting(key, value) + (f" (the default of {preset})" if is_presets else "")

    def settings(self, values: Mapping[str, Any]) -> str:
        return listed([self.setting(key, value) for key, value in values.items()])
