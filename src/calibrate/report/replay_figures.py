"""The picture of `calibrate replay --html`."""

from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from calibrate.history import facts
from calibrate.history.record import History
from calibrate.model.durations import HOUR, MINUTE
from calibrate.report.figures import BLUE, GREEN, GREY, ORANGE, RED, Picture, picture
from calibrate.report.timeline import describe
from calibrate.supervision.events import Alert
from calibrate.supervision.nudges import HumanActive, Nudge
from calibrate.text import printable

MOST_ACTORS = 16
MOST_MARKS = 400
# The label, the colour, the marker, and the offset from the middle of the row.
_MARKS = {HumanActive: ("human", GREY, "|", -0.33), Nudge: ("nudge", BLUE, "|", 0.33), Alert: ("alert", RED, "v", -0.3)}
_OTHER = ("other event", "black", ".", 0.0)
_SPELLS = {"working": GREEN, "a task waits": ORANGE}


def replay_pictures(history: History) -> list[Picture]:
    history = replace(history, entries=[(at, _row_of(actor), record) for at, actor, record in history.entries])
    described = {actor for _, actor, record in history.entries if describe(record)}
    actors = sorted(described - {"outbox"}, key=lambda actor: (len(actor), actor))
    caption = "One row for each agent or other actor"
    caption += f"; the first {MOST_ACTORS} of {len(actors):,}." if len(actors) > MOST_ACTORS else "."
    shown = actors[:MOST_ACTORS]
    return [picture("Timeline", caption, partial(_timeline, history, shown), 1.7 + 0.32 * len(shown))]


def _row_of(actor: str) -> str:
    """The calls of one timer, such as `job 3 #1 > model 2`, share the row of that timer."""
    return actor.rpartition(" > ")[2].partition(" ")[0]


def _timeline(history: History, actors: list[str], axes: Axes) -> None:
    unit, unit_name = (HOUR, "hours") if history.duration > 2 * HOUR else (MINUTE, "minutes")
    legend = {}
    for row, actor in enumerate(actors):
        spells = _spells(history, actor)
        for state, colour in _SPELLS.items():
            if bars := [(start / unit, (end - start) / unit) for start, end, each in spells if each == state]:
                axes.broken_barh(bars, (row - 0.2, 0.4), color=colour, linewidth=0)
                legend[state] = Line2D([], [], color=colour, linewidth=6)
        marks: dict[tuple[str, str, str, float], list[float]] = {}
        for at, who, record in history.entries:
            if who == actor and (type(record) in _MARKS or (not spells and describe(record))):
                marks.setdefault(_MARKS.get(type(record), _OTHER), []).append(at / unit)
        for (label, colour, marker, offset), times in marks.items():
            times = times[:: len(times) // MOST_MARKS + 1]
            (legend[label],) = axes.plot(times, [row + offset] * len(times), marker, color=colour, markersize=4)
    axes.set_yticks(range(len(actors)), [printable(actor)[:24] for actor in actors])
    axes.set_xlabel(f"time since the replay began ({unit_name})")
    axes.set(xlim=(-0.01 * history.duration / unit, history.duration / unit), ylim=(len(actors), -0.7))
    axes.figure.legend(
        legend.values(), legend, loc="outside lower center", ncols=6, frameon=False, fontsize=8, columnspacing=1
    )


def _spells(history: History, actor: str) -> list[tuple[float, float, str]]:
    spells = []
    since = 0.0
    waiting, busy = 0, False
    for at, who, record in [*history.entries, (history.duration, actor, facts.TaskFinished(""))]:
        if who == actor and isinstance(record, facts.TaskCreated | facts.TaskStarted | facts.TaskFinished):
            if busy or waiting:
                spells.append((since, at, "working" if busy else "a task waits"))
            since = at
            if isinstance(record, facts.TaskCreated):
                waiting += 1
            elif isinstance(record, facts.TaskStarted):
                waiting -= 1
                busy = True
            else:
                busy = False
    return spells
