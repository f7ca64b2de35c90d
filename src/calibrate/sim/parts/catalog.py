"""Every part that a world can have. The faults, metrics and invariants of the simulator are those of its parts."""

from collections.abc import Iterable
from dataclasses import replace

from calibrate.history.invariants.violation import Invariant
from calibrate.model.description import Judge
from calibrate.model.keys import DEFAULTS, Key, keys_in
from calibrate.model.settings import Settings
from calibrate.sim.kernel.part import Part
from calibrate.sim.parts.backends import BACKENDS
from calibrate.sim.parts.fleet.part import FLEET
from calibrate.sim.parts.processes import PROCESSES
from calibrate.sim.parts.supervisor import SUPERVISOR
from calibrate.sim.parts.timers.part import JOBS
from calibrate.sim.parts.turns import TURNS
from calibrate.sim.schema import World

PARTS = (FLEET, BACKENDS, TURNS, PROCESSES, JOBS, SUPERVISOR)
MECHANISMS = tuple(part for part in PARTS if part.sections)
"""The parts that a team's own supervisor may have or lack."""

FAULTS = {kind.name: kind for part in PARTS for kind in part.faults}
METRICS = {name: metric for part in PARTS for name, metric in part.metrics.items()}
INVARIANTS: dict[str, Invariant] = {each.__name__: each for part in PARTS for each in part.invariants}


def parts_of(world: World) -> list[Part]:
    return [part for part in PARTS if part.world_key is None or getattr(world, part.world_key)]


def part_with_fault(kind: str) -> Part:
    return next(part for part in PARTS if FAULTS[kind] in part.faults)


def can_suffer(world: World, kind: str) -> bool:
    targets = FAULTS[kind].targets
    return part_with_fault(kind) in parts_of(world) and (targets is None or bool(targets(world)))


def sections_read_by(parts: Iterable[Part]) -> set[str]:
    return {section for part in parts for section in (*part.sections, *part.also_reads)}


def what_is_read(parts: Iterable[Part], settings: Settings) -> Settings:
    """The defaults, but for all that these parts read. Two configs that agree on this give the same metrics."""
    return replace(DEFAULTS, **{section: getattr(settings, section) for section in sections_read_by(parts)})


def keys_read_by(parts: Iterable[Part], settings: Settings) -> list[Key]:
    """The settings that could be to blame for what these parts do: no name or address, and no yardstick."""
    sections = sections_read_by(parts)
    keys = [key for key in keys_in(settings) if key.section in sections and key.about.kind not in ("text", "secret")]
    return [key for key in keys if key.about.judge not in (Judge.LOGS, Judge.YARDSTICK)]
