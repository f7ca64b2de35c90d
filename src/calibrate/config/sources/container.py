"""A container, as a manifest of either kind describes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from calibrate.config.sources.variables import Variable
from calibrate.config.sources.yaml_documents import Scalar
from calibrate.config.timers.fields import PLATFORM_DEFAULTS


@dataclass
class Container:
    """`unseen` names the Secrets that it takes whole and that were not given.

    `fields` are those that a timer's preset may read. One that is left out has its platform's default.
    """

    name: str
    path: Path
    environment: dict[str, Variable] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)
    config_maps: set[str] = field(default_factory=set)
    fields: dict[str, Variable] = field(default_factory=dict)
    defaulted: set[str] = field(default_factory=set)

    def take_field(self, name: str, value: object, owner: Scalar) -> None:
        """A default is placed at the name of its `owner`."""
        if value is not None:
            self.fields[name] = Variable(str(value), getattr(value, "source", owner.source))
        elif name in PLATFORM_DEFAULTS:
            self.fields[name] = Variable(PLATFORM_DEFAULTS[name], owner.source)
            self.defaulted.add(name)


def fields_of(parts: Sequence[Container]) -> dict[str, Variable]:
    """Of one container that several files describe. A later file's silence does not undo an earlier one's value."""
    fields: dict[str, Variable] = {}
    for part in parts:
        fields |= {name: each for name, each in part.fields.items() if name not in part.defaulted or name not in fields}
    return fields
