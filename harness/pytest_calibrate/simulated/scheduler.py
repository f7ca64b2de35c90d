"""One thread at a time. The baton passes only at a wait, and time jumps when every thread waits."""

import _thread
import gc
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from heapq import heapify, heappop, heappush
from itertools import chain, count
from math import inf
from threading import get_ident
from typing import Any, NoReturn, Protocol, TypeVar

from pytest_calibrate.simulated.escapes import Ended, SimulationError, Stack, error_of, stack_of

TICKS_PER_S = 1_000_000
MOST_STEPS_AT_ONE_INSTANT = 300_000
JUMPS_PER_COLLECTION = 100
LONGEST_DOZE = 20_000  # Ticks.
FIRST, LAST = -inf, inf  # Of all that is due at one instant.

Check = Callable[[], object]
Timer = list[Any]  # Its tick, its rank at that tick, a serial number, and an actor, a function or None.
_Got = TypeVar("_Got")
acquire_for_real = _thread.LockType.acquire


class Owner(Protocol):
    """That for which a piece of code works. `counts` numbers what it makes, by kind."""

    number: int
    ended: float | None
    counts: dict[str, int]


OWNER: ContextVar[Any] = ContextVar("calibrate_owner", default=None)


def next_number(kind: str) -> int:
    """It depends on what this owner has made, and on no address and no other owner."""
    owner: Owner | None = OWNER.get()
    if owner is None:
        return 0
    owner.counts[kind] = owner.counts.get(kind, 0) + 1
    return hash((owner.number, owner.counts[kind]))


def closed_gate() -> _thread.LockType:
    gate = _thread.allocate_lock()
    acquire_for_real(gate)
    return gate


def ticks_of(seconds: float | None) -> float:
    """A wait for a moment lets time pass, so a loop that waits for the rest of a timeout ends."""
    if seconds is None or seconds == inf:
        return inf
    return max(round(seconds * TICKS_PER_S), 1) if seconds > 0 else 0


class Actor:
    """A thread that takes turns. One that outlives its run has no `scheduler`, and dozes on real time until the next.

    `strand` names the piece of work that it is doing. With the seed, it decides who goes first at one instant.
    """

    def __init__(self, thread: threading.Thread | None, scheduler: "Scheduler | None", strand: int = 0) -> None:
        self.thread, self.scheduler, self.strand = thread, scheduler, strand
        self.ident = 0
        self.gate, self.bell = closed_gate(), closed_gate()  # For the baton, and to end a doze.
        self.timer: Timer | None = None
        self.owner: Any = None  # At its last wait.
        self.interruption: BaseException | None = None
        self.on_next_call: Callable[[], object] | None = None
        self.is_parked = self.is_polling = self.is_dozing = self.has_ended = False
        self.is_disposable = False  # It does a job, or belongs to a pool, and does not outlive its run.
        self.is_trusted = False  # Between runs: code outside any run has given it work, so it may use the network.

    def wait_for(self, attempt: Callable[[], _Got], timeout_s: float | None, is_blocked: Check | None = None) -> _Got:
        """Until the attempt gives a true value. It is made again when `is_blocked` is false, and when woken."""
        left = ticks_of(timeout_s)
        while not (got := attempt()) and left > 0:
            left -= self.park(left, is_blocked)
        return got

    def park(self, ticks: float, is_blocked: Check | None = None) -> int:
        """It may return early. It gives the ticks that have passed."""
        spent = self.scheduler.park(self, ticks, is_blocked) if self.scheduler else self._doze(ticks, is_blocked)
        if self.interruption:
            raised, self.interruption = self.interruption, None
            raise raised
        return spent

    def _doze(self, ticks: float, is_blocked: Check | None) -> int:
        pause, spent = 100, 0
        self.is_dozing = True
        while spent < ticks and not (self.on_next_call or self.scheduler or self.interruption):
            if is_blocked and not is_blocked():
                self.is_trusted = True
                break
            pause = int(min(2 * pause, LONGEST_DOZE, ticks - spent))
            if not acquire_for_real(self.bell, True, pause / TICKS_PER_S):
                spent += pause
        current()
        self.is_dozing = False
        return spent


ACTORS: dict[int, Actor] = {}
"""By the id of their threads. Any other thread of the process is an outsider, and keeps real time."""


def current() -> Actor | None:
    actor = ACTORS.get(get_ident())
    if actor and actor.on_next_call:
        call, actor.on_next_call = actor.on_next_call, None
        call()
        return ACTORS.get(actor.ident)
    return actor


def running() -> "Scheduler | None":
    """That of the run to which this thread belongs."""
    actor = current()
    return actor.scheduler if actor else None


@contextmanager
def for_real() -> Iterator[None]:
    """This thread counts as an outsider meanwhile, and keeps the baton."""
    actor = ACTORS.pop(ident := get_ident(), None)
    try:
        yield
    finally:
        if actor:
            ACTORS[ident] = actor


def escape(what: str) -> NoReturn:
    """It ends the run, whatever the code does with the exception."""
    if (scheduler := running() or Scheduler.active) is None:
        raise SimulationError(f"this code {what}")
    scheduler.escaped(what, stack_of(sys._getframe()))
    raise Ended(what)


class Scheduler:
    """Only the thread that has the baton may use it. Others append a function to `mail`.

    `mistake` is the first reason for which the run has no result, and `on_mistake` hears of it. `on_jump` hears each
    new time, and `on_wake` the owner of each thread that another notifies. `places_of` gives the stacks of an owner,
    for an escape in which no line is the user's.
    """

    active: "Scheduler | None" = None

    def __init__(self, seed: int) -> None:
        self.ticks = self.steps = 0
        self.elapsed = 0.0  # In seconds.
        self.readings = 0  # Of the clock, in this step.
        self.main = self.holder = Actor(threading.current_thread(), self)
        self.mistake: BaseException | None = None
        self.on_mistake: Callable[[], object] = lambda: None
        self.on_jump: Callable[[], object] = lambda: None
        self.on_wake: Callable[[Any], object] = lambda owner: None
        self.places_of: Callable[[Any], Iterable[Stack]] = lambda owner: ()
        self.mail: deque[Callable[[], object]] = deque()
        self.may_wait = True
        self.last_ended: threading.Thread | None = None
        self._seed, self._serial, self._context = seed, count(), Context()
        self._timers: list[Timer] = []
        self._blocked: dict[Actor, Check] = {}
        self._cancelled = self._jumps = self._collections = self._first_step = 0

    @property
    def actors(self) -> list[Actor]:
        return [each for each in list(ACTORS.values()) if each.scheduler is self and each is not self.main]

    def call_later(self, delay_s: float, function: Callable[[], object], rank: float = FIRST) -> Timer:
        """The function must not wait."""
        return self._set(self.ticks + max(round(delay_s * TICKS_PER_S), 0), rank, function)

    def cancel(self, timer: Timer | None) -> None:
        if timer and timer[3]:
            timer[3] = None
            self._cancelled += 1
            if self._cancelled > 64 + len(self._timers) // 2:
                self._timers[:] = [each for each in self._timers if each[3]]
                heapify(self._timers)
                self._cancelled = 0

    def wake(self, actor: Actor) -> None:
        if actor.is_parked:
            self._blocked.pop(actor, None)
            self.cancel(actor.timer)
            actor.timer = self._set(self.ticks, self._rank(actor, self.ticks), actor)

    def interrupt(self, actor: Actor) -> None:
        actor.interruption = Ended()
        self.wake(actor)

    def abort(self, mistake: BaseException) -> None:
        if self.mistake is None:
            self.mistake = mistake
            self.mail.append(self.on_mistake)

    def escaped(self, what: str, stack: Stack) -> None:
        self.abort(error_of(what, chain([stack], self.places_of(OWNER.get() or self.holder.owner))))

    def made_progress(self) -> None:
        self._first_step = self.steps

    def step(self) -> int:
        """It counts a wait, also one of no length, and gives their number at this instant."""
        self.steps, self.readings = self.steps + 1, 0
        steps = self.steps - self._first_step
        if steps > (MOST_STEPS_AT_ONE_INSTANT // 100 if self.mistake else MOST_STEPS_AT_ONE_INSTANT):
            self.made_progress()
            escape("spins without letting time pass, as a loop around sleep(0) does")
        return steps

    def park(self, actor: Actor, ticks: float, is_blocked: Check | None) -> int:
        """With no ticks, it lets all others go first."""
        if not self.may_wait:
            escape("waits inside a function that gives a backend's answers; say how long they take with `takes`")
        self.step()
        if self._jumps >= JUMPS_PER_COLLECTION and ticks:
            self._collect_garbage()
            return 0
        began = self.ticks
        actor.owner, actor.is_parked = OWNER.get(), True
        if ticks == 0:
            actor.timer = self._set(began, LAST, actor)
        elif ticks != inf:
            actor.timer = self._set(began + int(ticks), self._rank(actor, began + int(ticks)), actor)
        if is_blocked:
            self._blocked[actor] = is_blocked
        if (chosen := self._choose()) is not actor:
            chosen.gate.release()
            self.await_the_baton(actor)
        return self.ticks - began

    def await_the_baton(self, actor: Actor) -> None:
        while True:
            try:
                acquire_for_real(actor.gate)
                break
            except BaseException as signalled:  # As by Ctrl-C. Another thread is running, and must stop first.
                self.abort(signalled)
        if actor.scheduler and self.last_ended:
            ended, self.last_ended = self.last_ended, None
            with for_real():
                ended.join(1)  # It frees its thread-locals, which can run code.

    def retire(self, actor: Actor) -> None:
        """Its thread is about to end, and has the baton."""
        self.last_ended = actor.thread
        self._choose().gate.release()

    def take_the_baton_away(self) -> None:
        """From a thread that is stuck. That one is ended at its next wait."""
        stuck = self.holder
        stuck.scheduler, stuck.is_disposable, stuck.interruption = None, True, Ended()
        self._choose().gate.release()

    def _choose(self) -> Actor:
        timers = self._timers
        while True:
            while self.mail:
                self._call(self.mail.popleft())
            if self._blocked and (not timers or timers[0][0] > self.ticks or timers[0][1] == LAST):
                self._wake_the_unblocked()
            timer = heappop(timers)
            tick, _, _, due = timer
            if due is None:
                self._cancelled -= 1
                continue
            timer[3] = None
            if tick > self.ticks:
                self.ticks, self.elapsed, self._first_step = tick, tick / TICKS_PER_S, self.steps
                self._jumps += 1
                self.on_jump()
            if isinstance(due, Actor):
                self._blocked.pop(due, None)
                self.holder, due.is_parked = due, False
                return due
            self._call(due)

    def _call(self, function: Callable[[], object]) -> None:
        self.may_wait = False
        self.steps += 1
        try:
            self._context.run(function)
        except BaseException as error:
            self.abort(error)
        self.may_wait = True

    def _wake_the_unblocked(self) -> None:
        """Of those that wait for the same thing, the one that has waited longest."""
        unblocked: dict[Check, Actor] = {}
        for actor, is_blocked in self._blocked.items():
            if not is_blocked():
                unblocked.setdefault(is_blocked, actor)
        for actor in unblocked.values():
            self.wake(actor)

    def _collect_garbage(self) -> None:
        """Freeing a response closes its connection, so it must happen at the same points in every run."""
        self._jumps, self._collections = 0, self._collections + 1
        gc.collect(1 if self._collections % 10 else 2)

    def _rank(self, actor: Actor, tick: int) -> int:
        return hash((hash((actor.strand, self._seed)), tick, actor.strand))

    def _set(self, tick: int, rank: float, due: object) -> Timer:
        heappush(self._timers, timer := [tick, rank, next(self._serial), due])
        return timer
