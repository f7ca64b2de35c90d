"""Finding, for each series, the timers of a repository that its calls pass through."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from calibrate.discovery.found import Found
from calibrate.discovery.running.routing import best_route, may_be_work
from calibrate.discovery.ways import SHOWN, Answer, Map, Step, Way, Work
from calibrate.logs.series import Series
from calibrate.logs.timed_calls import matches_any
from calibrate.sources.deployed.parts import Route

ASSUMED = "as a guess; `match` in fleet.toml would settle it"
_QUICKEST_WORK_S = 1.0
_PRODUCTS = {"nginx": "nginx", "ingress-nginx": "ingress-nginx", "ALB": "alb"}


class Part(NamedTuple):
    """The timers of a way that some series measure. Each series comes with how it was matched."""

    way: Way
    series: Mapping[Series, str]
    proxy: Found | None = None  # The one that they were matched to.

    @property
    def is_a_guess(self) -> bool:
        """Among several clients. It can give a warning, and no new value."""
        return self.way.work.kind == "model" and set(self.series.values()) == {ASSUMED}


class SeriesMatcher:
    """It goes by the names of timers, so it serves the same map with any values."""

    def __init__(self, found: Map, series: Sequence[Series]) -> None:
        self._at_proxies: dict[str, dict[Series, str]] = {}
        proxies = [each for each in found.timers if each.timer.quirks.is_a_proxy and not each.left_out]
        requests = [each for each in series if each.kind == "request"]
        working = [each for each in requests if may_be_work(each.route) or _is_slow(each)]
        told = [each for each in found.timers if each.load.match and _is_around_a_request(each)]
        for each in working:
            chosen = [(timer, "by `match`") for timer in told if matches_any(timer.load.match, each.names)]
            for proxy, by in chosen or _proxies_of(each, proxies):
                self._at_proxies.setdefault(proxy.name, {})[each] = by
        placed = {each for matched in self._at_proxies.values() for each in matched}
        self._unplaced = [each for each in working if (each.run or not proxies) and each not in placed]
        self._series = [each for each in series if each not in placed]
        self._of_models = [each for each in series if each.kind == "model"]
        if not any(way.answer and _first_around_a_request(way) is not None for way in found.ways):
            self._of_models += self._unplaced  # Nothing but the model's client can limit them.
        clients = {way.timers[0].places[0] for way in found.ways if way.timers and way.work.kind == "model"}
        self._by_default = "as the only client" if len(clients) == 1 else ASSUMED
        self._is_any_claimed = any(self._claimed_by(way) for way in found.ways)

    def finds_a_timer(self, found: Map) -> bool:
        return bool(self._at_proxies) or any(
            self.of_its_work(way) or any(self.of_its_requests(way, found)) for way in found.ways
        )

    def with_ways_of_requests(self, found: Map) -> Map:
        """Where no model call lies behind the proxies, their own log shows that there is work to judge."""
        proxies = [found.named[name] for name in self._at_proxies if name in found.named]
        if any(map(found.is_judged, proxies)):
            return found
        ways = [
            Way(Work("request", (each.name,), each.limit.place), answer=Answer()).inside([each]) for each in proxies
        ]
        return replace(found, ways=[*found.ways, *ways])

    def of_its_work(self, way: Way) -> Mapping[Series, str]:
        """The series of the calls that a way makes."""
        if claimed := self._claimed_by(way):
            return claimed
        if way.work.kind != "model" or any(each.load.match for each in way.timers[:1]):
            return {}
        if way.work.models:
            unnamed = [each for each in self._of_models if not each.model and each.source != "Ollama"]
            guesses = dict.fromkeys(() if self._is_any_claimed else self._of_models, ASSUMED)
            return guesses | dict.fromkeys(unnamed, self._by_default)
        others = [each for each in self._of_models if each.source != "Ollama" or not self._is_any_claimed]
        return dict.fromkeys(others, self._by_default)

    def _claimed_by(self, way: Way) -> dict[Series, str]:
        patterns = tuple(each for timer in way.timers if not timer.timer.quirks.is_a_proxy for each in timer.load.match)
        if patterns:
            return {each: "by `match`" for each in self._series if matches_any(patterns, (*each.names, each.kind))}
        if way.work.kind != "model":
            return {}
        named = {each: "by its model" for each in self._of_models if is_among(each.model, way.work.models)}
        asks_ollama = any("ollama" in f"{each.limit.product} {each.limit.label}" for each in way.timers[:1])
        return named | {each: "by its upstream" for each in self._of_models if each.source == "Ollama" and asks_ollama}

    def of_its_requests(self, way: Way, found: Map) -> Iterator[Part]:
        """A request's time says nothing of each call that it makes, so the timers in code are left out."""
        if way.answer is None or (first := _first_around_a_request(way)) is None:
            return
        proxies = [each for each in way.timers[first:] if each.name in self._at_proxies]
        for proxy in proxies:
            is_shown = proxy is way.timers[first] or way.link(way.timers[first], proxy).is_shown
            start = first if is_shown else way.timers.index(proxy)
            parts = _parts(way, start, self._at_proxies[proxy.name], found.ways_of[proxy])
            yield from (part._replace(proxy=proxy) for part in parts)
        if not proxies and self._unplaced:
            yield from _parts(way, first, dict.fromkeys(self._unplaced, ASSUMED), found.ways_of[way.timers[first]])


def _parts(way: Way, start: int, series: Mapping[Series, str], beside: Sequence[Way]) -> Iterator[Part]:
    """The code shows whether a request streams only if all the handlers that may take it agree."""
    by_streaming: dict[bool | None, dict[Series, str]] = {}
    for each, by in series.items():
        said = {other.answer.streams for other in beside if other.answer and _may_reach(each, other)}
        by_streaming.setdefault(said.pop() if len(said) == 1 else None, {})[each] = by
    steps = (Step(way.timers[start], SHOWN), *way.steps[start + 1 :])
    for streams, its_series in by_streaming.items():
        yield Part(Way(Work("request", way.work.names, way.work.place), steps, answer=Answer(streams)), its_series)


def _is_slow(series: Series) -> bool:
    return (series.succeeded + series.gave_up + series.failed).around(0.99)[1] >= _QUICKEST_WORK_S


def stands_for(way: Way, series: Series, by: str) -> bool:
    """Whether it surely has this way's own calls. Requests that are all quick have asked no model."""
    return by != ASSUMED and _may_reach(series, way) and (series.kind != "request" or _is_slow(series))


def _may_reach(series: Series, way: Way) -> bool:
    """Whether its requests may be those of this way's handler. An ingress names only the start of their path."""
    if not (series.route and way.answer and way.answer.route) or (not series.succeeded.is_exact and series.upstream):
        return True
    parts = (
        r"[^/]+" if re.search("[{<]", each) else re.escape(each) for each in way.answer.route.rstrip("/").split("/")
    )
    return bool(re.search(f"{'/'.join(parts)}/?$", series.route)) or not series.route.startswith("/")


def _is_around_a_request(timer: Found) -> bool:
    quirks = timer.timer.quirks
    return quirks.is_a_proxy or bool(timer.timer.preset and not (quirks.in_code or quirks.is_client))


def _first_around_a_request(way: Way) -> int | None:
    """The position of the first timer that belongs to a server, a platform or a proxy."""
    outside_code = (at for at, each in enumerate(way.timers) if each.timer.preset and not each.timer.quirks.in_code)
    return next(outside_code, next((at for at, each in enumerate(way.timers) if each.timer.quirks.is_a_proxy), None))


def is_among(model: str, names: Sequence[str]) -> bool:
    """A provider or an owner may stand before a name, and a date or a tag after it."""

    def plain(name: str) -> str:
        return re.sub(r"(-\d{4}-?\d\d-?\d\d|[:-]latest)$", "", name.lower().rpartition("/")[2])

    return bool(model) and plain(model) in map(plain, names)


def _proxies_of(series: Series, proxies: Sequence[Found]) -> list[tuple[Found, str]]:
    """Those of the product that wrote it, if the repository has any."""
    own = [each for each in proxies if each.limit.product == _PRODUCTS.get(series.source)]
    pairs = [(route, timer) for timer in own or proxies for route in timer.routes]
    by = "by its route"
    if series.upstream and series.source != "ALB":
        pairs, by = [pair for pair in pairs if _leads_to(pair[0], series.upstream)], "by its upstream"
    if not series.route:
        working = [timer for route, timer in pairs if may_be_work(route.path) and not timer.load.match]
        return [(each, by if series.upstream else ASSUMED) for each in dict.fromkeys(working)]
    rivals: dict[object, list[Route]] = {}
    for route, _ in pairs:
        rivals.setdefault(route.server or route.link.file, []).append(route)
    taken = [best_route(each, series.route) for each in rivals.values()]
    timers = [timer for route, timer in pairs if route in taken or route.is_rewritten]
    if series.upstream and series.source != "ALB":
        timers = timers or [timer for _, timer in pairs]
    return [(each, by) for each in dict.fromkeys(timers) if not each.load.match]


def _leads_to(route: Route, upstream: str) -> bool:
    """ingress-nginx logs NAMESPACE-SERVICE-PORT. In a chart, the name of the release is not known."""
    names = {host for target in route.targets for host in target.hosts} | {route.service}
    words = (name.removeprefix("release-") for name in names if name)
    return any(re.search(rf"(^|-){re.escape(each)}(-(\d+|https?|web|api))?$", upstream) for each in words)
