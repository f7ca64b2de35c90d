import asyncio
import dataclasses
import gc
import subprocess
import sys
import threading
import time
from contextvars import ContextVar
from functools import partial

import pytest

from calibrate.embed import (
    Cancelled,
    Retry,
    Supervisor,
    current_turn,
    gather_context,
    gather_context_sync,
    time_left,
)
from tests.support import ROOT

LONG_S = 20  # Only a failing test waits so long.


def on_a_loop(builders, **options):
    return asyncio.run(gather_context(builders, **options))


@pytest.fixture(params=[on_a_loop, gather_context_sync], ids=["async", "sync"])
def gather(request):
    return partial(request.param, timeout=LONG_S)


@pytest.fixture
def release():
    """What a hanging plain builder waits for."""
    yield (event := threading.Event())
    event.set()
    join_builders()


def join_builders():
    for thread in threading.enumerate():
        if thread.name == "calibrate-builder":
            thread.join(LONG_S)


def raising(error):
    def builder():
        raise error

    return builder


async def say(text, after=0):
    return await asyncio.sleep(after, text)


class Hang:
    def __init__(self):
        self.started, self.cancelled = threading.Event(), threading.Event()

    async def build(self):
        self.started.set()
        try:
            await asyncio.sleep(2 * LONG_S)
        except asyncio.CancelledError:
            self.cancelled.set()
            raise


def test_every_kind_of_builder_gives_its_block_in_the_order_given(gather):
    async def forgets_to_await():
        return say("d")

    context = gather(
        {"z": partial(say, "a", 0.05), "y": lambda: "b", "x": lambda: say("c"), "w": forgets_to_await},
    )
    assert list(context.blocks.items()) == [("z", "a"), ("y", "b"), ("x", "c"), ("w", "d")]
    assert (context.text, context.left_out, context.cut) == ("a\n\nb\n\nc\n\nd", {}, {})
    with pytest.raises(dataclasses.FrozenInstanceError):
        context.blocks = {}


def test_many_builders_all_run_at_once(gather):
    everyone = threading.Barrier(100, timeout=LONG_S)
    assert len(gather({str(n): lambda: str(everyone.wait()) for n in range(100)}).blocks) == 100


@pytest.mark.parametrize("kind", [OSError, TimeoutError, asyncio.CancelledError])
def test_a_failure_is_left_out_and_its_message_is_not_shown(gather, kind):
    error = kind("key=hunter2")
    context = gather({"search": raising(error), "memory": lambda: "kept"})
    assert (context.text, context.left_out) == ("kept", {"search": f"error: {kind.__name__}"})
    assert context.errors == {"search": error}
    assert "hunter2" not in repr(context)


def test_an_exhausted_iterator_is_a_failure_like_any_other(gather):
    assert gather({"search": iter([]).__next__}).left_out["search"].startswith("error")


def test_a_builder_that_gets_no_thread_is_left_out(gather, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda _: raising(RuntimeError())())
    assert gather({"search": lambda: "a"}).left_out == {"search": "error: RuntimeError"}


def test_nothing_to_say_is_no_failure_and_what_is_not_text_is(gather):
    context = gather({"none": lambda: None, "empty": str, "blank": lambda: " \n", "list": list, "bytes": lambda: b"a"})
    assert (context.blocks, context.left_out) == ({}, {"list": "error: TypeError", "bytes": "error: TypeError"})
    assert gather({}).text == ""


@pytest.mark.parametrize(("options", "sizes"), [({}, [4000, 4000]), ({"max_chars": {"a": 20}}, [20, 4000])])
def test_each_block_is_cut_to_its_size(gather, options, sizes):
    context = gather({"a": lambda: "a" * 5000, "b": lambda: "b" * 4001, "c": lambda: "c" * 4000}, **options)
    assert [len(block) for block in context.blocks.values()] == [*sizes, 4000]
    assert context.cut == {"a": 5000, "b": 4001}


def test_one_size_serves_all_blocks(gather):
    assert gather({"a": lambda: "a" * 9, "b": lambda: "b" * 9}, max_chars=8).text == "aa\n[cut]\n\nbb\n[cut]"


def test_late_builders_are_left_out_and_cancelled(gather, release):
    hang = Hang()
    context = gather({"plain": partial(release.wait, LONG_S), "async": hang.build, "quick": lambda: "a"}, timeout=0.5)
    assert (context.text, context.left_out) == ("a", {"plain": "timeout", "async": "timeout"})
    assert hang.cancelled.wait(LONG_S)


def test_on_simulated_time_the_default_wait_is_1_2_s_even_for_a_builder_that_ignores_its_cancel(fleet_run):
    seen = []

    async def stubborn():
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            seen.append("cancelled")
            await asyncio.sleep(60)

    async def job():
        context = await gather_context({"a": lambda: say("a", 1.19), "b": partial(say, "b", 1.21), "c": stubborn})
        seen.append((context.text, context.left_out))

    assert fleet_run(job, jobs=1).metrics["time_max_s"] == pytest.approx(1.2)
    assert seen == ["cancelled", ("a", {"b": "timeout", "c": "timeout"})]


def test_a_builder_that_fails_when_its_time_is_gone_is_a_timeout():
    async def obedient():
        time.sleep(time_left() + 0.01)
        raise OSError

    assert on_a_loop({"search": obedient}, timeout=0.05).left_out == {"search": "timeout"}


@pytest.mark.parametrize(
    "call",
    [
        "asyncio.run(gather_context({'a': threading.Event().wait, 'b': slow_to_obey}, timeout=0.2))",
        "gather_context_sync({'a': threading.Event().wait, 'b': swallows}, timeout=0.2)",
    ],
    ids=["async", "sync"],
)
def test_a_hang_delays_neither_the_shutdown_nor_the_exit(call):
    code = f"""
import asyncio, contextlib, threading
from calibrate.embed import gather_context, gather_context_sync

async def slow_to_obey():
    try:
        await asyncio.sleep(3600)
    finally:
        await asyncio.sleep(3600)

async def swallows():
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(3600)

print({call}.left_out)
"""
    ran = subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT / "src", capture_output=True, timeout=LONG_S)
    assert (ran.stdout, ran.stderr) == (b"{'a': 'timeout', 'b': 'timeout'}\n", b"")


def test_what_comes_too_late_is_dropped_in_silence(gather, release, caplog, recwarn):
    hang = Hang()

    async def fails_when_cancelled():
        try:
            await asyncio.sleep(LONG_S)
        finally:
            raise OSError

    builders = {
        "coroutine": lambda: release.wait() and hang.build(),
        "error": lambda: release.wait() and 1 / 0,
        "cleanup": fails_when_cancelled,
    }
    assert set(gather(builders, timeout=0.1).left_out.values()) == {"timeout"}
    release.set()
    join_builders()
    gc.collect()
    assert (caplog.text, hang.started.is_set()) == ("", False)
    assert [warning for warning in recwarn if warning.category is RuntimeWarning] == []


def test_a_builder_that_lingers_is_not_destroyed_under_way(caplog):
    async def lingers():
        try:
            await asyncio.sleep(LONG_S)
        finally:
            await asyncio.Event().wait()

    async def main():
        await gather_context({"search": lingers}, timeout=0.05)
        await asyncio.sleep(0.01)
        gc.collect()

    asyncio.run(main())
    assert caplog.text == ""


def test_a_builder_that_keeps_hanging_gets_no_more_threads_until_they_end(gather, release):
    reasons = [gather({"search": lambda: release.wait() and "a"}, timeout=0.05).left_out["search"] for _ in range(32)]
    assert set(reasons) == {"timeout"}
    context = gather({"search": lambda: "a", "memory": lambda: "b"})
    assert (context.text, context.left_out) == ("b", {"search": "stuck"})
    release.set()
    join_builders()
    assert gather({"search": lambda: "a"}).text == "a"


def test_builders_see_the_turn_the_nearest_deadline_and_other_context_variables(gather):
    user, seen = ContextVar("user"), []
    user.set("ada")

    def look():
        seen.append((current_turn(), time_left(), user.get()))

    async def look_async():
        look()

    builders = {"plain": look, "async": look_async, "lambda": lambda: look_async()}
    with Supervisor().turn("coder") as turn:
        gather(builders, timeout=500)
        Retry(deadline=100).call(lambda: gather(builders, timeout=500))
    assert seen == [(turn, pytest.approx(left, abs=LONG_S), "ada") for left in [500] * 3 + [100] * 3]


def test_an_outer_deadline_shortens_the_wait(gather, release):
    builders = {"search": lambda: release.wait(LONG_S) or "too late"}
    assert Retry(deadline=0.1).call(lambda: gather(builders, timeout=3600)).left_out == {"search": "timeout"}


def test_no_builder_starts_once_the_time_is_gone(gather):
    hang = Hang()
    context = Retry(deadline=0.01).call(lambda: time.sleep(0.02) or gather({"search": hang.build}))
    assert (context.left_out, hang.started.is_set()) == ({"search": "timeout"}, False)


def test_a_stop_ends_the_wait_and_cancels_the_builders(gather, release):
    supervisor, hang, ended = Supervisor(), Hang(), []

    def stops():
        hang.started.wait(LONG_S)
        supervisor.stop("chat")
        ended.append(release.wait(LONG_S))

    with pytest.raises(Cancelled), supervisor.turn("coder", "chat"):
        gather({"search": hang.build, "memory": stops}, timeout=3600)
    assert (hang.cancelled.wait(LONG_S), ended) == (True, [])


@pytest.mark.parametrize("kind", [Cancelled, SystemExit])
def test_a_stop_that_a_builder_raises_is_no_failure_and_ends_the_wait(gather, release, kind):
    ended = []
    with pytest.raises(kind):
        gather({"search": lambda: ended.append(release.wait(LONG_S)), "memory": raising(kind())}, timeout=3600)
    assert ended == []


@pytest.mark.parametrize("kind", [Cancelled, asyncio.CancelledError])
def test_a_stop_or_a_cancel_of_an_async_caller_reaches_the_builders(kind):
    supervisor, hang = Supervisor(), Hang()

    async def turn():
        async with supervisor.turn("coder", "chat"):
            await gather_context({"search": hang.build}, timeout=LONG_S)

    async def main():
        task = asyncio.create_task(turn())
        await asyncio.to_thread(hang.started.wait, LONG_S)
        if kind is Cancelled:
            supervisor.stop("chat")
        else:
            task.cancel()
        with pytest.raises(kind):
            await task
        assert await asyncio.to_thread(hang.cancelled.wait, LONG_S)

    asyncio.run(main())


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ({"builders": [str]}, TypeError, "builders is a mapping"),
        ({"builders": {1: str}}, TypeError, "name of a builder"),
        ({"builders": {"memory": "text"}}, TypeError, "'memory' is a callable"),
        *(({"timeout": value}, TypeError, "timeout is a number") for value in ("1s", None, True)),
        *(({"timeout": value}, ValueError, "timeout is finite") for value in (0, float("nan"), float("inf"))),
        *(({"max_chars": value}, TypeError, "max_chars is a whole") for value in (2.5, None, True)),
        ({"max_chars": 0}, ValueError, "max_chars is 1 or more"),
        ({"max_chars": {"memory": -1}}, ValueError, r"max_chars\['memory'\]"),
        ({"max_chars": {"memroy": 10}}, ValueError, "'memroy'"),
    ],
)
def test_senseless_arguments_are_refused_before_any_builder_runs(gather, arguments, kind, words):
    ran = []
    with pytest.raises(kind, match=words):
        gather(**{"builders": {"memory": lambda: ran.append(1)}, **arguments})
    assert ran == []
