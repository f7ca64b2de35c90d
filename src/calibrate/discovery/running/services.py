"""What each service runs: its image's Dockerfile, the folders of its code, and its processes."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from calibrate.discovery.running import images
from calibrate.discovery.running.launcher import Launcher, commands_in_code
from calibrate.discovery.running.processes import Process
from calibrate.discovery.ways import Link
from calibrate.sources import dockerfile
from calibrate.sources.deployed.parts import Service
from calibrate.sources.folder import beside, nearest
from calibrate.sources.origin import Origin
from calibrate.sources.python.code import Code
from calibrate.sources.shell import Command
from calibrate.sources.variables import Environment, Variable

_A_SETTING_OF_GUNICORN = re.compile(r"(?m)^(bind|workers?\w*|threads|\w*timeout|wsgi_app|keepalive|\w+log)\s*[:=]")
_STARTS_A_SERVER = re.compile(r"\b(gunicorn|celery|timeout-graceful-shutdown)\b")
_ONLY_MIGRATES = re.compile(r"[^;&|\n]*\b(alembic|aerich|flask db|prisma migrate)\b[^;&|\n]*")
_NOT_PYTHON = re.compile(r"\b(node|npm|pnpm|yarn|bun|nginx|java|dotnet|golang|distroless|scratch|postgres|redis)\b")


@dataclass(eq=False)
class Running:
    """A service with all that it runs. `link` shows that its code is this repository's."""

    service: Service
    launcher: Launcher
    environment: Environment
    processes: Sequence[Process]
    homes: Sequence[str]  # The folders that its code may be in, the likeliest first.
    link: Link
    base: str  # The image that its own is built on.
    places: Mapping[str, str]  # By their paths in the container, the repository's files and folders.

    @property
    def key(self) -> tuple[str, str]:
        return self.service.deployment, self.service.name

    @cached_property
    def handler_file(self) -> str | None:
        """Of a function, as on Lambda."""
        module = self.service.handler.replace("/", ".").rpartition(".")[0]
        return self.launcher.module_named(module) if module else None

    @cached_property
    def may_run_python(self) -> bool:
        """As far as its image and its commands show. Celery's beat and flower run no task and no handler."""
        if "celery" in self.launcher.texts and not self.processes:
            return False
        if _ONLY_MIGRATES.fullmatch(" ".join(each.value or "" for each in self.service.command or ())):
            return False
        return bool(self.service.dockerfile) and not _NOT_PYTHON.search(" ".join((self.base, *self.launcher.texts)))


def running_of(services: Sequence[Service], code: Code) -> list[Running]:
    """Also the Dockerfiles, scripts and configs that no service uses, each as a service of its own."""
    folder = code.folder
    dockerfiles = folder.named(dockerfile.NAMES)
    makers = {images.without_its_tag(each.image): each for each in services if each.dockerfile and each.image}
    programs = [each for each in services if each.limits and each.limits[0].product == "supervisord"]
    found = []
    for service in (each for each in services if each not in programs):
        maker = service if service.dockerfile else makers.get(images.without_its_tag(service.image))
        service.dockerfile = maker.dockerfile if maker else images.likely_dockerfile(service, dockerfiles, folder)
        with folder.reading(str(folder.place(service.place).file)):
            found.append(_running(service, code, maker, programs))
    used = {each.service.dockerfile for each in found}
    for name in (each for each in dockerfiles if each not in used):
        title = posixpath.basename(posixpath.dirname(name)) or "image"
        service = Service(title, name, Origin(Path(name), 1), dockerfile=name)
        found.append(_running(service, code, service, programs))
    in_containers = {outer for each in found for process in each.processes for outer in process.outer}
    found += [_running(each, code) for each in programs if each not in in_containers]
    return found + list(_scripts_and_configs_beside(found, code))


def _scripts_and_configs_beside(found: Sequence[Running], code: Code) -> Iterator[Running]:
    def alone(title: str, file: str, *words: str) -> Service:
        place = Origin(Path(file), 1)
        return Service(title, file, place, command=[Variable(word, place) for word in words])

    scripts = {name for each in found for name in each.launcher.scripts}
    for name in code.folder.named(r".*\.sh"):
        if name not in scripts and _STARTS_A_SERVER.search(code.folder.text(name) or ""):
            yield _running(alone(Path(name).stem, name, name), code, is_whole=False)
    if not any(process.program == "gunicorn" for each in found for process in each.processes):
        for name in code.folder.named(r"gunicorn[\w.-]*\.py"):
            if _A_SETTING_OF_GUNICORN.search(code.folder.text(name) or ""):
                yield _running(alone("gunicorn", name, "gunicorn", "-c", name), code)


def _running(
    service: Service, code: Code, maker: Service | None = None, programs: Sequence[Service] = (), is_whole: bool = True
) -> Running:
    """`maker` is the service that builds its image, and `programs` are those of supervisord."""
    folder = code.folder
    if service.dockerfile and not folder.has(service.dockerfile):
        service.dockerfile = None
    file, image = service.dockerfile, dockerfile.Image()
    context = (maker.code if maker else None) or service.code
    if file:
        image = dockerfile.read_image(folder.text(file) or "", file, maker.stage if maker else "")
        context = context or images.likely_context(file, image, folder)
    places = {inside: beside(f"{context}/", outside) for outside, inside in image.copies} | service.mounts
    copied = [each for each in places.values() if not folder.has(each) and "*" not in each and each != "."]
    homes = _homes(file, context, copied)
    declared_at = folder.place(service.place)
    launcher = Launcher(code, homes[0] if homes else posixpath.dirname(str(declared_at.file)) or ".", places, is_whole)
    environment = {**image.environment, **service.environment}
    first = _first_processes(service, image, launcher, environment)
    processes = [inner for each in first for inner in _started_by(each, launcher, code, programs)]
    if len(processes) == 1:
        processes[0].is_certain = True
    link = Link(bool(maker or not file), (declared_at,))
    if file and not processes:
        link += Link(places=(Origin(Path(file), 1),))
    return Running(service, launcher, environment, processes, homes, link, image.base, places)


def _homes(file: str | None, context: str | None, copied_folders: Sequence[str]) -> list[str]:
    if context != ".":
        return list(dict.fromkeys(filter(None, [context, *copied_folders])))
    if file and "/" in file and not copied_folders:
        return [posixpath.dirname(file), "."]
    return list(dict.fromkeys([*copied_folders, "."]))


def _first_processes(
    service: Service, image: dockerfile.Image, launcher: Launcher, environment: Environment
) -> list[Process]:
    """As in Docker, a service's own entrypoint also drops the image's command."""
    entrypoint, command = image.entrypoint, image.command
    if service.entrypoint is not None:
        entrypoint, command = service.entrypoint, ()
    if service.command is not None:
        command = service.command
    processes = list(launcher.processes(Command([*entrypoint, *command], environment)))
    if not processes and entrypoint:  # A script of the base image, which runs its arguments.
        return list(launcher.processes(Command(command, environment)))
    return processes


def _started_by(process: Process, launcher: Launcher, code: Code, programs: Sequence[Service]) -> list[Process]:
    """The programs of supervisord, the servers that a Python script starts, or else the process itself."""
    started = []
    if process.program == "supervisord":
        config = nearest({each.deployment for each in programs}, f"{launcher.home}/")
        for program in (each for each in programs if each.deployment == config):
            command = Command(program.command or (), {**process.environment, **program.environment})
            for inner in launcher.processes(command):
                started.append(replace(inner, outer=[program], places=(*process.places, *inner.places)))
        return started
    if process.program == "python" and process.entry:
        for words in commands_in_code(process.entry, code):
            for inner in launcher.processes(Command(words, process.environment)):
                started.append(replace(inner, entry=inner.entry or process.entry, places=(process.place,)))
    return started or [process]
