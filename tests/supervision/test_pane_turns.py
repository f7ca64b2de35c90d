import pytest

from calibrate.model.keys import DEFAULTS
from calibrate.supervision.events import NEVER, Paused
from calibrate.supervision.pane_turns import PaneTurns, TurnScored
from calibrate.supervision.rounds import Call, Round
from calibrate.supervision.session import ToolStarted
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Prompted, TurnOver
from tests.support import settings_with

GO, SPOKE, TOOL, FAILED = Prompted("go"), ModelSpoke(), ToolStarted("1", "Bash"), ModelFailed("an API error")
IDLE_NUDGE, INTERRUPTED = Prompted(DEFAULTS.watch.idle_text), TurnOver(interrupted=True)
FAILING = Round((Call("Bash", "make", "no rule", True),))


def after(*events, settings=DEFAULTS):
    turns = PaneTurns(settings, 0)
    for event in events:
        turns.hear(event, 0)
    return turns


def see(turns, now, working=True, has_a_record=True, a_task_waits=False):
    return [alert.key for alert in turns.see(working, has_a_record, a_task_waits, now)]


@pytest.mark.parametrize(
    ("events", "end", "outcomes"),
    [
        ([GO, SPOKE], TurnOver(), ["success"]),
        ([GO, SPOKE], INTERRUPTED, ["stopped"]),
        ([GO, SPOKE], GO, ["stopped"]),
        ([GO], FAILED, ["failure"]),
        ([IDLE_NUDGE, SPOKE], TurnOver(), []),
        ([IDLE_NUDGE, TOOL, SPOKE], TurnOver(), ["success"]),
        ([SPOKE], TurnOver(), []),
        ([GO, SPOKE, TurnOver()], FAILED, []),
    ],
)
def test_each_turn_that_says_something_of_the_backend_is_scored_once(events, end, outcomes):
    assert after(*events).hear(end, 1) == [TurnScored(outcome, 0) for outcome in outcomes]


@pytest.mark.parametrize(("events", "outcome"), [([], "timeout"), ([SPOKE], "timeout"), ([TOOL], "stopped")])
def test_a_silent_turn_that_is_interrupted_timed_out_unless_it_went_on(events, outcome):
    turns = after(GO, SPOKE)
    assert see(turns, 300) == ["idle"]
    assert turns.troubles["idle"].startswith("silent in the middle of a turn")
    for event in events:
        turns.hear(event, 301)
    assert (turns.hear(INTERRUPTED, 302), turns.troubles) == ([TurnScored(outcome, 0)], {})


@pytest.mark.parametrize("untimed", [{"working": False}, {"has_a_record": False}])
def test_silence_counts_only_while_the_agent_is_known_to_work(untimed):
    turns = after(GO, TOOL)
    assert see(turns, 300) == ["long_tool"]
    assert (see(turns, 301, **untimed), turns.troubles, turns.wake_at) == ([], {}, NEVER)
    assert (see(turns, 900), turns.wake_at) == ([], 1200)
    assert (see(turns, 901, **untimed), turns.wake_at) == ([], NEVER)


def test_output_on_a_screen_at_rest_starts_no_silence():
    turns = after(GO, SPOKE)
    assert (see(turns, 1, working=False), turns.wake_at) == ([], NEVER)


def test_a_new_turn_is_timed_from_when_it_is_seen_at_work():
    turns = after(GO, SPOKE, GO)
    assert turns.wake_at == NEVER
    assert (see(turns, 5), turns.wake_at) == ([], 305)


def test_the_deadline_of_a_session_is_not_for_a_pane():
    assert after(GO, settings=settings_with(session__deadline=60)).wake_at == NEVER


def test_a_loop_ends_with_its_turn():
    turns = after(GO, *[FAILING] * 6, SPOKE)
    assert list(turns.troubles) == ["loop"]
    assert (turns.hear(GO, 1), turns.troubles) == ([TurnScored("stopped", 6)], {})
    assert turns.hear(FAILING, 2) == []


def test_a_task_behind_a_long_turn_is_one_alert_and_a_trouble_while_it_waits():
    turns, blocked = after(), {"has_a_record": False, "a_task_waits": True}
    assert (see(turns, 100, **blocked), turns.wake_at) == ([], 1900)
    assert (see(turns, 1960, **blocked), turns.wake_at) == (["long_turn"], NEVER)
    assert turns.troubles == {"long_turn": "a task has waited for 31 min behind one long turn"}
    assert (see(turns, 2000, working=False, **blocked), turns.troubles, turns.wake_at) == ([], {}, NEVER)


def test_a_pause_of_the_supervisor_is_neither_silence_nor_a_wait():
    turns = after(GO, SPOKE)
    see(turns, 0, a_task_waits=True)
    turns.resume(Paused(5000), 5000)
    assert (see(turns, 5000, a_task_waits=True), turns.wake_at) == ([], 5300)
