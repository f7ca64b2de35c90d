"""Switching simulated time on and off."""

import _thread
import gc
import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from pytest_calibrate.simulated import hashes, locks, outsiders, polling, sockets, stand_ins, threads, tls
from pytest_calibrate.simulated.clocks import simulated_clocks
from pytest_calibrate.simulated.escapes import SimulationError
from pytest_calibrate.simulated.lines import Accept
from pytest_calibrate.simulated.real_waits import real_waits_refused
from pytest_calibrate.simulated.refusals import CompiledLibraries
from pytest_calibrate.simulated.scheduler import ACTORS, Scheduler

__all__ = ["hashes", "simulated"]  # Importing it declares its stand-ins.


@contextmanager
def simulated(scheduler: Scheduler, accept: Accept, *, seed: int, continues_the_calendar: bool) -> Iterator[None]:
    """The calling thread becomes the scheduler's main actor, and has the baton."""
    if Scheduler.active:
        raise SimulationError("a run cannot start inside another, or beside one")
    with ExitStack() as stack:
        stack.enter_context(_seeded(seed))
        stack.enter_context(_enough_descriptors())
        stack.enter_context(_no_collection_by_chance())
        stack.enter_context(simulated_clocks(scheduler, continues_the_calendar=continues_the_calendar))
        stack.enter_context(real_waits_refused(scheduler))
        stack.callback(_leave, scheduler)
        _enter(scheduler, accept)
        yield


def _enter(scheduler: Scheduler, accept: Accept) -> None:
    if not stand_ins.are_in_place():
        stand_ins.put_all_in_place()
        locks.replace_the_methods_of_locks()
    CompiledLibraries.guard_those_imported()
    sys.meta_path.insert(0, CompiledLibraries)
    Scheduler.active, sockets.NETWORK.accept = scheduler, accept
    scheduler.main.ident = _thread.get_ident()
    ACTORS[scheduler.main.ident] = scheduler.main
    outsiders.take_in_those_left_over(scheduler)


def _leave(scheduler: Scheduler) -> None:
    """The stand-ins stay for as long as a thread of a run lives, since it must not reach the network."""
    sockets.close_all_lines()
    left_over = scheduler.actors
    Scheduler.active, sockets.NETWORK.accept = None, lambda line: None
    ACTORS.pop(scheduler.main.ident, None)
    for actor in left_over:
        if actor.is_disposable:  # It has swallowed every interruption, and never gets the baton again.
            del ACTORS[actor.ident]
        else:
            actor.scheduler, actor.owner, actor.is_parked = None, None, False
            actor.is_dozing = True
            actor.gate.release()
    with suppress(ValueError):
        sys.meta_path.remove(CompiledLibraries)
    threads.forget_the_twins()
    polling.OWN_PIPES.clear()
    tls.load_what_was_put_off()
    if not ACTORS:
        stand_ins.take_all_away()
        CompiledLibraries.forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ACTORS.clear)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The SDKs draw their jitter from `random`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


@contextmanager
def _enough_descriptors() -> Iterator[None]:
    """A connection takes two, and many shells allow only 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@contextmanager
def _no_collection_by_chance() -> Iterator[None]:
    """The scheduler collects, and looks only at what the run has made."""
    was_on = gc.isenabled()
    gc.disable()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        if was_on:
            gc.enable()
