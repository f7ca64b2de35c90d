"""Which container each timer reads. One tree can cross several, and several can each run the same tree."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice

from calibrate.errors import InputError, did_you_mean
from calibrate.model.caveats import Caveat
from calibrate.model.loader import Config
from calibrate.sources.container import Container
from calibrate.text import listed, quoted, some_of

MOST_PLACEMENTS = 2000
Placement = dict[str, Container]  # By timer.
_Choices = Mapping[str, Sequence[Container]]


def placements(config: Config, containers: Sequence[Container]) -> list[Placement]:
    """Each is one deployment of all the timers. There is none if nothing ties them to a container."""
    timers = config.settings.timers
    choices = {name: found for name in timers if (found := _choices(name, config, containers))}
    if not choices and containers:
        choices = _only_reader(config, containers)
    if not choices:
        return []
    relatives = {name: _nearest_first(name, config) for name in timers}
    trees = dict.fromkeys(frozenset(relatives[name]) for name in choices)
    by_tree = [_limited(config, {name: choices[name] for name in choices if name in tree}) for tree in trees]
    count = max(map(len, by_tree))
    combined = []
    for of_each_tree in islice(zip(*map(cycle, by_tree), strict=False), count):
        placed = {name: container for part in of_each_tree for name, container in part.items()}
        nearest = {name: next(each for each in (*relatives[name], *placed) if each in placed) for name in timers}
        combined.append({name: placed[relative] for name, relative in nearest.items()})
    return combined


def named(name: str, containers: Sequence[Container]) -> list[Container]:
    """By its whole name, or else by its end, or else by that of its workload."""
    for matches in (
        str.__eq__,
        lambda whole, part: whole.endswith(f"/{part}"),
        lambda whole, part: f"/{part}/" in whole,
    ):
        if found := [each for each in containers if matches(each.name, name)]:
            return found
    return []


def borrowed_values(config: Config) -> Iterator[Caveat]:
    """A container that sets only some of what another does may be its twin, and run the rest with defaults."""
    members = dict.fromkeys(config.containers.values())
    sets = {each: _timers_set_by(each, config) for each in members}
    for one in members:
        for other in members:
            lacking = [name for name in sets[other] - sets[one] if not config.settings.timers[name].container]
            if lacking and sets[one] and sets[one] < sets[other]:
                message = (
                    f"{one.name} sets no variable of {listed(sorted(lacking))}, so those of {other.name} were judged. "
                    "If it runs them with their defaults, set the variables there; if not, give each its `container`."
                )
                yield Caveat(config.timer_places[min(lacking)], message, serious=True)


def _timers_set_by(container: Container, config: Config) -> set[str]:
    return {each.timer for name, each in config.bindings.items() if each.timer and name in container.environment}


def _choices(name: str, config: Config, containers: Sequence[Container]) -> list[Container]:
    variables = [variable for variable, binding in config.bindings.items() if binding.timer == name]
    setting = [each for each in containers if any(variable in each.environment for variable in variables)]
    wanted = config.settings.timers[name].container
    if wanted is None or not containers:
        return setting
    if not (found := named(wanted, containers)):
        key, known = f"timers.{name}.container", [each.name for each in containers]
        raise InputError(f"{config.place_of(key)}: {key}: none is called {quoted(wanted)}{did_you_mean(wanted, known)}")
    with_a_variable = {each.workload for each in found if each in setting}  # Its other containers are sidecars.
    return [each for each in found if each in setting or each.workload not in with_a_variable]


def _only_reader(config: Config, containers: Sequence[Container]) -> dict[str, list[Container]]:
    """Where no variable and no name says which container it is, there must be no choice."""
    for name, timer in config.settings.timers.items():
        reads = timer.quirks.reads
        having = [each for each in containers if reads and any(reads(each.fields))]
        if len(having) > 1:
            raise InputError(
                f"{config.timer_places[name]}: timers.{name}: which container runs these jobs? Name it there, as in "
                f'container = "NAME". The files have {some_of([each.name for each in having], 12)}'
            )
        if having:
            return {name: having}
    if len(containers) == 1:
        return {name: list(containers) for name in islice(config.settings.timers, 1)}
    return {}


def _nearest_first(name: str, config: Config) -> list[str]:
    """Itself and the rest of its tree, which may not be valid yet. Of two that are as near, the inner comes first."""
    timers, found = config.settings.timers, [name]
    for current in found:
        inner = [other for other, timer in timers.items() if timer.inside == current]
        found += [each for each in (*inner, timers[current].inside) if each and each in timers and each not in found]
    return found


def _limited(config: Config, choices: _Choices) -> list[Placement]:
    found = list(islice(_combinations(choices), MOST_PLACEMENTS + 1))
    if len(found) > MOST_PLACEMENTS:
        cause = f"its tree can be laid over the containers in over {MOST_PLACEMENTS:,} ways; give each its `container`"
        name = next(iter(choices))
        raise InputError(f"{config.timer_places[name]}: timers.{name}: {cause}")
    return found


def _combinations(choices: _Choices) -> Iterator[Placement]:
    """Timers that can be in one container are."""
    if not choices:
        yield {}
        return
    for container in max(choices.values(), key=len):
        here = {name: container for name, found in choices.items() if container in found}
        for rest in _combinations({name: found for name, found in choices.items() if name not in here}):
            yield here | rest
