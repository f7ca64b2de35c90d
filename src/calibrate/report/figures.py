"""Turning a drawing into a picture that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, GREEN, ORANGE, RED, GREY = "#2563a8", "#1b8a5a", "#d98014", "#c0392b", "#8a94a3"


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    uri: str


def picture(title: str, caption: str, draw: Callable[[Axes], None], height: float = 3.4) -> Picture:
    style: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "calibrate", "font.size": 10}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text, in its own fonts.
        figure = Figure(figsize=(5.4, height), layout="constrained")
        axes = figure.subplots()
        axes.set_title(title, loc="left", fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Picture(title, caption, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
