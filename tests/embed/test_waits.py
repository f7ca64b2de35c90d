"""Waits that must end, and waits that must not count."""

import asyncio
import threading

import pytest

from calibrate.embed import Cancelled, Monitor, Supervisor
from tests.support import settings_with


def test_keep_alives_do_not_keep_a_dead_stream_going():
    now = 0
    monitor = Monitor(clock=lambda: now)
    monitor.streamed()
    now = 299
    assert monitor.streamed(keep_alive=True).action == "continue"
    now = 300
    assert monitor.streamed(keep_alive=True).detector == "stream_timeout"


def test_a_wait_for_approval_counts_towards_no_deadline_of_the_turn_or_of_those_around_it():
    now = 0
    supervisor = Supervisor(settings_with(turn__deadline=100), clock=lambda: now)
    with supervisor.turn("coder", "chat") as outer, supervisor.turn("reviewer") as inner:
        now = 30
        with inner.paused():
            with inner.paused():
                now = 2000
            now = 5000
            assert (inner.time_left, outer.streamed(done=True).action) == (None, "continue")
        assert (inner.time_left, outer.time_left) == (70, 70)


def test_under_asyncio_the_deadline_runs_again_after_a_pause():
    async def main():
        with pytest.raises(Cancelled, match="deadline"):
            async with Supervisor(settings_with(turn__deadline=0.2)).turn("coder") as turn:
                with turn.paused():
                    await asyncio.sleep(0.4)
                steps.append("approved")
                await asyncio.sleep(30)

    steps = []
    asyncio.run(main())
    assert steps == ["approved"]


def test_a_turn_nested_in_its_own_agents_is_an_error_that_names_the_cycle():
    supervisor = Supervisor()
    named = pytest.raises(RuntimeError, match="coder -> coder in chat -> reviewer -> coder;")
    with supervisor.turn("coder", "chat"), supervisor.turn("reviewer"), named, supervisor.turn("coder"):
        pass
    with supervisor.turn("coder", "chat") as turn:
        assert turn.record().action == "continue"


@pytest.mark.parametrize("in_a_task", [False, True])
def test_of_two_chats_that_delegate_to_each_other_one_gets_the_error_and_the_other_goes_on(in_a_task):
    supervisor = Supervisor()

    async def delegate(to):
        async with supervisor.turn(to):
            return "done"

    async def chat(agent, to):
        async with supervisor.turn(agent, f"chat-{agent}"):
            await asyncio.sleep(0.01)
            return await (asyncio.create_task(delegate(to)) if in_a_task else delegate(to))

    async def main():
        return await asyncio.wait_for(asyncio.gather(chat("a", "b"), chat("b", "a"), return_exceptions=True), 10)

    done, error = asyncio.run(main())
    assert (done, "a -> a in chat-a -> b -> b in chat-b -> a" in str(error)) == ("done", True)


def test_a_loop_that_closes_with_a_turn_queued_harms_no_other_thread():
    supervisor, loop, entered = Supervisor(), asyncio.new_event_loop(), threading.Event()

    async def queued():
        async with supervisor.turn("coder"):
            pass

    def next_turn():
        with supervisor.turn("coder"):
            entered.set()

    with supervisor.turn("coder"):
        task = loop.create_task(queued())
        loop.run_until_complete(asyncio.sleep(0.01))
        threading.Thread(target=next_turn, daemon=True).start()
        loop.close()
    assert (entered.wait(10), task.done()) == (True, False)


def test_users_with_an_agent_name_of_their_own_run_at_once():
    supervisor, everyone_is_in = Supervisor(), asyncio.Barrier(20)

    async def handle(chat):
        async with supervisor.turn(f"coder:{chat}", chat):
            return await everyone_is_in.wait()

    async def main():
        return await asyncio.wait_for(asyncio.gather(*(handle(f"chat-{n}") for n in range(20))), 10)

    assert len(set(asyncio.run(main()))) == 20
