from dataclasses import replace

import pytest

from calibrate.config import WatchSettings
from calibrate.supervision.events import NEVER
from calibrate.supervision.nudges import Answered, Refused, Undelivered
from calibrate.supervision.receipt import Receipt
from calibrate.supervision.screen import Capture, Screen, read_screen, squeezed
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Prompted, TurnOver

LINE = "Task t: fix it"
OURS, THEIRS, SPOKE, FAILED = Prompted(f"{LINE}\n"), Prompted("hello"), ModelSpoke(), ModelFailed("an API error")
IDLE, WORKING, REPLIED = Screen("idle"), Screen("working"), Screen("idle", above="done")
DRAFT = Screen("draft", "theirs")
NO_SIGN = Undelivered("nothing shows that the model answered")


def after(*steps):
    """Events of the record and screens, a second apart."""
    receipt = Receipt([LINE], sent_at=0)
    receipt.is_reply = lambda screen: screen.above == "done"
    for now, step in enumerate(steps):
        (receipt.see if isinstance(step, Screen) else receipt.hear)(step, now)
    return receipt


BY_THE_RECORD = {
    "output": ([OURS, SPOKE], Answered()),
    "a turn that ends by itself": ([OURS, TurnOver()], Answered()),
    "an error": ([OURS, FAILED], Refused()),
    "an error after output": ([OURS, SPOKE, FAILED, Screen("gone")], Answered()),
    "the end of an earlier turn": ([SPOKE, FAILED, TurnOver()], None),
    "an earlier nudge with the same text": ([Prompted(LINE, ago_s=0.5), SPOKE], None),
    "the answer to another prompt": ([THEIRS, SPOKE], None),
    "another prompt first": ([THEIRS, SPOKE, OURS, SPOKE], Answered()),
    "ours twice": ([OURS, OURS, SPOKE], Answered()),
    "another prompt after ours": ([OURS, THEIRS, SPOKE], Undelivered("another prompt came before the model answered")),
}


@pytest.mark.parametrize(("steps", "outcome"), BY_THE_RECORD.values(), ids=BY_THE_RECORD)
def test_the_record_decides_at_once(steps, outcome):
    assert after(*steps).outcome == outcome


@pytest.mark.parametrize(
    ("events", "was_changed"), [([], False), ([THEIRS], True), ([THEIRS, OURS], False), ([OURS, THEIRS], False)]
)
def test_a_text_counts_as_changed_only_if_ours_was_never_recorded(events, was_changed):
    assert after(*events).other_text_recorded == was_changed


BY_THE_SCREEN = {
    "work": ([WORKING, IDLE], Answered()),
    "a reply with no work": ([REPLIED, IDLE], Answered()),
    "nothing": ([IDLE], NO_SIGN),
    "work, and a record with no answer": ([OURS, WORKING, REPLIED], NO_SIGN),
    "a draft after the work": ([WORKING, DRAFT], Answered()),
    "a draft before the work": ([DRAFT, WORKING, REPLIED], NO_SIGN),
    "our line back in the prompt": ([WORKING, Screen("draft", squeezed(LINE))], NO_SIGN),
    "an interrupt": ([WORKING, replace(IDLE, was_interrupted=True)], NO_SIGN),
    "an earlier interrupt": ([*(replace(each, was_interrupted=True) for each in (IDLE, WORKING)), IDLE], Answered()),
    "an error": ([WORKING, replace(IDLE, failure="an API error"), IDLE], Refused()),
    "an earlier error": ([*(replace(each, failure="an API error") for each in (IDLE, WORKING)), IDLE], Answered()),
}


@pytest.mark.parametrize(("steps", "outcome"), BY_THE_SCREEN.values(), ids=BY_THE_SCREEN)
def test_the_screen_decides_once_it_has_rested(steps, outcome):
    receipt = after(*steps)
    assert receipt.outcome is None
    receipt.see(steps[-1], receipt.wake_at)
    assert (receipt.outcome, receipt.wake_at) == (outcome, NEVER)


@pytest.mark.parametrize(
    ("screens", "wake_at"),
    [([IDLE, DRAFT, IDLE], 10), ([IDLE, WORKING], NEVER), ([IDLE, Screen("dialog"), IDLE], 12)],
)
def test_the_rest_counts_from_the_last_work_or_dialog(screens, wake_at):
    assert after(*screens).wake_at == wake_at


@pytest.mark.parametrize(
    ("rows", "outcome"),
    [
        ([f"> {LINE}", "∷ API Error: 529", "> hello"], Refused()),
        ([f"> {LINE[:9]}", f"  {LINE[9:]}", "∷ API Error: 529", "> hello", "⏺ Hello."], Refused()),
        ([f"> {LINE}", "∷ API Error: 529", f"> {LINE}", "⏺ Done.", "> hello"], Answered()),
        (["> hello", "∷ API Error: 529", f"> {LINE}", "⏺ Done."], Answered()),
    ],
)
def test_an_error_counts_for_the_prompt_above_it_though_a_humans_line_follows(rows, outcome):
    text = "\n".join([*rows, "", "─" * 80, "\u276f ", "─" * 80])
    screen = read_screen(Capture(text=text, width=80), WatchSettings())
    assert after(WORKING, *[screen] * 11).outcome == outcome
