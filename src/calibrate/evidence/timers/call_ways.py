"""Finding, for each client in a repository, which of the logged single calls are its own."""

from collections.abc import Sequence
from glob import escape

from calibrate.discovery.ways import Map
from calibrate.evidence.timers.series_ways import is_among
from calibrate.logs.timed_calls import TimedCall

ANY_MODEL = ("model",)


def patterns_of_clients(found: Map, calls: Sequence[TimedCall]) -> dict[str, tuple[str, ...]]:
    """By its timer's name. A client takes every model call, but for those to a model that only others ask.

    Rows of no known kind may be whole jobs, so it takes them only if they are named for a model that it asks.
    """
    of_models = {call.name or call.label for call in calls if call.kind == "model"}
    names = of_models | {call.name for call in calls if not call.kind}
    asked: dict[str, set[tuple[str, ...]]] = {}  # The models of each of its ways. An empty tuple may be any model.
    for way in (each for each in found.ways if each.timers and each.work.kind == "model"):
        asked.setdefault(way.timers[0].name, set()).add(way.work.models)
    own = {
        client: {name for models in each if models for name in names if is_among(name, models)}
        for client, each in asked.items()
    }
    unclaimed = of_models.difference(*own.values())
    patterns = {}
    for client, its_own in own.items():
        if () in asked[client] or of_models <= its_own | unclaimed:
            patterns[client] = (*ANY_MODEL, *map(escape, sorted(its_own - of_models)))
        else:
            patterns[client] = tuple(map(escape, sorted(its_own | unclaimed)))
    return patterns
