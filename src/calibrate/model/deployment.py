"""What is really deployed: files layered left to right, once for each container."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from calibrate.errors import InputError, did_you_mean
from calibrate.model import caveats as doubts
from calibrate.model.keys import DEFAULTS, key_named
from calibrate.model.loader import Config
from calibrate.model.plan import Plan
from calibrate.model.settings import Settings
from calibrate.model.timers.resolve import fields_read
from calibrate.sources.container import Container
from calibrate.sources.env_files import is_env_file, read_env_file
from calibrate.sources.manifests import Manifests, is_manifest, read_manifests
from calibrate.sources.referred import Files
from calibrate.sources.toml_file import TomlFile
from calibrate.sources.unread import Unread, unread_fields, unread_variables
from calibrate.sources.untaken import refuse_untaken
from calibrate.sources.variables import Environment
from calibrate.text import quoted


@dataclass(frozen=True)
class Deployment:
    """`environment` is None when only TOML was given, which says nothing about variables."""

    name: str
    config: Config
    environment: Environment | None = None
    unseen_secrets: Sequence[str] = field(default_factory=tuple)


def near_misses(environment: Environment, config: Config) -> dict[str, str]:
    """Each variable that nothing reads and that nearly matches one which is known and not set, with that one."""
    passwords = {*config.settings.nats.password_env, *DEFAULTS.nats.password_env}
    known = {name.upper(): name for name in config.bindings}
    unread = (name for name in environment if name not in config.bindings and name not in passwords)
    matches = {name: get_close_matches(name.upper(), known, n=1, cutoff=0.8) for name in unread}
    return {name: known[match[0]] for name, match in matches.items() if match and known[match[0]] not in environment}


@dataclass(frozen=True)
class Sources:
    """All that a list of files holds. Of the `passed_over` containers and `barren` files, nothing was taken."""

    files: Sequence[Path]
    deployments: Sequence[Deployment]
    passed_over: Sequence[str]
    barren: Sequence[Path]
    unread: Sequence[Unread]
    in_toml: Config  # What the TOML files alone say.
    caveats: Sequence[doubts.Caveat]
    containers: Sequence[Container]
    referred: Set[Path]  # The other files that the manifests lead to.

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


def read_sources(paths: Sequence[Path], baseline_of: Sources | None = None, files: Files | None = None) -> Sources:
    """Just these files, and those that their manifests refer to."""
    files = files or Files()
    tomls = {path: TomlFile(path) for path in paths if is_toml(path)}
    env_files = {path: read_env_file(path) for path in paths if is_env_file(path)}
    manifests = read_manifests([path for path in paths if is_manifest(path)], files, env_files)
    containers = manifests.containers
    base, in_toml = _beneath(tomls.values(), baseline_of, lacks_toml=bool(paths) and not tomls)
    numeric = {name for name, each in base.bindings.items() if key_named(each.key).about.kind not in ("text", "secret")}
    refuse_untaken(files, manifests, list(env_files.values()), numeric)

    def has_timers(parts: Sequence[Container]) -> bool:
        """The tree applies to the containers that set one of its variables, or to all if none does."""
        return _sets_a_timer(parts, base) or not _sets_a_timer(containers, base)

    def layered(name: str, parts: Sequence[Container]) -> Deployment:
        layers = {path: dict(env_files.get(path, {})) for path in paths}
        for part in parts:
            for path, layer in layers.items():
                if path in env_files and path.resolve() in files.referred:  # Compose has given it its true place.
                    layers[path] = {key: each for key, each in layer.items() if key not in part.environment}
                layers[path] |= part.variables_of(path)
        config = _layered(replace(base, fields=parts[0].fields) if name else base, tomls, layers)
        if not has_timers(parts):
            config = config.without_timers()
        environment = {key: each for layer in layers.values() for key, each in layer.items()}
        secrets = [each.name for part in parts for each in part.unseen if each.kind == "Secret"]
        return Deployment(name, config.validated(), environment if env_files or parts else None, secrets)

    with_ours = [each for each in containers if _is_ours(each.environment, base)]
    judged = [each for each in containers if each in with_ours or (in_toml.timer_places and has_timers([each]))]
    caveats = [
        caveat
        for each in containers
        for caveat in doubts.of_what_is_unseen(
            each, numeric, may_be_passed_over=bool(with_ours) and each not in with_ours
        )
    ]
    deployments = [layered(each.name, [each]) for each in judged] or [layered("", containers)]
    for container, deployment in zip(judged, deployments, strict=False):
        caveats += doubts.of_overrides(container, deployment.environment or {}, numeric)
    read = {*base.bindings, *(name for each in deployments for name in fields_read(each.config))}
    caveats += doubts.of_manifests(manifests.doubts, read)
    caveats += [caveat for each in deployments for caveat in doubts.of_defaults(each.environment or {}, numeric)]

    taken = {
        (each.config.fields[name].source, _last_word(name)) for each in deployments for name in fields_read(each.config)
    }
    unread = [each for each in _unread(env_files, manifests, base) if (each.source, _last_word(each.name)) not in taken]
    with_a_field = {source.file for source, _ in taken}
    others = [path for path in paths if path not in tomls and path not in with_a_field]
    barren = [path for path in others if not _gave_something(path, env_files, containers, base)]
    passed_over = [each.name for each in containers if each not in judged]
    caveats = list(dict.fromkeys(caveats))
    return Sources(paths, deployments, passed_over, barren, unread, in_toml, caveats, containers, files.referred)


def _beneath(tomls: Collection[TomlFile], baseline_of: Sources | None, lacks_toml: bool) -> tuple[Config, Config]:
    """The config that the files are laid over, and what the TOML files alone say."""
    base = _inherited(baseline_of.in_toml, _laid(Config(), tomls)) if baseline_of else Config()
    if baseline_of and base.timer_places and not tomls:  # With nothing but variables, it is judged as the new one is.
        settings = replace(base.settings, objectives=baseline_of.in_toml.settings.objectives)
        base = replace(base, plan=baseline_of.in_toml.plan, settings=settings)
    in_toml = _laid(base, tomls)
    return replace(base.without_toml() if lacks_toml else base, bindings=in_toml.bindings), in_toml


def _layered(config: Config, tomls: Mapping[Path, TomlFile], layers: Mapping[Path, Environment]) -> Config:
    """Variables lie over every TOML file, as they do when deployed. One that a later file overrides is never parsed."""
    config = _laid(config, tomls.values())
    last = {name: path for path, layer in layers.items() for name in layer}
    for path, layer in layers.items():
        config = config.with_environment({name: each for name, each in layer.items() if last[name] == path})
    return config


def _unread(env_files: Mapping[Path, Environment], manifests: Manifests, config: Config) -> list[Unread]:
    owned = [("", variables) for variables in env_files.values()]
    owned += [(each.name, each.environment) for each in manifests.containers]
    unread = [each for owner, variables in owned for each in unread_variables(owner, variables, config.bindings)]
    unread += [each for owner, tree in manifests.trees for each in unread_fields(owner, tree)]
    return list({(each.owner, each.name): each for each in unread}.values())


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
    filled_in = {name for part in containers for each in part.environment.values() for name in each.filled_from}
    if path in env_files:
        return (
            _is_ours(env_files[path], config)
            or _has_password(env_files[path])
            or bool(filled_in & env_files[path].keys())
        )
    ours = [part for part in containers if _is_ours(part.environment, config)]
    places = {variable.source.file for part in ours for variable in part.environment.values()}
    return path in places or any(path in part.paths for part in ours)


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


def _is_ours(environment: Environment, config: Config) -> bool:
    return any(name in config.bindings for name in environment) or bool(near_misses(environment, config))
