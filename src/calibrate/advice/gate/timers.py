"""Choosing the gate and the reminder together. Each choice is replayed through the watchdog before it is made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import inf
from statistics import fmean

from calibrate.advice.gate.hold import grouped, is_any_late, worst_hold
from calibrate.advice.gate.safe_range import ASSUMED_PAUSE_S, CAUTION, HEADROOM, TO_STAY, gate_range, trusted_share
from calibrate.advice.gate.scenarios import SEEDS, SHORTEST_S, observed_scenarios
from calibrate.advice.result import Objection, round_down
from calibrate.logs.checkins import Attended
from calibrate.model.durations import spoken
from calibrate.model.keys import with_values
from calibrate.model.settings import Settings
from calibrate.sim.schema import Scenario
from calibrate.sim.trial import run_trial
from calibrate.text import percent

GATE, REMINDER = "gate.timeout", "watchdog.reminder_interval"
REPLAY_MARGIN = 0.85  # A new value must bring the wait within this share of its objective.
SHORTEST_REMINDER_S = 20.0
_SHORTER = (1, 0.8, 0.6, 0.4, 0.2)
_MANY_OPEN = 0.1
# A replay is not finished once it is this many times over or under its limit: after a short first look, or one seed.
_PLAIN_AT_A_GLANCE, _PLAIN_AFTER_A_SEED = 4.0, 1.5


@dataclass(frozen=True)
class Choice:
    gate: float
    reminder: float | None


class Timers:
    def __init__(self, attended: Attended, settings: Settings) -> None:
        self._attended, self._settings = attended, settings
        self._max_wait = settings.objectives.max_wait
        self._max_backup_wait = settings.objectives.max_backup_wait
        self.judged = grouped(attended)
        self.safe = gate_range(attended, self._max_wait)
        # A cache of a method would refer to `self`, and that circle would keep a huge log in memory after its use.
        self.hold = cache(partial(worst_hold, self.judged, wait=self._max_wait))
        self._scenarios = cache(partial(_observed, attended, settings))
        self._replay = cache(partial(_replayed, self._scenarios, settings))

    @cached_property
    def best(self) -> Choice | None:
        """None if no gate meets the objectives in replay, as when another setting is to blame."""
        gates = [self.safe.best, *(round_down(share * self.safe.best) for share in _SHORTER[1:])]
        return next(filter(None, (self._with_a_reminder(gate, REPLAY_MARGIN) for gate in gates)), None)

    def objection(self, gate: float) -> Objection | None:
        with_margin = gate / trusted_share(self._attended, TO_STAY)
        if is_any_late(self.judged, with_margin, self._max_wait, CAUTION):
            hold = self.hold(gate)
            relation = "over" if hold > self._max_wait else "too near, for a log of this size, to"
            text = f"holds a nudge for {spoken(hold)} at p95, {relation} objectives.max_wait ({spoken(self._max_wait)})"
            return Objection(text, hold, "too high")
        pauses = self.safe.pauses
        left_open = pauses.left_open(gate)
        may_be_short = left_open > _MANY_OPEN if pauses.valley else gate < ASSUMED_PAUSE_S / 2
        if not may_be_short or self.best is None:
            return None
        best = self.best.gate
        if pauses.valley and left_open > max(_MANY_OPEN, 2 * pauses.left_open(best) + 0.02):
            return Objection(f"leaves {percent(left_open)} of the pauses in conversations open to a nudge", left_open)
        if not pauses.valley and gate < min(best, ASSUMED_PAUSE_S) / 2:
            return Objection(f"is far under the {spoken(ASSUMED_PAUSE_S)} that a pause is assumed to last", -gate)
        return None

    def advised(self) -> Choice | None:
        """As much of the current config as can stay."""
        gate, reminder = self._settings.gate.timeout, self._settings.watchdog.reminder_interval
        if self.objection(gate) is None:
            if self._meets(Choice(gate, reminder), margin=1):
                return Choice(gate, reminder)
            if choice := self._with_a_reminder(gate, margin=1):
                return choice
        if self.best and self._meets(choice := Choice(self.best.gate, reminder), margin=1):
            return choice
        return self.best

    def longest_reminder(self, gate: float) -> float:
        """With wakeups dead, a task waits for a reminder and then for the gate."""
        objective = self._max_backup_wait or inf
        return max(objective - self.hold(gate), objective / 10, SHORTEST_REMINDER_S)

    def _with_a_reminder(self, gate: float, margin: float) -> Choice | None:
        if self._max_backup_wait is None:
            reminders = [self._settings.watchdog.reminder_interval]
        else:
            first = HEADROOM * self.longest_reminder(gate)
            reminders = [max(round_down(share * first), SHORTEST_REMINDER_S) for share in _SHORTER]
        for choice in (Choice(gate, reminder) for reminder in reminders):
            if not self._is_within(margin * self._max_wait, choice, wakeups_dead=False):
                return None
            if self._backup_meets(choice, REPLAY_MARGIN):
                return choice
        return None

    def _meets(self, choice: Choice, margin: float) -> bool:
        return self._is_within(margin * self._max_wait, choice, False) and self._backup_meets(choice, margin)

    def _backup_meets(self, choice: Choice, margin: float) -> bool:
        return self._max_backup_wait is None or self._is_within(margin * self._max_backup_wait, choice, True)

    def _is_within(self, limit: float, choice: Choice, wakeups_dead: bool) -> bool:
        first_looks = [(SHORTEST_S, _PLAIN_AT_A_GLANCE)] * (not wakeups_dead) + [(inf, _PLAIN_AFTER_A_SEED)]
        for at_most_s, plain in first_looks:
            wait = self._replay(choice, wakeups_dead, 0, min(at_most_s, self._scenarios(choice.gate)[0].duration))
            if wait is not None and not limit / plain <= wait <= limit * plain:
                return wait < limit
        return self.wait(choice, wakeups_dead) <= limit

    def wait(self, choice: Choice, wakeups_dead: bool) -> float:
        """The p95 wait of a task."""
        duration = self._scenarios(choice.gate)[0].duration
        waits = [self._replay(choice, wakeups_dead, seed, duration) for seed in range(SEEDS)]
        return fmean([each for each in waits if each is not None] or [0.0])


def _observed(attended: Attended, settings: Settings, gate: float) -> tuple[Scenario, Scenario]:
    return observed_scenarios(attended, with_values(settings, {GATE: gate}))


def _replayed(
    scenarios_at: Callable[[float], tuple[Scenario, Scenario]],
    settings: Settings,
    choice: Choice,
    wakeups_dead: bool,
    seed: int,
    duration: float,
) -> float | None:
    settings = with_values(settings, {GATE: choice.gate, REMINDER: choice.reminder})
    scenario = scenarios_at(choice.gate)[wakeups_dead].model_copy(update={"duration": duration})
    return run_trial(scenario, settings, [scenario.first_seed + seed]).metrics["task_wait_p95_s"]
