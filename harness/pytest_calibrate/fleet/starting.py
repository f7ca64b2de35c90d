"""Starting a job: an async one as a task of the shared loop, and a plain one in a thread."""

import asyncio
import inspect
import re
import threading
import traceback
import warnings
from collections.abc import Callable
from contextvars import copy_context
from math import inf

from calibrate.errors import InputError
from pytest_calibrate.fleet.job import JOB, Job
from pytest_calibrate.fleet.loop import Loop, call_in
from pytest_calibrate.simulated.scheduler import Actor, Scheduler
from pytest_calibrate.simulated.threads import start_an_actor

Work = Callable[[], object]
OnEnd = Callable[[Job, object, BaseException | None], None]
"""With what the job has returned, or raised."""

_NEED_A_LOOP = {"gather", "create_task", "ensure_future", "shield", "get_running_loop", "run_in_executor"}
_RUN_A_LOOP = {"run", "run_until_complete", "Runner"}
_NO_LOOP = re.compile("no (running|current) event loop")


class Starter:
    """Only a call tells whether a lambda is async. So it is called in a thread, until it returns an awaitable."""

    def __init__(self, scheduler: Scheduler, loop: Loop, work: Work, on_end: OnEnd) -> None:
        self._scheduler, self._loop, self._work, self._on_end = scheduler, loop, work, on_end
        self._context = copy_context()
        self.is_async = _is_surely_async(work)
        self._idle: list[Actor] = []
        self._given: dict[Actor, Job] = {}

    def start(self, job: Job) -> None:
        if self.is_async:
            self._context.copy().run(self._start_a_task, job, self._work)
            return
        if self._idle:
            actor = self._idle.pop()
        else:
            actor = start_an_actor(self._scheduler, threading.Thread(target=lambda: self._serve(actor), name="job"))
            actor.is_disposable = True
        actor.strand, self._given[actor] = job.number, job
        self._scheduler.wake(actor)

    def _serve(self, actor: Actor) -> None:
        while actor.scheduler and actor.wait_for(lambda: actor in self._given, inf):
            self._context.copy().run(self._do, self._given.pop(actor))
            self._idle.append(actor)

    def _do(self, job: Job) -> None:
        JOB.set(job)
        step = self._scheduler.steps
        try:
            returned = self._work()
        except BaseException as error:
            if step == self._scheduler.steps and isinstance(error, RuntimeError) and _NO_LOOP.search(str(error)):
                self._try_in_the_loop(job, error)
            else:
                self._on_end(job, None, error)
            return
        if inspect.isawaitable(returned):
            self.is_async = True
            self._start_a_task(job, lambda: returned)
        elif inspect.isgenerator(returned) or inspect.isasyncgen(returned):
            self._scheduler.abort(InputError("the job returned a generator, so none of it ran; read it in the job"))
        else:
            self._on_end(job, returned, None)

    def _try_in_the_loop(self, job: Job, error: RuntimeError) -> None:
        """It may be a plain function that makes a task. If it only wants a loop to run, its first error stands."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # Of a coroutine that the first call has left.
            traceback.clear_frames(error.__traceback__)

        def again() -> object:
            try:
                returned = self._work()
            except RuntimeError:
                raise error from None
            self.is_async = inspect.isawaitable(returned)
            return returned

        self._start_a_task(job, again)

    def _start_a_task(self, job: Job, work: Work) -> None:
        JOB.set(job)
        call_in(self._loop, self._scheduler.main, self._make_the_task, job, work)

    def _make_the_task(self, job: Job, work: Work) -> None:
        job.task = asyncio.Task(self._await(job, work), loop=self._loop)

    async def _await(self, job: Job, work: Work) -> None:
        try:
            returned = work()
            if inspect.isawaitable(returned):
                returned = await returned
        except GeneratorExit:
            pass
        except BaseException as error:  # `CancelledError` is no `Exception`.
            self._on_end(job, None, error)
        else:
            self._on_end(job, returned, None)


def _is_surely_async(work: Work) -> bool:
    names = set(getattr(getattr(work, "__code__", None), "co_names", ()))
    is_a_lambda = getattr(work, "__name__", "") == "<lambda>"
    return inspect.iscoroutinefunction(work) or bool(is_a_lambda and names & _NEED_A_LOOP and not names & _RUN_A_LOOP)
