"""The pictures of `calibrate suggest --html`."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from calibrate.advice.gate.advise import GateEvidence
from calibrate.advice.gate.hold import Holds, doubled
from calibrate.advice.limits.fit import Sample
from calibrate.advice.stats.survival import kaplan_meier
from calibrate.advice.suggest import Suggestion
from calibrate.config.durations import spoken
from calibrate.report.figures import BLUE, GREEN, GREY, ORANGE, RED, Picture, picture
from calibrate.text import printable

MOST_CURVES = 6
MOST_GAPS = 100_000
_TICKS = {1: "1 s", 10: "10 s", 60: "1 min", 300: "5 min", 1800: "30 min", 7200: "2 h", 86400: "1 day"}


def suggestion_pictures(suggestion: Suggestion) -> list[Picture]:
    pictures = []
    if gate := suggestion.gate.evidence:
        caption = "The gate opens only in gaps to the right of its line."
        pictures.append(picture("Gaps between check-ins", caption, partial(_gaps, gate)))
        caption = "A longer gate protects conversations and holds work back. The curves pool all agents."
        pictures.append(picture("What a longer gate costs", caption, partial(_trade_off, gate)))
    for title, section in (("Runs still going", suggestion.deadlines), ("Turns that last longer", suggestion.turns)):
        if section.evidence:
            caption = (
                "Kaplan-Meier estimates. Where a curve ends high, runs were cut off, and what they needed is unknown."
            )
            pictures.append(picture(title, caption, partial(_survival, section.evidence)))
    return pictures


def _time_axis(axes: Axes, label: str) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = {at: name for at, name in _TICKS.items() if low <= at <= high}
    if len(ticks) < 2:
        ticks = {at: spoken(at) for at in np.geomspace(low, high, 4)}
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.minorticks_off()
    axes.set_xlabel(label)


def _mark_gates(evidence: GateEvidence, axes: Axes) -> None:
    axes.axvline(max(evidence.current, 1), color=ORANGE, linestyle="--", label=f"current, {spoken(evidence.current)}")
    axes.axvline(evidence.proposed, color=GREEN, label=f"proposed, {spoken(evidence.proposed)}")


def _gaps(evidence: GateEvidence, axes: Axes) -> None:
    axes.hist(evidence.attended.gaps, bins=np.geomspace(1, 7200, 60).tolist(), color=BLUE, alpha=0.75)
    _mark_gates(evidence, axes)
    _time_axis(axes, "gap")
    axes.set_ylabel("gaps")
    axes.legend(frameon=False, fontsize=9)


def _trade_off(evidence: GateEvidence, axes: Axes) -> None:
    gates = np.geomspace(10, max(1200, 1.3 * evidence.current), 30)
    attended = evidence.attended[-MOST_GAPS:]
    for log, style, label in ((attended, "-", "as logged"), (doubled(attended), ":", "if check-ins double")):
        axes.plot(gates, [max(Holds(log, gate).quantile(), 1) for gate in gates], style, color=BLUE, label=label)
    axes.axhline(evidence.max_wait, color=RED, linewidth=0.8, label=f"objective, {spoken(evidence.max_wait)}")
    if evidence.safe.bottom < evidence.safe.top:
        axes.axvspan(evidence.safe.bottom, evidence.safe.top, color=GREEN, alpha=0.15, linewidth=0, label="safe range")
    _mark_gates(evidence, axes)
    _time_axis(axes, "gate.timeout")
    axes.set_yscale("log")
    ticks = {at: name for at, name in _TICKS.items() if at <= axes.get_ylim()[1]}
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.minorticks_off()
    axes.set_ylabel("p95 hold of a nudge")
    axes.legend(framealpha=0.95, edgecolor="white", fontsize=8, loc="upper left")


def _survival(samples: Mapping[str, Sample], axes: Axes) -> None:
    curves, labels = [], []
    largest = sorted(samples.items(), key=lambda item: -len(item[1].values))[:MOST_CURVES]
    for (name, sample), colour in zip(largest, ("black", BLUE, ORANGE, GREEN, RED, GREY), strict=False):
        if len(sample.values):
            curve = kaplan_meier(sample.values, sample.cut_off)
            times = np.maximum([sample.values.min(), *curve.times, sample.values.max()], 1)
            shares = 100 * np.array([1, *curve.survival, curve.after(np.inf)])
            curves += axes.step(times, shares, where="post", color=colour)
            labels.append(printable(name)[:40])
    _time_axis(axes, "time")
    axes.set(ylabel="% not finished", ylim=(0, 102))
    axes.legend(curves, labels, frameon=False, fontsize=8)
