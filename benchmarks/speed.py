"""The cost of simulation in bare SimPy timeouts, its memory, and how long the commands take."""

import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from statistics import median

import simpy

from benchmarks.common import CALIBRATE, cost_of, publish, table
from calibrate.config import Settings
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.simulate import simulate

TIMEOUTS = 300_000


def cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def bare_timeouts() -> None:
    def ticking() -> Iterator[simpy.Event]:
        for _ in range(TIMEOUTS):
            yield environment.timeout(1)

    environment = simpy.Environment()
    environment.process(ticking())
    environment.run()


def reference(agents: int, days: int) -> Callable[[], object]:
    scenario = scenario_from({"duration": f"{days}d", "world": {"agents": agents}})
    return lambda: simulate(scenario, Settings(), 0)


def timeouts_per_agent_day(agents: int, days: int) -> float:
    """Each measurement has a yardstick of its own right beside it, since a shared machine changes speed."""
    return median(cpu_s(reference(agents, days)) / agents / days / (cpu_s(bare_timeouts) / TIMEOUTS) for _ in range(5))


def peak_kb(days: int) -> float:
    run = reference(8, days)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1024


def main() -> None:
    costs = {agents: timeouts_per_agent_day(agents, days) for agents, days in ((8, 40), (100, 4), (1000, 1))}
    memory = {days: peak_kb(days) for days in (10, 30, 100)}
    bare, ours = (
        cost_of(command, 15).seconds for command in ([sys.executable, "-c", "import typer"], [*CALIBRATE, "--help"])
    )
    commands = [
        (
            "`calibrate check scenarios/fleet.toml`",
            f"{cost_of([*CALIBRATE, 'check', 'scenarios/fleet.toml']).seconds:.1f} s",
            "about 5 s",
        ),
        (
            "`pytest scenarios/`",
            f"{cost_of([sys.executable, '-m', 'pytest', 'scenarios/']).seconds:.0f} s",
            "about 30 s",
        ),
        ("`calibrate --help`, against Python importing Typer", f"{ours / bare:.1f} times", "4 times"),
    ]
    publish(
        "speed",
        "Speed",
        "## Simulation",
        "The CPU time of one agent-day in the reference world (a scenario with no keys, on the defaults), counted in "
        "bare SimPy timeouts that are timed beside it: the median of five. The targets are at most 5,000, and within "
        "1.5 times from 8 to 1,000 agents.",
        table(
            ("Agents", "Timeouts for each agent-day", "Against 8 agents"),
            [(f"{n:,}", f"{c:,.0f}", f"{c / costs[8]:.2f}") for n, c in costs.items()],
        ),
        "Peak memory of 8 agents with no timeline, as `tracemalloc` sees it:",
        table(
            ("Simulated days", "Peak", "Ratio"),
            [(days, f"{kb:,.0f} kB", f"{kb / memory[10]:.2f}") for days, kb in memory.items()],
        ),
        "## Commands",
        table(("Command", "Best of several runs", "Aim"), commands),
    )


if __name__ == "__main__":
    main()
