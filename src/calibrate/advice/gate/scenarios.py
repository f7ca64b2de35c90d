"""Scenarios made from a team's own check-ins."""

from calibrate.advice.gate.safe_range import ASSUMED_PAUSE_S
from calibrate.config.distributions import Observed
from calibrate.config.durations import DAY
from calibrate.logs.checkins import Attended
from calibrate.sim.scenario.schema import Bound, Fault, Scenario, World

MOST_GAPS = 3000
SHORTEST_S, LONGEST_S = 3 * DAY, 12 * DAY


def observed_scenarios(attended: Attended, conversation_gap: float | None, seeds: int) -> tuple[Scenario, Scenario]:
    """The latest gaps in their order, with the reference tasks: once with both paths up, and once with NATS dead."""
    gaps = attended.gaps[-MOST_GAPS:]
    world = World(
        agents=1,
        checkins=Observed(values=tuple(gaps.tolist())),
        checkin_kind="typing",  # Glances that the gate would not count are already left out.
        conversation_gap=conversation_gap or ASSUMED_PAUSE_S,
    )
    healthy = Scenario(
        name="your_checkins",
        title="Your logged check-ins",
        duration=min(max(float(gaps.sum()), SHORTEST_S), LONGEST_S),
        seeds=seeds,
        world=world,
        expect={"task_wait_p95_s": Bound(max="objectives.max_wait")},
    )
    dead = {
        "name": "your_checkins_nats_dead",
        "title": "Your logged check-ins, with NATS dead",
        "faults": (Fault(kind="credentials_rotated"),),
        "expect": {"task_wait_p95_s": Bound(max="objectives.max_backup_wait")},
    }
    return healthy, healthy.model_copy(update=dead)
