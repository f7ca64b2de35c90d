import pytest

from calibrate.model.durations import spoken
from calibrate.supervision.events import NEVER, TICK, Alert, Paused, Restored
from calibrate.supervision.nudges import (
    Answered,
    Delivered,
    Handled,
    Hold,
    HumanActive,
    HumanWasActive,
    Nudge,
    PaneSeen,
    SetAside,
    Submitted,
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


def test_a_hold_names_its_nudge_and_is_reported_again_after_one_was_sent():
    dog = watchdog(gate__priority_bypass=False)
    script = [(1, TYPING), (2, Wakeup("t")), (122, Answered()), (123, TYPING), (124, Wakeup("u"))]
    holds = [(at, each.kind) for at, each in play(dog, script, 125) if isinstance(each, Hold)]
    assert holds == [(2, "wakeup"), (124, "wakeup")]


def test_the_maximum_hold_alerts_and_lets_the_nudge_through():
    dog = watchdog(gate__timeout=9000, gate__max_hold=600)
    dog.handle(GLANCE, 0)
    assert [(at, type(decision)) for at, decision in run_until(dog, 661)] == [(60, Hold), (660, Alert), (660, Nudge)]


@pytest.mark.parametrize("state", ["draft", "dialog", "scrolling", "gone", "unknown"])
def test_nothing_overrides_an_unsafe_pane_and_the_wakeup_comes_once_it_clears(state):
    dog = watchdog()
    decisions = dog.handle(PaneSeen(state), 1) + dog.handle(Wakeup("t"), 2) + [d for _, d in run_until(dog, 86400)]
    assert not of(Nudge, decisions)
    needs_a_human = [state] if state in ("dialog", "gone") else []
    assert [alert.key for alert in of(Alert, decisions)] == [*needs_a_human, "stalled"]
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
    assert of(Nudge, dog.handle(TYPING, max(sent[-1] + 100, 6 * 3600)))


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


def play(dog, script, end):
    """Each decision with its time, for a script of `(time, event)` with the ticks that fall between."""
    decisions = []
    for now, event in script:
        decisions += run_until(dog, now) + [(now, decision) for decision in dog.handle(event, now)]
    return decisions + run_until(dog, end)


def nudges_in(decisions):
    return [(at, decision.kind) for at, decision in decisions if isinstance(decision, Nudge)]


def alerts_in(decisions, key):
    return [(at, each.reason) for at, each in decisions if isinstance(each, Alert) and each.key == key]


def test_the_pause_doubles_from_the_third_miss():
    decisions = play(watchdog(), [(10, Wakeup("t"))], 1000)
    assert [at for at, _ in nudges_in(decisions)] == [10, 40, 70, 160, 310, 580]
    assert alerts_in(decisions, "unanswered") == [(100, "3 nudges in a row had no effect (the agent did not react)")]


def test_the_pause_survives_any_number_of_misses():
    dog = watchdog()
    play(dog, [(0, Restored({"unanswered": 5000})), (10, Wakeup("t"))], 40)
    assert dog.saved()["unanswered"] == 5001


@pytest.mark.parametrize(("event", "at"), [(GLANCE, 160), (TYPING, 110), (Answered(), 110)])
def test_typing_or_a_late_answer_ends_a_pause_and_a_glance_does_not(event, at):
    dog = watchdog()
    assert nudges_in(play(dog, [(10, Wakeup("t")), (110, event)], at))[3] == (at, "wakeup")
    assert dog.saved()["unanswered"] == (3 if event is GLANCE else 0)


def test_typing_does_not_repeat_a_nudge_that_is_out():
    assert nudges_in(play(watchdog(), [(10, Wakeup("t")), (20, TYPING)], 39)) == [(10, "wakeup")]


@pytest.mark.parametrize(("interval", "second"), [(300, (390, "reminder")), (None, (90, "idle"))])
def test_an_ignored_nudge_is_followed_by_a_reminder_or_else_repeated(interval, second):
    assert nudges_in(play(watchdog(watchdog__reminder_interval=interval), [], 400))[:2] == [(60, "idle"), second]


@pytest.mark.parametrize(("event", "again"), [(Delivered(), 55), (Undelivered("no"), 27), (Paused(99), 55)])
def test_the_wait_for_an_answer_starts_at_the_delivery(event, again):
    script = [(10, Wakeup("t")), (25, event), (25, PaneSeen("idle"))]
    assert nudges_in(play(watchdog(), script, again)) == [(10, "wakeup"), (again, "wakeup")]


def test_tasks_go_oldest_first_and_the_idle_nudge_follows_the_last():
    script = [(1, Wakeup("b")), (2, Wakeup("a")), (3, Answered()), (4, Answered())]
    decisions = play(watchdog(), script, 64)
    assert [(at, nudge.task) for at, nudge in decisions if isinstance(nudge, Nudge)] == [(1, "b"), (3, "a"), (64, None)]


@pytest.mark.parametrize(
    ("work", "then"), [((70, 99), (370, "reminder")), ((70, 100), (160, "idle")), ((95, 96), (156, "idle"))]
)
def test_a_short_reply_to_a_nudge_is_not_work(work, then):
    script = [(work[0], PaneSeen("working")), (work[1], PaneSeen("idle"))]
    assert nudges_in(play(watchdog(), script, then[0])) == [(60, "idle"), then]


def test_short_work_on_a_task_is_work():
    script = [(1, Wakeup("t")), (2, PaneSeen("working")), (9, PaneSeen("idle"))]
    assert nudges_in(play(watchdog(), script, 69)) == [(1, "wakeup"), (69, "idle")]


def test_work_that_follows_a_draft_may_answer_the_human_so_the_wakeup_goes_again():
    script = [(1, Wakeup("t")), (2, PaneSeen("draft")), (3, PaneSeen("working")), (9, PaneSeen("idle"))]
    decisions = play(watchdog(), script, 9)
    assert nudges_in(decisions) == [(1, "wakeup"), (9, "wakeup")]
    assert not of(Handled, [decision for _, decision in decisions])


def test_work_after_a_dialog_does_answer_it():
    script = [(1, Wakeup("t")), (2, PaneSeen("dialog")), (3, PaneSeen("working"))]
    assert play(watchdog(), script, 9)[-1] == (3, Handled("t"))


def test_a_state_that_is_seen_again_alerts_once_and_a_hold_is_said_once_for_each_cause():
    script = [(61, PaneSeen("dialog")), (400, PaneSeen("dialog")), (401, TYPING), (402, PaneSeen("idle")), (403, TICK)]
    decisions = play(watchdog(), script, 403)
    assert len(alerts_in(decisions, "dialog")) == 1
    assert [(at, hold.cause) for at, hold in decisions if isinstance(hold, Hold)] == [(390, "dialog"), (402, "gate")]


def test_a_stall_counts_from_the_oldest_task_and_not_the_time_at_work():
    script = [(1, PaneSeen("draft")), (10, Wakeup("t")), (50, Wakeup("u")), (70, PaneSeen("working"))]
    decisions = play(watchdog(), [*script, (1000, PaneSeen("draft"))], 9000)
    reason = f"stalled: a task has waited for {spoken(300)}; a half-typed line is in the prompt"
    assert alerts_in(decisions, "stalled") == [(1240, reason)]


def test_a_task_that_came_during_work_waits_from_its_end():
    script = [(5, PaneSeen("working")), (500, Wakeup("t")), (1000, PaneSeen("draft"))]
    assert [at for at, _ in alerts_in(play(watchdog(), script, 9000), "stalled")] == [1300]


def test_the_next_task_waits_from_when_the_last_was_handled():
    script = [(1, Wakeup("t")), (1, Wakeup("u")), (20, Answered())]
    reason = f"stalled: a task has waited for {spoken(300)}; nudges have no effect"
    assert alerts_in(play(watchdog(), script, 9000), "stalled") == [(320, reason)]


def test_a_held_reminder_takes_six_times_as_long_to_stall_and_work_does_not_reset_that():
    script = [(1, PaneSeen("draft")), (100, PaneSeen("working")), (300, PaneSeen("draft"))]
    ((at, reason),) = alerts_in(play(watchdog(), script, 9000), "stalled")
    assert (at, reason.split(";")[0]) == (2060, f"stalled: no nudge has got through for {spoken(1800)}")


@pytest.mark.parametrize("event", [Delivered(), Answered(), Paused(99)])
def test_the_hold_clock_starts_again_after_a_nudge_or_a_pause(event):
    dog = watchdog(watchdog__stall_after=100)
    script = [(1, PaneSeen("draft")), (200, PaneSeen("idle")), (201, event), (202, PaneSeen("draft"))]
    assert alerts_in(play(dog, script, 1000), "stalled") == []


def test_the_maximum_hold_starts_again_after_it_let_a_nudge_through():
    dog = watchdog(gate__timeout=9000, gate__max_hold=600, gate__priority_bypass=False)
    decisions = play(dog, [(0, GLANCE), (10, Wakeup("t"))], 1300)
    assert nudges_in(decisions) == [(610, "wakeup"), (1210, "wakeup")]


def test_a_nudge_says_why_it_passed_a_shut_gate():
    dog = watchdog(gate__timeout=9000, gate__max_hold=600)
    dog.handle(GLANCE, 0)
    dog.handle(TICK, 60)
    assert dog.handle(TICK, 700)[1] == Nudge(
        "idle", f"the gate has held a nudge for {spoken(600)}, so it is let through"
    )


def test_after_a_pause_an_idle_pane_must_be_seen_again_and_a_working_one_is_left_alone():
    idle, working = watchdog(), watchdog()
    working.handle(PaneSeen("working"), 1)
    assert idle.handle(Paused(999), 1000) + working.handle(Paused(999), 1000) == []
    assert (idle.state, idle.wake_at, working.state) == ("unknown", 1060, "working")


def test_a_restart_keeps_the_gate_the_stall_and_the_misses():
    first, restarted = watchdog(), watchdog()
    play(first, [(10, Wakeup("t")), (350, GLANCE)], 360)
    restarted.handle(Restored(first.saved()), 360)
    assert restarted.saved() == {"human_at": 350, "stalled": True, "unanswered": 5, "outage": None}
    assert restarted.backing_off


def test_a_first_start_restores_nothing():
    dog = watchdog()
    dog.handle(Restored({}), 1)
    assert dog.saved() == watchdog().saved() == {"human_at": None, "stalled": False, "unanswered": 0, "outage": None}


@pytest.mark.parametrize(("at", "kept"), [(700, None), (880, None), (881, 881), (5000, 1000)])
def test_earlier_activity_counts_while_it_would_still_shut_the_gate_and_never_from_the_future(at, kept):
    dog = watchdog(gate__count_glances=False)
    dog.handle(HumanWasActive(at), 1000)
    assert dog.saved()["human_at"] == kept


def test_a_stall_is_reported_although_the_tick_comes_late():
    dog = watchdog()
    dog.handle(PaneSeen("draft"), 0), dog.handle(Wakeup("t"), 0)
    assert [alert.key for alert in of(Alert, dog.handle(TICK, 301))] == ["stalled"]


def decisions_with(agent, end=7200):
    """`agent` gives the events that follow each nudge. Two tasks wait."""
    dog, seen = watchdog(), []
    decisions = [(0, each) for task in "ab" for each in dog.handle(Wakeup(task), 0)]
    for now, decision in decisions:
        for event in agent(decision, now) if isinstance(decision, Nudge) else ():
            decisions += [(now, each) for each in dog.handle(event, now)]
        seen.append(decision)
        while len(seen) == len(decisions) and (now := dog.wake_at) <= end:
            decisions += [(now, each) for each in dog.handle(TICK, now)]
    return seen


@pytest.mark.parametrize("rejection", [[Delivered()], [Submitted(), Undelivered("a hook")]])
def test_a_task_that_is_always_rejected_is_set_aside_and_the_next_goes_out(rejection):
    found = decisions_with(lambda nudge, now: rejection if nudge.task == "a" else [Answered()], end=1000)
    assert [each.task for each in of(Nudge, found)][:9] == [*"aaaa", None, *"aaab"]
    assert of(SetAside | Handled, found) == [SetAside("a"), Handled("b")]
    assert "set_aside:a" in [each.key for each in of(Alert, found)]


@pytest.mark.parametrize(
    "agent",
    [
        lambda nudge, now: [Answered() if now > 3000 else Delivered()],
        lambda nudge, now: [Undelivered("the paste was lost") if nudge.task and now < 3000 else Answered()],
    ],
    ids=["it answers nothing", "the task never goes in"],
)
def test_no_task_is_set_aside_for_a_fault_of_the_agent_or_its_pane(agent):
    assert of(SetAside | Handled, decisions_with(agent)) == [Handled("a"), Handled("b")]


def test_an_answer_to_the_human_is_not_taken_for_one_to_the_probe():
    def deaf_to_nudges(nudge, now):
        if now > 3000:
            return [Answered()]
        return [Delivered()] if nudge.task else [Delivered(), HumanActive(glance=False), Answered()]

    assert of(SetAside | Handled, decisions_with(deaf_to_nudges)) == [Handled("a"), Handled("b")]
