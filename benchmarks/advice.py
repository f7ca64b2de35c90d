"""Whether advice is safe, and whether it is wasteful, in worlds that it was not tuned on and on real logs."""

import numpy as np

from benchmarks import deadline_study, gate_study
from benchmarks.agreement_study import errors_after_advice
from benchmarks.common import public_logs, publish, table
from calibrate.advice.gate.hold import grouped, worst_hold
from calibrate.advice.gate.safe_range import Pauses
from calibrate.advice.sessions import in_order
from calibrate.evidence.recorded_runs import recorded_runs
from calibrate.logs.reader import read_logs
from calibrate.logs.tables import Session
from calibrate.model.durations import spoken
from calibrate.sim.sweep import executor_for
from calibrate.text import percent

# The constants of the advice were tuned on seeds below 2,000, and never on these.
GATE_SEEDS, DEADLINE_SEEDS, AGREEMENT_SEEDS = range(20_000, 20_420), range(20_000, 20_600), range(20_000, 20_060)


def real_gates() -> str:
    every = read_logs([public_logs() / "checkins/entire.csv"]).checkins
    is_earlier = every.time < np.median(every.time)
    earlier, later = every[is_earlier], every[~is_earlier].attended()
    gates = {
        rule: gate_study.advised(earlier, gate_study.with_gate(start)).gate.timeout
        for rule, start in gate_study.STARTS.items()
    }
    rows = [
        (rule, spoken(gate), spoken(worst_hold(grouped(later), gate, 300)), percent(Pauses.of(later).left_open(gate)))
        for rule, gate in (gates | gate_study.FIXED).items()
    ]
    return table(("Rule", "Gate", "p95 hold (5 min allowed)", "Gaps of up to 3 min left open"), rows)


def real_deadlines() -> str:
    data = public_logs()
    runs = recorded_runs(read_logs([data / "tool-calls/entire.jsonl.gz"]).tool_calls)
    turns = [turn for run in sorted(runs, key=lambda run: run.started or 0) for turn in run.turns]
    evals = read_logs([data / "sessions/gptme-evals.csv"]).sessions
    series = {
        "mini-swe-agent's runs": in_order(read_logs([data / "sessions/gemini-swebench.csv"]).sessions),
        "gptme's runs on gpt-4o": in_order([each for each in evals if each.backend == "openai/gpt-4o"]),
        "Entire's turns": [Session("success", duration_s=turn.active_s) for turn in turns],
    }
    rows = []
    for name, sessions in series.items():
        timed = [each for each in sessions if each.duration_s]
        earlier, later = timed[: len(timed) // 2], timed[len(timed) // 2 :]
        finished = np.array([each.duration_s for each in later if each.outcome != "timeout"])
        limits = [rule(earlier, None) for rule in deadline_study.RULES.values()]
        cells = [f"{spoken(limit)} cuts {percent(float((finished >= limit).mean()))}" for limit in limits]
        rows.append((name, f"{len(earlier):,}", *cells))
    return table(("Log", "Fitted on", *deadline_study.RULES), rows)


def main() -> None:
    real = real_gates(), real_deadlines()
    with executor_for() as executor:
        spread = executor.map if executor else map
        deadlines = list(spread(deadline_study.study, DEADLINE_SEEDS))
        gates = list(filter(None, spread(gate_study.study, GATE_SEEDS)))
        errors = list(spread(errors_after_advice, AGREEMENT_SEEDS))
    publish(
        "advice",
        "Is the advice safe, and is it wasteful?",
        "The worlds are synthetic, so the right answer is known. The constants of the advice were tuned on worlds "
        "from the same generators, with seeds under 2,000, and on the public logs. The worlds here have seeds from "
        "20,000. So they are new worlds of known kinds, and a kind that we did not think of may do worse.",
        "## Deadlines",
        f"Each of {len(deadlines)} worlds logs 500 to 5,000 runs. With hangs, 0.5 to 10% of runs never end, under a "
        "deadline of 1.5 to 10 times the need. Killed by hand, they are logged as failures hours later. Cut off, the "
        "deadline is at the 60th to 95th percentile. With drift, the last 40% of runs take three times as long, or a "
        "third. A stable world is one that is not cut off and does not drift.",
        "The need is the true p99 of healthy runs. Each cell has the share of first answers that were safe, the share "
        "that were safe and within three times the need, and the median in multiples of the need.",
        deadline_study.first_answers(deadlines),
        "Each round then logs fresh runs under the last answer.",
        deadline_study.over_rounds(deadlines),
        "Twice the p99 is as safe as the advice in a stable world, and more often within three times the need. The "
        "advice is tighter, and leaves a good value alone. Twice the longest escapes a cut-off most surely, as it "
        "always doubles. Where the advice does not escape, there are mostly two humps and the deadline lies between "
        "them, so the slow hump looks like hangs. It then says that it is in doubt, if some runs finish just under "
        "the deadline.",
        "## Gates",
        f"Each of {len(gates)} fleets has 1 to 5 agents, a typical gap of 1 to 30 minutes, and 40 to 1,000 check-ins "
        f"for each agent. A gate is safe if the p95 hold is within 5 minutes at every agent, over {gate_study.FRESH:,} "
        "fresh check-ins each. The backup path is replayed on those too. Pauses are scored in the fleets with "
        "conversations. Few are left open if that is at most twice the share of the best safe gate plus two points, "
        "or no more than under a safe gate that was already set.",
        gate_study.results(gates),
        "A log of a few hundred check-ins cannot give both goals at once: the margin that makes a gate safe is what "
        "leaves pauses open. The margins favour safety.",
        "## Agreement with the check",
        f"In {len(errors)} worlds with check-ins and runs, the advice was written over an old config, and checked on "
        f"the same logs against it. It passed in **{errors.count([])}**.",
        *(f"- {message}" for messages in errors for message in messages),
        "## On real logs",
        "Fitted on the earlier half and judged on the later ([credits](../docs/figures.md#public-logs)). The "
        "check-ins are Entire's. A deadline is scored on the later runs that finished, of which it may cut 1%.",
        *real,
    )


if __name__ == "__main__":
    main()
