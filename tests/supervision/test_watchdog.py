import pytest

from calibrate.supervision.events import NEVER, TICK, Alert, Paused
from calibrate.supervision.nudges import (
    Answered,
    Delivered,
    Handled,
    Hold,
    HumanActive,
    Nudge,
    PaneSeen,
    Undelivered,
    Wakeup,
)
from calibrate.supervision.watchdog import Watchdog
from tests.support import of, run_until, settings_with

GLANCE, TYPING = HumanActive(glance=True), HumanActive(glance=False)


def watchdog(**values):
    settings = settings_with(**values)
    return Watchdog(settings.gate, settings.watchdog, 0)


def answered_nudges(dog, end):
    nudges = []
    while (now := dog.wake_at) <= end:
        for nudge in of(Nudge, dog.handle(TICK, now)):
            nudges.append((now, nudge.kind))
            dog.handle(Answered(), now)
    return nudges


def test_an_idle_agent_is_nudged_and_then_reminded_with_no_back_off_while_it_answers():
    assert answered_nudges(watchdog(), 1300) == [(60, "idle"), *((at, "reminder") for at in (360, 660, 960, 1260))]


def test_reminders_can_be_off():
    assert answered_nudges(watchdog(watchdog__reminder_interval=None), 86400) == [(60, "idle")]


def test_a_working_agent_is_left_alone():
    dog = watchdog()
    dog.handle(PaneSeen("working"), 1)
    assert dog.handle(Wakeup("t"), 480) == []
    assert dog.wake_at == NEVER
    assert of(Nudge, dog.handle(PaneSeen("idle"), 500))[0].task == "t"


@pytest.mark.parametrize(("counted", "event", "at"), [(True, GLANCE, 170), (False, GLANCE, 60), (False, TYPING, 170)])
def test_the_gate_holds_a_nudge(counted, event, at):
    dog = watchdog(gate__count_glances=counted)
    dog.handle(event, 50)
    assert answered_nudges(dog, 200) == [(at, "idle")]


@pytest.mark.parametrize(("bypass", "kind"), [(True, Nudge), (False, Hold)])
def test_a_wakeup_skips_the_gate_if_it_may(bypass, kind):
    dog = watchdog(gate__priority_bypass=bypass)
    dog.handle(TYPING, 1)
    assert [type(decision) for decision in dog.handle(Wakeup("t"), 2)] == [kind]


def test_the_maximum_hold_alerts_and_lets_the_nudge_through():
    dog = watchdog(gate__timeout=9000, gate__max_hold=600)
    dog.handle(GLANCE, 0)
    assert [(at, type(decision)) for at, decision in run_until(dog, 661)] == [(60, Hold), (660, Alert), (660, Nudge)]


@pytest.mark.parametrize("state", ["draft", "dialog", "scrolling", "gone", "unknown"])
def test_nothing_overrides_an_unsafe_pane_and_the_wakeup_comes_once_it_clears(state):
    dog = watchdog()
    decisions = dog.handle(PaneSeen(state), 1) + dog.handle(Wakeup("t"), 2) + [d for _, d in run_until(dog, 86400)]
    assert not of(Nudge, decisions)
    assert [alert.key for alert in of(Alert, decisions)] == [state] * (state in ("dialog", "gone")) + ["stalled"]
    assert dog.stalled
    assert len(of(Nudge, dog.handle(PaneSeen("idle"), 86400))) == 1
    assert dog.handle(PaneSeen("working"), 86401) == [Handled("t")]
    assert not dog.stalled


def test_unanswered_nudges_back_off_with_one_alert_and_typing_rearms():
    dog = watchdog()
    dog.handle(Wakeup("t"), 0)
    decisions = run_until(dog, 6 * 3600)
    sent = [at for at, decision in decisions if isinstance(decision, Nudge)]
    assert sum(isinstance(d, Alert) and d.key == "unanswered" for _, d in decisions) == 1
    assert (sent[1] - sent[0], sent[-1] - sent[-2]) == (30, 1830)
    assert of(Nudge, dog.handle(TYPING, sent[-1] + 100 if sent[-1] + 100 > 6 * 3600 else 6 * 3600))


def test_an_undelivered_wakeup_is_kept():
    dog = watchdog()
    dog.handle(Wakeup("t"), 0)
    assert dog.handle(Undelivered("copy mode"), 0) == []
    assert run_until(dog, 5)[0][1].task == "t"
    assert dog.handle(Delivered(), 5) == []
    assert dog.handle(Answered(), 6) == [Handled("t")]


def test_a_pause_gives_a_fresh_grace_period_and_no_stall():
    dog = watchdog()
    dog.handle(PaneSeen("draft"), 1)
    dog.handle(Wakeup("t"), 2)
    assert not of(Alert, dog.handle(Paused(1200), 1210))
    assert dog.wake_at == 1510
