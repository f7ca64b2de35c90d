"""What lies around code that runs: its process, its platform, and the proxies or the queue before it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from calibrate.discovery.distinct import Timers
from calibrate.discovery.found import Found, found_from
from calibrate.discovery.running import servers
from calibrate.discovery.running.platforms import placed, platform_timers
from calibrate.discovery.running.processes import WORKERS, Process
from calibrate.discovery.running.routing import Router
from calibrate.discovery.running.services import Running
from calibrate.discovery.ways import SHOWN, Link, Step, Way
from calibrate.sources.deployed.parts import Route, Service
from calibrate.sources.folder import Folder
from calibrate.sources.python.evaluation import Evaluator
from calibrate.sources.variables import Environment

MOST_PROXIES = 4  # One behind the other.


@dataclass(frozen=True)
class _Outside:
    """The outer part of a way, which all the work of one process shares.

    If a request waits for the work, `path` is what it asks for at the outermost step so far.
    """

    is_waited_for: bool
    path: str | None = None
    steps: tuple[Step, ...] = ()
    open_link: Link = SHOWN
    passed: tuple[Route, ...] = ()

    def inside(self, timers: Sequence[Found], link: Link = SHOWN) -> "_Outside":
        link = self.open_link + link
        if not timers:
            return replace(self, open_link=link)
        more = (Step(timers[0], link), *(Step(each, SHOWN) for each in timers[1:]))
        return replace(self, steps=self.steps + more, open_link=SHOWN)

    def around(self, way: Way, service: tuple[str, str] = ("", "")) -> Way:
        steps, open_link = way.steps, way.open_link + self.open_link
        if self.steps:
            first = Step(self.steps[0].timer, way.open_link + self.steps[0].link)
            steps, open_link = (*steps, first, *self.steps[1:]), self.open_link
        answer = way.answer if self.is_waited_for else None
        return Way(way.work, steps, open_link, service, answer, way.functions)


class Surroundings:
    """In each method, `path` is that of the handler that does the work, where it is known."""

    def __init__(
        self, routes: Sequence[Route], folder: Folder, timers: Timers, reader_for: Callable[[Environment], Evaluator]
    ) -> None:
        self._folder = folder
        self._timers = timers
        self._reader_for = reader_for
        self._router = Router(routes)
        self._open_routes = [each for each in routes if each.is_open]
        self._routes_to: dict[Service, list[Route]] = defaultdict(list)
        for route in routes:
            for target in route.targets:
                self._routes_to[target].append(route)
        self.of_service = cache(self._of_service)
        self.of_process = cache(self._of_process)
        self.of_route = cache(self._of_route)
        self._outsides = cache(self._find_outsides)

    def has_a_queue(self, service: Service) -> bool:
        return any(route.is_a_queue for route in self._routes_to[service])

    def outwards(self, way: Way, running: Running, process: Process | None, path: str | None = None) -> list[Way]:
        return [each.around(way, running.key) for each in self._outsides(running, process, bool(way.answer), path)]

    def behind_open_routes(self, way: Way, path: str | None = None) -> list[Way]:
        """For code that runs in no service that we know. A proxy with an unknown upstream may lead to it."""
        return [each.around(way) for each in self._through(self._open_routes, _Outside(bool(way.answer), path))]

    def from_a_route(self, way: Way, route: Route) -> list[Way]:
        start = _Outside(is_waited_for=True, passed=(route,)).inside(self.of_route(route))
        return [each.around(way) for each in self._before(route.owner, start)]

    def _find_outsides(
        self, running: Running, process: Process | None, is_waited_for: bool, path: str | None
    ) -> list[_Outside]:
        outside = _Outside(is_waited_for, path)
        platform = [each for each in self.of_service(running.service) if is_waited_for or not _is_a_proxy(each)]
        if process is None:
            return list(self._before(running.service, outside.inside(platform)))
        own = [each for each in self.of_process(running, process) if is_waited_for or each.timer.kind == "grace"]
        own += [each for outer in process.outer for each in self.of_service(outer)]
        outside = outside.inside(own).inside(platform, running.link + Link(process.is_certain))
        return [outside] if process.program in WORKERS else list(self._before(running.service, outside))

    def _before(self, service: Service | None, outside: _Outside) -> Iterator[_Outside]:
        """Through each queue and each proxy that leads to it."""
        if service is None:
            yield outside
            return
        routes = self._routes_to[service]
        if not (routes or outside.passed or service.container or service.handler):
            routes = self._open_routes
        queues = [each for each in routes if each.is_a_queue and each not in outside.passed]
        for route in queues:
            yield replace(outside, is_waited_for=False).inside(self.of_route(route), self._link_of(route))
        for further in self._through([each for each in routes if not each.is_a_queue], outside):
            if further is not outside or not queues:
                yield further

    def _through(self, proxies: Sequence[Route], outside: _Outside) -> Iterator[_Outside]:
        """It gives `outside` itself if the request takes none of them."""
        passed = outside.passed
        if not outside.is_waited_for or len(passed) >= MOST_PROXIES:
            proxies = []
        elif passed:
            servers_passed = [each.server for each in passed if each.server is not None]
            proxies = _without_alternatives(proxies, passed[-1])
            proxies = [
                each for each in proxies if not (each in passed or each.is_open or each.server in servers_passed)
            ]
        taken = list(self._router.taken(proxies, outside.path))
        for route, path, is_sure in taken:
            further = replace(outside, path=path, passed=(*passed, route))
            yield from self._before(route.owner, further.inside(self.of_route(route), self._link_of(route, is_sure)))
        if not taken:
            yield outside

    def _link_of(self, route: Route, is_shown: bool = True) -> Link:
        return Link(is_shown, (self._folder.place(route.link),))

    def _of_service(self, service: Service) -> list[Found]:
        around: list[Found] = []
        with self._folder.reading(str(self._folder.place(service.place).file)):
            around, only_listed = platform_timers(service, self._folder)
            for each in only_listed:
                self._timers.keep(each)
        return list(map(self._timers.keep, around))

    def _of_process(self, running: Running, process: Process) -> list[Found]:
        reader = self._reader_for(process.environment)
        limits = servers.limits_of(process, running.launcher, reader, running.service.name)
        return [self._timers.keep(found_from(each)) for each in limits]

    def _of_route(self, route: Route) -> list[Found]:
        timers = [self._timers.keep(placed(each, self._folder)) for each in route.limits]
        for each in timers:
            each.routes.append(route)
        return timers


def _is_a_proxy(timer: Found) -> bool:
    return timer.timer.quirks.is_a_proxy


def _without_alternatives(proxies: Sequence[Route], inner: Route) -> Sequence[Route]:
    """An nginx may pass a request to itself. Where several of its files do that, it loads only one of them."""
    own = [each for each in proxies if each.owner is inner.owner]
    if len({each.link.file for each in own}) < 2:
        return proxies
    return [each for each in proxies if each not in own or each.link.file == inner.link.file]
