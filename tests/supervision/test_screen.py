"""Synthetic screens in the layouts of Claude Code and Codex."""

import pytest

from calibrate.config import WatchdogSettings, WatchSettings
from calibrate.supervision.nudges import Delivered, HumanActive, PaneSeen, Undelivered
from calibrate.supervision.screen import Capture, Screen, read_screen
from calibrate.supervision.submission import Paste, PressEnter, Submission
from calibrate.supervision.terminal import Terminal

CLAUDE, CODEX, RULE = "\u276f", "\u203a", "─" * 30


def boxed(line, above="⏺ Done."):
    return f"{CLAUDE} an earlier request\n\n{above}\n\n{RULE}\n{CLAUDE}\u00a0{line}\n{RULE}\n  ? for shortcuts"


SCREENS = {
    "empty": (boxed(""), "idle"),
    "a dim placeholder": (boxed("\x1b[7mT\x1b[0m\x1b[2mry this\x1b[0m"), "idle"),
    "a question in prose": (boxed("", "⏺ Do you want to proceed?"), "idle"),
    "the older box": (f"╭{RULE}╮\n│ > {' ' * 20}│\n╰{RULE}╯", "idle"),
    "a draft": (boxed("half a"), "draft"),
    "one letter under the cursor": (boxed("\x1b[7mx\x1b[0m"), "draft"),
    "a draft in a colour whose code has a 2": (boxed("\x1b[38;5;2mhalf\x1b[0m"), "draft"),
    "a draft on the second line": (boxed("\n  half a"), "draft"),
    "a draft after blank lines": (boxed("\n\n  half a"), "draft"),
    "a draft that quotes the spinner": (boxed("why esc to interrupt"), "draft"),
    "a spinner": (boxed("", "✻ Pondering… (12s)"), "working"),
    "a hint in the footer": (boxed("").replace("? for shortcuts", "esc to interrupt"), "working"),
    "a permission": (f"{CLAUDE} clean up\n\n Do you want to proceed?\n {CLAUDE} 1. Yes\n   2. No", "dialog"),
    "a permission in a box": (f"> clean up\n\n│ Go on?\n│ {CLAUDE} 1. Yes │\n│   2. No │", "dialog"),
    "codex, empty": (f"• Done\n\n\x1b[1m{CODEX}\x1b[0m \x1b[2mAsk anything\x1b[0m\n\n  90% context left", "idle"),
    "codex, working": (f"• Working (3s • esc to interrupt)\n\n{CODEX} \x1b[2mAsk anything\x1b[0m\n", "working"),
    "codex, approval": (f"  $ make\n\n{CODEX} 1. Yes, proceed (y)\n  2. No\n\n  Press enter to confirm", "dialog"),
    "a yes or no": ("Overwrite? [y/N] ", "dialog"),
    "a shell": ("user@host:~$ ", "unknown"),
    "nothing": ("", "unknown"),
}


@pytest.mark.parametrize("name", SCREENS)
def test_screens(name):
    assert read_screen(Capture(text=SCREENS[name][0], width=80), WatchSettings()).state == SCREENS[name][1]


def steps(*screens):
    submission = Submission("go on", {"goon", "older"})
    return [type(step) for now, screen in enumerate(screens) if (step := submission.see(screen, 2 * now))]


IDLE, OURS = Screen("idle"), Screen("draft", "goon")


@pytest.mark.parametrize(
    ("screens", "expected"),
    [
        ([IDLE, OURS, IDLE], [Paste, PressEnter, Delivered]),
        ([IDLE, OURS, OURS, Screen("working")], [Paste, PressEnter, PressEnter, Delivered]),
        ([OURS, IDLE], [PressEnter, Delivered]),
        ([Screen("draft", "older"), IDLE], [PressEnter, Undelivered]),
        ([IDLE, Screen("draft", "rmgoon"), Screen("draft", "rmgoon")], [Paste, Undelivered]),
        ([IDLE, Screen("dialog", "goon"), Screen("dialog", "goon")], [Paste, Undelivered]),
        ([IDLE, OURS, Screen("gone")], [Paste, PressEnter, Undelivered]),
        ([IDLE, OURS, Screen("dialog")], [Paste, PressEnter, Undelivered]),
        ([IDLE, OURS, Screen("dialog", above=">goon")], [Paste, PressEnter, Delivered]),
        ([Screen("draft", "theirs")], [Undelivered]),
    ],
)
def test_enter_goes_only_to_our_own_text(screens, expected):
    assert steps(*screens) == expected


def test_text_that_a_human_deleted_was_not_delivered():
    submission = Submission("go on", {"goon"})
    assert submission.see(OURS, 0) == PressEnter()
    assert isinstance(submission.see(Screen("idle", above="12:01"), 2, attended=True), Undelivered)


def test_a_frozen_spinner_does_not_pass_for_work_for_ever():
    terminal = Terminal(WatchdogSettings(), 0)
    seen = [terminal.see(Screen("working"), False, (), "working", at) for at in (0, 480, 601)]
    assert seen == [[], [], [PaneSeen("unknown")]]


def test_the_gate_shuts_before_a_pane_is_called_safe():
    terminal = Terminal(WatchdogSettings(), 0)
    assert terminal.see(Screen("draft", "x"), True, (), "idle", 1) == [PaneSeen("draft"), HumanActive(glance=False)]
    assert terminal.see(IDLE, True, (), "draft", 2) == [HumanActive(glance=False), PaneSeen("idle")]
