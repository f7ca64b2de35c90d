import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from calibrate.embed import Call, Cancelled, Monitor, Supervisor, checkpoint
from tests.support import ROOT, settings_with


def test_it_needs_only_the_standard_library():
    code = "import calibrate.embed, calibrate.supervision.watchdog; calibrate.embed.Monitor()"
    assert subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT / "src").returncode == 0


def test_the_monitor_warns_and_then_keeps_saying_stop():
    monitor = Monitor()
    actions = [monitor.record(Call("ls")).action for _ in range(5)] + [monitor.record(Call("new")).action]
    assert actions == ["continue"] * 3 + ["warn", "stop", "stop"]


def test_the_monitor_tells_how_long_a_stream_may_stay_silent():
    now = [0]
    monitor = Monitor(clock=lambda: now[0])
    assert monitor.time_left is None
    monitor.streamed()
    now[0] = 280
    assert (monitor.time_left, monitor.check().action) == (20, "continue")
    now[0] = 300
    assert monitor.check().detector == "stream_timeout"


def test_threads_take_turns():
    supervisor, inside, most = Supervisor(), [], []

    def work(n):
        with supervisor.turn("agent", f"chat-{n % 3}"):
            inside.append(n)
            threading.Event().wait(0.001)
            most.append(len(inside))
            inside.remove(n)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(60)))
    assert most == [1] * 60


def test_a_preempted_repair_pays_for_no_fallback():
    supervisor, paid = Supervisor(), []

    def ask_with_fallbacks():
        for provider in "abc":
            try:
                checkpoint()
                paid.append(provider)
                operator = threading.Thread(target=lambda: supervisor.turn("agent", "chat").__enter__())
                operator.start()
                operator.join()
                raise ConnectionError
            except Exception:
                continue

    with pytest.raises(Cancelled, match="preempted"), supervisor.turn("agent", background=True):
        ask_with_fallbacks()
    assert paid == ["a"]


def test_stop_reaches_an_await_discards_the_queue_and_spares_the_rest():
    supervisor = Supervisor()

    async def work(agent, conversation, seconds):
        try:
            async with supervisor.turn(agent, conversation):
                await asyncio.sleep(seconds)
        except Cancelled:
            return "cancelled"
        return "done"

    async def main():
        tasks = asyncio.gather(work("a", "chat", 60), work("a", "chat", 0), work("b", "other", 0.05))
        await asyncio.sleep(0.01)
        supervisor.track_run("mine", "RUNNING", "chat")
        supervisor.track_run("nightly", "RUNNING", "chat", scheduled=True)
        assert supervisor.stop("chat") == ["mine"]
        assert not supervisor.track_run("late", "CREATED", "chat")
        return [*await tasks, await work("a", "chat", 0)]

    assert asyncio.run(main()) == ["cancelled", "cancelled", "done", "done"]


def test_under_asyncio_a_stalled_stream_is_cut():
    async def main():
        async with Supervisor(settings_with(turn__stream_timeout=0.05)).turn("agent") as turn:
            turn.streamed()
            await asyncio.sleep(60)

    with pytest.raises(Cancelled, match="stream was silent"):
        asyncio.run(main())


def test_somebody_elses_timeout_passes_through_and_frees_the_lease():
    supervisor = Supervisor()

    async def main():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01), supervisor.turn("agent"):
                await asyncio.sleep(60)
        async with asyncio.timeout(5), supervisor.turn("agent") as turn:
            return turn.record(Call("ls")).action

    assert asyncio.run(main()) == "continue"


def test_a_turn_in_a_generator_that_its_client_leaves_frees_the_lease():
    supervisor = Supervisor()

    async def stream():
        async with supervisor.turn("agent", "chat"):
            yield "first"
            yield "second"

    async def main():
        chunks = stream()
        await asyncio.create_task(anext(chunks))
        await chunks.aclose()
        async with asyncio.timeout(5), supervisor.turn("agent", "chat") as turn:
            return turn.record(Call("ls")).action

    assert asyncio.run(main()) == "continue"


@pytest.mark.parametrize(("conversation", "outcome"), [(None, "cancelled"), ("other", "done")])
def test_a_stop_reaches_a_sub_agent_and_not_another_conversation_that_the_turn_started(conversation, outcome):
    supervisor = Supervisor()

    async def child():
        try:
            async with supervisor.turn("helper", conversation):
                await asyncio.sleep(0.1)
        except Cancelled:
            return "cancelled"
        return "done"

    async def main():
        with pytest.raises(Cancelled):
            async with supervisor.turn("agent", "chat"):
                task = asyncio.create_task(child())
                await asyncio.sleep(0.01)
                supervisor.stop("chat")
                await asyncio.sleep(60)
        return await task

    assert asyncio.run(main()) == outcome


def test_a_stop_reaches_a_worker_thread():
    supervisor = Supervisor()
    with pytest.raises(Cancelled), supervisor.turn("agent", "chat") as turn, ThreadPoolExecutor() as pool:
        supervisor.stop("chat")
        pool.submit(turn.checkpoint).result()


def test_a_turn_that_would_wait_for_itself_is_refused():
    supervisor = Supervisor()
    with supervisor.turn("agent"), pytest.raises(RuntimeError, match="for ever"), supervisor.turn("agent"):
        pass
