"""Stop and the lease, for threads and for asyncio."""

import asyncio
import itertools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import replace
from types import TracebackType
from typing import Any

from calibrate.embed.monitor import Monitor, Verdict, monotonic
from calibrate.model.settings import Settings
from calibrate.supervision.cancel import Cancelled, CancelScope
from calibrate.supervision.conversations import (
    AbortTurn,
    Awaited,
    CancelRun,
    Conversations,
    Deadlock,
    Discard,
    RunChanged,
    Stop,
    TurnOver,
    TurnWanted,
)
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import Record
from calibrate.supervision.lease import BACKGROUND, OPERATOR, Granted, Preempted
from calibrate.supervision.rounds import Call

_CURRENT: ContextVar["Turn | None"] = ContextVar("calibrate_turn", default=None)


def checkpoint() -> None:
    """Raise `Cancelled` if the turn around this call, however far up, was stopped or preempted."""
    if turn := _CURRENT.get():
        turn._scope.check()


def current_turn() -> "Turn":
    """The turn around this call, however far up."""
    if (turn := _CURRENT.get()) is None:
        raise RuntimeError(
            "no turn is open here; put the run inside `async with supervisor.turn(agent, conversation):`"
        )
    return turn


class Supervisor:
    """One for a whole process. Safe to use from any thread."""

    def __init__(self, settings: Settings | None = None, *, clock: Callable[[], float] = monotonic) -> None:
        self._settings, self._clock = settings, clock
        self._conversations = Driver(Conversations(), self._act)
        self._cancelled_runs: list[str] = []
        self._lock = threading.RLock()
        self._turns: dict[str, Turn] = {}
        self._loops: dict[asyncio.AbstractEventLoop, set[str]] = {}  # With the turns that each runs.
        self._numbers = itertools.count(1)

    def turn(
        self, agent: str, conversation: str | None = None, *, background: bool = False, from_human: bool = True
    ) -> "Turn":
        """A turn to enter with `with` or `async with`, which waits for the conversation and the agent to be free.

        Other turns preempt a `background` one. Only a foreground turn `from_human` reopens a stopped conversation.
        """
        name, priority = f"turn-{next(self._numbers)}", BACKGROUND if background else OPERATOR
        return Turn(self, TurnWanted(name, agent, conversation, priority, from_human and not background))

    def stop(self, conversation: str) -> list[str]:
        """Cancel the conversation's turns, running or queued. Returns its workflow runs, for you to cancel."""
        return self._tell(Stop(conversation))

    def track_run(self, run: str, state: str, conversation: str | None, *, scheduled: bool = False) -> bool:
        """Report the state of a workflow run. False means that its conversation is stopped: cancel the run."""
        return not self._tell(RunChanged(run, state, conversation, scheduled))

    def _tell(self, event: Record) -> list[str]:
        """Returns the workflow runs that the event cancels."""
        with self._lock:
            self._cancelled_runs = []
            self._end_turns_of_closed_loops()
            self._conversations.tell(event, self._clock())
            return self._cancelled_runs

    def _end_turns_of_closed_loops(self) -> None:
        """They will never run again, and must not keep their place from the turns of other threads."""
        for loop in [loop for loop in self._loops if loop.is_closed()]:
            for name in self._loops.pop(loop, ()):
                self._conversations.tell(TurnOver(name), self._clock())
                self._turns.pop(name, None)

    def _act(self, decision: Record) -> None:
        match decision:
            case Granted():
                self._turns[decision.holder]._wake()
            case Preempted(holder=name) | AbortTurn(turn=name) | Discard(turn=name):
                self._turns[name]._scope.cancel(decision.reason)
            case Deadlock():
                self._turns[decision.turn]._deadlock = decision
            case CancelRun():
                self._cancelled_runs.append(decision.run)


class Turn:
    """Made by `Supervisor.turn`. Entering it, and all that runs inside, can raise `Cancelled`.

    Plain code is cancelled at its next `record`, `streamed` or `checkpoint`, and asyncio code at its next `await` too.
    """

    def __init__(self, supervisor: Supervisor, wanted: TurnWanted) -> None:
        self._supervisor, self._wanted = supervisor, wanted
        self._wake: Callable[[], object] = lambda: None
        self._task: asyncio.Task[object] | None = None
        self._outer: Turn | None = None
        self._thread_of_work: object = None
        self._interrupted = False
        self._served: Turn | None = None
        self._deadlock: Deadlock | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._runs: dict[Hashable, Any] = {}  # The adapters keep these two.
        self._awaiting: set[Monitor] = set()  # Of the runs that wait for their model.

    def checkpoint(self) -> None:
        """Raise `Cancelled` if this turn is. Unlike the function of that name, it works in any thread."""
        self._scope.check()

    def record(self, *calls: Call, text: str = "") -> Verdict:
        """As `Monitor.record`."""
        self._scope.check()
        return self._rearmed(self._monitor.record(*calls, text=text))

    def streamed(self, *, done: bool = False, keep_alive: bool = False) -> Verdict:
        """As `Monitor.streamed`."""
        self._scope.check()
        return self._rearmed(self._monitor.streamed(done=done, keep_alive=keep_alive))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """As `Monitor.paused`. The turns that this one works for pause too. It keeps its lease, and can be stopped."""
        try:
            with self._monitor.paused(), self._served.paused() if self._served else nullcontext():
                yield
        finally:
            self._rearmed(Verdict())

    @property
    def time_left(self) -> float | None:
        """As `Monitor.time_left`. Plain code passes it to blocking calls; under asyncio it is enforced."""
        limits = (monitor.time_left for monitor in (self._monitor, *self._awaiting))
        return min((left for left in limits if left is not None), default=None)

    def __enter__(self) -> "Turn":
        ready = threading.Event()
        try:
            self._ask(ready.set, ready.set)
            ready.wait()
            return self._begin()
        except BaseException:
            self._leave()
            raise

    def __exit__(self, *_: object) -> None:
        self._leave()
        if _CURRENT.get() is self:  # A generator may be closed in another context than it began in.
            _CURRENT.set(self._outer)

    async def __aenter__(self) -> "Turn":
        self._loop, ready = asyncio.get_running_loop(), asyncio.Event()
        try:
            self._ask(lambda: self._soon(ready.set), lambda: self._soon(lambda: self._cut(ready)))
            await ready.wait()
            self._begin()
        except BaseException:
            self._leave()
            raise
        self._task = asyncio.current_task()
        self._rearmed(Verdict())
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> None:
        task, self._task = self._task, None
        if self._timer:
            self._timer.cancel()
        self.__exit__()
        # Turn our own cancellation into `Cancelled`, and let anybody else's pass.
        ours = task and self._interrupted and task.uncancel() == 0 and isinstance(error, asyncio.CancelledError)
        if ours or (isinstance(error, BaseExceptionGroup) and error.split(Cancelled)[1] is None):
            raise Cancelled(self._scope.reason) from None

    def _ask(self, wake: Callable[[], object], on_cancel: Callable[[], object]) -> None:
        with self._supervisor._lock:
            outer = _CURRENT.get()
            if outer and outer._wanted.turn not in outer._supervisor._turns:  # It has ended since it started us.
                outer = None
            self._outer = outer
            self._wake, self._thread_of_work = wake, _thread_of_work()
            nested = outer is not None and outer._thread_of_work == self._thread_of_work
            # Work for the outer turn ends with it, and a turn of another conversation that it started does not.
            queues_behind = outer is not None and self._waits_for(outer)
            serves = nested or (self._wanted.conversation is None and not queues_behind)
            self._scope: CancelScope = CancelScope(outer._scope if outer and serves else None, on_cancel)
            self._served = outer if serves else None
            self._scope.check()
            if outer and nested and queues_behind:
                raise RuntimeError(_endless_wait([self._wanted, outer._wanted]))
            self._join()

    def _join(self) -> None:
        supervisor, name = self._supervisor, self._wanted.turn
        supervisor._turns[name] = self
        if self._loop:
            supervisor._loops.setdefault(self._loop, set()).add(name)
        supervisor._tell(self._wanted)
        if self._served and self._served._supervisor is supervisor:
            supervisor._tell(Awaited(name, self._served._wanted.turn))
        if self._deadlock:
            raise RuntimeError(_endless_wait(self._deadlock.cycle))

    def _soon(self, callback: Callable[[], object]) -> None:
        """From any thread. A loop that has closed is no fault of whoever is calling."""
        if self._loop:
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(callback)

    def _waits_for(self, outer: "Turn") -> bool:
        ours, theirs = self._wanted, outer._wanted
        shared = ours.agent == theirs.agent or (ours.conversation and ours.conversation == theirs.conversation)
        return outer._supervisor is self._supervisor and bool(shared)

    def _begin(self) -> "Turn":
        self._scope.check()
        self._monitor = Monitor(self._supervisor._settings, clock=self._supervisor._clock)
        _CURRENT.set(self)
        return self

    def _leave(self) -> None:
        with self._supervisor._lock:
            self._scope.close()
            self._supervisor._tell(TurnOver(self._wanted.turn))
            self._supervisor._turns.pop(self._wanted.turn, None)
            if self._loop:
                self._supervisor._loops.get(self._loop, set()).discard(self._wanted.turn)

    def _cut(self, ready: asyncio.Event) -> None:
        ready.set()
        if self._task:
            self._interrupted = self._task.cancel()

    def _rearmed(self, verdict: Verdict) -> Verdict:
        if self._task:
            self._soon(lambda: self._arm(verdict.action != "stop"))
        return verdict

    def _arm(self, running: bool) -> None:
        if self._timer:
            self._timer.cancel()
        if self._task and running and (left := self.time_left) is not None:
            self._timer = self._task.get_loop().call_later(left, self._expire)

    def _expire(self) -> None:
        for monitor in (self._monitor, *self._awaiting):
            if (verdict := monitor.check()).action == "stop":
                self._cancel(verdict.reason)
                return
        self._arm(running=True)

    def _cancel(self, reason: str) -> None:
        with self._supervisor._lock:
            self._scope.cancel(reason)

    def _new_monitor(self) -> Monitor:
        """For one run in this turn. It leaves the deadline to the turn's own."""
        settings = self._supervisor._settings or Settings()
        return Monitor(replace(settings, turn=replace(settings.turn, deadline=None)), clock=self._supervisor._clock)


def _endless_wait(cycle: Sequence[TurnWanted]) -> str:
    names = [turn.agent + (f" in {turn.conversation}" if turn.conversation else "") for turn in (*cycle, cycle[0])]
    return (
        f"this turn would wait for ever, as each of these waits for the next: {' -> '.join(names)}; "
        "use the turn that is open already, or another agent and conversation"
    )


def _thread_of_work() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:  # No event loop runs in this thread.
        return threading.current_thread()
