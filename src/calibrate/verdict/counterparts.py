"""Which timer of the baseline a timer is, though its function has moved or its file has another name."""

from collections.abc import Callable, Hashable, Sequence

from calibrate.discovery.found import Found
from calibrate.discovery.ways import Map, Way


def values_of(timer: Found) -> Hashable:
    """All of a timer that bears on a verdict."""
    return (
        timer.timer,
        timer.unknown,
        timer.gives_up_after,
        timer.least_pause,
        timer.asleep_s,
        bool(timer.limit.ignored),
    )


def _name_without_file(timer: Found) -> str:
    return timer.limit.names[-1].partition("-")[2]


def _holder(timer: Found) -> Hashable:
    """The file and the variable that hold its value."""
    return timer.place_of().file, timer.label_of()


# From the closest to the loosest.
_LIKENESSES: Sequence[Callable[[Found], Hashable]] = (
    lambda each: (each.limit.names, values_of(each), _holder(each)),
    lambda each: (each.limit.names, values_of(each)),
    lambda each: (each.limit.names, _holder(each)),
    lambda each: (each.limit.names, "timeout" in each.unknown),
    lambda each: each.limit.names,
    lambda each: (each.limit.names[-1], values_of(each)),
    lambda each: (_name_without_file(each), values_of(each)),
    lambda each: (each.limit.place.file, values_of(each)),
    lambda each: each.limit.names[-1],
    lambda each: _name_without_file(each) or each.limit.names,
    values_of,
    lambda each: (each.limit.place.file, each.limit.label),
)


def counterparts(new: Map, old: Map) -> dict[Found, Found]:
    """Pairs each new timer with the old one of its product that is most like it. No old one is used twice."""
    pairs: dict[Found, Found] = {}
    for likeness in _LIKENESSES:
        taken = set(pairs.values())
        free: dict[Hashable, list[Found]] = {}
        for timer in old.timers:
            if timer not in taken:
                free.setdefault((timer.limit.product, likeness(timer)), []).append(timer)
        for timer in new.timers:
            if timer in pairs:
                continue
            if alike := free.get((timer.limit.product, likeness(timer))):
                pairs[timer] = alike.pop(0)
    return pairs


def same_work(way: Way, new: Map, old: Map) -> list[Way]:
    """The baseline's ways from the same function in the same service. The function may have moved to another file."""
    work = way.work
    alike = [each for each in old.namesakes(work) if each.work.kind == work.kind]
    files_of_namesakes = {each.work.place.file for each in new.namesakes(work)}
    files_of_namesakes.discard(work.place.file)
    return [each for each in alike if each.work.place.file not in files_of_namesakes and each.service == way.service]
