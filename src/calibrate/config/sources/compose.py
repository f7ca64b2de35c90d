"""The services of a Compose file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from calibrate.config.sources.container import Container
from calibrate.config.sources.env_files import read_env_file
from calibrate.config.sources.variables import Variable, expanded
from calibrate.errors import InputError


def service_containers(path: Path, document: Mapping[str, Any]) -> Iterator[Container]:
    beside = path.parent / ".env"
    outer = read_env_file(beside) if "services" in document and beside.is_file() else {}
    for name, service in (document.get("services") or {}).items():
        container = Container(name, path)
        if "extends" in (service := service or {}):
            raise InputError(f"{name.source}: `extends` is not followed; check the output of `docker compose config`")
        files = service.get("env_file") or []
        for entry in [files] if isinstance(files, str) else files:
            file = path.parent / (entry["path"] if isinstance(entry, dict) else entry)
            if file.exists():
                container.environment |= read_env_file(file)
            elif not (isinstance(entry, dict) and entry.get("required") == "false"):
                fix = "create it, even empty, or mark it `required: false`"
                raise InputError(
                    f"{name.source}: the env_file {file} of {name} is missing, and could set anything; {fix}"
                )
        given = service.get("environment") or {}
        for item in given:
            variable, equals, value = item.partition("=") if isinstance(given, list) else (item, "", given[item])
            if value is None or (isinstance(given, list) and not equals):  # Passed through from outside.
                container.environment[variable] = outer.get(variable, Variable(None, item.source))
            else:
                container.environment[variable] = expanded(value, item.source, outer)
        yield container
