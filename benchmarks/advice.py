"""Whether advice holds on traffic that it has not seen, beside two rules of thumb."""

from collections.abc import Callable, Sequence
from random import Random
from statistics import median

import numpy as np

from benchmarks.common import public_logs, publish, table
from benchmarks.fleets import fleet
from calibrate.advice.gate.advise import advise_gate
from calibrate.advice.gate.hold import Holds, grouped, worst_group
from calibrate.advice.gate.scenarios import observed_scenarios
from calibrate.advice.limits.deadlines import in_order, sample_of
from calibrate.advice.limits.fit import Sample, advise_limit
from calibrate.advice.recorded_runs import recorded_runs
from calibrate.config.keys import DEFAULTS, with_values
from calibrate.logs.checkins import Checkins, Floats
from calibrate.logs.reader import read_logs
from calibrate.sim.sweep import executor_for
from calibrate.sim.trial import run_trial
from calibrate.text import percent

FLEETS = 400
RULES = ("calibrate suggest", "fixed 120 s", "p95 plus 15%")
MAX_WAIT, MAX_BACKUP_WAIT, MAX_CUT_OFF = 300, 600, 0.01
Judged = tuple[float, float, float]  # The gate, the p95 hold, and the p95 wait with wakeups dead.


def judge_gates(logged: Checkins, fresh: Checkins) -> list[Judged] | None:
    advice = {each.key: each.value for each in advise_gate(logged, DEFAULTS).advice}
    ours = {key: advice[key] for key in ("gate.timeout", "watchdog.reminder_interval")}
    if None in ours.values():
        return None
    judged = []
    for values in (ours, {"gate.timeout": 120.0}, {"gate.timeout": 1.15 * np.quantile(logged.attended().gaps, 0.95)}):
        gate = float(values["gate.timeout"])
        worst = worst_group(grouped(fresh.attended()), gate, MAX_WAIT)
        trial = run_trial(observed_scenarios(worst, None, 2)[1], with_values(DEFAULTS, values), [1000, 1001])
        judged.append((gate, Holds(worst, gate).quantile(), trial.metrics["task_wait_p95_s"] or 0))
    return judged


def study_gate(seed: int) -> tuple[str, list[Judged] | None]:
    each, random = fleet(seed), Random(seed)
    return each.family, judge_gates(each.checkins(random, each.logged), each.checkins(random, 5000))


def judge_limits(logged: Sample, fresh: Floats) -> tuple[str, list[tuple[float, float]]]:
    """The status of the advice, and for each rule its limit and the share of fresh runs that this cuts off."""
    advice = advise_limit("limit", logged, MAX_CUT_OFF, "")
    limits = [advice.value or np.inf, 120, 1.15 * np.quantile(logged.values, 0.95)]
    return advice.status, [(limit, float((fresh > limit).mean())) for limit in limits]


def study_deadline(seed: int) -> tuple[str, list[tuple[float, float]]]:
    random = np.random.default_rng(seed)
    scale, shape, count = np.exp(random.uniform(3, 7)), random.uniform(0.3, 1), int(np.exp(random.uniform(5, 8.5)))
    draw: Callable[[int], Floats] = [
        lambda n: scale * random.lognormal(0, shape, n),
        lambda n: scale * random.weibull(1 / shape, n),
        lambda n: scale * random.lognormal(0, 0.4, n) * np.where(random.random(n) < 0.05, 6, 1),
    ][seed % 3]
    return judge_limits(Sample.complete(draw(count).tolist(), "run"), draw(50_000))


def met(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({percent(sum(flags) / len(flags))})"


def real_logs() -> tuple[str, str]:
    data = public_logs()
    every = read_logs([data / "checkins/entire.csv"]).checkins
    is_earlier = every.time < np.median(every.time)
    halves = [
        Checkins(every.time[half], every.agent[half], every.glance[half], every.names)
        for half in (is_earlier, ~is_earlier)
    ]
    gates = [
        (
            rule,
            *(f"{value:,.0f} s" for value in each),
            "yes" if each[1] <= MAX_WAIT and each[2] <= MAX_BACKUP_WAIT else "no",
        )
        for rule, each in zip(RULES, judge_gates(*halves) or [], strict=True)
    ]
    runs = sorted(
        recorded_runs(read_logs([data / "tool-calls/entire.jsonl.gz"]).tool_calls), key=lambda run: run.started or 0
    )
    turns = [turn for run in runs for turn in run.turns]
    series = {
        "session.deadline, mini-swe-agent": sample_of(
            in_order(read_logs([data / "sessions/gemini-swebench.csv"]).sessions)
        ).values,
        "session.idle_warning, Entire": np.array([max(step.silence_s for step in turn.steps) for turn in turns]),
        "turn.deadline, Entire": np.array([turn.active_s for turn in turns]),
    }
    limits = []
    for name, values in series.items():
        earlier, later = np.array_split(values, 2)
        status, judged = judge_limits(Sample.complete(earlier.tolist(), "run"), later)
        limits.append((name, status, *(f"{limit:,.0f} s cuts {percent(share)}" for limit, share in judged)))
    header = ("Rule", "Gate", "p95 hold", "p95 wait, wakeups dead", "Both objectives met")
    return table(header, gates), table(("Limit and log", "Status", *RULES), limits)


def main() -> None:
    real = real_logs()
    with executor_for() as executor:
        spread = executor.map if executor else map
        gates = [(family, judged) for family, judged in spread(study_gate, range(FLEETS)) if judged]
        deadlines = list(spread(study_deadline, range(FLEETS)))
    gate_rows = []
    for family in (*dict.fromkeys(sorted(family for family, _ in gates)), "all"):
        by_rule = list(zip(*(judged for each, judged in gates if family in (each, "all")), strict=True))
        gate_rows.append(
            [family, *(met([h <= MAX_WAIT and w <= MAX_BACKUP_WAIT for _, h, w in rule]) for rule in by_rule)]
        )
    gate_rows.append(["median gate", *(f"{median(gate for gate, _, _ in rule):,.0f} s" for rule in by_rule)])
    gate_rows.append(["gates under 60 s", *(met([gate < 60 for gate, _, _ in rule]) for rule in by_rule)])
    deadline_rows = [
        [
            status,
            *(
                met([judged[rule][1] <= MAX_CUT_OFF for each, judged in deadlines if each == status])
                for rule in range(3)
            ),
        ]
        for status in ("measured", "lower_bound")
    ]
    publish(
        "advice",
        "Does the advice hold?",
        "## The gate and the reminder, on synthetic fleets",
        f"Each of {FLEETS} seeded fleets has 1 to 5 agents, a typical gap from 1 to 30 minutes, and 20 to 1,000 "
        f"logged check-ins for each agent. Advice gave a value for {len(gates)}. It is judged on 5,000 fresh "
        "check-ins for each agent, at the worst agent: the p95 hold must be within 5 minutes, and in simulation the "
        "p95 wait with wakeups dead "
        'within 10. The baselines keep the default reminder, and "p95 plus 15%" is taken over the logged gaps.',
        table(("Habit", *RULES), gate_rows),
        "A short gate meets both objectives easily, and pays in interrupted conversations. The last two rows show how "
        "far the advice goes that way; where it goes below the pauses in conversations, it states that cost.",
        "## The deadline, on synthetic fleets",
        f"Each of {FLEETS} fleets logs 150 to 5,000 lognormal, Weibull or two-humped durations. A limit holds if it "
        "cuts off at most 1% of 50,000 fresh runs.",
        table(("Status of the advice", *RULES), deadline_rows),
        "## On real logs",
        "Fitted on the earlier half and judged on the later ([credits](../docs/figures.md#public-logs)). The "
        "check-ins are Entire's.",
        *real,
    )


if __name__ == "__main__":
    main()
