"""The services of a Compose file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from calibrate.config.sources.container import Container
from calibrate.config.sources.env_files import read_env_file
from calibrate.config.sources.variables import Environment, Variable, expanded
from calibrate.config.sources.yaml_documents import Scalar
from calibrate.config.timers.fields import STOP_GRACE
from calibrate.errors import InputError


def service_containers(path: Path, document: Mapping[str, Any]) -> Iterator[Container]:
    beside = path.parent / ".env"
    outer = read_env_file(beside) if "services" in document and beside.is_file() else {}
    for name, service in (document.get("services") or {}).items():
        settings = service or {}
        if "extends" in settings:
            raise InputError(f"{name.source}: `extends` is not followed; check the output of `docker compose config`")
        from_files = _from_env_files(path.parent, name, settings.get("env_file") or [])
        inline = _from_environment(settings.get("environment") or {}, outer)
        container = Container(name, path, from_files | inline)
        container.take_field(STOP_GRACE, settings.get(STOP_GRACE), name)
        grace = container.fields[STOP_GRACE]
        container.fields[STOP_GRACE] = expanded(grace.value, grace.source, outer)
        yield container


def _from_env_files(folder: Path, service: Scalar, files: Any) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    entries = [files] if isinstance(files, str) else files
    for entry in entries:
        file = folder / (entry["path"] if isinstance(entry, dict) else entry)
        optional = isinstance(entry, dict) and entry.get("required") == "false"
        if file.exists():
            variables |= read_env_file(file)
        elif not optional:
            fix = "create it, even empty, or mark it `required: false`"
            raise InputError(
                f"{service.source}: the env_file {file} of {service} is missing, and could set anything; {fix}"
            )
    return variables


def _from_environment(given: Any, outer: Environment) -> dict[str, Variable]:
    """`given` is a table, or a list of NAME=value."""
    variables = {}
    for item in given:
        if isinstance(given, list):
            name, equals, text = item.partition("=")
            value = text if equals else None
        else:
            name, value = item, given[item]
        if value is None:  # Passed through from outside.
            variables[name] = outer.get(name, Variable(None, item.source))
        else:
            variables[name] = expanded(value, item.source, outer)
    return variables
