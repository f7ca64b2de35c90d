"""A container, as manifests of either kind describe it once they are merged."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from calibrate.sources.fields import PLATFORM_DEFAULTS
from calibrate.sources.origin import Origin
from calibrate.sources.variables import Variable
from calibrate.sources.yaml_documents import Scalar


@dataclass(frozen=True)
class Unseen:
    """A ConfigMap, Secret or env file that a container takes whole, and that was not given.

    `overrides` names the variables that it would win over.
    """

    kind: str
    name: str
    source: Origin
    optional: bool
    overrides: frozenset[str]


@dataclass(frozen=True)
class Doubt:
    """How the real deployment may differ from what was read. `variables` are those that it bears on, if known."""

    source: Origin
    message: str
    variables: frozenset[str] | None


@dataclass(eq=False)
class Container:
    """`paths` are the given files that describe it.

    `fields` are those that a timer's preset may read. One that is left out has its platform's default.
    """

    name: str
    paths: list[Path]
    environment: dict[str, Variable] = field(default_factory=dict)
    unseen: list[Unseen] = field(default_factory=list)
    config_maps: set[str] = field(default_factory=set)
    fields: dict[str, Variable] = field(default_factory=dict)
    image: str = ""
    workload: str = ""  # The name of its pod's workload, or of its service.
    in_a_pod: bool = False
    rest: Mapping[str, object] = field(default_factory=dict)  # All else that a service of Compose says.

    def take_field(self, name: str, holder: Mapping[str, object], owner: Scalar) -> None:
        """From the mapping that has it, or would have it. A default is placed at the name of its `owner`."""
        word = name.rpartition(".")[2]
        if (value := holder.get(word)) is not None:
            spot = value.spot if isinstance(value, Scalar) else None
            self.fields[name] = Variable(str(value), getattr(value, "source", owner.source), spot=spot)
        elif name in PLATFORM_DEFAULTS:
            last = list(holder)[-1] if holder and word not in holder else None  # Those that it inherits come first.
            spot = replace(last.spot, is_a_neighbour=True) if isinstance(last, Scalar) else None
            self.fields[name] = Variable(PLATFORM_DEFAULTS[name], replace(owner.source, is_a_default=True), spot=spot)

    def variables_of(self, path: Path) -> dict[str, Variable]:
        """Those that lie at this file's place among the sources. What a manifest only refers to lies at the last."""
        found = {}
        for name, variable in self.environment.items():
            file = variable.source.file
            if path == (file if file in self.paths else self.paths[-1]):
                found[name] = variable
        return found
