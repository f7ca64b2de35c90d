import pytest

from calibrate.config import NatsSettings
from calibrate.supervision.clock import Clock, pause
from calibrate.supervision.credentials import MissingPassword, password_variable
from calibrate.supervision.delivery import (
    Acknowledge,
    Confirmed,
    Keep,
    Publish,
    Published,
    PublishFailed,
    Sender,
    SendFailed,
    receive,
)
from calibrate.supervision.events import TICK, Alert, Paused
from tests.support import of, run_until

NAMES = NatsSettings().password_env


def test_the_password_is_the_first_that_is_set_and_not_empty():
    assert password_variable(NAMES, {"NATS_PASS": "", "NATS_PASSWORD": "x"}) == "NATS_PASSWORD"
    assert password_variable(NAMES, {"NATS_PASS": "y", "NATS_PASSWORD": "x"}) == "NATS_PASS"
    with pytest.raises(MissingPassword, match="NATS_PASS, NATS_PASSWORD"):
        password_variable(NAMES, {})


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


def test_time_never_runs_back_across_a_restart():
    assert Clock(wall=1000, steady=5, not_before=4600).offset + 5 == 4600


def test_only_a_long_delay_is_a_pause():
    assert (pause(105, due=100), pause(1300, due=100)) == (None, Paused(1200))
