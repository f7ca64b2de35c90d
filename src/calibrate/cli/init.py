"""`calibrate init`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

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


_NEXT_FROM_A_DRAFT = """
Next:
  correct the lines of {draft} that are marked `confirm`
  calibrate check {draft}              # judge the timers on your deployment and your logs
  calibrate suggest --config {draft}   # fit them to your logs"""


class InitCommand(TyperCommand):
    """`--from` takes every file up to the next option, so that a shell's wildcard works."""

    def parse_args(self, context: Any, given: list[str]) -> list[str]:
        arguments: list[str] = []
        for word in given:
            is_one_more = arguments[-2:-1] == ["--from"] and not word.startswith("-")
            arguments += ["--from", word] if is_one_more else [word]
        return super().parse_args(context, arguments)


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    examples: Annotated[
        bool, typer.Option("--examples", help="Also write synthetic logs, and a queue worker.")
    ] = False,
    drafted_from: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="FILE...", help="Draft your timers from these manifests, env files and traces."),
    ] = None,
) -> None:
    """Write fleet.toml, scenarios and a CI snippet. Existing files are kept."""
    from importlib.resources import files

    from calibrate.model.template import template
    from calibrate.sources.files import replace_bytes

    texts = {"fleet.toml": template()}
    for name, file in _STARTERS.items():
        texts[name] = (files(__package__) / "starter" / file).read_text("utf-8")
    if drafted_from:
        from calibrate.cli.init_from import drafted_config

        del texts["fleet.toml"], texts["scenarios/our_fleet.toml"]
        name = "fleet.draft.toml" if (folder / "fleet.toml").exists() else "fleet.toml"
        texts = {name: drafted_config(drafted_from, folder), **texts}
    contents = {name: text.encode() for name, text in texts.items()}
    for each in sorted(files("calibrate_examples").iterdir(), key=str) if examples else ():
        if each.is_dir():  # It has a config of its own, so it is kept apart from the logs.
            contents |= {f"{each.name}/{file.name}": file.read_bytes() for file in sorted(each.iterdir(), key=str)}
        else:
            contents[f"examples/{each.name}"] = each.read_bytes()

    try:
        for name in contents:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be made a folder: {error.strerror}") from None
    for name, content in contents.items():
        if (path := folder / name).exists():
            print(printable(f"kept  {path}, which exists"))
        else:
            replace_bytes(path, content)
            print(printable(f"wrote {path}"))
    draft = printable(shlex.quote(str(folder / next(iter(texts)))))
    print(_NEXT_FROM_A_DRAFT.format(draft=draft) if drafted_from else _NEXT)
