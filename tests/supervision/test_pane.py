import pytest

from calibrate.model.keys import DEFAULTS
from calibrate.supervision.events import TICK, Alert, Paused, Restored
from calibrate.supervision.inbox import KeepAside, TaskArrived, WriteTask
from calibrate.supervision.nudges import Handled, Hold, Nudge, Undelivered
from calibrate.supervision.pane import CheckedIn, Look, Looked, NotTyped, Pane
from calibrate.supervision.screen import Screen, squeezed
from calibrate.supervision.submission import Paste, PressEnter
from tests.support import of

IDLE, WORKING = Screen("idle"), Screen("working")
TASK, LINE = TaskArrived("t", "fix it", "/tasks/t.md"), "Task t: fix it"


def new_pane(**options):
    return Pane(DEFAULTS, 0, **options)


def look(pane, screen, now, **human):
    return pane.handle(Looked(screen, cells=4000, **human), now)


def holding(line):
    return Screen("draft", squeezed(line))


def submit(pane, line, now):
    """From the look that starts a nudge to the one that shows it gone."""
    assert look(pane, IDLE, now)[-1] == Look()
    assert look(pane, IDLE, now) == [Paste(line)]
    assert look(pane, holding(line), now) == [PressEnter()]
    return look(pane, Screen("idle", above=squeezed(line)), now)


def test_a_task_is_typed_and_handled_only_once_the_agent_reacts():
    pane = new_pane()
    assert pane.handle(TASK, 1) == []
    assert submit(pane, LINE, 1) == []
    assert not pane.is_typing
    assert look(pane, WORKING, 2) == [Handled("t")]


def test_a_new_task_is_news_until_the_next_look():
    pane = new_pane()
    pane.handle(TASK, 1)
    assert pane.has_news
    look(pane, WORKING, 1)
    assert not pane.has_news


def test_a_reply_with_no_sign_of_work_is_a_reaction_and_counts_once():
    heard = []
    pane = new_pane(record=lambda event, decisions, now: heard.append(type(event).__name__))
    pane.handle(TASK, 1)
    submit(pane, LINE, 1)
    assert look(pane, Screen("idle", above="done"), 2) == [Handled("t")]
    look(pane, Screen("idle", above="done"), 3)
    assert heard == ["Wakeup", "Delivered", "Answered"]


def test_an_idle_agent_gets_the_idle_text_and_then_the_reminder():
    pane = new_pane()
    assert (pane.wake_at, pane.handle(TICK, 59), pane.handle(TICK, 60)) == (60, [], [Look()])
    submit(pane, DEFAULTS.watch.idle_text, 60)
    look(pane, Screen("idle", above="nothing"), 61)
    assert pane.handle(TICK, 362) == [Look()]
    submit(pane, DEFAULTS.watch.reminder_text, 362)


def test_text_that_does_not_fit_is_written_before_it_is_announced():
    pane = new_pane()
    pane.handle(TaskArrived("t", "two\nlines", "/tasks/t.md"), 1)
    assert look(pane, IDLE, 1)[1:] == [WriteTask("two\nlines", "/tasks/t.md"), Look()]
    assert look(pane, IDLE, 1) == [Paste("Task t: read it in /tasks/t.md")]
    assert look(pane, holding("Task t: read it in /tasks/t.md"), 1) == [PressEnter()]


def test_the_next_task_is_typed_once_the_first_is_handled():
    pane = new_pane()
    pane.handle(TASK, 1)
    pane.handle(TaskArrived("u", "and this", "/tasks/u.md"), 1)
    submit(pane, LINE, 1)
    look(pane, WORKING, 2)
    submit(pane, "Task u: and this", 9)


def test_work_that_begins_by_itself_during_a_nudge_is_no_answer():
    pane = new_pane()
    pane.handle(TASK, 1)
    look(pane, IDLE, 1)
    look(pane, IDLE, 1)
    assert (pane.is_typing, pane.wake_at) == (True, 4)
    assert look(pane, WORKING, 2) == []
    assert look(pane, WORKING, 4) == [Undelivered("the pane's state became working")]
    assert [nudge.task for nudge in of(Nudge, look(pane, IDLE, 20))] == ["t"]


def test_keys_that_were_refused_keep_the_task():
    pane = new_pane()
    pane.handle(TASK, 1)
    look(pane, IDLE, 1)
    assert pane.handle(NotTyped("no server"), 1) == [Undelivered("no server")]
    assert (pane.is_typing, pane.wake_at) == (False, 3)
    submit(pane, LINE, 3)


def test_a_line_that_an_earlier_daemon_left_is_entered_and_not_pasted_again():
    pane = new_pane()
    pane.handle(TASK, 1)
    assert look(pane, holding(LINE), 1)[-1] == Look()
    assert look(pane, holding(LINE), 1) == [PressEnter()]


def test_a_line_that_a_human_deleted_is_not_delivered():
    pane = new_pane()
    pane.handle(TASK, 1)
    for screen in (IDLE, IDLE, holding(LINE)):
        look(pane, screen, 1)
    assert of(Undelivered, look(pane, IDLE, 2, human_at=2))


def test_each_human_activity_is_one_check_in():
    pane = new_pane()
    look(pane, IDLE, 1)
    seen = [look(pane, IDLE, now, human_at=at) for now, at in [(2, 900.5), (3, float("900.5")), (4, 7), (5, None)]]
    assert seen == [[CheckedIn(glance=True)], [], [CheckedIn(glance=True)], []]
    assert pane.saved()["human_at"] == 4


def test_activity_from_before_the_first_look_shuts_the_gate_from_then_and_is_no_check_in():
    pane = new_pane()
    assert look(pane, IDLE, 50, human_at=12345, human_ago_s=20) == []
    assert [hold.cause for hold in of(Hold, look(pane, IDLE, 60, human_at=12345))] == ["gate"]
    assert pane.wake_at == 150


def test_a_working_pane_is_looked_at_again_when_it_would_count_as_frozen():
    pane = new_pane()
    look(pane, WORKING, 10)
    assert pane.wake_at == 610


@pytest.mark.parametrize(("event", "wake_at"), [(Paused(90), 160), (Restored({"human_at": 70}), 190)])
def test_the_watchdog_hears_of_a_pause_and_a_restart(event, wake_at):
    pane = new_pane()
    pane.handle(event, 100)
    assert pane.wake_at == wake_at


def test_a_dry_run_asks_for_no_key_and_takes_each_nudge_as_answered():
    pane = new_pane(dry_run=True)
    pane.handle(TASK, 1)
    assert [type(decision) for decision in look(pane, IDLE, 1)] == [Nudge]
    assert look(pane, IDLE, 2) == [Handled("t")]


@pytest.mark.parametrize(("screens", "key"), [([], "model_down"), ([WORKING], "turn_failed")])
def test_an_error_on_the_screen_is_midway_only_if_the_task_was_taken(screens, key):
    pane = new_pane()
    pane.handle(TASK, 1)
    submit(pane, LINE, 1)
    for screen in screens:
        look(pane, screen, 2)
    decisions = look(pane, Screen("idle", above="error", failure="an API error"), 3)
    assert [alert.key for alert in of(Alert, decisions)] == [key]


def test_the_text_of_a_task_that_is_set_aside_is_handed_over_to_be_kept():
    pane, kept = new_pane(), []
    pane.handle(TASK, 1)
    screen, now = IDLE, 1
    while now < 3000:  # An agent that swallows the task, and answers any other line.
        decisions = look(pane, screen, now)
        kept += of(KeepAside, decisions)
        if pastes := of(Paste, decisions):
            screen = holding(pastes[0].text)
        elif of(PressEnter, decisions):
            screen = Screen("idle", above=screen.typed if screen == holding(LINE) else f"done at {now}")
        now += 1
    assert kept == [KeepAside("t", "fix it")]
