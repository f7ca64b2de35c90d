"""The pictures of `calibrate suggest --html`: one for each value that is proposed, and the gaps behind the gate."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from calibrate.advice.gate.advise import GateEvidence
from calibrate.advice.result import Advice, Tradeoff
from calibrate.history.metrics.metric import spoken_metric
from calibrate.model.durations import spoken
from calibrate.model.keys import key_named, shown, value_of
from calibrate.model.timers.tree import is_timeout_key
from calibrate.report.figures import BLUE, GREEN, ORANGE, RED, Picture, picture, tick_times
from calibrate.text import percent, printable
from calibrate.verdict.suggestion import Suggestion

MOST_OPTIONAL = 4
_TIMES = (10, 60, 300, 1800, 7200, 86400)
_SHARES = (0, 0.001, 0.01, 0.1, 1)
_STEPS = tuple(step * 10.0**power for power in range(-2, 7) for step in (1, 2, 5))
_POINTS = {"cut_share": 200, "through_share": 60, "hold_s": 30}  # Any other takes a replay for each point.
_X_TICKS, _TITLE_LETTERS, _LABEL_LETTERS = 6, 36, 60
# For the settings whose own description makes sense only beside that of another.
_MEANINGS = {
    "gate.timeout": "how long nudges are held after human activity",
    "gate.priority_bypass": "whether wakeups skip the gate",
    "gate.max_hold": "the longest that a nudge is held",
    "watchdog.reminder_interval": "time between reminders to an idle agent",
    "session.idle_warning": "time with no tool call before a warning",
}


def suggestion_pictures(suggestion: Suggestion) -> list[Picture]:
    drawable = [advice for advice in suggestion.advice if advice.tradeoff]
    changes = [advice for advice in drawable if advice.action == "change" and advice.to_write]
    optional = sorted((each for each in drawable if each.action == "optional"), key=lambda each: -each.samples)
    kept_gate = [advice for advice in drawable if advice.key == "gate.timeout" and advice.action == "keep"]
    pictures = [_of_setting(advice, suggestion) for advice in (*changes, *kept_gate)]
    if gate := suggestion.gate.evidence:
        caption = "The gate opens only in gaps to the right of its line."
        pictures.append(picture("Gaps between check-ins", caption, partial(_gaps, gate)))
    return pictures + [_of_setting(advice, suggestion) for advice in optional[:MOST_OPTIONAL]]


def _of_setting(advice: Advice, suggestion: Suggestion) -> Picture:
    assert advice.tradeoff
    key = key_named(advice.key)
    is_a_number = isinstance(advice.value, int | float) and not isinstance(advice.value, bool)
    draw = partial(_curve if is_a_number else _bars, advice, advice.tradeoff, value_of(suggestion.settings, key.name))
    title = (
        f"deadline of {printable(key.path[-1])[-36:]}"
        if key.about.fallback
        else printable(suggestion.name_of(key.name))
    )
    outcome = "; ".join(filter(None, (advice.gain, advice.cost))) or "it is safe as it is"
    return picture(textwrap.fill(title, _TITLE_LETTERS), f"{advice.action.capitalize()}: {outcome}.", draw)


def _curve(advice: Advice, tradeoff: Tradeoff, current: float | None, axes: Axes) -> None:
    about = key_named(advice.key).about
    marked = [advice.value] if current is None else [advice.value, current]
    low, high = tradeoff.span or (min(marked) / 3, max(marked))
    is_small = about.kind == "share" or (about.is_duration and advice.value < 10)
    least = 0.01 if is_small else 1
    low, high = max(min(max(low, advice.value / 100), 0.8 * min(marked)), least), 1.25 * max(high, *marked)
    values = np.geomspace(low, min(high, 1) if about.kind == "share" else high, _POINTS.get(tradeoff.metric, 6))
    if about.kind in ("count", "cap", "streak"):
        values = values.round()
    points = sorted({type(advice.value)(value) for value in (*values, *marked)} - {0})
    axes.plot(points, [tradeoff.at(point) for point in points], color=BLUE)
    if tradeoff.allowed is not None:
        allowed = spoken_metric(tradeoff.metric, tradeoff.allowed)
        axes.axhline(tradeoff.allowed, color=RED, linewidth=0.8, label=f"allowed, {allowed}")
    _mark(axes, advice.key, current, advice.value)
    axes.set_ylabel(_outcome(tradeoff))
    _scale_setting(axes, advice.key)
    _scale_outcome(axes, tradeoff.metric)
    axes.legend(framealpha=0.95, edgecolor="white", fontsize=9)


def _bars(advice: Advice, tradeoff: Tradeoff, current: Any, axes: Axes) -> None:
    outcomes = [tradeoff.at(value) for value in (current, advice.value)]
    bars = axes.bar(["current", "proposed"], outcomes, color=[ORANGE, GREEN], width=0.5)
    axes.bar_label(bars, [spoken_metric(tradeoff.metric, outcome) for outcome in outcomes])
    axes.margins(y=0.12)
    axes.set(xlabel=textwrap.fill(_meaning(advice.key), _LABEL_LETTERS), ylabel=_outcome(tradeoff), yticks=[])


def _meaning(key: str) -> str:
    if is_timeout_key(key):
        return "how long the timer lets the work run"
    return _MEANINGS.get(key, key_named(key).about.meaning)


def _outcome(tradeoff: Tradeoff) -> str:
    if tradeoff.metric.endswith("_share"):
        return f"{tradeoff.what}\n(% of all, log scale)"
    if tradeoff.what.startswith("p95 "):
        return f"{tradeoff.what.removeprefix('p95 ')}\n(time; 95% are shorter)"
    return tradeoff.what


def _scale_setting(axes: Axes, key: str) -> None:
    about = key_named(key).about
    axes.set_xscale("log")
    if about.is_duration:
        unit = "time"
        tick_times(axes.xaxis, _X_TICKS)
    elif about.kind == "share":
        unit = "%"
        _label(axes.xaxis, _STEPS, percent)
    else:
        unit = "count"
        _label(axes.xaxis, _STEPS, "{:,g}".format)
    axes.set_xlabel(f"{textwrap.fill(_meaning(key), _LABEL_LETTERS)}\n({unit}, log scale)")


def _scale_outcome(axes: Axes, metric: str) -> None:
    """Logarithmic down to a small value and linear from there, so that both a 1% tail and none at all can be seen."""
    if metric.endswith("_share"):
        axes.set_yscale("symlog", linthresh=0.001, linscale=0.5)
        axes.set_ylim(-0.0001, 1.2)
        _label(axes.yaxis, _SHARES, percent)
    elif metric.endswith("_s"):
        axes.set_yscale("symlog", linthresh=10, linscale=0.5)
        axes.set_ylim(0, 1.5 * axes.get_ylim()[1])
        _label(axes.yaxis, _TIMES, spoken)


def _label(axis: Axis, landmarks: tuple[float, ...], say: Callable[[float], str]) -> None:
    low, high = axis.get_view_interval()
    ticks = [at for at in landmarks if low <= at <= high]
    if len(ticks) < 2:
        ticks = [float(f"{at:.2g}") for at in np.geomspace(max(low, high / 1000), high, 6)[1:-1]]
    axis.set_ticks(ticks, [say(at) for at in ticks])
    axis.set_ticks([], minor=True)


def _mark(axes: Axes, key: str, current: float | None, proposed: float) -> None:
    if current == proposed:
        axes.axvline(proposed, color=GREEN, label=f"current, and kept: {shown(key, current)}")
        return
    if current:
        axes.axvline(current, color=ORANGE, linestyle="--", label=f"current, {shown(key, current)}")
    else:
        axes.plot([], [], " ", label=f"current, {shown(key, current)}")
    axes.axvline(proposed, color=GREEN, label=f"proposed, {shown(key, proposed)}")


def _gaps(evidence: GateEvidence, axes: Axes) -> None:
    axes.hist(evidence.attended.gaps, bins=np.geomspace(1, 7200, 60).tolist(), color=BLUE, alpha=0.75)
    _mark(axes, "gate.timeout", evidence.current, evidence.proposed)
    axes.set(xscale="log", xlabel="time from one check-in to the next (log scale)", ylabel="number of such gaps")
    tick_times(axes.xaxis, _X_TICKS)
    axes.legend(frameon=False, fontsize=9)
