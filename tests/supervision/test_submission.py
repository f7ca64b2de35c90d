import pytest

from calibrate.supervision.nudges import Delivered, Undelivered
from calibrate.supervision.screen import Screen
from calibrate.supervision.submission import ClearPrompt, Paste, PressEnter, Submission

IDLE, OURS, WORKING = Screen("idle"), Screen("draft", "goon"), Screen("working")


def submission():
    return Submission("go on", {"goon", "older", "earlier"})


def steps(*screens):
    typing = submission()
    return [type(step) for now, screen in enumerate(screens) if (step := typing.see(screen, 2 * now))]


@pytest.mark.parametrize(
    ("screens", "expected"),
    [
        ([IDLE, OURS, IDLE], [Paste, PressEnter, Delivered]),
        ([IDLE, OURS, OURS, WORKING], [Paste, PressEnter, PressEnter, Delivered]),
        ([IDLE, OURS, Screen("draft", "theirs", above=">goon")], [Paste, PressEnter, Delivered]),
        ([IDLE, OURS, Screen("draft", "go🚀")], [Paste, PressEnter, Undelivered]),
        ([IDLE, OURS, Screen("draft", "goon", above="blocked:goon")], [Paste, PressEnter, Delivered]),
        ([IDLE, OURS, Screen("draft", "goon", above=">goonDone.")], [Paste, PressEnter, PressEnter]),
        ([OURS, IDLE], [PressEnter, Delivered]),
        ([Screen("draft", "older"), IDLE, OURS], [ClearPrompt, Paste, PressEnter]),
        ([Screen("draft", "older"), Screen("draft", "old"), IDLE], [ClearPrompt, ClearPrompt, Paste]),
        ([Screen("draft", "older"), Screen("draft", "oldtheirs")], [ClearPrompt, Undelivered]),
        ([Screen("draft", "older")] * 3, [ClearPrompt, Undelivered]),
        ([Screen("draft", "old")], [Undelivered]),
        ([IDLE, Screen("draft", "rmgoon"), Screen("draft", "rmgoon")], [Paste, Undelivered]),
        ([IDLE, Screen("dialog", "goon"), Screen("dialog", "goon")], [Paste, Undelivered]),
        ([IDLE, Screen("working", "goon"), Screen("working", "goon")], [Paste, Undelivered]),
        ([IDLE, OURS, Screen("working", "goon")], [Paste, PressEnter, Undelivered]),
        ([IDLE, OURS, Screen("gone")], [Paste, PressEnter, Undelivered]),
        ([IDLE, OURS, Screen("dialog")], [Paste, PressEnter, Undelivered]),
        ([IDLE, OURS, Screen("dialog", above=">goon")], [Paste, PressEnter, Delivered]),
        ([Screen("draft", "theirs")], [Undelivered]),
        ([WORKING], [Undelivered]),
    ],
)
def test_enter_goes_only_to_our_own_text(screens, expected):
    assert steps(*screens) == expected


def test_a_paste_has_three_seconds_to_appear():
    typing = submission()
    assert [typing.see(IDLE, now) for now in (10, 12.9, 13)] == [
        Paste("go on"),
        None,
        Undelivered("the prompt did not show the text alone"),
    ]


def test_enter_is_pressed_three_times_a_second_apart():
    typing = submission()
    seen = {now: typing.see(OURS, now) for now in (10, 10.9, 11, 11.9, 12, 12.9, 13)}
    assert {now: step for now, step in seen.items() if step} == {
        **dict.fromkeys((10, 11, 12), PressEnter()),
        13: Undelivered("Enter had no effect"),
    }


def test_the_first_enter_does_not_wait():
    typing = submission()
    typing.see(IDLE, 0)
    assert typing.see(OURS, 0.1) == PressEnter()


def test_a_failure_names_the_state_of_the_pane():
    assert submission().see(Screen("scrolling"), 0) == Undelivered("the pane's state became scrolling")


@pytest.mark.parametrize(
    ("after", "outcome"),
    [(Screen("idle", above="12:01"), Undelivered), (Screen("idle", above=">goon"), Delivered), (WORKING, Delivered)],
)
def test_with_a_human_there_an_empty_prompt_alone_is_no_delivery(after, outcome):
    typing = submission()
    assert typing.see(OURS, 0) == PressEnter()
    assert isinstance(typing.see(after, 2, attended=True), outcome)


@pytest.mark.parametrize(
    ("screen", "is_reply"),
    [
        (Screen("idle", above="old"), False),
        (Screen("idle", above="od"), False),
        (Screen("idle", above="old>goon"), False),
        (Screen("idle", above="old>goonnothingtodo"), True),
        (Screen("draft", "x", above="nothingtodo"), True),
        (Screen("idle", above="old", scrolled=2), True),
        (Screen("dialog", above="old>goonmayI"), False),
    ],
)
def test_a_reply_is_new_text_other_than_the_echo(screen, is_reply):
    typing = submission()
    typing.see(Screen("idle", above="old"), 0)
    assert typing.is_reply(screen) == is_reply


def test_nothing_is_cleared_while_a_human_is_at_the_keys():
    assert isinstance(submission().see(Screen("draft", "older"), 0, attended=True), Undelivered)
