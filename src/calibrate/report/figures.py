"""Turning a drawing into a picture that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from calibrate.model.durations import DAY, HOUR, MINUTE, ROUND_DURATIONS, WEEK, spoken

BLUE, GREEN, ORANGE, RED, GREY = "#2563a8", "#1b8a5a", "#d98014", "#c0392b", "#8a94a3"
# Where there is no room for all, the earlier ones are kept.
_ROUND_TIMES = (
    *(1, MINUTE, HOUR, DAY, 0.01, 10, 10 * MINUTE, 0.1, 0.001, 30 * DAY, WEEK, 365 * DAY, 6 * HOUR),
    *(30, 5 * MINUTE, 30 * MINUTE, 2 * MINUTE, 3, 0.3, 0.03, 2 * HOUR, 12 * HOUR, 3 * DAY, 5, 20, 3 * MINUTE),
    *ROUND_DURATIONS,
)


@dataclass(frozen=True)
class Picture:
    """`narrow_uri` is the same picture, laid out for a phone."""

    title: str
    caption: str
    uri: str
    narrow_uri: str = ""


def picture(title: str, caption: str, draw: Callable[[Axes], None], height: float = 3.4) -> Picture:
    def plot(figure: Figure) -> None:
        figure.set_size_inches(5.4, height)
        figure.set_layout_engine("constrained")
        axes = figure.subplots()
        axes.set_title(title, loc="left", fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)

    return Picture(title, caption, uri_of(plot))


def uri_of(draw: Callable[[Figure], None]) -> str:
    style: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "calibrate", "font.size": 10}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text, in its own fonts.
        figure = Figure()
        draw(figure)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def tick_times(axis: Axis, most: int) -> None:
    """Mark a logarithmic axis of seconds with round times that leave room for each other."""
    low, high = axis.get_view_interval()
    least_apart = log(high / low) / most
    ticks: list[float] = []
    for at in _ROUND_TIMES:
        if low <= at <= high and all(abs(log(at / other)) > least_apart for other in ticks):
            ticks.append(at)
    ticks.sort()
    axis.set_ticks(ticks, [time_label(at) for at in ticks])
    axis.set_ticks([], minor=True)


def time_label(seconds: float) -> str:
    if seconds < 0.1:
        return f"{1000 * seconds:.3g} ms"
    return spoken(seconds)
