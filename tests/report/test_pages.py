import html
import json
import os
import pty
import re
import subprocess
import sys

import pytest
from pytest_calibrate.rig.programs import program

from tests.support import EXAMPLES, START, iso, jsonl

HOSTILE = "<script>alert(1)</script> | [a](x) $\\frac$ \x1b[2J\u202e `b`"
# The page under test runs no script, so a frame around it takes the measurements.
FRAME = """<iframe src="page.html" style="width: %dpx; height: 900px"></iframe><pre></pre><script>onload = () => {
  const page = frames[0].document, root = page.documentElement;
  document.querySelector("pre").textContent = JSON.stringify({
    overflow: root.scrollWidth - root.clientWidth, scripts: page.scripts.length, text: page.body.innerText,
    images: [...page.images].map(image => image.naturalWidth && image.width),
    trees: [...page.querySelectorAll(".tree img")].map(image => image.width / image.naturalWidth),
    changes: [...page.querySelectorAll(".changes td")].map(cell => cell.getBoundingClientRect().right),
    branches: [...page.querySelectorAll(".branches")].map(each => each.getBoundingClientRect().right),
    rows: [...page.querySelectorAll(".timers td:first-child")].map(cell => cell.offsetHeight),
    loaded: frames[0].performance.getEntriesByType("resource").length});
}</script>"""


@pytest.fixture
def hostile_log(write):
    rows = [
        {"timestamp": iso(START + n), "backend": HOSTILE * (n % 2) or "b", "outcome": "success", "duration": n + 1}
        for n in range(80)
    ]
    return write("hostile.jsonl", jsonl(rows))


def in_chromium(folder, width):
    (folder / "frame.html").write_text(FRAME % width)
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    command = [
        program("chromium"),
        "--headless",
        *quiet,
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={folder}/profile",
    ]
    dom = subprocess.check_output(
        [*command, "--allow-file-access-from-files", "--dump-dom", (folder / "frame.html").as_uri()],
        text=True,
        timeout=120,
    )
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.S)[1]))


@pytest.mark.parametrize("width", [1280, 375])
@pytest.mark.parametrize("command", ["suggest", "replay"])
def test_the_page_fits_shows_its_pictures_and_keeps_names_as_text(cli, write, tmp_path, hostile_log, command, width):
    scenario = write("s.toml", f"title = {json.dumps(HOSTILE)}\nseeds = 1\n")
    inputs = [EXAMPLES, hostile_log] if command == "suggest" else [scenario]
    assert cli(command, *inputs, "--html", "page.html").code == 0
    page = in_chromium(tmp_path, width)
    assert (page["overflow"], page["scripts"], page["loaded"]) == (0, 0, 0)
    assert len(page["images"]) >= (3 if command == "suggest" else 1)
    assert min(page["images"]) > 300
    assert "<script>alert(1)</script>" in page["text"]
    assert ("KEEP" if command == "suggest" else "PASS") in page["text"][:3000].partition("Every setting")[0]


@pytest.mark.parametrize("width", [1280, 375])
def test_the_tree_is_near_its_own_size_and_the_new_values_are_in_view(cli, tmp_path, width):
    cli("check", EXAMPLES / "worker" / "fleet.toml", "--html", "page.html")
    page = in_chromium(tmp_path, width)
    assert (page["overflow"], page["scripts"], page["loaded"]) == (0, 0, 0)
    assert page["trees"] == [pytest.approx(1, abs=0.15)]
    assert len(page["changes"]) == 6 and max(page["changes"]) <= width
    assert len(page["branches"]) == 3 and page["branches"] == sorted(set(page["branches"]))
    assert max(page["rows"]) - min(page["rows"]) <= 2


@pytest.mark.parametrize("form", ["table", "markdown", "json"])
@pytest.mark.parametrize("command", [["suggest", "--all"], ["health", "--now", START + 100]])
def test_names_stay_text_in_a_terminal_and_in_markdown(cli, hostile_log, command, form):
    out = cli(*command, hostile_log, "--format", form).out
    assert "alert(1)" in out
    assert not re.search("[\x1b\u202e]", out)
    assert form != "markdown" or r"\<script\>alert(1)\</script\> \| \[a\](x)" in out


def test_progress_shows_on_a_terminal_only():
    command = [sys.executable, "-m", "calibrate", "suggest", EXAMPLES / "synthetic-checkins.csv"]
    assert subprocess.run(command, capture_output=True).stderr == b""
    ours, theirs = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, env={**os.environ, "TERM": "xterm"}, timeout=60)
    assert b"Reading" in os.read(ours, 65536)
    os.close(ours), os.close(theirs)
