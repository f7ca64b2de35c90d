"""What is really deployed: files layered left to right, once for each container."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from calibrate.config.files import TomlFile, read_text
from calibrate.config.keys import DEFAULTS, key_named
from calibrate.config.loader import Config
from calibrate.config.plan import Plan
from calibrate.config.settings import Settings
from calibrate.config.sources.container import Container, fields_of
from calibrate.config.sources.env_files import is_env_file, read_env_file
from calibrate.config.sources.manifests import is_manifest, read_containers
from calibrate.config.sources.unread import Unread, unread_fields, unread_variables
from calibrate.config.sources.variables import Environment, Variable
from calibrate.config.timers.resolve import fields_read
from calibrate.errors import InputError, did_you_mean
from calibrate.text import quoted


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


@dataclass(frozen=True)
class Sources:
    """All that a list of files holds. Of the `passed_over` containers and `barren` files, nothing was taken."""

    files: Sequence[Path]
    deployments: Sequence[Deployment]
    passed_over: Sequence[str]
    barren: Sequence[Path]
    unread: Sequence[Unread]
    in_toml: Config  # What the TOML files alone say.

    @property
    def plan(self) -> Plan:
        """Only TOML files give one, so it is the same for every deployment."""
        return self.deployments[0].config.plan

    def only(self, name: str | None) -> Deployment:
        """The deployment of this name, or else the one config that they all have."""
        names = [each.name for each in self.deployments]
        if name is not None:
            named = [each for each in self.deployments if name in (each.name, each.name.rpartition("/")[2])]
            if len(named) != 1:
                raise InputError(f"--container: {quoted(name)} does not name one container{did_you_mean(name, names)}")
            return named[0]
        if any(each.config.settings != self.deployments[0].config.settings for each in self.deployments):
            raise InputError(
                f"the containers differ in their settings; choose one with --container: {', '.join(names)}"
            )
        return self.deployments[0]


def is_toml(path: Path) -> bool:
    return not is_manifest(path) and not is_env_file(path)


def _listed_by(path: Path) -> Sequence[Path]:
    plan = Plan().with_toml(TomlFile(path))
    for source in plan.sources:
        if not source.exists():
            raise InputError(f"{plan.check['sources'].source}: check.sources: {source} does not exist")
    return plan.sources


def with_listed_sources(given: Sequence[Path], listed_by: Callable[[Path], Sequence[Path]] = _listed_by) -> list[Path]:
    """Each TOML file is followed by its `[check]` sources, unless it gives itself another place among them."""
    paths: list[Path] = []
    for path in given:
        listed = list(listed_by(path)) if is_toml(path) else []
        named_apart = {other.resolve() for other in given if other != path}
        if path.resolve() not in [each.resolve() for each in listed]:
            listed.insert(0, path)
        paths += [each for each in listed if each == path or each.resolve() not in named_apart]
    return paths


def load_sources(given: Sequence[Path], baseline_of: Sources | None = None) -> Sources:
    """These files and those that they list. Raises `InputError`, also when they set nothing."""
    sources = read_sources(with_listed_sources(given), baseline_of)
    _refuse_empty(sources)
    return sources


def read_sources(paths: Sequence[Path], baseline_of: Sources | None = None) -> Sources:
    """Just these files."""
    tomls = {path: TomlFile(path) for path in paths if is_toml(path)}
    env_files = {path: read_env_file(path) for path in paths if is_env_file(path)}
    containers = read_containers([path for path in paths if is_manifest(path)])
    base = _inherited(baseline_of.in_toml, _laid(Config(), tomls.values())) if baseline_of else Config()
    if (
        baseline_of and base.timer_places and not tomls
    ):  # It has nothing but variables, so it is judged as the new one is.
        base = replace(base, plan=baseline_of.in_toml.plan)
        base = replace(base, settings=replace(base.settings, objectives=baseline_of.in_toml.settings.objectives))
    in_toml = _laid(base, tomls.values())
    base = replace(base if tomls else base.without_toml(), bindings=in_toml.bindings)

    _refuse_untaken(paths, containers, base)

    def has_timers(parts: Sequence[Container]) -> bool:
        """The tree applies to the containers that set one of its variables, or to all if none does."""
        return _sets_a_timer(parts, base) or not _sets_a_timer(containers, base)

    def layered(name: str, parts: Sequence[Container]) -> Deployment:
        config = replace(base, fields=fields_of(parts)) if name else base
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
        if not has_timers(parts):
            config = config.without_timers()
        secrets = [secret for part in parts for secret in part.unseen]
        return Deployment(name, config.validated(), environment if env_files or parts else None, secrets)

    by_name: dict[str, list[Container]] = {}
    for container in containers:
        by_name.setdefault(container.name, []).append(container)
    ours = {
        name: parts
        for name, parts in by_name.items()
        if any(_is_ours(part.environment, base) for part in parts) or (in_toml.timer_places and has_timers(parts))
    }
    deployments = [layered(name, parts) for name, parts in ours.items()] or [layered("", containers)]

    unread = [each for variables in env_files.values() for each in unread_variables("", variables, base.bindings)]
    unread += [each for part in containers for each in unread_variables(part.name, part.environment, base.bindings)]
    unread += [each for path in paths if is_manifest(path) for each in unread_fields(path)]
    taken = {
        (each.config.fields[name].source, _last_word(name)) for each in deployments for name in fields_read(each.config)
    }
    in_force = {(each.owner, each.name): each for each in unread}
    unread = [each for each in in_force.values() if (each.source, _last_word(each.name)) not in taken]
    with_a_field = {source.rpartition(":")[0] for source, _ in taken}
    others = [path for path in paths if path not in tomls and str(path) not in with_a_field]
    barren = [path for path in others if not _gave_something(path, env_files, containers, base)]
    passed_over = [name for name in by_name if name not in ours]
    return Sources(paths, deployments, passed_over, barren, unread, in_toml)


def _laid(config: Config, files: Iterable[TomlFile]) -> Config:
    for file in files:
        config = config.with_toml(file)
    return config


def _inherited(new: Config, own: Config) -> Config:
    """A baseline is read with the new config's `[env]`, and if it declares no timers of its own, with its tree too."""
    if own.timer_places:
        known = (None, *own.timer_places)
        return Config(bindings={name: binding for name, binding in new.bindings.items() if binding.timer in known})
    sources = {key: place for key, place in new.sources.items() if key.startswith("timers.")}
    return Config(Settings(timers=new.settings.timers), sources, new.bindings, timer_places=new.timer_places)


def _sets_a_timer(parts: Sequence[Container], config: Config) -> bool:
    return any(
        binding.timer and name in part.environment for name, binding in config.bindings.items() for part in parts
    )


def _last_word(field_name: str) -> str:
    return field_name.rpartition(".")[2]


def _gave_something(
    path: Path, env_files: Mapping[Path, Environment], containers: Sequence[Container], config: Config
) -> bool:
    if path in env_files:
        return _is_ours(env_files[path], config) or _has_password(env_files[path])
    ours = [part for part in containers if _is_ours(part.environment, config)]
    places = {variable.source.rpartition(":")[0] for part in ours for variable in part.environment.values()}
    return str(path) in places or any(part.path == path for part in ours)


def _refuse_empty(sources: Sources) -> None:
    deployments = sources.deployments
    declared = {key for deployment in deployments for key in deployment.config.sources}
    if deployments[0].config.settings.supervisor == "own":
        declared.discard("supervisor")
    is_ours = deployments[0].config.settings.supervisor != "own"
    if declared or (is_ours and sources.plan != Plan()):
        return
    misses = near_misses(deployments[0].environment or {}, deployments[0].config)
    hint = "".join(f"; {name} nearly matches {known}" for name, known in misses.items())
    raise InputError(
        f"{', '.join(map(str, sources.files))}: no setting was recognised, so there is nothing to check{hint}; in a "
        "TOML file, list your env files and manifests as `sources` under [check], and map your variables under [env]"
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
