import pytest

from calibrate.config import WatchdogSettings
from calibrate.supervision.events import NEVER
from calibrate.supervision.nudges import HumanActive, PaneSeen
from calibrate.supervision.screen import Screen
from calibrate.supervision.terminal import Terminal

IDLE, WORKING, DRAFT = Screen("idle"), Screen("working"), Screen("draft", "x")


def terminal():
    return Terminal(WatchdogSettings(stall_after=300), 0)


def test_a_frozen_spinner_does_not_pass_for_work_for_ever():
    pane = terminal()
    seen = [pane.see(Screen("working"), False, (), "working", at) for at in (10, 609, 610, 611)]
    assert seen == [[], [], [PaneSeen("unknown")], [PaneSeen("unknown")]]


def test_a_spinner_that_moves_does_and_an_idle_screen_never_freezes():
    pane = terminal()
    pane.see(WORKING, False, (), "working", 0)
    assert pane.see(Screen("working", above="more"), False, (), "working", 700) == []
    assert pane.frozen_at == 1300
    pane.see(IDLE, False, (), "working", 701)
    assert pane.frozen_at == NEVER


def test_the_gate_shuts_before_a_pane_is_called_safe():
    pane = terminal()
    assert pane.see(DRAFT, True, (), "idle", 1) == [PaneSeen("draft"), HumanActive(glance=False)]
    assert pane.see(IDLE, True, (), "draft", 2) == [HumanActive(glance=False), PaneSeen("idle")]
    assert pane.see(WORKING, True, (), "idle", 3) == [PaneSeen("working"), HumanActive(glance=False)]


@pytest.mark.parametrize(("state", "seen"), [("draft", "idle"), ("dialog", "dialog"), ("working", "working")])
def test_a_nudge_that_was_left_in_the_prompt_is_no_draft(state, seen):
    assert terminal().see(Screen(state, "goon"), False, {"goon"}, "unknown", 1) == [PaneSeen(seen)]


@pytest.mark.parametrize(
    ("before", "after", "glance"),
    [
        (IDLE, IDLE, True),
        (DRAFT, DRAFT, True),
        (WORKING, WORKING, True),
        (Screen("dialog"), WORKING, True),
        (IDLE, Screen("dialog"), True),
        (DRAFT, Screen("scrolling"), True),
        (Screen("scrolling"), DRAFT, True),
        (IDLE, DRAFT, False),
        (DRAFT, IDLE, False),
        (IDLE, WORKING, False),
    ],
)
def test_typing_is_told_from_a_glance_by_its_effect(before, after, glance):
    pane = terminal()
    pane.see(before, False, (), before.state, 0)
    assert pane.see(after, True, (), after.state, 1) == [HumanActive(glance)]
