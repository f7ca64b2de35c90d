"""Running the builders of a context side by side, and walking away from those that are late."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from calibrate.embed.retry import CHECKPOINT_EVERY_S, Retry, time_left
from calibrate.embed.supervisor import checkpoint
from calibrate.embed.threads import DaemonThreads, abandon, count_abandoned, settle
from calibrate.supervision.context_budget import is_stuck

Builder = Callable[[], str | Awaitable[str | None] | None]


@dataclass(frozen=True)
class Outcome:
    """A builder's text, or the reason why there is none."""

    text: str = ""
    reason: str = ""
    error: BaseException | None = None


Run = asyncio.Task[Outcome] | Future[Outcome]
_TIMEOUT, _STUCK = Outcome(reason="timeout"), Outcome(reason="stuck")
_THREADS = DaemonThreads()
_TASKS: set[asyncio.Task[Outcome]] = set()  # A loop holds its tasks weakly, and one may outlive its caller.


async def run_on_the_loop(builders: Mapping[str, Builder], limit: Retry) -> dict[str, Outcome]:
    """Each builder has a task, and a plain one a thread too."""
    tasks: dict[str, asyncio.Task[Outcome]] = {}

    async def start_and_wait() -> None:
        for name, builder in builders.items():
            tasks[name] = _start_task(name, builder)
        pending = set(tasks.values())
        while pending:
            done, pending = await asyncio.wait(pending, timeout=CHECKPOINT_EVERY_S, return_when=FIRST_COMPLETED)
            _raise_any_stop(done)

    try:
        with suppress(TimeoutError):
            await limit.acall(start_and_wait)
        outcomes = _outcomes(builders, tasks)
    finally:
        for task in tasks.values():
            task.cancel()
    await asyncio.sleep(0)  # The late ones get their cancellation before the turn goes on.
    return outcomes


def run_in_threads(builders: Mapping[str, Builder], limit: Retry) -> dict[str, Outcome]:
    """Each builder has a thread, and an async one an event loop in it."""
    calls: dict[str, Future[Outcome]] = {}
    over: Future[None] = Future()

    def start_and_wait() -> None:
        for name, builder in builders.items():
            calls[name] = _start_thread(name, builder, over)
        pending = set(calls.values())
        while pending and (left := time_left()):
            done, pending = wait(pending, timeout=min(left, CHECKPOINT_EVERY_S), return_when=FIRST_COMPLETED)
            _raise_any_stop(done)

    try:
        with suppress(TimeoutError):
            limit.call(start_and_wait)
        return _outcomes(builders, calls)
    finally:
        over.set_result(None)
        for name, call in calls.items():
            abandon(name, call)


def _outcomes(names: Iterable[str], runs: Mapping[str, Run]) -> dict[str, Outcome]:
    done = {name: run for name, run in runs.items() if run.done()}
    _raise_any_stop(done.values())
    outcomes = dict.fromkeys(names, _TIMEOUT)
    for name, run in done.items():
        outcomes[name] = run.result()
    return outcomes


def _raise_any_stop(done: Iterable[Run]) -> None:
    checkpoint()
    for run in done:
        error = run.result().error
        if error is not None and _is_a_stop(error):
            raise error


def _is_a_stop(error: BaseException) -> bool:
    """A cancel of the caller is raised in the caller. One that only a builder meets is that builder's failure."""
    return not isinstance(error, Exception | asyncio.CancelledError)


def _built(value: object) -> Outcome:
    if value is None:
        return Outcome()
    if not isinstance(value, str):
        raise TypeError(f"a builder returns a str or None, and not {type(value).__name__}")
    return Outcome(value)


def _failed(error: BaseException) -> Outcome:
    if time_left() == 0 and not _is_a_stop(error):  # As when the builder gave `time_left()` to its client.
        return _TIMEOUT
    return Outcome(reason=f"error: {type(error).__name__}", error=error)


def _start_task(name: str, builder: Builder) -> asyncio.Task[Outcome]:
    task = asyncio.create_task(_build_in_a_task(name, builder))
    _TASKS.add(task)
    task.add_done_callback(_TASKS.discard)
    return task


async def _build_in_a_task(name: str, builder: Builder) -> Outcome:
    """It never raises, since asyncio logs an error that nobody is left to retrieve."""
    try:
        if inspect.iscoroutinefunction(builder):
            value = builder()
        elif is_stuck(count_abandoned(name)):
            return _STUCK
        else:
            value = await _call_off_the_loop(name, builder)
        return _built(await _awaited(value))
    except BaseException as error:
        return _failed(error)


async def _call_off_the_loop(name: str, builder: Builder) -> Any:
    call: Future[object] = Future()
    try:
        await asyncio.get_running_loop().run_in_executor(_THREADS, copy_context().run, settle, call, builder)
    except asyncio.CancelledError:
        abandon(name, call)
        call.add_done_callback(_drop_result)
        raise
    return call.result()


def _start_thread(name: str, builder: Builder, over: Future[None]) -> Future[Outcome]:
    refused: Future[Outcome] = Future()
    if is_stuck(count_abandoned(name)):
        refused.set_result(_STUCK)
        return refused
    try:
        return _THREADS.submit(_build_in_a_thread, builder, over)
    except RuntimeError as error:  # The system has no thread to give.
        refused.set_result(_failed(error))
        return refused


def _build_in_a_thread(builder: Builder, over: Future[None]) -> Outcome:
    try:
        value = builder()
        if over.done():
            _drop(value)
            return _TIMEOUT
        if inspect.isawaitable(value):
            return _built(asyncio.run(_awaited_until(over, value)))
        return _built(value)
    except BaseException as error:
        return _failed(error)


async def _awaited_until(over: Future[None], value: object) -> object:
    task = asyncio.current_task()
    assert task is not None

    def cancel(_: object) -> None:
        with suppress(RuntimeError):  # Its loop has closed.
            task.get_loop().call_soon_threadsafe(task.cancel)

    over.add_done_callback(cancel)
    return await _awaited(value)


async def _awaited(value: object) -> object:
    while inspect.isawaitable(value):
        value = await value
    return value


def _drop_result(call: Future[object]) -> None:
    if call.exception() is None:
        _drop(call.result())


def _drop(value: object) -> None:
    """A coroutine that is not closed warns that it was never awaited."""
    if inspect.iscoroutine(value):
        value.close()
