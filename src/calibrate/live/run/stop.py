"""`calibrate stop`: ending a run from another process, under a guard of its own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from calibrate.errors import InputError
from calibrate.live.clock import LiveClock
from calibrate.live.run import runs
from calibrate.live.run.kill import end_group
from calibrate.live.store.database import Store, StoreError
from calibrate.live.store.journal import Journal
from calibrate.model.settings import Settings
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import Alert, Record
from calibrate.supervision.session import Dump, Dumped, Kill, SessionGuard, StopWanted
from calibrate.text import quoted


def run_called(name: str | None, store: Store) -> runs.Run:
    """By its id or its task, or for None the only one."""
    alive = [run for run in runs.running(store) if runs.is_alive(run.process)]
    chosen = alive if name is None else [run for run in alive if _is_called(run, name)]
    if len(chosen) == 1:
        return chosen[0]
    if chosen:
        problem = "more than one run fits"
    else:
        problem = f"no run is called {quoted(name)}" if name else "there is no run to stop"
    if alive:
        problem += f"; name one of {', '.join(run.id for run in chosen or alive)}"
    raise InputError(problem)


def _is_called(run: runs.Run, name: str) -> bool:
    return bool(name) and name in (run.id, run.task)


def stop_run(run: runs.Run, force: bool, settings: Settings, store: Store, saved: Callable[[str], None]) -> str | None:
    """`saved` hears where the dump is. Returns why the run was not ended, if it was not."""
    journal = Journal(store)
    clock = LiveClock(store.daemon().get("now", 0))
    now = clock()
    refusal: str | None = None

    def act(decision: Record) -> None:
        nonlocal refusal
        match decision:
            case Dump():
                result = runs.dump(store, run)
                if isinstance(result, Dumped):
                    saved(result.path)
                guard.tell(result, now)
            case Alert(key="dump_failed"):
                refusal = decision.reason
            case Kill():
                run.note_outcome("stopped")
                end_group(run)

    session, progress = settings.session, settings.progress
    recorder = journal.recorder(f"stop {run.id}", SessionGuard, now, session=asdict(session), progress=asdict(progress))
    guard = Driver(SessionGuard(session, progress, now), act, recorder)
    guard.tell(StopWanted(force), now)
    journal.flush()
    with suppress(StoreError):
        runs.close_abandoned(store)
    return refusal
