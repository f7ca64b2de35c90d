import base64
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

from calibrate.report import tree_figure
from calibrate.report.tree_figure import NARROW, WIDE, draw
from tests.support import EXAMPLES
from tests.timers import config_text, deployment, lognormal, nested

WORKER = EXAMPLES / "worker" / "fleet.toml"
TAIL = {"dist": "percentiles", "p50": 4, "p99": 70}


@pytest.fixture
def pictures(cli, monkeypatch):
    """Runs a command, and gives the rows of each picture on its page."""
    drawn = []

    def spy(rows, layout, figure):
        if layout == WIDE:
            drawn.append(rows)
        draw(rows, layout, figure)

    def run(*arguments):
        result = cli(*arguments, "--html", "page.html")
        assert result.code in (0, 1), result.err
        return drawn

    monkeypatch.setattr(tree_figure, "draw", spy)
    return run


@pytest.fixture
def rows_of(pictures, write):
    def run(timers, *files, **sections):
        (rows,) = pictures("check", write("fleet.toml", config_text(timers, **sections)), *files)
        return rows

    return run


def figure_of(rows, layout=WIDE):
    draw(rows, layout, figure := Figure())
    return figure


def parts(row):
    """From when to when each kind of mark stands on the axis."""
    (axes,) = figure_of([replace(row, depth=0)]).axes
    times = {}
    for bar in axes.patches:
        times.setdefault(bar.get_gid(), []).extend([bar.get_x(), bar.get_x() + bar.get_width()])
    for line in axes.lines:
        times.setdefault(line.get_gid(), []).extend(line.get_xdata())
    return {part: (round(min(at), 6), round(max(at), 6)) for part, at in times.items() if part}


def said(row, font=None):
    return " ".join(text for each, text in row.lines if font in (None, each))


@pytest.mark.parametrize("command", [["check"], ["suggest", "--config"]])
def test_the_worker_shows_its_limits_the_harm_and_the_new_values(pictures, tmp_path, command):
    (rows,) = pictures(*command, WORKER)
    pod, queue, job, model = rows
    assert [(row.depth, row.limit, row.new) for row in rows] == [
        (0, 30, 720),
        (1, 60, 720),
        (2, 600, None),
        (3, 120, None),
    ]
    marks = parts(queue)
    assert marks["limit"][1] == marks["work"][1] == marks["cut"][0] == 60
    assert marks["cut"][1] == pytest.approx(queue.work.slowest)
    assert (marks["new"], marks["outer"]) == ((720, 720), (30, 30))
    assert not {"cut", "new"} & {*parts(job), *parts(model)}
    assert "NATS_ACK_WAIT=60" in said(queue, "name") and "NATS_ACK_WAIT=720" in said(queue, "new")
    assert re.match("13.4% .* run twice", said(queue, "alarm")) and re.match("32% .* rollout", said(pod, "alarm"))
    page = (tmp_path / "page.html").read_text()
    assert page.index("720") < page.index('<figure class="tree">') < page.index('<div class="scroll"')


def test_what_is_not_known_is_not_drawn(rows_of):
    pod, group, call = rows_of(nested(pod={"preset": "kubernetes-grace"}, group={}, call={"timeout": 5}))
    assert [set(parts(row)) for row in (pod, group, call)] == [{"open"}, {"open"}, {"limit"}]
    assert ["not known" in said(row, "name") for row in (pod, group)] == [True, False]
    assert "cut off" not in said(call)


def test_a_grace_that_pre_stop_shortens_by_an_unknown_time_has_no_end(rows_of, write):
    hook = "lifecycle: { preStop: { exec: { command: [sh, -c, 'sleep $DRAIN'] } } },"
    manifest = write("w.yaml", deployment(pod="terminationGracePeriodSeconds: 30,", container=hook))
    pod, job = rows_of(nested(pod={"preset": "kubernetes-grace"}, job={"timeout": 90, "takes": 60}), manifest)
    assert {"open", "limit", "cut"} & {*parts(pod)} == {"open"}
    assert "outer" not in parts(job)


def test_a_heartbeat_extends_the_limit_and_nothing_is_cut(rows_of):
    lease = {"kind": "lease", "timeout": 30, "heartbeat": 5}
    queue, job = rows_of(nested(queue=lease, job={"timeout": 900, "takes": lognormal(60, 0.3)}))
    assert parts(queue)["beat"][0] == 30
    assert "cut" not in parts(queue) and "outer" not in parts(job)


def test_a_tail_that_is_a_lower_bound_is_open_ended_in_the_timers_around_it_too(rows_of):
    timers = nested(job={"timeout": 900}, call={"timeout": 200, "takes": TAIL})
    job, call, other = rows_of(timers | {"other": {"inside": "job", "timeout": 5, "takes": 1}})
    assert parts(call)["unknown"][0] == 70
    assert ["unknown" in parts(row) for row in (job, call, other)] == [True, True, False]
    assert ["as far as is known" in said(row) for row in (job, call, other)] == [True, True, False]


def test_a_part_that_a_job_can_do_without_counts_calls_and_raises_no_alarm(rows_of):
    timers = nested(job={"order": "fallback"}, first={"timeout": 8, "takes": lognormal(8, 0.5)})
    _, first, second = rows_of(timers | {"second": {"inside": "job", "timeout": 90, "takes": 2}})
    assert float(re.search(r"([\d.]+)% of healthy calls", said(first, "fact"))[1]) == pytest.approx(50, abs=5)
    assert parts(first)["cut"][0] == 8
    assert ["fallback" in said(row) for row in (first, second)] == [False, True]


def test_only_the_tightest_limit_of_a_kind_is_carried_inwards(rows_of):
    *_, call = rows_of(nested(a={"timeout": 50}, b={"timeout": 90}, call={"timeout": 5}))
    assert parts(call)["outer"] == (50, 50)


def test_containers_share_a_picture_unless_their_trees_differ(pictures, write):
    limits = [5, *[60] * 100]
    manifests = [deployment({"LIMIT": limit}).replace("worker", f"w{n}") for n, limit in enumerate(limits)]
    config = config_text({"job": {"takes": 10}}, env={"LIMIT": "timers.job.timeout"})
    drawn = pictures("check", write("fleet.toml", config), write("all.yaml", "---\n".join(manifests)))
    assert [[(row.limit, bool(row.new)) for row in rows] for rows in drawn] == [[(5, True)], [(60, False)]]


@pytest.mark.parametrize("layout", [WIDE, NARROW])
def test_no_words_overlap_or_leave_the_picture_in_a_deep_tree_of_extremes(rows_of, layout):
    chain = nested(**{f"{n}".ljust(64, "W"): {"timeout": 86400 * 30 / 2**n} for n in range(20)})
    rows = rows_of(chain | {"quick": {"timeout": 0.01, "takes": lognormal(0.01, 2)}})
    figure = figure_of(rows, layout)
    figure.draw_without_rendering()
    (axes,) = figure.axes
    boxes = [each.get_window_extent() for each in (*axes.texts, *axes.get_xticklabels(), *figure.legends)]
    assert [row.depth for row in rows] == [*range(20), 0]
    assert all(figure.bbox.padded(1).contains(*corner) for box in boxes for corner in box.corners())
    assert max(box.padded(-1).count_overlaps(boxes) for box in boxes) == 1


def test_a_limit_of_zero_stands_on_the_axis(rows_of, write):
    manifest = write("w.yaml", deployment(pod="terminationGracePeriodSeconds: 0,"))
    pod, job = rows_of(nested(pod={"preset": "kubernetes-grace"}, job={"timeout": 90, "takes": 60}), manifest)
    assert 0 < parts(pod)["cut"][0] <= 0.01
    assert parts(job)["outer"][0] == parts(pod)["cut"][0]


def test_names_stay_text(pictures, write, tmp_path):
    name = "<script>$x^$</script>"
    config = config_text({"job": {"takes": 10}}, env={"LIMIT": "timers.job.timeout"})
    manifests = deployment({"LIMIT": 5}).replace("worker", f'"{name}"') + "---\n" + deployment({"LIMIT": 60})
    pictures("check", write("fleet.toml", config), write("all.yaml", manifests))
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page and re.search("<figcaption>.*&lt;script&gt;", page)
    svg = ElementTree.fromstring(base64.b64decode(re.search('base64,(.*?)"', page)[1]))
    assert "job · LIMIT=5" in svg.itertext()


@pytest.mark.parametrize("command", [["check"], ["suggest", "--config"]])
def test_matplotlib_is_imported_only_for_a_page(command):
    ran = subprocess.run([sys.executable, "-X", "importtime", "-m", "calibrate", *command, WORKER], capture_output=True)
    assert b"calibrate.report" in ran.stderr and b"matplotlib" not in ran.stderr
