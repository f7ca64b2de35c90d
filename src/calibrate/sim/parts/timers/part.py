"""Jobs through a tree of timers, as a part of the world."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, cycle, islice

from calibrate.errors import InputError, did_you_mean
from calibrate.history.facts import FaultBegan, FaultEnded
from calibrate.history.invariants.timers import overlong_jobs, work_after_cancel
from calibrate.history.metrics.metric import Metrics
from calibrate.history.metrics.timers import METRICS, Tally, timer_metrics
from calibrate.history.record import History
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.tree import Tree
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.engine import Engine, Steps
from calibrate.sim.kernel.faults import Faults
from calibrate.sim.kernel.part import FaultKind, Part
from calibrate.sim.parts.timers.call import Call
from calibrate.sim.parts.timers.station import Stack, Station
from calibrate.sim.parts.timers.work import Draws, Work
from calibrate.sim.schema import Fault, Scenario
from calibrate.supervision.attempts import Draining
from calibrate.text import quoted

FOR_EVER_S = 1e12
MOST_ATTEMPTS = 10_000_000
_FAULTS = {
    kind.name: kind
    for kind in (
        FaultKind("call_slow", variations={"factor": (2, 50), "rate": (0.3,)}),
        FaultKind("call_hung", variations={"rate": (0.3,)}),
        FaultKind("call_fails", variations={"rate": (0.5,), "retry_after": ("20s", "5m")}),
        FaultKind("keep_alives", variations={"rate": (0.3,), "every": ("1s", "5m")}),
        FaultKind("loop_blocked"),
        FaultKind("rollout", lasts=0),
    )
}


class Jobs:
    """One simulation of a scenario's jobs.

    Jobs arrive for its duration, and each is then followed to its end: only so can a job that never ends be told from
    one that is still at work. They share nothing with the other parts, so they have an engine of their own for that.
    """

    cells = 1

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._faults = [_FAULTS[fault.kind].timed(fault) for fault in scenario.faults if fault.kind in _FAULTS]
        self.tallies: dict[str, Tally] = {}
        self._span_s = 0.0  # For which jobs arrived.

    def start(self, context: Context) -> None:
        self._engine, self._tree = context.engine, LoadedTree.declared(context.settings.timers)
        for _, cause in misfits(self._scenario, self._tree):
            raise InputError(f"{self._scenario.source or self._scenario.name}: {cause}")

    def finish(self) -> None:
        engine = Engine(self._engine.seed, self._engine.tracing)
        self.run(self._tree, engine)
        self._engine.entries += [entry for entry in engine.entries if not isinstance(entry[2], FaultBegan | FaultEnded)]

    def metrics(self, history: History) -> Metrics:
        return timer_metrics(self.tallies, self._faults)

    def run(self, tree: LoadedTree, engine: Engine) -> Mapping[str, Tally]:
        self._stack = stack = Stack(engine, Faults(engine, self._faults), Draws(tree, engine.stream("redraws")))
        stack.stations |= {name: Station(stack, tree, name) for name in tree}
        self.tallies = {name: station.tally for name, station in stack.stations.items()}
        stack.faults.watch(["loop_blocked"], self._blocked)
        stack.faults.watch(["rollout"], self._rollout)
        for root in tree.roots:
            engine.process(self._arrivals(stack.stations[root], self._work(tree, root)))
        engine.run(until=FOR_EVER_S)

        given_up_at = max(stack.last_end, self._span_s)
        for station in stack.stations.values():
            for attempt in station.running:
                attempt.count_until(given_up_at)
            for call in list(station.tally.unfinished):
                call.end("never ended", given_up_at)
            station.tally.span_s = self._span_s
        return self.tallies

    def _work(self, tree: LoadedTree, root: str) -> Iterator[Work]:
        """Seeds that follow one another go on through the recorded jobs, so that together they meet each as often."""
        engine = self._stack.engine
        recorded: Sequence[Work] = self._scenario.recorded_jobs.get(root, ())
        if recorded:
            start = engine.seed * (self._scenario.most_jobs or len(recorded)) % len(recorded)
            return islice(cycle(recorded), start, None)
        draws = Draws(tree, engine.stream(f"work/{root}"))
        return (draws.work(root) for _ in count())

    def _arrivals(self, station: Station, works: Iterator[Work]) -> Steps:
        engine, scenario = self._stack.engine, self._scenario
        assert scenario.world.jobs
        gap = scenario.world.jobs.sampler(engine.stream(f"jobs/{station.name}"))
        own_timers = [name for name, other in self._stack.stations.items() if station.name in other.lineage]
        yield engine.timeout(0)  # This comes after the faults that begin at 0.
        for number, work in enumerate(islice(works, scenario.most_jobs), 1):
            Call(station, work, None, number).begin()
            attempts = sum(self.tallies[name].attempts for name in own_timers)
            if attempts > MOST_ATTEMPTS:
                raise InputError(
                    f"{scenario.source or scenario.name}: its jobs make over the limit of {MOST_ATTEMPTS:,} attempts; "
                    "use fewer jobs or less time"
                )
            yield engine.later(gap())
            self._span_s = max(self._span_s, min(engine.now, scenario.duration))
            if engine.now >= scenario.duration or attempts > scenario.most_attempts:
                return

    def _blocked(self, fault: Fault, began: bool) -> None:
        for station in self._stack.stations.values():
            for life in [attempt.life for attempt in station.running if attempt.life]:
                life.check_heartbeat()

    def _rollout(self, fault: Fault, began: bool) -> None:
        for station in self._stack.stations.values() if began else ():
            if station.timer.traits.starts_at_a_rollout and fault.target in ("", *station.relatives):
                for attempt in list(station.running):
                    self._stack.faults.fired("rollout")
                    attempt.call.driver.send(Draining())


def misfits(scenario: Scenario, tree: Tree) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """What the scenario says of timers that this tree lacks, each with its place."""
    if not tree:
        yield ("world", "jobs"), "its jobs need timers, and the config declares none; add [timers] to either"
        return
    for number, fault in enumerate(scenario.faults):
        if fault.kind in _FAULTS and fault.target and fault.target not in tree:
            yield ("faults", number, "target"), _unknown(fault.target, tree)
        elif fault.kind == "rollout":
            reached = [*tree.lineage(fault.target), *tree.within(fault.target)] if fault.target else tree
            if not any(tree[name].traits.starts_at_a_rollout for name in reached):
                yield ("faults", number, "kind"), "a rollout needs a timer of the kind grace"
    for metric in scenario.expect:
        kind, _, name = metric.partition(":")
        if kind in METRICS and name not in tree:
            yield ("expect", metric), _unknown(name, tree)


def _unknown(name: str, tree: Tree) -> str:
    return f"no timer is called {quoted(name)}{did_you_mean(name, tree)}"


def _events_per_second(scenario: Scenario) -> float:
    assert scenario.world.jobs
    return 20 / scenario.world.jobs.mean


JOBS = Part(
    title="your own timers",
    world_key="jobs",
    model=Jobs,
    also_reads=("timers",),
    faults=tuple(_FAULTS.values()),
    metrics=METRICS,
    invariants=(work_after_cancel, overlong_jobs),
    events_per_second=_events_per_second,
)
