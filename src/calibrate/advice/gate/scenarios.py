"""Scenarios made from a team's own check-ins. `suggest` and `check` replay the same ones."""

from calibrate.advice.gate.hold import grouped, worst_group
from calibrate.advice.gate.safe_range import ASSUMED_PAUSE_S
from calibrate.logs.checkins import Attended
from calibrate.model.distributions import Observed
from calibrate.model.durations import DAY
from calibrate.model.settings import Settings
from calibrate.sim.schema import Bound, Fault, Scenario, World

MOST_GAPS = 3000
SHORTEST_S, LONGEST_S = 3 * DAY, 12 * DAY
SEEDS = 4


def observed_scenarios(
    attended: Attended, settings: Settings, conversation_gap: float | None = None, seeds: int = SEEDS
) -> tuple[Scenario, Scenario]:
    """The latest gaps of whoever is held longest, with the reference tasks: with both paths up, and with NATS dead."""
    worst = worst_group(grouped(attended), settings.gate.timeout, settings.objectives.max_wait)
    gaps = worst.gaps[-MOST_GAPS:]
    world = World(
        agents=1,
        checkins=Observed(values=tuple(gaps.tolist())),
        checkin_kind="typing",  # Glances that the gate would not count are already left out.
        conversation_gap=conversation_gap or ASSUMED_PAUSE_S,
    )
    healthy = Scenario(
        name="your_checkins",
        title="Your check-ins",
        duration=min(max(float(gaps.sum()), SHORTEST_S), LONGEST_S),
        seeds=seeds,
        world=world,
        expect={"task_wait_p95_s": Bound(max="objectives.max_wait")},
    )
    dead = {
        "name": "your_checkins_nats_dead",
        "title": "Your check-ins, with NATS dead",
        "faults": (Fault(kind="credentials_rotated"),),
        "expect": {"task_wait_p95_s": Bound(max="objectives.max_backup_wait")},
    }
    return healthy, healthy.model_copy(update=dead)
