"""What `check`, `timers` and `suggest` share when they are given a folder."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from calibrate.cli.options import DEFAULT_CONFIG
from calibrate.errors import InputError

if TYPE_CHECKING:
    from calibrate.discovery.repository import Repository

_MOST_NAMED = 3


def with_defaults(given: Sequence[Path] | None) -> list[Path]:
    """With nothing given it is fleet.toml, or else the working folder. A folder brings its own fleet.toml."""
    if not given:
        return [DEFAULT_CONFIG] if DEFAULT_CONFIG.exists() else [Path()]
    given = [path.parent if _is_of_nginx(path) else path for path in given]
    if any(path.suffix.lower() == ".toml" for path in given):
        return list(given)
    configs = [path / DEFAULT_CONFIG for path in given]
    return [*filter(Path.is_file, configs), *given]


def _is_of_nginx(path: Path) -> bool:
    """Its folder stands for it, as that has what it includes."""
    from calibrate.decoding import decoded

    has_its_name = path.is_file() and re.search(r"nginx|\.conf\b|^default$", path.name) and ".env" not in path.name
    is_another_format = path.suffix.lower() in (".yaml", ".yml", ".toml", ".json")
    return bool(has_its_name and not is_another_format and re.search(r"_pass\s", decoded(path.read_bytes())))


def repository_in(given: Sequence[Path]) -> "Repository | None":
    """None unless a folder is among these paths, or among those that they list."""
    from calibrate.model.sources import folders_among, is_toml, with_listed_sources

    folders = folders_among(given)
    if not folders:
        return None
    from calibrate.discovery.repository import Repository

    tomls = list(filter(is_toml, with_listed_sources(given)))
    return Repository.read(folders, tomls)


def nothing_to_judge(repository: "Repository") -> InputError:
    from calibrate.report.map import looked_at
    from calibrate.text import some_of

    searched = looked_at(repository.map)
    if unread := list(repository.folder.not_read):
        searched += f"; not read: {some_of(unread, _MOST_NAMED)}"
    return InputError(
        f"{repository.folder.given}: no call of a model and no queued job was found in {searched}. "
        "So nothing was judged. If there is one, declare it under [timers] in fleet.toml"
    )
