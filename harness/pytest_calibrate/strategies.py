"""Hypothesis strategies for scenarios, as the tables of a scenario file. Each choice lists the plainest first."""

from collections.abc import Collection
from math import inf
from typing import Any

from hypothesis import strategies as st

from calibrate.sim.kernel.part import FaultKind
from calibrate.sim.parts.backends import BACKENDS
from calibrate.sim.parts.catalog import FAULTS, can_suffer, part_with_fault
from calibrate.sim.parts.timers.part import JOBS
from calibrate.sim.parts.turns import TURNS
from calibrate.sim.schema import World

Tables = dict[str, Any]
# Every fault has healed after 3 h, which leaves time for the liveness bound. Health cooldowns need a longer run.
_DURATION, _DURATION_WITH_TRAFFIC = "5h", "14h"


def _one(*values: Any) -> st.SearchStrategy[Any]:
    return st.sampled_from(values)


def _uniform(low: str, high: str) -> Tables:
    return {"dist": "uniform", "low": low, "high": high}


def _exponential(mean: str) -> Tables:
    return {"dist": "exponential", "mean": mean}


def _minutes(least: int, most: int) -> st.SearchStrategy[str]:
    return st.integers(least, most).map("{}m".format)


def _tables(required: Tables | None = None, **optional: st.SearchStrategy[Any]) -> st.SearchStrategy[Tables]:
    return st.fixed_dictionaries(required or {}, optional=optional)


_FLEETS = _tables(
    {
        "agents": st.integers(1, 3),
        "checkins": _one(_uniform("8m", "12m"), _exponential("10m"), _uniform("60s", "110s"), _exponential("2m"), "3h"),
    },
    checkin_kind=_one("typing"),
    conversations=_tables(share=_one(0.9), messages=_one(30), replies=_one(False), typing=_one("40s")),
    anxiety=_tables(factor=_one(0.1)),
    tasks=_one(_exponential("10m"), "45m", _exponential("2h")),
    work=_one("5s", "20m"),
    task_system=_one(False),
    screens=_one(True),
    transcripts=_one(True),
)
_TRAFFIC = _tables(
    {
        "backends": _one(
            [{"name": "a"}, {"name": "b"}], [{"name": "a"}], [{"name": "a"}, {"name": "b", "timeout_rate": 0.2}]
        )
    },
    run_types=_one([{"name": "work"}, {"name": "monitoring", "share": 0.3}]),
    routing=_one(False),
    loop_rate=_one(0.3),
)
_TURNS = st.lists(
    _tables(
        {"at": st.integers(0, 12).map(lambda steps: f"{steps * 10}s")},
        agent=_one("other"),
        conversation=_one("second"),
        background=_one(True),
        from_human=_one(False),
        behaviour=_one("repeat", "oscillate", "fail", "wander", "stalled_stream", "edit_and_test", "retrying"),
        flaky=_one(0.4),
        workflows=_one(["RUNNING"], ["CREATED", "PLANNING", "WAITING", "PAUSED", "COMPLETED"]),
        scheduled_workflows=_one(1),
    ),
    min_size=1,
    max_size=5,
)
_RUNS = st.lists(
    _tables(
        {
            "work": _one(["20m"], ["5m", "40m"]),
            "behaviour": _one("quiet", "loop", "long_tool", "productive"),
            "operator": _one("stops", "waits", "forces"),
        },
        at=_minutes(0, 60),
        trouble_lasts=_one("30m"),
    ),
    min_size=1,
    max_size=2,
)


_KEYS_OF_ANY_TIMER = {
    "timeout": _one("30s", "5s", "10m"),
    "retries": _one(2, 0, 5),
    "backoff": _one({"first": "1s"}, {"first": "20s", "max": "30s", "jitter": 1}),
    "workers": _one(1, 3),
    "hangs": _one(0.1),
    "errors": _one(0.2),
    "redraw": _one(True),
    "streams": _one(True, False),
    "obeys_retry_after": _one(False),
}
_PERCENTILES = {"dist": "percentiles", "p50": "4s", "p99": "70s"}
_KEYS_OF_WORK = {"silence": _one("2s", _exponential("20s"))}


@st.composite
def _tree(draw: st.DrawFn, needs_grace: bool) -> Tables:
    """Up to four timers. Each is inside one of those before it."""
    timers: Tables = {}
    for name in ("a", "b", "c", "d")[: draw(st.integers(1, 4))]:
        kind = "grace" if needs_grace and not timers else draw(_one("total", "idle", "lease", "grace"))
        timer = {"kind": kind, **draw(_tables({}, **_KEYS_OF_ANY_TIMER))}
        if kind in ("idle", "lease"):
            timer |= draw(_tables(heartbeat=_one("2s", "1m")))
        if timers:
            timer |= draw(_tables({"inside": _one(*reversed(timers))}, calls=_one(2), optional=_one(True)))
        timers[name] = timer
    for name, timer in timers.items():
        if all(other.get("inside") != name for other in timers.values()):
            timer |= draw(_tables({"takes": _one("10s", _exponential("40s"), "20m", _PERCENTILES)}, **_KEYS_OF_WORK))
        else:
            timer |= draw(_tables({}, order=_one("parallel", "fallback")))
    return timers


@st.composite
def _fault(draw: st.DrawFn, kind: FaultKind, world: World, timers: Collection[str]) -> Tables:
    variations = {key: _one(*values) for key, values in kind.variations.items()}
    fault = {"kind": kind.name, **draw(_tables({}, **variations))}
    if kind in TURNS.faults:  # Turns are over in minutes.
        fault["at"] = f"{draw(st.integers(0, 40)) * 5}s"
    elif kind.lasts != inf:  # At the very start, such a brief one would find nothing to strike.
        fault["at"] = draw(st.one_of(_one("15m", "40m"), _minutes(0, 120)))
    else:
        fault["at"] = draw(st.one_of(_one("0m"), _minutes(0, 120)))
    if kind in BACKENDS.faults:  # A rate takes hours to move.
        fault["lasts"], fault["rate"] = draw(_one("10h", "1h")), draw(_one(0.6, 0.34))
    elif kind.lasts:
        fault["lasts"] = draw(st.one_of(_one("1h"), _one("5s", "40s"), _minutes(1, 60)))
    if kind.targets and draw(st.booleans()):
        fault["target"] = draw(_one(*kind.targets(world)))
    elif kind in JOBS.faults and draw(st.booleans()):
        fault["target"] = draw(_one(*timers))
    return fault


@st.composite
def scenarios(draw: st.DrawFn, forced: Collection[str] = ()) -> Tables:
    """Each example switches on only a few kinds of fault, so that none is always masked by another.

    `forced` names kinds of fault, and parts of a world, that every example must have.
    """
    kinds = [kind for kind in FAULTS if kind in forced] + draw(st.lists(_one(*FAULTS), max_size=5, unique=True))
    needed = {*forced, *(part_with_fault(kind).world_key for kind in kinds)}
    tables = draw(_FLEETS)
    for part, strategy in (("traffic", _TRAFFIC), ("turns", _TURNS), ("runs", _RUNS)):
        if draw(_one(False, False, False, True)) or part in needed:
            tables[part] = draw(strategy)
    timers = {}
    if draw(_one(False, False, False, True)) or "jobs" in needed:
        tables["jobs"], timers = draw(_one("15m", _exponential("15m"))), draw(_tree("rollout" in kinds))
    world = World.model_validate(tables)
    possible = [FAULTS[kind] for kind in kinds if can_suffer(world, kind)]
    faults = [
        fault for kind in possible for fault in draw(st.lists(_fault(kind, world, timers), min_size=1, max_size=2))
    ]
    duration = _DURATION_WITH_TRAFFIC if "traffic" in tables else _DURATION
    return {
        "duration": duration,
        "seeds": 1,
        "first_seed": draw(st.integers(0, 9999)),
        "world": tables,
        "faults": faults,
        **({"timers": timers} if timers else {}),
    }
