"""The supervised processes that a store knows, and saving the output of one."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from calibrate.live.store.database import Statement, Store, drop, event, put
from calibrate.supervision.session import Dumped, DumpFailed

Identity = list[float]


def identity(pid: int) -> Identity:
    """A process id alone may be used again. Its age at boot is not moved by a step of the wall clock."""
    return [pid, round(psutil.Process(pid).create_time() - psutil.boot_time(), 2)]


def is_alive(process: Identity) -> bool:
    try:
        pid = int(process[0])
        return abs(identity(pid)[1] - process[1]) < 1.5 and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


@dataclass(frozen=True)
class Run:
    """`program` is without its arguments, which may hold secrets. `spool` is where its output is kept while it runs."""

    id: str
    program: str
    backend: str
    run_type: str
    task: str
    started: float
    spool: str
    transcript: str | None
    supervisor: Identity
    process: Identity

    @property
    def pid(self) -> int:
        return int(self.process[0])

    @property
    def labels(self) -> dict[str, str]:
        return {"session_id": self.id, "backend": self.backend, "run_type": self.run_type, "task": self.task}

    @property
    def noted_outcome(self) -> str | None:
        return next((file.suffix[1:] for file in Path(self.spool).glob("outcome.*")), None)

    def note_outcome(self, outcome: str) -> None:
        """For whoever records the end, who would otherwise take it for an outside kill."""
        with suppress(OSError):
            Path(self.spool, f"outcome.{outcome}").touch(mode=0o600)

    def began(self) -> list[Statement]:
        return [put(f"run:{self.id}", asdict(self)), event("session_start", **self.labels)]

    def ended(self, outcome: str, **data: object) -> list[Statement]:
        return [drop(f"run:{self.id}"), event("session_end", **self.labels, outcome=outcome, **data)]


def running(store: Store) -> list[Run]:
    return [Run(**fields) for fields in store.states("run:").values()]


def close_abandoned(store: Store) -> None:
    """A run whose supervisor was killed outright is a timeout, of unknown length. Its output is saved."""
    for run in running(store):
        if not is_alive(run.supervisor) and not is_alive(run.process):
            forget, (_, row) = run.ended(outcome := run.noted_outcome or "timeout")
            # Two processes may find it at once, and it must be counted once.
            once = "INSERT INTO events SELECT ?, ?, ? FROM state WHERE key = ?", (*row, f"run:{run.id}")
            store.write(once, forget)
            if outcome != "timeout" or isinstance(dump(store, run), Dumped):
                shutil.rmtree(run.spool, ignore_errors=True)


def dump(store: Store, run: Run) -> Dumped | DumpFailed:
    """A transcript that was named and never written is no failure: there is nothing of it to lose."""
    try:
        sources = {name: Path(run.spool, name) for name in ("stdout.log", "stderr.log", "transcript.jsonl")}
        if run.transcript and Path(run.transcript).exists():
            sources["transcript.jsonl"] = Path(run.transcript)
        if not Path(run.spool, "whole").exists():  # Removing a file works even on a full disk.
            return DumpFailed("some of its output could not be written to disk")
        folder = store.folder("dumps") / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{run.id}"
        folder.mkdir(mode=0o700, exist_ok=True)
        for name, source in sources.items():
            (folder / name).touch(mode=0o600)
            with source.open("rb") as original, (folder / name).open("wb") as copy:
                shutil.copyfileobj(original, copy)
                copy.flush()
                os.fsync(copy.fileno())
    except OSError as error:
        return DumpFailed(f"{error.filename or 'the dump'}: {error.strerror}")
    return Dumped(str(folder))
