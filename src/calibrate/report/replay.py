"""The report of `calibrate replay`, and the message of a failed scenario."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from calibrate.history.metrics.metric import spoken_metric
from calibrate.history.record import History, digest
from calibrate.model.durations import spoken
from calibrate.model.keys import DEFAULTS, differences, shown
from calibrate.report.document import Block, Bullets, Decisions, Heading, Lines, Report, Table, Text, as_text
from calibrate.report.timeline import lines_of, longest_wait, of_actor, telling_lines
from calibrate.search.explain import Causes
from calibrate.sim.parts.catalog import METRICS
from calibrate.sim.trial import Trial
from calibrate.text import counted, percent

USUAL_LINES = 25


def replay_command(source: str, seed: int, options: Sequence[str]) -> str:
    return shlex.join(["calibrate", "replay", source, *options, "--seed", str(seed)])


def failure_message(trial: Trial, history: History, command: str | None) -> str:
    """`history` is that of the trial's telling seed."""
    blocks: list[Block] = [Text(trial.scenario.title or trial.scenario.name), *_failure(trial, history)]
    if command:
        blocks += [Heading("Replay it"), Lines([command])]
    return as_text(blocks)


def _failure(trial: Trial, history: History) -> Iterator[Block]:
    seeds = len(trial.by_seed)
    yield Heading("Missed" + (f", as the mean of {seeds} seeds" if seeds > 1 else ""))
    yield Bullets([f"{miss} ({_meaning(miss.metric)})".removesuffix(" ()") for miss in trial.misses])
    yield from _changed_settings(trial)
    yield from _telling_moment(trial, history)


def _changed_settings(trial: Trial) -> Iterator[Block]:
    if changed := differences(trial.settings, trial.scenario.on_its_timers(DEFAULTS)):
        yield Heading(
            "Settings that are not the defaults" + (", or its own timers" if trial.scenario.own_timers else "")
        )
        yield Bullets([f"{key} = {shown(key, value)}" for key, value in changed.items()])


def _telling_moment(trial: Trial, history: History) -> Iterator[Block]:
    first = trial.misses[0]
    worst = spoken_metric(first.metric, first.worst_value)
    yield Heading(f"Timeline of seed {first.worst_seed}, in which {first.metric} is {worst}")
    yield Lines(telling_lines(history, first.metric))


def replay_report(
    trial: Trial,
    history: History,
    *,
    agent: str | None,
    most_lines: int | None,
    waiting: Mapping[str, float] | None,
    causes: Causes | None,
) -> Report:
    verdict = "fail" if trial.misses else "pass"
    seed, fingerprint = trial.telling_seed, digest(history.entries)
    seeds = f"the mean of {len(trial.by_seed)} seeds" if len(trial.by_seed) > 1 else f"seed {seed}"
    blocks: list[Block] = [Decisions(list(_summary(trial, waiting, causes)))]
    if trial.misses and agent is None and most_lines is None:
        blocks += _telling_moment(trial, history)
    else:
        blocks += _timeline(history, seed, agent, USUAL_LINES if most_lines is None else most_lines)
    if waiting:
        blocks += _waiting(waiting, seed)
    blocks += [Heading(f"Metrics, for {seeds}"), _metrics_table(trial), *_changed_settings(trial)]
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
        data["explain"] = {"waiting_s": dict(waiting), "causes": causes.sets if causes else {}}
    blocks.append(Text(f"The digest of seed {seed} is {fingerprint}."))
    title = f"{trial.scenario.name}: {trial.scenario.title}" if trial.scenario.title else trial.scenario.name
    return Report(f"{verdict.upper()} {title} ({spoken(history.duration)})", blocks, data)


def _summary(
    trial: Trial, waiting: Mapping[str, float] | None, causes: Causes | None
) -> Iterator[tuple[str, str, str]]:
    if not trial.outcomes:
        yield "NOTE", "the scenario has no [expect], so nothing was judged", ""
    for outcome in trial.misses or trial.outcomes:
        yield "MET" if outcome.met else "MISSED", str(outcome), _meaning(outcome.metric)
    for metric, sets in causes.sets.items() if causes else ():
        for factors in sets:
            settings = "these timers" if trial.scenario.world.jobs else "the defaults"
            cause = " + ".join(factors) or f"the world itself, on {settings} and with no fault"
            yield "CAUSE", cause, f"enough alone to miss {metric}, and no part of it is"
        if not sets:
            yield "CAUSE", f"none was found for {metric}", ""
    if causes and causes.searched_up_to < causes.factors:
        yield "NOTE", f"only sets of up to {causes.searched_up_to} of the {causes.factors} factors were tried", ""
    if waiting is not None and not trial.misses:
        yield "NOTE", "there is no failure to explain", ""


def _meaning(metric: str) -> str:
    kind = metric.partition(":")[0]
    return METRICS[kind].meaning if kind in METRICS else ""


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


def _waiting(waiting: Mapping[str, float], seed: int) -> Iterator[Block]:
    total = sum(waiting.values())
    yield Heading(f"Where the waiting went in seed {seed}, summed over tasks")
    yield Table(("time", "share", "cause"), [(spoken(s), percent(s / total), why) for why, s in waiting.items()])
