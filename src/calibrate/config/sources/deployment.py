"""What is really deployed: files layered left to right, once for each container."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from calibrate.config.files import TomlFile, read_text
from calibrate.config.keys import DEFAULTS, key_named
from calibrate.config.loader import Config
from calibrate.config.sources.container import Container
from calibrate.config.sources.env_files import is_env_file, read_env_file
from calibrate.config.sources.manifests import is_manifest, read_containers
from calibrate.config.sources.variables import Environment, Variable
from calibrate.errors import InputError


@dataclass(frozen=True)
class Deployment:
    """`environment` is None when only TOML was given, which says nothing about variables."""

    name: str
    config: Config
    environment: Environment | None = None
    unseen_secrets: Sequence[str] = field(default_factory=tuple)


def near_misses(environment: Environment, config: Config) -> dict[str, str]:
    """Each variable that nothing reads and that nearly matches one that we know, with that one."""
    passwords = {*config.settings.nats.password_env, *DEFAULTS.nats.password_env}
    known = {name.upper(): name for name in config.bindings}
    unread = (name for name in environment if name not in config.bindings and name not in passwords)
    matches = {name: get_close_matches(name.upper(), known, n=1, cutoff=0.8) for name in unread}
    return {name: known[match[0]] for name, match in matches.items() if match}


def load_deployments(paths: Sequence[Path]) -> tuple[list[Deployment], list[str]]:
    """The deployments to judge, and the containers and files that set nothing of ours."""
    tomls = {path: TomlFile(path) for path in paths if not is_manifest(path) and not is_env_file(path)}
    env_files = {path: read_env_file(path) for path in paths if is_env_file(path)}
    containers = read_containers([path for path in paths if is_manifest(path)])
    base = Config() if tomls else Config().without_toml()
    for file in tomls.values():
        base = base.with_bindings(file)

    _refuse_untaken(paths, containers, base)

    def layered(name: str, parts: Sequence[Container]) -> Deployment:
        config = base
        environment: dict[str, Variable] = {}
        layers: dict[Path, dict[str, Variable]] = {path: dict(env_files.get(path, {})) for path in paths}
        for part in parts:
            layers[part.path] |= part.environment
        for number, path in enumerate(paths):
            later_paths = [later for later in paths[number + 1 :] if later != path]
            overridden = {variable for later in later_paths for variable in layers[later]}
            if path in tomls:
                config = config.with_toml(tomls[path])
            in_force = {variable: value for variable, value in layers[path].items() if variable not in overridden}
            config = config.with_environment(in_force)
            environment |= layers[path]
        secrets = [secret for part in parts for secret in part.unseen]
        return Deployment(name, config.validated(), environment if env_files or parts else None, secrets)

    by_name: dict[str, list[Container]] = {}
    for container in containers:
        by_name.setdefault(container.name, []).append(container)
    ours = {name: parts for name, parts in by_name.items() if any(_is_ours(part.environment, base) for part in parts)}
    deployments = [layered(name, parts) for name, parts in ours.items()] or [layered("", containers)]
    _refuse_empty(paths, deployments, base)
    barren = [
        str(path)
        for path, variables in env_files.items()
        if not _is_ours(variables, base) and not _has_password(variables)
    ]
    barren += [str(path) for path in paths if is_manifest(path) and not containers]
    return deployments, [name for name in by_name if name not in ours] + barren


def _refuse_empty(paths: Sequence[Path], deployments: Sequence[Deployment], base: Config) -> None:
    declared = {key for deployment in deployments for key in deployment.config.sources}
    if deployments[0].config.settings.supervisor == "own":
        declared.discard("supervisor")
    if declared:
        return
    misses = near_misses(deployments[0].environment or {}, base)
    hint = "".join(f"; {name} nearly matches {known}" for name, known in misses.items())
    raise InputError(
        f"{', '.join(map(str, paths))}: no setting was recognised, so there is nothing to check{hint}; "
        "map your own variables in the [env] section of a TOML file"
    )


def _has_password(environment: Environment) -> bool:
    return any("PASS" in name.upper() for name in environment)


def _refuse_untaken(paths: Sequence[Path], containers: Sequence[Container], config: Config) -> None:
    """A variable in a shape that we do not know, as in Helm values, must not pass for one that is not set."""
    taken = {name for container in containers for name in container.environment}
    for path in filter(is_manifest, paths):
        for number, line in enumerate(read_text(path).splitlines(), 1):
            for name in re.findall(r"\w+", line.partition("#")[0]):
                binding = config.bindings.get(name)
                if binding and name not in taken and key_named(binding.key).about.kind not in ("text", "secret"):
                    fix = "give the rendered workloads, or an env file"
                    raise InputError(f"{path}:{number}: {name} reaches no container in the files given; {fix}")


def _is_ours(environment: Environment, config: Config) -> bool:
    return any(name in config.bindings for name in environment) or bool(near_misses(environment, config))
