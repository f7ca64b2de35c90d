"""`calibrate init`."""

from pathlib import Path
from typing import Annotated

import typer

from calibrate.errors import InputError
from calibrate.text import printable

_STARTERS = {
    "scenarios/test_fleet.py": "test_fleet.py.txt",
    "scenarios/our_fleet.toml": "our_fleet.toml",
    "calibrate-ci.yml": "calibrate-ci.yml",
}
_NEXT = """
Next:
  [check] in fleet.toml                       list the env files and manifests that you deploy
  calibrate suggest LOG --write fleet.toml    fit the settings to your logs, such as ~/.claude/projects
  calibrate check                             judge them
  pytest scenarios/                           replay the known incidents, and search for new ones
  calibrate-ci.yml                            says how to run both on each pull request"""


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    examples: Annotated[bool, typer.Option("--examples", help="Also write synthetic logs to try things on.")] = False,
) -> None:
    """Write fleet.toml, scenarios and a CI snippet. Existing files are kept."""
    from importlib.resources import files

    from calibrate.config.files import replace_text
    from calibrate.config.template import template

    texts = {"fleet.toml": template()}
    for name, file in _STARTERS.items():
        texts[name] = (files(__package__) / "starter" / file).read_text("utf-8")
    if examples:
        for log in sorted(files("calibrate_examples").iterdir(), key=str):
            texts[f"examples/{log.name}"] = log.read_text("utf-8")

    try:
        for name in texts:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be made a folder: {error.strerror}") from None
    for name, text in texts.items():
        if (path := folder / name).exists():
            print(printable(f"kept  {path}, which exists"))
        else:
            replace_text(path, text)
            print(printable(f"wrote {path}"))
    print(_NEXT)
