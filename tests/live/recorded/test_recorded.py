"""What `record.py` took from the real programs."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from calibrate.live.transcripts.followed import Followed
from calibrate.logs.formats.turn_events import claude_code_events, codex_events
from calibrate.model.keys import DEFAULTS
from calibrate.supervision.pane_turns import PaneTurns, TurnScored
from calibrate.supervision.screen import Capture, read_screen
from calibrate.supervision.transcript import ModelFailed, Prompted

HERE = Path(__file__).parent
EVENTS = {"claude": claude_code_events, "codex": codex_events}
STATES = {
    "empty": "idle",
    "wrapped": "draft",
    "quote": "idle",
    "loop": "idle",
    "outage": "idle",
    "stream": "working",
    "dialog": "dialog",
}
pytestmark = pytest.mark.parametrize("program", EVENTS)


def following(program, path):
    return Followed(str(path), SimpleNamespace(turn_events=EVENTS[program], process=psutil.Process()), 0)


def news_of(program, path, content, step):
    path.write_bytes(b"")
    followed, news = following(program, path), []
    followed.read(0)
    for start in range(0, len(content), step):
        with path.open("ab") as file:
            file.write(content[start : start + step])
        news += followed.read(0)[1]
    return news


def test_each_screen_is_read_rightly(program):
    captures = json.loads((HERE / f"{program}-screens.json").read_text())
    screens = {name: read_screen(Capture(**capture), DEFAULTS.watch) for name, capture in captures.items()}
    assert {name: screen.state for name, screen in screens.items()} == STATES
    assert [name for name, screen in screens.items() if screen.failure] == ["outage"]
    assert screens["wrapped"].typed == "x" * 34 + ">out.txt"


@pytest.mark.parametrize("step", [97, 10**6], ids=["in pieces", "at once"])
@pytest.mark.parametrize("junk", [b"", b'\nnot JSON\n[1]\n{"type": "user"}\n\xff\n'], ids=["clean", "after junk"])
def test_the_transcript_gives_each_turn_and_the_loop(program, tmp_path, step, junk):
    news = news_of(program, tmp_path / "rows", junk + (HERE / f"{program}.jsonl").read_bytes(), step)
    assert [each.text for each in news if isinstance(each, Prompted)] == list(STATES)[2:]
    assert [each for each in news if isinstance(each, ModelFailed)] == [ModelFailed("an API error, HTTP 529")]
    turns = PaneTurns(DEFAULTS, 0)
    decisions = [decision for event in news for decision in turns.hear(event, 0)]
    told = [each.outcome if isinstance(each, TurnScored) else each.key for each in decisions]
    assert told == ["success", "loop", "success", "failure", "stopped"]


def test_what_an_earlier_process_wrote_is_no_news_even_when_the_file_is_replaced(program, tmp_path):
    rows = [json.loads(line) | {"timestamp": "2020-01-01T00:00:00Z"} for line in (HERE / f"{program}.jsonl").open()]
    followed = following(program, tmp_path / "rows")
    for _ in range(2):
        (tmp_path / "new").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (tmp_path / "new").rename(tmp_path / "rows")
        past, news = followed.read(time.time())
        assert (sum(isinstance(each, Prompted) for each in past), news) == (5, [])
