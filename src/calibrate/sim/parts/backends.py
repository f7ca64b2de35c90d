"""Sessions on backends, under the health check. A slow session would end after its limit; a hung one never would."""

from collections import deque
from functools import partial
from math import exp, inf
from statistics import NormalDist

from calibrate.history.invariants.backends import cooldown_breaches
from calibrate.history.metrics.backends import METRICS, TrafficMeter, health_metrics
from calibrate.history.metrics.metric import Metrics
from calibrate.history.record import History
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import Host
from calibrate.sim.kernel.part import FaultKind, Part
from calibrate.sim.scenario.schema import Fault, Scenario, Traffic, World
from calibrate.supervision.events import Alert, Paused, Record
from calibrate.supervision.health import Avoiding, Cooling, Health, Route, SessionWanted
from calibrate.supervision.rates import SessionEnded

SIGMA = 0.6  # Two public sets of runs give 0.56 and 0.63.


def duration_s(limit: float, timeout_rate: float, normal_draw: float) -> float:
    """A lognormal duration, scaled so that it passes the limit at this rate."""
    rate = min(max(timeout_rate, 1e-12), 1 - 1e-12)
    return limit * exp(SIGMA * (normal_draw - NormalDist().inv_cdf(1 - rate)))


class _Backends:
    cells = 1

    def __init__(self, scenario: Scenario) -> None:
        self._traffic = _traffic_in(scenario.world)

    def start(self, context: Context) -> None:
        traffic = self._traffic
        self._context, self._engine, self._faults = context, context.engine, context.faults
        self._random = context.engine.stream("sessions")
        self._gap = traffic.sessions.sampler(context.engine.stream("sessions/gaps"))
        self._rates = {backend.name: backend.timeout_rate for backend in traffic.backends}
        self._meter = TrafficMeter()
        self._began: list[Fault] = []
        self._routed = ""
        # The supervisor's store.
        self._ended: deque[SessionEnded] = deque()
        self._cooling: dict[str, Cooling] = {}
        self._avoiding = Avoiding(())
        self.boot()
        context.daemon.add(self)
        context.faults.watch(["backend_slow", "backend_hung"], self._fault)
        self._engine.later(self._gap(), self._start)

    def boot(self) -> None:
        settings, daemon = self._context.settings, self._context.daemon
        health = Health(settings.health, settings.loops, daemon.now)
        for record in (*self._ended, *self._cooling.values(), self._avoiding):
            health.handle(record, daemon.now)
        self._host = Host(self._engine, "health", health, self._act, daemon.offset)

    def freeze(self) -> None:
        self._host.frozen = True

    def thaw(self, paused: Paused | None) -> None:
        self._host.thaw(paused)

    def finish(self) -> None:
        """What had not happened by the end of the run took at least until then."""
        if self._began:
            first, end = self._began[0], self._context.duration
            if self._meter.detect_s is None:
                self._meter.detect_s = end - first.at
            if first.ends_at < end and first.target in self._avoiding.backends:
                self._meter.recovery_s = end - first.ends_at

    def metrics(self, history: History) -> Metrics:
        return self._meter.metrics() | health_metrics(history)

    def _fault(self, fault: Fault, began: bool) -> None:
        if began:
            self._began.append(fault)
        elif fault is self._began[0]:
            self._meter.recovery_s = 0.0

    def _start(self, _: object) -> None:
        traffic, random = self._traffic, self._random
        # Every session takes the same draws, so that two configs meet the same sessions.
        wanted = random.choices(traffic.backends, [each.share for each in traffic.backends])[0].name
        run_type = random.choices(traffic.run_types, [each.share for each in traffic.run_types])[0]
        normal_draw, hang_draw = random.normalvariate(0, 1), random.random()
        self._routed = wanted
        if traffic.routing and not self._host.frozen:
            self._host.tell(SessionWanted(wanted))
        backend = self._routed
        if self._faults.find("backend_slow", wanted) or self._faults.find("backend_hung", wanted):
            self._meter.wanted_bad += 1
            self._meter.sent_to_bad += backend == wanted
        slow = self._faults.find("backend_slow", backend)
        hung = self._faults.find("backend_hung", backend, run_type.name)
        for fault in filter(None, (slow, hung)):
            self._faults.fired(fault.kind)
        needs = duration_s(traffic.limit, slow.rate if slow else self._rates[backend], normal_draw)
        if hang_draw < (hung.rate if hung else run_type.hang_rate):
            needs = inf
        outcome = "timeout" if needs > traffic.limit else "success"
        self._engine.later(min(needs, traffic.limit), partial(self._end, outcome, backend, run_type.name))
        self._engine.later(self._gap(), self._start)

    def _end(self, outcome: str, backend: str, run_type: str, _: object) -> None:
        self._meter.sessions.update(names := ("all", backend, run_type))
        if outcome == "timeout":
            self._meter.timeouts.update(names)
        self._ended.append(session := SessionEnded(self._context.daemon.now, outcome, backend, run_type))
        while self._ended[0].at < session.at - self._context.settings.health.window:
            self._ended.popleft()
        self._host.tell(session)

    def _act(self, decision: Record) -> None:
        match decision:
            case Route():
                self._routed = decision.backend
            case Cooling():
                self._cooling[decision.key] = decision
            case Avoiding():
                returned = set(self._avoiding.backends) - set(decision.backends)
                self._avoiding = decision
                if self._began and self._began[0].target in returned and self._engine.now >= self._began[0].ends_at:
                    self._meter.recovery_s = self._engine.now - self._began[0].ends_at
            case Alert():
                self._context.alerts.send("health", decision, recorded=self._host.recording)
                self._judge(decision)

    def _judge(self, alert: Alert) -> None:
        """A fault in one group raises the rates of the others too, so only alerts before any fault count as false."""
        if not self._began:
            self._meter.false_alarms += 1
        elif self._meter.detect_s is None and f":{self._began[0].target}:" in alert.key + "::":
            self._meter.detect_s = self._engine.now - self._began[0].at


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
    sections=("health",),
    also_reads=("loops",),
    faults=(FaultKind("backend_slow", _backends_in), FaultKind("backend_hung", _backends_and_run_types_in)),
    metrics=METRICS,
    invariants=(cooldown_breaches,),
    events_per_second=lambda scenario: 1 / _traffic_in(scenario.world).sessions.mean,
    repeating_timers=lambda world: {"health.check_interval": 1},
)
