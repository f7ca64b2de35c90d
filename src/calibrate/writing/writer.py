"""Writing new values into a user's files: all of them, each where it takes effect, or none."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from calibrate.errors import InputError
from calibrate.model.deployment import Deployment
from calibrate.model.keys import value_of
from calibrate.model.loader import Config
from calibrate.model.sources import Sources, is_toml, read_sources, with_listed_sources
from calibrate.sources.files import as_if_written, encoded_for, replace_all
from calibrate.sources.manifests import is_manifest
from calibrate.sources.toml_file import TomlFile
from calibrate.writing.places import Target, place
from calibrate.writing.proof import objections

_WRITTEN_TO = "settings are written to a .toml file or a .env file, or to a manifest among the sources under [check]"


class NotWritten(InputError):
    """No file has changed. Each of the `reasons` begins with the place to edit."""

    def __init__(self, reasons: Sequence[str]) -> None:
        self.reasons = list(dict.fromkeys(reasons))
        super().__init__("; ".join(self.reasons))


class Writer:
    """`config` is the file that says what is deployed. A target that is no part of that is laid over it.

    An env file is not, where the deployment has its own: nothing would read it.
    """

    def __init__(self, paths: Sequence[Path], config: Path | None, container: str | None = None) -> None:
        paths = list({path.resolve(): path for path in paths}.values())
        self._config, self._container = config, container
        deployed = self._read([])
        parts = {path.resolve() for path in deployed.files} | deployed.referred
        apart = [path for path in paths if path.resolve() not in parts]
        for path in apart:
            if is_manifest(path) or (is_toml(path) and path.suffix.lower() != ".toml"):
                raise InputError(f"{path}: {_WRITTEN_TO}")
        has_variables = not all(map(is_toml, deployed.files))
        self._unread = [path for path in apart if has_variables and not is_toml(path)]
        self._paths = [path for path in paths if path not in self._unread]
        self._apart = [path for path in apart if path not in self._unread]
        self._before = self._read(self._apart) if self._apart else deployed

    def current(self, with_other_toml: bool) -> Config:
        """What the advice is to start from."""
        apart = [path for path in self._apart if with_other_toml or not is_toml(path)]
        return (self._before if apart == self._apart else self._read(apart)).only(self._container).config

    def write(
        self, values: Mapping[str, Any], kept: Mapping[str, Any], on_record: Mapping[str, Any] | None = None
    ) -> dict[Path, list[str]]:
        """Returns what is new in each file that changed. `kept` values are spelled out where that is harmless.

        What is to be `on_record` is no part of the deployment, and goes into the TOML file that declares its timer.
        """
        chosen = self._chosen()
        values = {**self._worth_spelling_out(kept, chosen[0].config), **values}
        targets = [Target.at(path) for path in self._paths]
        may_add_ours = self._config is None or chosen[0].config.settings.supervisor != "own"
        misses = [
            place(key, value, each.config, targets, may_add_ours) for each in chosen for key, value in values.items()
        ]
        if values:
            misses += [f"{path}: no manifest reads it, and it is not among the sources" for path in self._unread]
        if any(misses):
            raise NotWritten(list(filter(None, misses)))
        for key, value in (on_record or {}).items():
            _target_at(chosen[0].config.place_of(key).file, targets).in_toml[key] = value
        changes = {each.path: each.changed() for each in targets if each.edits or each.in_toml}
        contents = {path: encoded_for(path, text) for path, (text, _) in changes.items()}
        if contents:
            self._prove(contents, chosen, values)
            replace_all(contents)
        return {path: said for path, (_, said) in changes.items()}

    def _chosen(self) -> Sequence[Deployment]:
        return self._before.deployments if self._container is None else self._before.with_container(self._container)

    def _worth_spelling_out(self, kept: Mapping[str, Any], config: Config) -> dict[str, Any]:
        """Only for our own supervisor, whose defaults we know, and never into an env file that is deployed."""
        if config.settings.supervisor == "own" or not any(is_toml(path) or not path.exists() for path in self._paths):
            return {}
        in_targets = read_sources([path for path in self._paths if is_toml(path) and _has_content(path)]).in_toml
        held = {key: value_of(in_targets.settings, key) for key in kept if key in in_targets.sources}
        return {key: value for key, value in kept.items() if key not in config.variables and held.get(key) != value}

    def _prove(self, contents: Mapping[Path, bytes], chosen: Sequence[Deployment], values: Mapping[str, Any]) -> None:
        try:
            with as_if_written(contents):
                after = self._read(self._apart, new=list(contents))
        except InputError as error:
            raise NotWritten([f"with the new values, {error}"]) from None
        if reasons := list(objections(self._before, after, chosen, values)):
            raise NotWritten(reasons)

    def _read(self, apart: Sequence[Path], new: Sequence[Path] = ()) -> Sources:
        given = [self._config] if self._config else []
        return read_sources(with_listed_sources(given + [path for path in apart if path in new or _has_content(path)]))


def _target_at(path: Path | None, targets: list[Target]) -> Target:
    assert path
    if not any(each.path.resolve() == path.resolve() for each in targets):
        targets.append(Target.at(path))
    return next(each for each in targets if each.path.resolve() == path.resolve())


def _has_content(path: Path) -> bool:
    return path.exists() and (not is_toml(path) or bool(TomlFile(path).data))
