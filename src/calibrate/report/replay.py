"""The report of `calibrate replay`, and the message of a failed scenario."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from calibrate.check.explain import Causes
from calibrate.config.durations import spoken
from calibrate.config.keys import differences, shown
from calibrate.history.metrics.metric import spoken_metric
from calibrate.history.record import History, digest
from calibrate.report.document import Block, Bullets, Heading, Lines, Report, Table, Text, as_text
from calibrate.report.timeline import lines_of, longest_wait, of_actor, telling_lines
from calibrate.sim.parts.catalog import METRICS
from calibrate.sim.trial import Trial
from calibrate.text import counted, percent


def replay_command(source: str, seed: int, options: Sequence[str]) -> str:
    return shlex.join(["calibrate", "replay", source, *options, "--seed", str(seed)])


def failure_message(trial: Trial, history: History, command: str | None) -> str:
    """`history` is that of the trial's telling seed."""
    blocks: list[Block] = [Text(trial.scenario.title or trial.scenario.name), *_failure(trial, history)]
    if command:
        blocks += [Heading("Replay it"), Lines([command])]
    return as_text(blocks)


def _failure(trial: Trial, history: History) -> Iterator[Block]:
    first, seeds = trial.misses[0], len(trial.by_seed)
    yield Heading("Missed" + (f", as the mean of {seeds} seeds" if seeds > 1 else ""))
    yield Bullets(
        [f"{miss}" + (f" ({METRICS[miss.metric].meaning})" if miss.metric in METRICS else "") for miss in trial.misses]
    )
    if changed := differences(trial.settings):
        yield Heading("Settings that are not the defaults")
        yield Bullets([f"{key} = {shown(key, value)}" for key, value in changed.items()])
    yield Heading(
        f"What happened in seed {first.worst_seed}, where it is {spoken_metric(first.metric, first.worst_value)}"
    )
    yield Lines(telling_lines(history, first.metric))


def replay_report(
    trial: Trial,
    history: History,
    *,
    agent: str | None,
    most_lines: int,
    waiting: Mapping[str, float] | None,
    causes: Causes | None,
) -> Report:
    verdict = "fail" if trial.misses else "pass"
    seed, fingerprint = trial.telling_seed, digest(history.entries)
    seeds = f"the mean of {len(trial.by_seed)} seeds" if len(trial.by_seed) > 1 else f"seed {seed}"
    blocks: list[Block] = [*_timeline(history, seed, agent, most_lines), Heading(f"Metrics, for {seeds}")]
    blocks.append(_metrics_table(trial))
    if trial.misses:
        blocks += _failure(trial, history)
    data = {
        "verdict": verdict,
        "digest": fingerprint,
        "metrics": trial.metrics,
        "scenario": trial.scenario.name,
        "seed": seed,
        "seeds": len(trial.by_seed),
        "expectations": [
            {"metric": each.metric, "min": each.low, "max": each.high, "value": each.value, "met": each.met}
            for each in trial.outcomes
        ],
    }
    if waiting is not None:
        blocks += _explanation(waiting, causes, seed)
        data["explain"] = {"waiting_s": dict(waiting), "causes": causes.sets if causes else {}}
    unjudged = "" if trial.outcomes else ", but the scenario has no [expect], so nothing was judged"
    blocks.append(Text(f"{verdict.upper()}{unjudged}. The digest of seed {seed} is {fingerprint}."))
    title = f"{trial.scenario.name}: {trial.scenario.title}" if trial.scenario.title else trial.scenario.name
    return Report(f"{title} ({spoken(history.duration)})", blocks, data)


def _metrics_table(trial: Trial) -> Table:
    """The metrics with an expectation, and then every other that has a value."""
    expected = {outcome.metric: outcome for outcome in trial.outcomes}
    rows = []
    for name, outcome in expected.items():
        result = "met" if outcome.met else "MISSED"
        rows.append((name, spoken_metric(name, trial.metrics.get(name)), outcome.wanted, result))
    for name, value in trial.metrics.items():
        if name not in expected and value is not None:
            rows.append((name, spoken_metric(name, value), "", ""))
    return Table(("metric", "value", "expected", ""), rows)


def _timeline(history: History, seed: int, agent: str | None, most_lines: int) -> Iterator[Block]:
    whose = f", for {agent}" if agent else ""
    if agent is None and most_lines and (wait := longest_wait(history)):
        agent = wait.agent
        whose = f", for {agent}, whose task waited longest"
    lines = lines_of(of_actor(history, agent))
    if most_lines and len(lines) > most_lines:
        lines[most_lines:] = [f"      ...  {counted(len(lines) - most_lines, 'more line')}; --lines 0 shows all"]
    yield Heading(f"Timeline of seed {seed}{whose}")
    yield Lines(lines or ["nothing of note happened"])


def _explanation(waiting: Mapping[str, float], causes: Causes | None, seed: int) -> Iterator[Block]:
    if waiting:
        total = sum(waiting.values())
        yield Heading(f"Where the waiting went in seed {seed}, summed over tasks")
        yield Table(("time", "share", "cause"), [(spoken(s), percent(s / total), why) for why, s in waiting.items()])
    if causes is None:
        yield Text("Every expectation is met, so there is no failure to explain.")
        return
    for metric, sets in causes.sets.items():
        yield Heading(f"Each of these alone is enough to miss {metric}, and no part of it is")
        found = [" + ".join(factors) or "the world itself, on the defaults and with no fault" for factors in sets]
        yield Bullets(found or ["none was found"])
    if causes.searched_up_to < causes.factors:
        yield Text(f"Only sets of up to {causes.searched_up_to} of the {causes.factors} factors were tried.")
