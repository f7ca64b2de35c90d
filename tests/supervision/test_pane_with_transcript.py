"""A `Pane` whose agent keeps a record."""

import pytest

from calibrate.model.keys import DEFAULTS
from calibrate.supervision.events import Alert, Paused, Restored
from calibrate.supervision.inbox import TaskArrived, WriteTask
from calibrate.supervision.nudges import Handled, Nudge, Undelivered
from calibrate.supervision.pane import Looked, Pane
from calibrate.supervision.pane_turns import TurnScored
from calibrate.supervision.rounds import Call, Round
from calibrate.supervision.screen import Screen, squeezed
from calibrate.supervision.session import ToolStarted
from calibrate.supervision.submission import Paste, PressEnter
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Prompted, Transcript, TurnOver
from tests.support import of, settings_with

IDLE, WORKING = Screen("idle"), Screen("working")
TASK, LINE = TaskArrived("t", "fix it", "/tasks/t.md"), "Task t: fix it"
REPLIED = Screen("idle", above=squeezed(f"{LINE} done"))
OURS, SPOKE, FAILED = Prompted(LINE), ModelSpoke(), ModelFailed("an API error")


def look(pane, screen, now, *news, **record):
    return pane.handle(Looked(screen, 4000, transcript=Transcript(news=news, **record)), now)


def keys(decisions):
    return [alert.key for alert in of(Alert, decisions)]


def type_it(pane, now):
    assert of(Nudge, look(pane, IDLE, now))
    assert look(pane, IDLE, now) == [Paste(LINE)]
    assert look(pane, Screen("draft", squeezed(LINE)), now) == [PressEnter()]


def after_enter(settings=DEFAULTS):
    pane = Pane(settings, 0)
    pane.handle(TASK, 1)
    type_it(pane, 1)
    return pane


def test_a_task_is_handled_when_the_model_speaks_and_not_when_the_screen_works():
    pane = after_enter()
    assert look(pane, WORKING, 2) + look(pane, WORKING, 3, OURS) + look(pane, WORKING, 200) == []
    assert look(pane, WORKING, 201, SPOKE) == [Handled("t")]


def test_tries_in_an_outage_double_up_to_the_limit_with_one_alert():
    pane, now, pauses, alerts = after_enter(settings_with(watchdog__max_backoff=400)), 1, [], []
    for _ in range(6):
        alerts += keys(look(pane, IDLE, now, OURS, FAILED))
        pauses.append(pane.wake_at - now)
        type_it(pane, now := pane.wake_at)
    assert (pauses, alerts) == ([30, 60, 120, 240, 400, 400], ["model_down"])
    assert Handled("t") in look(pane, WORKING, now, OURS, SPOKE)
    assert pane.watchdog.outage.reason is None


def test_an_answer_to_a_human_ends_the_wait():
    pane = after_enter()
    look(pane, IDLE, 2, OURS, FAILED)
    assert of(Nudge, look(pane, IDLE, 5, Prompted("hello"), SPOKE, TurnOver()))


def test_an_error_after_output_alerts_and_the_task_stays_handled():
    decisions = look(after_enter(), IDLE, 2, OURS, SPOKE, FAILED)
    assert (keys(decisions), of(Handled, decisions)) == (["turn_failed"], [Handled("t")])


def test_a_text_that_was_changed_is_not_delivered_and_goes_by_file_next():
    pane = after_enter()
    assert not of(Handled, look(pane, REPLIED, 2, Prompted("Task t: fix 🚀"), SPOKE, TurnOver()))
    assert look(pane, REPLIED, 12) == [Undelivered("the agent's record shows another text")]
    assert of(WriteTask, look(pane, REPLIED, 14))


@pytest.mark.parametrize(
    ("screen", "news", "record"),
    [(IDLE, [TurnOver(interrupted=True)], {}), (Screen("gone"), [], {}), (REPLIED, [], {"process": 2})],
    ids=["interrupted", "ended", "restarted"],
)
def test_a_turn_that_ends_before_any_output_keeps_the_task(screen, news, record):
    pane = after_enter()
    look(pane, WORKING, 2, OURS)
    assert of(Undelivered, look(pane, screen, 3, *news, **record))


def test_with_a_silent_record_the_screen_decides_once_the_turn_is_over():
    pane = after_enter()
    assert look(pane, WORKING, 2) + look(pane, REPLIED, 100) == []
    assert look(pane, REPLIED, pane.wake_at) == [Handled("t")]
    assert pane.witnesses.record_is_behind


def test_an_error_on_the_screen_counts_although_a_later_exchange_hides_it():
    pane = after_enter()
    look(pane, WORKING, 2), look(pane, Screen("idle", above="error", failure="an API error"), 3)
    decisions = look(pane, REPLIED, 13)
    assert (keys(decisions), of(Handled, decisions)) == (["model_down"], [])


def test_after_a_pause_the_screen_proves_nothing():
    pane = after_enter()
    look(pane, WORKING, 2), pane.handle(Paused(100), 102), look(pane, REPLIED, 102)
    assert of(Undelivered, look(pane, REPLIED, 112))


@pytest.mark.parametrize(("ago_s", "handled"), [(48, True), (50, False)])
def test_a_new_daemon_finds_the_answer_unless_the_prompt_is_older_than_the_nudge(ago_s, handled):
    pane = Pane(DEFAULTS, 50)
    pane.handle(Restored(after_enter().saved()), 50), pane.handle(TASK, 50)
    decisions = look(pane, IDLE, 50, past=(Prompted(LINE, ago_s), SPOKE, TurnOver())) + look(pane, IDLE, 52)
    assert (bool(of(Handled, decisions)), bool(of(Undelivered, decisions))) == (handled, not handled)


def test_the_record_shows_work_that_the_screen_hides_and_a_stale_one_does_not():
    pane = Pane(DEFAULTS, 0)
    states = []
    for now, news, busy in [(1, [], True), (999, [], True), (1000, [OURS], None), (1060, [], None)]:
        look(pane, Screen("idle", above=str(now)), now, *news, busy=busy)
        states.append(pane.watchdog.state)
    assert states == ["working", "working", "working", "idle"]


@pytest.mark.parametrize("screen", [WORKING, Screen("draft", "theirs"), Screen("dialog"), Screen("unknown")])
def test_an_idle_record_never_overrules_the_screen(screen):
    pane = Pane(DEFAULTS, 0)
    pane.handle(TASK, 1)
    assert not of(Nudge, look(pane, screen, 1, busy=False) + look(pane, screen, 50, busy=False))


def test_a_new_process_gets_no_key_until_its_prompt_has_stood():
    pane = Pane(DEFAULTS, 0)
    pane.handle(TASK, 1)
    assert not of(Nudge, look(pane, IDLE, 1, is_new_process=True))
    assert of(Nudge, look(pane, IDLE, pane.wake_at, is_new_process=True))


def test_a_loop_is_one_alert_and_a_trouble_until_the_agent_moves_on():
    pane, failing = Pane(DEFAULTS, 0), Round((Call("Bash", "make", "no rule", True),))
    (alert,) = look(pane, WORKING, 1, OURS, *[failing] * 9)
    assert (alert.reason.endswith("with Bash"), list(pane.turns.troubles)) == (True, ["loop"])
    look(pane, WORKING, 2, Round((Call("Read", "Makefile", "all:"),)))
    assert pane.turns.troubles == {}
    assert look(pane, IDLE, 3, TurnOver()) == [TurnScored("success", 9)]


@pytest.mark.parametrize(("news", "key"), [(SPOKE, "idle"), (ToolStarted("1", "Bash"), "long_tool")])
def test_silence_in_a_turn_is_reported(news, key):
    pane = Pane(DEFAULTS, 0)
    look(pane, WORKING, 1, OURS), look(pane, WORKING, 100, news)
    assert (pane.wake_at, keys(look(pane, WORKING, 400))) == (400, [key])


def test_a_short_answer_to_a_reminder_says_nothing_of_the_backend():
    assert look(Pane(DEFAULTS, 0), IDLE, 1, Prompted(DEFAULTS.watch.reminder_text), SPOKE, TurnOver()) == []


def test_a_task_behind_a_long_turn_is_reported_on_the_screen_alone():
    pane = Pane(DEFAULTS, 0)
    pane.handle(TASK, 1)
    seen = {now: keys(pane.handle(Looked(Screen("working", above=str(now))), now)) for now in (1, 1800, 1801, 1900)}
    assert seen == {1: [], 1800: [], 1801: ["long_turn"], 1900: []}


def test_an_agent_that_has_ended_leaves_no_timer_of_its_record_behind():
    pane = Pane(DEFAULTS, 0)
    look(pane, IDLE, 1, OURS)
    pane.handle(Looked(Screen("gone")), 100)
    assert pane.wake_at > 100


def test_a_reply_on_the_screen_after_a_humans_draft_may_be_theirs():
    pane = after_enter()
    look(pane, Screen("draft", "theirs", squeezed(LINE)), 2), look(pane, REPLIED, 5)
    assert of(Undelivered, look(pane, REPLIED, 12))


def test_an_answer_late_in_a_turn_does_not_put_off_the_stall_of_the_next_task():
    pane = after_enter()
    pane.handle(TaskArrived("u", "and this", "/tasks/u.md"), 1)
    look(pane, WORKING, 2, OURS), look(pane, WORKING, 200, SPOKE)
    look(pane, Screen("draft", "theirs"), 210, TurnOver())
    assert pane.wake_at == 510


@pytest.mark.parametrize("screen", [Screen("idle", above="x", was_interrupted=True), Screen("draft", squeezed(LINE))])
def test_with_a_silent_record_an_interrupt_on_the_screen_keeps_the_task(screen):
    pane = after_enter()
    look(pane, WORKING, 2), look(pane, screen, 3)
    assert of(Undelivered, look(pane, screen, 13))


def test_a_command_that_the_model_never_sees_says_nothing_of_the_backend():
    assert look(Pane(DEFAULTS, 0), IDLE, 1, Prompted("/clear"), TurnOver()) == []


def test_a_turn_is_scored_as_stopped_when_another_process_takes_the_pane():
    pane = Pane(DEFAULTS, 0)
    look(pane, WORKING, 1, Prompted("hello"), SPOKE)
    assert of(TurnScored, look(pane, IDLE, 2, process=2)) == [TurnScored("stopped", 0)]


def test_an_error_that_came_while_no_daemon_ran_is_an_outage():
    pane = Pane(DEFAULTS, 50)
    pane.handle(Restored(after_enter().saved()), 50), pane.handle(TASK, 50)
    decisions = look(pane, IDLE, 50, past=(Prompted(LINE, 48), FAILED))
    assert (keys(decisions), of(Nudge, decisions), of(Handled, decisions)) == (["model_down"], [], [])
    assert pane.watchdog.outage.reason == "an API error"
