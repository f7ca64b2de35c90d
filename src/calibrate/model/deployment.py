"""What is really deployed: files layered left to right, once for each container."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from calibrate.model.keys import DEFAULTS
from calibrate.model.loader import Config
from calibrate.model.placement import Placement, placements
from calibrate.sources.container import Container
from calibrate.sources.variables import Environment, joined


@dataclass(frozen=True)
class Deployment:
    """The config of one container, or of the several that a tree of timers crosses.

    `environment` is None when only TOML was given, which says nothing about variables.
    """

    name: str
    config: Config
    environment: Environment | None = None
    unseen_secrets: Sequence[str] = ()
    containers: Sequence[Container] = ()


def near_misses(environment: Environment, config: Config) -> dict[str, str]:
    """Each variable that nothing reads and that nearly matches one which is known and not set, with that one."""
    passwords = {*config.settings.nats.password_env, *DEFAULTS.nats.password_env}
    known = {name.upper(): name for name in config.bindings}
    unread = (name for name in environment if name not in config.bindings and name not in passwords)
    matches = {name: _near_match(name.upper(), tuple(known)) for name in unread}
    return {name: known[match] for name, match in matches.items() if match and known[match] not in environment}


@lru_cache(maxsize=4096)
def _near_match(name: str, known: tuple[str, ...]) -> str | None:
    return next(iter(get_close_matches(name, known, n=1, cutoff=0.8)), None)


@dataclass(frozen=True)
class Layers:
    paths: Sequence[Path]
    env_files: Mapping[Path, Environment]
    referred: Set[Path]

    def of(self, parts: Sequence[Container]) -> list[Environment]:
        """The variables of each file, less those that a later one overrides, which are never parsed."""
        layers = {path: dict(self.env_files.get(path, {})) for path in self.paths}
        for part in parts:
            for path, layer in layers.items():
                if path in self.env_files and path.resolve() in self.referred:  # Compose has given it its true place.
                    layers[path] = {key: each for key, each in layer.items() if key not in part.environment}
                layers[path] |= part.variables_of(path)
        last = {name: path for path, layer in layers.items() for name in layer}
        return [{name: each for name, each in layer.items() if last[name] == path} for path, layer in layers.items()]


def deployments_of(config: Config, layers: Layers, containers: Sequence[Container]) -> Iterator[Deployment]:
    """One for each way in which the timers are deployed, and one for each other container that has our settings."""
    placed = placements(config, containers)
    members = {part for each in placed for part in each.values()}
    ours = [name for name, binding in config.bindings.items() if not binding.timer]
    with_ours = dict.fromkeys(each for each in containers if any(name in each.environment for name in ours))
    leads = set()
    for placement in placed:
        parts = sorted(dict.fromkeys(placement.values()), key=lambda each: each not in with_ours)
        leads.add(parts[0])
        yield _deployment(config, layers, parts, placement)
    rest = config.without_timers() if placed else config
    misspelt = [each for each in containers if each not in members and near_misses(each.environment, config)]
    others = list(dict.fromkeys((*with_ours, *misspelt)))
    yield from (_deployment(rest, layers, [each], {}) for each in others if each not in leads)
    if not placed and not others:
        laid = layers.of(containers)
        for layer in laid:
            config = config.with_environment(layer)
        has_variables = layers.env_files or containers
        yield Deployment("", config.validated(), joined(laid) if has_variables else None, _unseen_secrets(containers))


def _deployment(config: Config, layers: Layers, parts: Sequence[Container], placement: Placement) -> Deployment:
    """Variables lie over every TOML file, as they do when deployed. Our own settings are those of the first part."""
    config = replace(config, containers=placement)
    environment: Environment = {}
    for part in parts:
        its_own = {name for name, each in config.bindings.items() if placement.get(each.timer or "", parts[0]) is part}
        laid = layers.of([part])
        for layer in laid:
            config = config.with_environment({name: layer[name] for name in its_own & layer.keys()}, part.name)
        environment = {**joined(laid), **environment}
    name = " + ".join(part.name for part in parts)
    return Deployment(name, config.validated(), environment, _unseen_secrets(parts), parts)


def _unseen_secrets(parts: Sequence[Container]) -> list[str]:
    return [each.name for part in parts for each in part.unseen if each.kind == "Secret"]
