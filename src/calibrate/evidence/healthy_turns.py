"""Sorting logged turns into healthy ones, loops and stalls, and finding the tools that poll."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from calibrate.evidence.recorded_runs import RecordedRun, RecordedTurn
from calibrate.model.durations import HOUR, MINUTE
from calibrate.model.keys import DEFAULTS
from calibrate.model.settings import ProgressSettings
from calibrate.supervision.progress import STREAKS, ProgressMonitor

STALLED_SILENCE_S, STALLED_TOOL_S = 30 * MINUTE, HOUR
MOST_STALLED_SHARE = 0.2  # Where more turns have such a pause, it is how this team works.
FEWEST_POLLS, FEWEST_POLLING_TURNS = 3, 2
# These do all kinds of work, so to call one a poll would hide most loops.
_GENERAL_TOOLS = {"bash", "shell", "sh", "exec", "exec_command", "run", "python", "read", "edit", "write", "grep"}


@dataclass(frozen=True)
class Watched:
    """A turn, with the longest streak of each kind that the monitor counts in it."""

    turn: RecordedTurn
    succeeded: bool
    timed: bool
    streaks: dict[str, int]

    def reaches(self, progress: ProgressSettings) -> bool:
        return any(streak >= (getattr(progress, name) or inf) for name, streak in self.streaks.items())

    def with_polling(self, tools: tuple[str, ...]) -> "Watched":
        return replace(self, streaks=_longest_streaks(self.turn, tools))


@dataclass(frozen=True)
class SortedTurns:
    """`polling_tools` are those of the config, and then any more that the log shows."""

    healthy: Sequence[Watched]
    loops: Sequence[Watched]
    stalls: Sequence[Watched]
    polling_tools: tuple[str, ...]


def sort_turns(runs: Sequence[RecordedRun], progress: ProgressSettings) -> SortedTurns:
    """A run that succeeded is healthy. In others, a loop goes by the default thresholds, so no config judges itself."""
    turns = [
        Watched(turn, run.outcome == "success", bool(run.started), _longest_streaks(turn, progress.polling_tools))
        for run in runs
        if run.healthy
        for turn in run.turns
    ]
    tools = (*progress.polling_tools, *_more_polling_tools(turns, progress))
    if tools != progress.polling_tools:
        turns = [each.with_polling(tools) for each in turns]
    loops = [each for each in turns if _loops(each)]
    turns = [each for each in turns if not _loops(each)]
    if sum(_has_a_long_pause(each.turn) for each in turns) > MOST_STALLED_SHARE * len(turns):
        return SortedTurns(turns, loops, [], tools)
    return SortedTurns([each for each in turns if not _stalls(each)], loops, list(filter(_stalls, turns)), tools)


def looping_sessions(runs: Sequence[RecordedRun], progress: ProgressSettings) -> set[str]:
    """The runs that have a turn which loops, and are not known to have succeeded."""
    runs = [run for run in runs if run.calls >= FEWEST_POLLS]
    tools = sort_turns(runs, progress).polling_tools
    return {
        run.session
        for run in runs
        if run.outcome != "success"
        for turn in run.turns
        if _loops(Watched(turn, False, True, _longest_streaks(turn, tools)))
    }


def _longest_streaks(turn: RecordedTurn, polling_tools: tuple[str, ...]) -> dict[str, int]:
    """How long a poll may wait is fitted apart, so here it may wait for ever."""
    monitor = ProgressMonitor(replace(DEFAULTS.progress, polling_tools=polling_tools, poll_budget=inf))
    longest = dict.fromkeys(STREAKS, 0)
    for step in turn.steps:
        monitor.observe(step.round, 0)
        longest = {name: max(longest[name], streak) for name, streak in monitor.needs.items()}
    return longest


def _loops(each: Watched) -> bool:
    return not each.succeeded and each.reaches(DEFAULTS.progress)


def _has_a_long_pause(turn: RecordedTurn) -> bool:
    return any(step.silence_s > STALLED_SILENCE_S or step.tool_s - step.human_s > STALLED_TOOL_S for step in turn.steps)


def _stalls(each: Watched) -> bool:
    return not each.succeeded and _has_a_long_pause(each.turn)


def _more_polling_tools(turns: Sequence[Watched], progress: ProgressSettings) -> list[str]:
    """The tools whose polls are all that makes the monitor stop some turns."""
    rescued: Counter[str] = Counter()
    for each in turns:
        thresholds = progress if each.reaches(progress) else DEFAULTS.progress
        if not each.reaches(thresholds):
            continue
        polled = tuple(sorted(_polled_in(each) - set(progress.polling_tools)))
        if polled and not each.with_polling(progress.polling_tools + polled).reaches(thresholds):
            rescued.update(polled)
    return sorted(tool for tool, count in rescued.items() if count >= FEWEST_POLLING_TURNS)


def _polled_in(each: Watched) -> set[str]:
    """A poll gives one answer several times, and is seen to end well: with a new answer, or in a run that succeeded."""
    answers: dict[tuple[str, object], Counter[object]] = {}
    for step in each.turn.steps:
        for call in step.round.calls:
            if not call.error and call.tool.lower() not in _GENERAL_TOOLS:
                answers.setdefault((call.tool, call.args), Counter())[call.result] += 1
    repeated = {call: seen for call, seen in answers.items() if max(seen.values()) >= FEWEST_POLLS}
    return {tool for (tool, _), seen in repeated.items() if len(seen) > 1 or each.succeeded}


def longest_poll_s(turn: RecordedTurn, polling_tools: tuple[str, ...]) -> float:
    """The longest time for which a poll gave the same answer."""
    first_seen: dict[object, float] = {}
    now = longest = 0.0
    for step in turn.steps:
        now += step.silence_s + step.tool_s
        for call in step.round.calls:
            if call.tool in polling_tools:
                longest = max(longest, now - first_seen.setdefault((call.tool, call.args, call.result), now))
    return longest
