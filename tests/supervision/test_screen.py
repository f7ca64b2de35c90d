"""Synthetic screens in the layouts of Claude Code and Codex."""

import pytest

from calibrate.config import WatchSettings
from calibrate.supervision.screen import Capture, Screen, read_screen

CLAUDE, CODEX, RULE = "\u276f", "\u203a", "─" * 30


def boxed(line, above="⏺ Done."):
    return f"{CLAUDE} an earlier request\n\n{above}\n\n{RULE}\n{CLAUDE}\u00a0{line}\n{RULE}\n  ? for shortcuts"


SCREENS = {
    "empty": (boxed(""), "idle"),
    "a dim placeholder": (boxed("\x1b[7mT\x1b[0m\x1b[2mry this\x1b[0m"), "idle"),
    "a question in prose": (boxed("", "⏺ Do you want to proceed?"), "idle"),
    "the older box": (f"╭{RULE}╮\n│ > {' ' * 20}│\n╰{RULE}╯", "idle"),
    "an indented prompt": (" done\n\n > ", "idle"),
    "a draft": (boxed("half a"), "draft"),
    "one letter under the cursor": (boxed("\x1b[7mx\x1b[0m"), "draft"),
    "a draft in a colour whose code has a 2": (boxed("\x1b[38;5;2mhalf\x1b[0m"), "draft"),
    "a draft on the second line": (boxed("\n  half a"), "draft"),
    "a draft after blank lines": (boxed("\n\n  half a"), "draft"),
    "a draft that quotes the spinner": (boxed("why esc to interrupt"), "draft"),
    "a plain program at work": ("> Task a: go\nworking (esc to interrupt)", "working"),
    "a plain draft that quotes that": ("> why\n  esc to interrupt", "draft"),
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


def read(text, width=80, **more):
    return read_screen(Capture(text=text, width=width, **more), WatchSettings())


def lines(count):
    return "text\n" * count


def test_the_prompt_is_told_from_what_stands_above_and_below():
    screen = read("one\ntwo words\n> half a\n  line\n\nfooter\n\nmore", scrolled=7)
    assert screen == Screen("draft", typed="halfaline", above="onetwowords", scrolled=7)


def test_the_last_prompt_of_an_agent_that_has_exited_is_no_prompt():
    assert read(boxed(""), agent_runs=False) == Screen("gone")


@pytest.mark.parametrize(
    ("name", "state"),
    [("empty", "scrolling"), ("a shell", "scrolling"), ("a spinner", "working"), ("a permission", "dialog")],
)
def test_copy_mode_hides_neither_work_nor_a_dialog(name, state):
    screen = read(SCREENS[name][0], takes_keys=False)
    assert (screen.state, screen.why) == (state, "")


@pytest.mark.parametrize(("cursor_row", "state"), [(1, "draft"), (2, "working"), (3, "working")])
def test_a_plain_program_has_taken_the_line_once_the_cursor_is_below_it(cursor_row, state):
    assert read("hello\n> go on\n\n\n", cursor_row=cursor_row).state == state


def test_a_line_that_was_taken_stands_above():
    assert read("hello\n> go on\n", cursor_row=2) == Screen("working", above="hello>goon")


@pytest.mark.parametrize(("cursor_row", "state"), [(3, "draft"), (4, "working")])
def test_the_cursor_wraps_below_a_draft_that_fills_its_row(cursor_row, state):
    assert read("a\nb\n> 12345678\n\n", width=10, cursor_row=cursor_row).state == state


def test_an_echo_of_the_terminal_is_not_work():
    assert read("> go on\n", cursor_row=1, input_unread=True).state == "unknown"
    assert read("> ", input_unread=True).state == "idle"


def test_a_row_that_continues_a_full_one_is_no_prompt():
    assert read("> cat some\n> out.txt", width=10).typed == "catsome>out.txt"
    assert read("> cat som\n> out.txt", width=10).typed == "out.txt"
    assert read("a\n" + "─" * 10 + "\n> ", width=10).state == "idle"
    assert read("> x\n\n0123456789", width=10).typed == "x"


def test_a_box_with_no_bottom_and_a_rule_with_no_box_end_at_a_blank_row():
    assert read(f"{RULE}\n> x\n\nfooter").typed == "x"
    assert read(f"> x\n\nfooter\n{RULE}").typed == "x"
    assert read(f"{RULE}\n> x\n\ny\n{RULE}\nfooter\n{RULE}").typed == "xy"


@pytest.mark.parametrize(
    ("sign", "last", "rows_between", "state", "further_up"),
    [
        ("esc to interrupt", "> ", 11, "working", "idle"),
        ("esc to cancel", "> ", 1, "dialog", "idle"),
        ("esc to interrupt", "last\n\n\n", 25, "working", "unknown"),
        ("esc to cancel", "last\n\n\n", 15, "dialog", "unknown"),
    ],
)
@pytest.mark.parametrize("rows_above", [0, 1, 40])
def test_a_sign_far_up_the_screen_is_history(sign, last, rows_between, state, further_up, rows_above):
    top = f"{lines(rows_above)}{sign}\n"
    assert read(top + last).state == state
    assert read(top + lines(rows_between) + last).state == state
    assert read(top + lines(rows_between + 1) + last).state == further_up


def test_with_no_prompt_the_last_fifteen_rows_are_the_present():
    assert read("old\n" + lines(15), scrolled=3) == Screen(
        "unknown", above="old", scrolled=3, why="no line matches watch.prompt_pattern"
    )
    assert read(lines(9)).above == ""


@pytest.mark.parametrize("mark", ["⏺", "●", "•"])
@pytest.mark.parametrize("answer", ["Press esc to interrupt.", "It says:\n\n  esc to interrupt"])
def test_an_answer_that_quotes_the_hint_is_no_work(mark, answer):
    assert read(boxed("", f"{mark} {answer}")).state == "idle"
    assert read(boxed("", f"{mark} {answer}\n\n✻ Pondering… (12s)")).state == "working"


@pytest.mark.parametrize("cut", ["esc to interr…", "esc to …", "esc…"])
def test_a_hint_that_a_narrow_pane_cuts_short_is_work(cut):
    assert read(boxed("").replace("? for shortcuts", f"accept edits on · {cut}")).state == "working"


def test_a_wrapped_row_that_starts_like_a_prompt_is_part_of_the_input():
    assert read(boxed("run it\n > out.txt")).typed == "runit>out.txt"


def test_a_hint_above_the_box_is_not_part_of_what_was_said():
    plain = f"⏺ Done.\n{' ' * 20}{{}}\n{RULE}\n{CLAUDE} \n{RULE}"
    assert read(plain.format("ctrl+y to paste")).above == read(plain.format("")).above == "⏺Done."


@pytest.mark.parametrize(
    ("above", "failure"),
    [
        ("∷ API Error: 529", "an API error"),
        ("■ You've hit your usage limit.", "a usage limit"),
        ("■ Conversation interrupted", ""),
        ("⏺ The log says API Error: 529", ""),
        (f"∷ API Error: 529\n\n{CLAUDE} again\n\n⏺ Done.", ""),
    ],
)
def test_an_error_of_the_service_counts_only_in_the_last_exchange(above, failure):
    assert read(boxed("", above)).failure == failure


def test_a_cursor_below_a_boxed_prompt_is_in_another_field():
    assert read(f"{RULE}\n{CODEX} \n{RULE}\n  reverse-i-search:", cursor_row=3).state == "unknown"


@pytest.mark.parametrize(("top", "state"), [("  the end of an answer", "idle"), ("⎿ a notice", "working")])
def test_an_indented_hint_belongs_to_an_answer_whose_start_has_scrolled_away(top, state):
    assert read(f"{top}\n  esc to interrupt\n\n{RULE}\n{CLAUDE}\u00a0\n{RULE}").state == state
