from itertools import pairwise

import pytest

from calibrate.model.timers.kinds import KINDS
from calibrate.model.timers.timer import Backoff
from calibrate.supervision.attempts import (
    CALL_CANCELLED,
    CALL_WANTED,
    CANCELLED,
    FAILED,
    SUCCEEDED,
    AbortAttempt,
    AttemptFailed,
    Attempts,
    AttemptSucceeded,
    AwaitingWorker,
    Draining,
    GotWorker,
    LeaseExpired,
    Policy,
    SignOfLife,
    StartAttempt,
    pause_before,
)
from calibrate.supervision.events import NEVER, TICK
from tests.support import of, run_until


def begun(chance=0.0, ends_by=NEVER, kind="total", **policy):
    attempts = Attempts(Policy(kind=KINDS[kind], **policy), chance, ends_by)
    assert attempts.handle(CALL_WANTED, 0) == [StartAttempt(1)]
    return attempts


def test_each_attempt_gets_the_timeout_and_each_pause_grows_up_to_the_most():
    decisions = run_until(begun(timeout=10, attempts=4, backoff=Backoff(first=1, factor=3, max=5)), 1000)
    assert [at for at, each in decisions if isinstance(each, StartAttempt)] == [11, 24, 39]
    assert decisions[-2:] == [(49, AbortAttempt(4, timed_out=True)), (49, FAILED)]


def test_jitter_only_shortens_a_pause_and_differs_from_one_to_the_next():
    backoff = Backoff(first=8, factor=1, jitter=0.25)
    assert (pause_before(1, backoff, 0), pause_before(10**6, backoff, 1)) == (8, 6)
    starts = [
        at for at, each in run_until(begun(0.3, timeout=1, attempts=6, backoff=backoff), 99) if of(StartAttempt, [each])
    ]
    pauses = {round(later - earlier - 1, 6) for earlier, later in pairwise(starts)}
    assert len(pauses) == 4 and all(6 <= pause <= 8 for pause in pauses)


def test_an_early_tick_changes_nothing():
    attempts = begun(timeout=10)
    assert (attempts.handle(TICK, 9.9), attempts.wake_at) == ([], 10)


@pytest.mark.parametrize(("kind", "due"), [("total", 10), ("idle", 17), ("lease", 17), ("grace", NEVER)])
def test_a_sign_of_life_resets_only_an_idle_timer_or_a_lease(kind, due):
    attempts = begun(kind=kind, timeout=10)
    attempts.handle(SignOfLife(1, 7), 7)
    assert attempts.wake_at == due


def test_a_grace_period_runs_from_the_first_rollout():
    attempts = begun(kind="grace", timeout=30)
    attempts.handle(Draining(), 100)
    attempts.handle(Draining(), 110)
    assert run_until(attempts, 999) == [(130, AbortAttempt(1, timed_out=True)), (130, FAILED)]


def test_a_lease_starts_another_attempt_and_the_first_to_finish_completes_the_call():
    attempts = begun(kind="lease", timeout=30, attempts=5)
    assert attempts.handle(TICK, 30) == [LeaseExpired(1), StartAttempt(2)]
    assert attempts.handle(AttemptSucceeded(1), 40) == [SUCCEEDED]
    assert (attempts.wake_at, attempts.handle(AttemptSucceeded(2), 70)) == (NEVER, [])


def test_a_lease_fails_only_once_every_attempt_has_ended():
    attempts = begun(kind="lease", timeout=30, attempts=2)
    attempts.handle(TICK, 30)
    assert attempts.handle(AttemptFailed(2), 31) == []
    assert attempts.handle(AttemptFailed(1), 32) == [FAILED]


def test_the_failure_of_an_attempt_that_lost_its_lease_starts_no_other():
    attempts = begun(kind="lease", timeout=30, attempts=5)
    attempts.handle(TICK, 30)
    assert (attempts.handle(AttemptFailed(1), 35), attempts.wake_at) == ([], 60)


def test_a_cancel_aborts_every_attempt_and_the_pause_too():
    attempts = begun(kind="lease", timeout=30, attempts=5)
    attempts.handle(TICK, 30)
    assert attempts.handle(CALL_CANCELLED, 31) == [AbortAttempt(1, False), AbortAttempt(2, False), CANCELLED]
    pausing = begun(attempts=2, backoff=Backoff(first=5))
    pausing.handle(AttemptFailed(1), 1)
    assert (pausing.handle(CALL_CANCELLED, 2), pausing.handle(TICK, 6)) == ([CANCELLED], [])


def test_the_clock_waits_for_a_worker():
    attempts = begun(timeout=10)
    attempts.handle(AwaitingWorker(1), 0)
    assert attempts.wake_at == NEVER
    attempts.handle(GotWorker(1), 50)
    assert attempts.wake_at == 60


@pytest.mark.parametrize(
    ("asked", "gives_up", "wake_at"), [(20, False, 20), (120, True, 120), (121, False, 1), (121, True, NEVER)]
)
def test_retry_after(asked, gives_up, wake_at):
    attempts = begun(attempts=2, backoff=Backoff(first=1), longest_retry_after=120, gives_up_on_longer=gives_up)
    assert attempts.handle(AttemptFailed(1, asked), 0) == [FAILED] * (wake_at == NEVER)
    assert attempts.wake_at == wake_at


@pytest.mark.parametrize("retries_streams", [True, False])
def test_a_stream_that_stalls_after_it_began(retries_streams):
    attempts = begun(kind="idle", timeout=10, attempts=2, retries_streams=retries_streams)
    attempts.handle(SignOfLife(1, 2, answering=True), 2)
    assert attempts.handle(TICK, 12)[1] == (StartAttempt(2) if retries_streams else FAILED)


def test_an_outer_deadline_shortens_the_attempt_and_rules_out_a_retry_that_would_be_too_late():
    attempts = begun(ends_by=25, timeout=10, attempts=9, backoff=Backoff(first=8, factor=1))
    assert attempts.ends_by(1) == 10
    run_until(attempts, 18)
    assert attempts.ends_by(2) == 25
    assert attempts.handle(AttemptFailed(2), 19) == [FAILED]
    assert Attempts(Policy(), 0, ends_by=5).handle(CALL_WANTED, 5) == [FAILED]


def test_a_rollout_starts_no_clock_of_another_kind():
    attempts = begun(kind="idle", timeout=30)
    attempts.handle(SignOfLife(1, until=500), 0)
    attempts.handle(Draining(), 100)
    assert attempts.wake_at == 530


def test_an_attempt_that_lost_its_lease_passes_no_deadline_down():
    attempts = begun(kind="lease", timeout=30, attempts=2)
    attempts.handle(TICK, 30)
    assert attempts.ends_by(1) == NEVER


def test_retries_go_on_for_hundreds_of_attempts():
    decisions = [decision for _, decision in run_until(begun(timeout=1, attempts=400), 999)]
    assert decisions[-2:] == [AbortAttempt(400, timed_out=True), FAILED]


@pytest.mark.parametrize("failing", [1, 2])
def test_a_queue_that_acks_failures_hands_out_no_more_after_one(failing):
    attempts = begun(kind="lease", timeout=30, attempts=5, retries_failures=False)
    assert StartAttempt(2) in attempts.handle(TICK, 30)
    assert (attempts.handle(AttemptFailed(failing), 40), attempts.wake_at) == ([], NEVER)
    assert attempts.handle(AttemptFailed(3 - failing), 50) == [FAILED]


@pytest.mark.parametrize("event", [AwaitingWorker(1), GotWorker(1), SignOfLife(1, 40)])
def test_an_attempt_that_lost_its_lease_moves_no_clock(event):
    attempts = begun(kind="lease", timeout=30, attempts=5)
    attempts.handle(TICK, 30)
    attempts.handle(event, 40)
    assert (attempts.ends_by(1), attempts.wake_at) == (NEVER, 60)
