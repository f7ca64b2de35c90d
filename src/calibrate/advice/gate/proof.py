"""The proof of the gate: values from the earlier check-ins alone, replayed on the later ones."""

import numpy as np

from calibrate.advice.gate.advise import values_advised
from calibrate.advice.gate.hold import Holds, grouped, worst_group
from calibrate.advice.gate.safe_range import Pauses
from calibrate.advice.gate.scenarios import observed_scenarios
from calibrate.advice.result import EARLIER_SHARE, Comparison, Proof
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.logs.checkins import Checkins
from calibrate.model.durations import DAY, spoken
from calibrate.model.keys import with_values
from calibrate.model.settings import Settings
from calibrate.sim.schema import Scenario
from calibrate.sim.trial import Trial, run_trial

_BY_CHANCE = 1.5  # The later part is small, so its p95 may be this many times the true one.


def prove_gate(checkins: Checkins, settings: Settings, seed: int = 0) -> Proof:
    attended = checkins.latest(settings.gate.count_glances).attended(settings.gate.count_glances)
    if len(attended) < MIN_SAMPLES:
        return Proof()
    split = np.quantile(attended.at, EARLIER_SHARE)
    if (values := values_advised(attended[attended.at + attended.gaps <= split], settings)) is None:
        return Proof()
    later, pauses = attended[attended.at >= split], Pauses.of(attended)
    configs = (settings, with_values(settings, values))
    max_wait = settings.objectives.max_wait

    healthy, dead = observed_scenarios(later, configs[-1], pauses.valley)
    healthy_trials, dead_trials = (_trials(scenario, *configs, seed) for scenario in (healthy, dead))
    worst = worst_group(grouped(later), configs[-1].gate.timeout, max_wait)
    now, then = (Holds(worst, each.gate.timeout) for each in configs)
    nudges_a_day = [round((count or 0) * (DAY / healthy.duration)) for count in _measured(healthy_trials, "nudges")]
    lines = [
        Comparison("gate open while you attend", "open_share", now.open_share, then.open_share),
        Comparison("a nudge is held, p95", "hold_s", now.quantile(), then.quantile(), _BY_CHANCE * max_wait),
        Comparison("work waits, p95", "wait_s", *_measured(healthy_trials, "task_wait_p95_s")),
        Comparison("work waits with wakeups dead, p95", "wait_s", *_measured(dead_trials, "task_wait_p95_s")),
        Comparison(
            f"conversations interrupted (pauses up to {spoken(healthy.world.conversation_gap)})",
            "interrupted_share",
            *_measured(healthy_trials, "conversations_interrupted_share"),
        ),
        Comparison("nudges a day for each agent", "nudges", *nudges_a_day),
    ]
    return Proof(values, lines)


def _trials(scenario: Scenario, current: Settings, proposed: Settings, seed: int) -> list[Trial]:
    trial = run_trial(scenario, current, [seed])
    return [trial, trial if proposed == current else run_trial(scenario, proposed, [seed])]


def _measured(trials: list[Trial], metric: str) -> list[float | None]:
    return [trial.metrics[metric] for trial in trials]
