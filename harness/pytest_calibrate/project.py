"""The config under test, read as `calibrate check` reads it: with its sources, its logs and its workload."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from calibrate.advice.choice_of_workload import workload_of
from calibrate.advice.workload import Workload
from calibrate.errors import InputError
from calibrate.model.loader import Config
from calibrate.model.sources import load_sources
from pytest_calibrate import options

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs

_READ = pytest.StashKey[dict[Path | None, "list[Deployed] | InputError"]]()


@dataclass(frozen=True)
class Deployed:
    """`container` is empty unless there are several that differ."""

    config: Config
    container: str = ""

    @property
    def has_a_workload(self) -> bool:
        return bool(self.config.plan.logs or self.config.plan.workload or self.config.settings.timers)

    @cached_property
    def logs(self) -> "Logs | None":
        if not self.config.plan.logs:
            return None
        from calibrate.logs.reader import read_logs
        from calibrate.logs.tables import ReadOptions

        return read_logs(self.config.plan.logs, ReadOptions(nudges=self.config.settings.watch))

    @cached_property
    def workload(self) -> Workload:
        return workload_of(self.config, self.logs)


def deployed_in(path: Path | None, container: str | None = None) -> list[Deployed]:
    """An env file alone gets no credit for our safeguards. Raises `InputError`."""
    if path is None:
        return [Deployed(Config())]
    sources = load_sources([Path(short(path))])
    if container is not None:
        return [Deployed(sources.only(container).config, container)]
    first = sources.deployments[0].config
    if all(each.config.credited == first.credited for each in sources.deployments):
        return [Deployed(first)]
    return [Deployed(each.config, each.name) for each in sources.deployments]


def under_test(config: pytest.Config, path: Path | None) -> list[Deployed]:
    """Read once for a session. If that fails, one test says why, and the others are skipped."""
    read = config.stash.setdefault(_READ, {})
    if path not in read:
        try:
            read[path] = deployed = deployed_in(path, options.value_of(config, "--fleet-container"))
            for each in deployed:
                _ = each.workload
        except InputError as error:
            read[path] = error
            raise pytest.fail.Exception(str(error), pytrace=False) from None
    result = read[path]
    if isinstance(result, InputError):
        pytest.skip("not tested: the config cannot be read, as the first error says")
    return result


def config_path(config: pytest.Config, test_file: Path) -> Path | None:
    if given := options.value_of(config, "--fleet-config"):
        return config.invocation_params.dir / str(given[0])
    # pytest may take the scenarios folder itself as its root, with the config beside that folder.
    tops = (config.rootpath.parent, config.invocation_params.dir)
    folders = (folder for folder in test_file.parents if any(map(folder.is_relative_to, tops)))
    return next((path for folder in folders if (path := folder / "fleet.toml").exists()), None)


def short(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
