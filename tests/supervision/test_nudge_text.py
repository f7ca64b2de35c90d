import pytest

from calibrate.config import WatchSettings
from calibrate.supervision.nudge_text import fits_inline, inline_wakeup, wakeup_by_file

WATCH, LARGE = WatchSettings(), 200 * 50


@pytest.mark.parametrize(
    "text",
    ["two\nlines", "a\ttab", "cafe\u0301", "goes on\\", "see @notes.md", "press esc to interrupt", "sure? [y/n]"],
)
def test_text_that_an_agent_or_a_screen_would_change_goes_by_file(text):
    assert not fits_inline(text, WATCH, LARGE)


@pytest.mark.parametrize("text", ["fix the build", "  mail ops@example.com\n", "café", "a\\b"])
def test_a_plain_line_goes_inline(text):
    assert fits_inline(text, WATCH, LARGE)


@pytest.mark.parametrize(("cells", "longest"), [(LARGE, 400), (40 * 10, 100 - len(WATCH.wakeup_text))])
def test_the_line_is_short_and_fills_at_most_a_quarter_of_the_screen(cells, longest):
    assert fits_inline("x" * longest + "\n", WATCH, cells)
    assert not fits_inline("x" * (longest + 1), WATCH, cells)


def test_a_template_with_no_place_for_the_text_carries_none():
    assert not fits_inline("fix it", WatchSettings(wakeup_text="Look at {id}"), LARGE)


def test_braces_in_a_task_are_not_filled_in():
    assert inline_wakeup("Task {id}: {text}", "{text}", " use {id} ") == "Task {text}: use {id}"


@pytest.mark.parametrize(
    ("template", "text", "line"),
    [
        ("{text}", "!rm -r build", "Task: !rm -r build"),
        ("{text}", "/clear", "Task: /clear"),
        ("{text}", "a fix", "a fix"),
        ("/work {text}", "on it", "/work on it"),
    ],
)
def test_only_the_template_can_start_a_command(template, text, line):
    assert inline_wakeup(template, "t", text) == line


def test_a_file_is_named_in_place_of_the_text():
    assert wakeup_by_file("Task {id}: {text}", "t", "/tasks/t.md") == "Task t: read it in /tasks/t.md"


@pytest.mark.parametrize("text", ["ship it :rocket", "rename $id", "see /re", "look in /", "(:smile", "ask #general"])
def test_a_last_word_that_could_open_a_completion_goes_by_file(text):
    assert not fits_inline(text, WATCH, LARGE)
    assert fits_inline(f"{text} today", WATCH, LARGE)


@pytest.mark.parametrize("text", ["open https://example.org/a", "read /etc/hosts", "do this:", "at 10:30"])
def test_an_address_or_a_path_opens_none(text):
    assert fits_inline(text, WATCH, LARGE)
