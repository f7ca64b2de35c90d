from dataclasses import replace

import pytest

from calibrate.supervision.events import NEVER
from calibrate.supervision.screen import Screen
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Prompted, Transcript, TurnOver
from calibrate.supervision.witnesses import Witnesses

IDLE, BOXED, QUOTED = Screen("idle"), Screen("idle", in_a_box=True), Screen("working", may_be_quoted=True)
QUIET, BEGAN, NEW = Transcript(), Transcript(news=(Prompted("go"),)), Transcript(is_new_process=True)


def seen(*looks):
    """The state after the last look, and when it would change by itself. A look is a screen, a record and a time."""
    witnesses = Witnesses()
    states = [witnesses.merged(*look).state for look in looks]
    return states[-1], witnesses.wake_at


@pytest.mark.parametrize(
    ("record", "result"),
    [
        (QUIET, ("working", 70)),
        (Transcript(news=(ModelSpoke(),)), ("working", 80)),
        (Transcript(news=(TurnOver(),)), ("idle", NEVER)),
        (Transcript(news=(ModelFailed("an API error"),)), ("idle", NEVER)),
        (Transcript(busy=False), ("idle", NEVER)),
        (Transcript(process=2), ("idle", NEVER)),
    ],
)
def test_a_turn_in_the_record_is_work_while_it_is_fresh(record, result):
    assert seen((IDLE, BEGAN, 10), (IDLE, record, 20)) == result


def test_a_record_that_was_lost_has_no_turn_when_it_is_back():
    assert seen((IDLE, BEGAN, 10), (IDLE, None, 11), (IDLE, QUIET, 12)) == ("idle", NEVER)


@pytest.mark.parametrize(
    ("screen", "record", "state"),
    [
        (IDLE, QUIET, "unknown"),
        (Screen("draft", "x"), QUIET, "unknown"),
        (IDLE, BEGAN, "working"),
        (Screen("dialog"), BEGAN, "dialog"),
        (BOXED, QUIET, "idle"),
        (IDLE, Transcript(process=2), "idle"),
    ],
)
def test_a_prompt_outside_the_programs_box_is_not_its_prompt(screen, record, state):
    assert seen((BOXED, QUIET, 0), (screen, record, 1))[0] == state


@pytest.mark.parametrize(
    ("screen", "record", "state"),
    [
        (QUOTED, QUIET, "idle"),
        (replace(QUOTED, typed="x"), QUIET, "draft"),
        (QUOTED, BEGAN, "working"),
        (QUOTED, Transcript(busy=True), "working"),
        (QUOTED, Transcript(found=False), "working"),
        (Screen("working"), QUIET, "working"),
    ],
)
def test_a_spinner_that_stands_still_outside_a_turn_is_quoted_text(screen, record, state):
    assert seen((screen, record, 10), (screen, record, 15)) == (state, NEVER)


def test_a_spinner_that_moves_is_work():
    assert seen((QUOTED, QUIET, 10), (replace(QUOTED, above="2s"), QUIET, 15)) == ("working", 20)


@pytest.mark.parametrize(
    ("record", "state"),
    [(QUIET, "working"), (Transcript(news=(TurnOver(),)), "idle"), (Transcript(process=2), "idle")],
)
def test_a_record_that_is_behind_cannot_call_a_spinner_quoted_until_it_catches_up(record, state):
    witnesses = Witnesses()
    witnesses.merged(QUOTED, QUIET, 0)
    witnesses.record_is_behind = True
    assert witnesses.merged(QUOTED, record, 10).state == state


@pytest.mark.parametrize(
    ("later", "result"),
    [
        ([(IDLE, NEW, 12)], ("starting", 13)),
        ([(IDLE, NEW, 13)], ("idle", NEVER)),
        ([(Screen("dialog"), NEW, 12), (IDLE, NEW, 20)], ("starting", 23)),
        ([(Screen("dialog"), NEW, 13), (IDLE, NEW, 20)], ("idle", NEVER)),
        ([(Screen("dialog"), NEW, 14), (IDLE, NEW, 20)], ("idle", NEVER)),
        ([(IDLE, replace(NEW, process=2), 20)], ("starting", 23)),
    ],
)
def test_the_first_prompt_of_a_new_process_must_stand_for_a_while(later, result):
    assert seen((IDLE, NEW, 10), *later) == result


def test_before_any_reading_no_turn_is_open():
    assert not Witnesses().says_at_work(QUIET)
