import asyncio
import time

import pytest

from calibrate.embed import Backoff, Cancelled, Retry, Supervisor, time_left

AT_ONCE = Backoff(first=0)


def failing(times, error=OSError):
    calls = []

    def work():
        calls.append(time_left())
        if len(calls) <= times:
            raise error(len(calls))
        return "done"

    return work, calls


def test_it_retries_until_the_work_succeeds():
    work, calls = failing(2)
    assert (Retry(retries=2, backoff=Backoff(first=0.01)).call(work), calls) == ("done", [None] * 3)


def test_the_last_error_is_raised_and_other_errors_at_once():
    with pytest.raises(OSError, match="2"):
        Retry(retries=1, backoff=AT_ONCE).call(failing(5)[0])
    with pytest.raises(KeyError, match="1"):
        Retry(retries=3, on=OSError).call(failing(5, KeyError)[0])


def test_the_deadline_passes_down_and_is_gone_afterwards():
    work, calls = failing(0)
    Retry(deadline=50).call(lambda: Retry(timeout=600).call(work))
    Retry(deadline=50).call(lambda: Retry(timeout=5).call(work))
    assert (calls, time_left()) == ([pytest.approx(50, abs=2), pytest.approx(5, abs=2)], None)


def test_it_does_not_pause_for_a_retry_that_the_outer_deadline_rules_out():
    work, calls = failing(5)
    with pytest.raises(OSError):
        Retry(deadline=1000).call(lambda: Retry(retries=5, retry_after=lambda _: 2000).call(work))
    assert len(calls) == 1


def test_no_attempt_starts_once_the_time_is_gone():
    work, calls = failing(0)
    with pytest.raises(TimeoutError):
        Retry(deadline=0.01).call(lambda: (time.sleep(0.02), Retry().call(work)))
    assert calls == []


def test_under_asyncio_a_hang_is_cancelled_and_retried():
    waits = [3600, 0]

    async def work():
        return await asyncio.sleep(waits.pop(0), "done")

    assert asyncio.run(Retry(timeout=0.05, retries=1, backoff=AT_ONCE, on=OSError).acall(work)) == "done"


def test_under_asyncio_an_outer_deadline_ends_inner_retries():
    inner = Retry(timeout=0.02, retries=10**6, backoff=AT_ONCE)
    with pytest.raises(TimeoutError):
        asyncio.run(Retry(deadline=0.1).acall(lambda: inner.acall(lambda: asyncio.sleep(3600))))


def test_a_stop_ends_the_retries():
    supervisor, calls = Supervisor(), []

    def work():
        calls.append(supervisor.stop("chat"))
        raise OSError

    with pytest.raises(Cancelled), supervisor.turn("coder", "chat"):
        Retry(retries=5, backoff=Backoff(first=3600)).call(work)
    assert len(calls) == 1


@pytest.mark.parametrize("arguments", [{"timeout": 0}, {"deadline": -1}, {"retries": -1}])
def test_a_senseless_rule_is_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        Retry(**arguments)
