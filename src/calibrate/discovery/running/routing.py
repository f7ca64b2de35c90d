"""Which of a proxy's routes a request takes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from calibrate.sources.deployed.parts import Route

_NO_WORK = re.compile(
    r"(?i)health|ready|live|ping|metrics|static|assets|media|docs|openapi|favicon|robots|well-known|auth|login|\\\."
)
_LIKE_A_MODELS = re.compile(
    r"(?i)chat|llm|stream|sse|complet|generat|agent|\bai\b|ask|thread|run|langgraph|infer|messag"
)
_A_WHOLE_API = re.compile(r"\W*(api|v\d)?(/v\d)?\W*")
_A_PARAMETER = re.compile(r"[{<][^/]*[}>]")
_NESTED_REPETITION = re.compile(r"[+*}]\)[+*{]")  # A match of such a pattern could take for ever.
_LONGEST_PATH = 200


class Taken(NamedTuple):
    """`path` is what the request asks the proxy for, where that is known."""

    route: Route
    path: str | None
    is_sure: bool


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._rivals = _by_server(routes)

    def taken(self, routes: Sequence[Route], path: str | None) -> Iterator[Taken]:
        """Of the routes to one service, those by which a request reaches this path of it."""
        for server, own in _by_server(routes).items():
            yield from list(self._matching(own, self._rivals[server], path)) or _guessed(own, path)

    def _matching(self, own: Sequence[Route], rivals: Sequence[Route], path: str | None) -> Iterator[Taken]:
        for route in own:
            outside = _path_outside(route, path)
            if outside is not None and best_route(rivals, outside) is route:
                yield Taken(route, outside, route.is_certain)


def _by_server(routes: Iterable[Route]) -> dict[object, list[Route]]:
    found = defaultdict(list)
    for route in routes:
        found[route.server or route.limits[0]].append(route)
    return found


def _path_outside(route: Route, path: str | None) -> str | None:
    if path is None or route.is_rewritten:
        return None
    if route.passed_as is None or route.modifier.startswith("~"):
        return path
    if path.startswith(route.passed_as):
        return route.path + path.removeprefix(route.passed_as)
    return None


def best_route(routes: Sequence[Route], path: str) -> Route | None:
    """As nginx chooses: an exact match, then a pattern, then the longest prefix."""
    path = _A_PARAMETER.sub("1", path)
    if exact := [each for each in routes if each.modifier == "=" and each.path == path]:
        return exact[0]
    prefixes = [each for each in routes if each.modifier in ("", "^~") and path.startswith(each.path)]
    longest = max(prefixes, key=lambda each: len(each.path), default=None)
    if longest and longest.modifier == "^~":
        return longest
    return next((each for each in routes if each.modifier.startswith("~") and _fits(each, path)), longest)


def _fits(route: Route, path: str) -> bool:
    if _NESTED_REPETITION.search(route.path):
        return False
    flags = re.IGNORECASE if route.modifier.endswith("*") else re.NOFLAG
    try:
        return bool(re.search(route.path.replace("(?<", "(?P<"), path[:_LONGEST_PATH], flags))
    except re.error:
        return False


def _guessed(routes: Sequence[Route], path: str | None) -> list[Taken]:
    """It is sure only of a server's one route to the service."""
    first = routes[0]
    takes_all = len(routes) == 1 and (first.path in ("", "/") or path is None or first.is_rewritten)
    possible = [each for each in routes if path is None or each.is_rewritten] or routes
    return [Taken(route, None, takes_all and route.is_certain) for route in _likeliest(possible)]


def _likeliest(routes: Sequence[Route]) -> Sequence[Route]:
    """Those that are named for a model's work, and those of a whole API. Beside the former, these need a limit."""
    working = [each for each in routes if may_be_work(each.path)]
    named = [each for each in working if _LIKE_A_MODELS.search(each.path)]
    general = [
        each for each in working if each not in named and (_A_WHOLE_API.fullmatch(each.path) or "|" in each.path)
    ]
    if named:
        return named + [each for each in general if each.limits[0].values]
    return general or working


def may_be_work(path: str) -> bool:
    return not _NO_WORK.search(path) or bool(_LIKE_A_MODELS.search(path)) or "api|" in path
