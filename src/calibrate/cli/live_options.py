"""What the live commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrate.cli import options

if TYPE_CHECKING:
    from calibrate.model.settings import Settings

StorePath = Annotated[
    Path | None,
    typer.Option(
        "--store",
        metavar="FILE",
        help="The SQLite store. Default: $CALIBRATE_STORE, or ~/.local/state/calibrate/events.db.",
    ),
]


def store_path(given: Path | None) -> Path:
    """Not in the working folder by default: a task must reach the daemon from wherever it is sent."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return given or Path(os.environ.get("CALIBRATE_STORE") or state / "calibrate/events.db")


def settings_from(given: Path | None) -> "Settings":
    """The config, with the variables of this process laid over it."""
    from calibrate.sources.origin import Origin
    from calibrate.sources.variables import Variable

    config = options.config_from(given)
    origin = Origin(label="the environment")
    variables = {name: Variable(os.environ[name], origin) for name in config.bindings if os.environ.get(name)}
    return config.with_environment(variables).validated().settings
