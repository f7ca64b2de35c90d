"""A container, as a manifest of either kind describes it."""

from dataclasses import dataclass, field
from pathlib import Path

from calibrate.config.sources.variables import Variable


@dataclass
class Container:
    """`unseen` names the Secrets that it takes whole and that were not given."""

    name: str
    path: Path
    environment: dict[str, Variable] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)
    config_maps: set[str] = field(default_factory=set)
