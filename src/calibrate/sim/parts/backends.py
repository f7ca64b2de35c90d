"""Sessions on backends, under the health check. A slow session would end after its limit; a hung one never would."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from math import exp, inf
from statistics import NormalDist

from calibrate.history.invariants.backends import cooldown_breaches, loop_breaches
from calibrate.history.metrics.backends import METRICS, TrafficMeter, health_metrics
from calibrate.history.metrics.metric import Metrics
from calibrate.history.record import History
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import SimDriver
from calibrate.sim.kernel.part import FaultKind, Part
from calibrate.sim.schema import Fault, Scenario, Traffic, World
from calibrate.supervision.events import Alert, Paused, Record, Restored
from calibrate.supervision.health import Avoiding, Health, LoopSeen, Recall, Route, SessionWanted
from calibrate.supervision.rates import SessionEnded

SIGMA = 0.6  # Two public sets of runs give 0.56 and 0.63.
TASKS = ("lint", "review", "deploy")
FEWEST_REPEATS, MOST_REPEATS = 4, 30
SOON_AFTER_S = 1800


def duration_s(limit: float, timeout_rate: float, normal_draw: float) -> float:
    """A lognormal duration, scaled so that it passes the limit at this rate."""
    rate = min(max(timeout_rate, 1e-12), 1 - 1e-12)
    return limit * exp(SIGMA * (normal_draw - NormalDist().inv_cdf(1 - rate)))


@dataclass(slots=True)
class _Session:
    backend: str
    run_type: str
    outcome: str
    under_a_fault: bool
    loop: LoopSeen | None


class _Backends:
    cells = 1

    def __init__(self, scenario: Scenario) -> None:
        self._traffic = _traffic_in(scenario.world)
        self._rates = {backend.name: backend.timeout_rate for backend in self._traffic.backends}
        self._meter = TrafficMeter()
        self._first_fault: Fault | None = None
        self._touched_at: dict[str, float] = {}  # For each group and name, when a session under a fault last ended.
        self._looped_at: dict[str, float] = {}
        self._routed, self._warned = "", False
        self._avoided: tuple[str, ...] = ()
        # The supervisor's store. Only a restart reads it, so with none it need not grow.
        restarts = any(fault.kind == "supervisor_restart" for fault in scenario.faults)
        self._recorded: deque[SessionEnded] = deque(maxlen=None if restarts else 0)

    def start(self, context: Context) -> None:
        self._context, self._engine, self._faults = context, context.engine, context.faults
        self._random, self._loops = context.engine.stream("sessions"), context.engine.stream("sessions/loops")
        self._gap = self._traffic.sessions.sampler(context.engine.stream("sessions/gaps"))
        self._driver = self._new_driver()
        self._driver.arm()
        context.daemon.add(self)
        for loop in self._traffic.loops:
            self._engine.later(loop.at, partial(self._loop_seen, LoopSeen(loop.task, loop.repeats)))
        context.faults.watch(["backend_slow", "backend_hung"], self._fault)
        self._engine.later(self._gap(), self._begin_session)

    def finish(self) -> None:
        """What had not happened by the end of the simulation took at least until then."""
        if first := self._first_fault:
            end = self._context.duration
            if self._meter.detect_s is None:
                self._meter.detect_s = end - first.at
            if first.ends_at < end and first.target in self._avoided:
                self._meter.recovery_s = end - first.ends_at

    def metrics(self, history: History) -> Metrics:
        return self._meter.metrics() | health_metrics(history)

    def boot(self) -> None:
        before, self._driver = self._driver, self._new_driver()
        self._driver.send(Restored(before.stored()))
        for missed in before.backlog:
            if isinstance(missed, LoopSeen):  # The sessions themselves are in the store.
                self._driver.send(missed)

    def freeze(self) -> None:
        self._driver.frozen = True

    def thaw(self, paused: Paused | None) -> None:
        self._driver.thaw(paused)

    def _new_driver(self) -> SimDriver:
        settings, daemon = self._context.settings, self._context.daemon
        health = Health(settings.health, settings.loops, daemon.now)
        return SimDriver(self._engine, health, self._act, self._engine.if_tracing("health"), daemon.offset)

    def _fault(self, fault: Fault, began: bool) -> None:
        if began and self._first_fault is None:
            self._first_fault = fault
        elif not began and fault is self._first_fault:
            self._meter.recovery_s = 0.0

    def _begin_session(self, _: object) -> None:
        traffic, random = self._traffic, self._random
        # Every session takes the same draws, so that two configs meet the same sessions.
        wanted = random.choices(traffic.backends, [each.share for each in traffic.backends])[0].name
        run_type = random.choices(traffic.run_types, [each.share for each in traffic.run_types])[0]
        normal_draw, hang_draw = random.normalvariate(0, 1), random.random()
        task, loop = self._draw_task()

        backend = self._route(wanted, task)
        slow = self._faults.find("backend_slow", backend)
        hung = self._faults.find("backend_hung", backend, run_type.name)
        for fault in filter(None, (slow, hung)):
            self._faults.fired(fault.kind)
        needs = duration_s(traffic.limit, slow.rate if slow else self._rates[backend], normal_draw)
        if hang_draw < (hung.rate if hung else run_type.hang_rate):
            needs = inf
        outcome = "timeout" if needs > traffic.limit else "success"
        session = _Session(backend, run_type.name, outcome, bool(slow or hung), loop)
        self._engine.later(min(needs, traffic.limit), partial(self._end_session, session))
        self._engine.later(self._gap(), self._begin_session)

    def _draw_task(self) -> tuple[str, LoopSeen | None]:
        if not (self._traffic.loop_rate or self._traffic.loops):
            return "", None
        task, repeats = self._loops.choice(TASKS), self._loops.randint(FEWEST_REPEATS, MOST_REPEATS)
        loops = self._loops.random() < self._traffic.loop_rate
        return task, LoopSeen(task, repeats) if loops else None

    def _route(self, wanted: str, task: str) -> str:
        self._routed, self._warned = wanted, False
        if self._traffic.routing and not self._driver.frozen:
            self._driver.send(SessionWanted(wanted, task))
        if self._faults.find("backend_slow", wanted) or self._faults.find("backend_hung", wanted):
            self._meter.wanted_bad += 1
            self._meter.sent_to_bad += self._routed == wanted
        if task:
            self._measure_guidance(task)
        return self._routed

    def _measure_guidance(self, task: str) -> None:
        self._meter.on_tasks += 1
        self._meter.kept_off += self._warned
        if self._engine.now < self._looped_at.get(task, -inf) + SOON_AFTER_S:
            self._meter.after_loop += 1
            self._meter.unwarned_after_loop += not self._warned

    def _loop_seen(self, loop: LoopSeen, _: object = None) -> None:
        self._looped_at[loop.subject] = self._engine.now
        self._driver.send(loop)

    def _end_session(self, session: _Session, _: object) -> None:
        names = ("all", session.backend, session.run_type)
        self._meter.sessions.update(names)
        if session.outcome == "timeout":
            self._meter.timeouts.update(names)
        now = self._context.daemon.now
        if session.under_a_fault:
            groups = ("overall:all", f"backend:{session.backend}", f"run_type:{session.run_type}")
            self._touched_at |= dict.fromkeys(groups, now)
        self._recorded.append(ended := SessionEnded(now, session.outcome, session.backend, session.run_type))
        self._driver.send(ended)
        if session.loop:
            self._loop_seen(session.loop)

    def _act(self, decision: Record) -> None:
        match decision:
            case Route():
                self._routed = decision.backend
                self._warned = any("looped on" in line for line in decision.guidance)
            case Recall():
                self._recall(decision)
            case Avoiding():
                self._measure_recovery(decision.backends)
            case Alert():
                self._context.alerts.send("health", decision)
                if not decision.key.startswith("loop:"):
                    self._judge(decision)

    def _recall(self, recall: Recall) -> None:
        latest: set[SessionEnded] = set()
        for backend in recall.backends:
            latest.update([session for session in self._recorded if session.backend == backend][-recall.latest :])
        for session in self._recorded:
            if session.at > recall.since or session in latest:
                self._driver.send(session)

    def _measure_recovery(self, avoided: tuple[str, ...]) -> None:
        first, now = self._first_fault, self._engine.now
        if first and now >= first.ends_at and first.target in self._avoided and first.target not in avoided:
            self._meter.recovery_s = now - first.ends_at
        self._avoided = avoided

    def _judge(self, alert: Alert) -> None:
        """An alert is false if no session in its group and window ran under a fault."""
        group = alert.key.rpartition(":")[0]
        window_began = self._context.daemon.now - self._context.settings.health.window
        if self._touched_at.get(group, -inf) <= window_began:
            self._meter.false_alarms += 1
            return
        first, name = self._first_fault, group.partition(":")[2]
        if first and first.target in ("", name) and self._meter.detect_s is None:
            self._meter.detect_s = self._engine.now - first.at


def _traffic_in(world: World) -> Traffic:
    assert world.traffic
    return world.traffic


def _backends_in(world: World) -> list[str]:
    return [backend.name for backend in _traffic_in(world).backends]


def _backends_and_run_types_in(world: World) -> list[str]:
    return _backends_in(world) + [run_type.name for run_type in _traffic_in(world).run_types]


BACKENDS = Part(
    title="health check",
    world_key="traffic",
    model=_Backends,
    sections=("health", "loops"),
    faults=(FaultKind("backend_slow", _backends_in), FaultKind("backend_hung", _backends_and_run_types_in)),
    metrics=METRICS,
    invariants=(cooldown_breaches, loop_breaches),
    events_per_second=lambda scenario: 1 / _traffic_in(scenario.world).sessions.mean,
    repeating_timers=lambda world: {"health.check_interval": 1},
)
