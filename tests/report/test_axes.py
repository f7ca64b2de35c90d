import re

import pytest
from matplotlib.figure import Figure

from calibrate.report import figures
from tests.support import EXAMPLES
from tests.timers import config_text, lognormal


@pytest.fixture
def plots(monkeypatch):
    drawn = []

    def uri_of(draw):
        draw(figure := Figure())
        drawn.extend(figure.axes)
        return ""

    monkeypatch.setattr(figures, "uri_of", uri_of)
    return drawn


def test_each_axis_of_the_advice_has_words_and_a_unit_and_no_key(cli, plots):
    cli("suggest", EXAMPLES, "--html", "page.html")
    labels = [label for axes in plots for label in (axes.get_xlabel(), axes.get_ylabel())]
    assert len(labels) >= 10
    assert [each for each in labels if len(each.split()) < 4 or re.search(r"\w[._]\w|p95", each)] == []
    assert [each for each in labels if not re.search("time|%|count|number", each)] == []


@pytest.mark.parametrize(("duration", "unit", "end"), [("1h", "minutes", 60), ("3h", "hours", 3)])
def test_the_timeline_names_the_unit_of_its_axis(cli, write, plots, duration, unit, end):
    cli("replay", write("s.toml", f'duration = "{duration}"\nseeds = 1\n'), "--html", "page.html")
    (axes,) = plots
    assert axes.get_xlabel().endswith(f"({unit})") and axes.get_xlim()[1] == end


@pytest.mark.parametrize(
    ("span", "labels"),
    [
        ((0.005, 2e5), ["10 ms", "1 s", "1 min", "1 h", "24 h"]),
        ((50, 130), ["50 s", "1 min", "1 min 15 s", "1 min 30 s", "2 min"]),
    ],
)
def test_ticks_are_round_times_with_room_between_them(span, labels):
    axes = Figure().add_subplot(xscale="log", xlim=span)
    figures.tick_times(axes.xaxis, 7)
    assert [each.get_text() for each in axes.get_xticklabels()] == labels


def test_the_curve_of_a_limit_under_a_second_has_points_there(cli, write, plots):
    write("fleet.toml", config_text({"cache": {"timeout": 0.05, "takes": lognormal(0.02, 1)}}))
    cli("suggest", "--html", "page.html")
    (axes,) = plots
    assert sum(at < 0.1 for at in axes.lines[0].get_xdata()) > 20
