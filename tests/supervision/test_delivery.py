import pytest

from calibrate.config import NatsSettings
from calibrate.supervision.delivery import (
    Acknowledge,
    BusError,
    Confirmed,
    Keep,
    Publish,
    Published,
    PublishFailed,
    Sender,
    SendFailed,
    receive,
)
from calibrate.supervision.events import TICK, Alert
from tests.support import of, run_until


def test_a_bus_error_gives_its_reason_and_is_no_refusal_unless_it_says_so():
    error = BusError("no route")
    assert (str(error), error.refused) == ("no route", False)
    assert BusError("not allowed", refused=True).refused


def test_silence_is_retried_under_one_id_and_then_fails():
    decisions = run_until(Sender(NatsSettings(), "cto", "t", 0), 100)
    attempts = of(Publish, [decision for _, decision in decisions])
    assert len(attempts) > 1
    assert {attempt.message_id for attempt in attempts} == {"cto/t"}
    assert [(at, type(decision)) for at, decision in decisions[-2:]] == [(8, SendFailed), (8, Alert)]


@pytest.mark.parametrize(
    ("answer", "end"), [(Published(), Confirmed("t")), (PublishFailed("no", True), SendFailed("t", "no"))]
)
def test_a_confirmation_or_a_refusal_ends_it(answer, end):
    sender = Sender(NatsSettings(), "cto", "t", 0)
    sender.handle(TICK, 0)
    assert sender.handle(answer, 0.1)[0] == end
    assert run_until(sender, 100) == []


def test_a_task_is_kept_before_it_is_acknowledged_and_only_once():
    assert [type(decision) for decision in receive("t", set())] == [Keep, Acknowledge]
    assert [type(decision) for decision in receive("t", {"t"})] == [Acknowledge]


def attempts_of(decisions):
    return [(at, decision.reason) for at, decision in decisions if isinstance(decision, Publish)]


def test_an_attempt_gets_two_seconds_and_the_last_only_what_is_left():
    decisions = run_until(Sender(NatsSettings(send_within=5), "cto", "t", 10), 100)
    silence = "no answer from the server"
    assert attempts_of(decisions) == [(10, "first attempt"), (12, silence), (14, silence)]
    assert decisions[-2] == (15, SendFailed("t", silence))


def test_failures_are_retried_with_a_growing_pause_until_the_time_is_up():
    sender, attempts = Sender(NatsSettings(), "cto", "t", 0), []
    while of(Publish, decisions := sender.handle(TICK, now := sender.wake_at)):
        attempts.append(now)
        assert sender.handle(PublishFailed("no route"), now) == []
    assert attempts == [0, 0.25, 0.75, 1.75, 3.75, 5.75, 7.75]
    assert (now, decisions[0]) == (8, SendFailed("t", "no route"))


def test_a_late_tick_gives_up_and_then_nothing_more_is_decided():
    sender = Sender(NatsSettings(), "cto", "t", 0)
    assert of(SendFailed, sender.handle(TICK, 9))
    assert sender.handle(Published(), 10) == []
