"""The loop of `calibrate run`: one process under a `SessionGuard`."""

import os
import queue
import shutil
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from calibrate.config import Settings
from calibrate.errors import InputError
from calibrate.live.alerts.channels import channels_of
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.clock import LiveClock
from calibrate.live.health import StoredHealth
from calibrate.live.run import runs
from calibrate.live.run.output import Output
from calibrate.live.store.database import Store, StoreError, event, stamp
from calibrate.live.store.journal import Journal, Recorded
from calibrate.supervision.clock import pause
from calibrate.supervision.events import TICK, Alert, Record
from calibrate.supervision.health import LoopSeen, SessionWanted
from calibrate.supervision.rounds import Round
from calibrate.supervision.session import (
    AwaitingHuman,
    Dump,
    Dumped,
    Ended,
    Exited,
    Kill,
    SessionGuard,
    StopWanted,
    Terminated,
    ToolStarted,
)

NAP_S = 0.05
FLUSH_S = 0.5
LAST_ALERTS_S = 10.0


@dataclass(frozen=True)
class Request:
    command: Sequence[str]
    backend: str
    run_type: str
    task: str
    transcript: Path | None
    route: bool


class Session:
    def __init__(self, settings: Settings, store: Store, say: Callable[[str], None]) -> None:
        self._settings, self._store, self._say = settings, store, say
        self._clock, self._journal = LiveClock(store.daemon().get("now", 0)), Journal(store)
        self._alerts = Alerts(channels_of(settings.alerts), self._journal, say)
        self._events: queue.SimpleQueue[Record] = queue.SimpleQueue()
        self._saved = self._killed = False
        self._turn = self._rounds = 0
        self._called_at: float | None = None

    def run(self, request: Request) -> int:
        """Returns the exit status to give."""
        process, output = self._start(request)
        started = woke_at = flush_at = self._clock()
        while process.poll() is None:
            time.sleep(NAP_S)
            output.follow_transcript()
            if paused := pause(now := self._clock(), woke_at):
                self._tell(paused)
            self._take_events()
            if now >= self._guard.wake_at:
                self._tell(TICK)
            self._alerts.pump(now)
            if now >= flush_at:
                self._flush()
                flush_at = self._clock() + FLUSH_S
            woke_at = now
        duration = self._clock() - started
        output.finish()
        self._take_events()
        code = process.returncode
        (ended,) = (each for each in self._tell(Exited(code, self._run.word == "stopped")) if isinstance(each, Ended))
        self._finish(ended, code, duration)
        return 124 if self._killed and ended.outcome == "timeout" else 128 - code if code < 0 else code

    def _start(self, request: Request) -> tuple["subprocess.Popen[bytes]", Output]:
        now, id = self._clock(), uuid.uuid4().hex[:8]
        with suppress(StoreError):
            runs.close_abandoned(self._store)
        self._health = StoredHealth(self._settings, self._journal, self._alerts, now, recorded=False)
        route = self._health.route(SessionWanted(request.backend, request.task), now)
        backend = route.backend if request.route else request.backend
        for line in route.guidance:
            self._say(f"guidance: {line}")
        given = {"CALIBRATE_GUIDANCE": "\n".join(route.guidance), "CALIBRATE_BACKEND": backend, "CALIBRATE_RUN": id}
        transcript = request.transcript and request.transcript.absolute()
        try:
            spool = self._store.folder("dumps") / f".running-{id}"
            output = Output(spool, transcript, self._events.put)
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be written: {error.strerror}") from None
        self._catch_signals()
        try:
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                request.command, stdout=pipe, stderr=pipe, env=os.environ | given, start_new_session=True
            )
        except OSError as error:
            shutil.rmtree(spool)
            raise InputError(f"{request.command[0]}: cannot be run: {error.strerror}") from None
        assert process.stdout and process.stderr
        output.start(process.stdout, process.stderr)
        names = Path(request.command[0]).name, backend, request.run_type, request.task
        identities = runs.identity(os.getpid()), runs.identity(process.pid)
        self._run = runs.Run(id, *names, time.time(), str(spool), str(transcript) if transcript else None, *identities)
        self._journal.add(*self._run.began())
        session, progress, now = self._settings.session, self._settings.progress, self._clock()
        guard = SessionGuard(session, progress, now, backend)
        self._guard = Recorded(
            self._journal, f"run {id}", guard, now, session=asdict(session), progress=asdict(progress), backend=backend
        )
        self._flush()
        return process, output

    def _catch_signals(self) -> None:
        """The child has a session of its own, so these reach us alone. A second Ctrl-C does without a dump."""
        interrupts = iter([StopWanted()])
        signal.signal(signal.SIGINT, lambda *_: self._events.put(next(interrupts, StopWanted(force=True))))
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda *_: self._events.put(Terminated()))

    def _take_events(self) -> None:
        for _ in range(self._events.qsize()):
            given = self._events.get()
            self._log(given)
            self._tell(given)

    def _log(self, given: Record) -> None:
        """Tool calls, in the shape that `suggest` and `backtest` read."""
        if isinstance(given, ToolStarted):
            self._called_at = self._called_at or time.time()
        elif isinstance(given, AwaitingHuman):
            self._turn += 1
        elif isinstance(given, Round):
            self._rounds += 1
            times = {"started_at": stamp(self._called_at or time.time()), "end": stamp(time.time())}
            place = {"session": self._run.id, "turn": self._turn, "round": self._rounds, "text": given.text}
            self._journal.add(*(event("tool_call", **vars(call), **place, **times) for call in given.calls))
            self._called_at = None

    def _tell(self, given: Record) -> Sequence[Record]:
        for decision in (decisions := self._guard.handle(given, self._clock())):
            if isinstance(decision, Alert):
                how = f" (calibrate stop {self._run.id})" * (decision.key in ("idle", "loop", "deadline"))
                alert = Alert(decision.key, decision.reason + how, decision.level)
                self._alerts.send(f"run {self._run.id} ({self._run.task or self._run.program})", alert, self._clock())
            elif isinstance(decision, Dump):
                result = runs.dump(self._store, self._run)
                self._saved = isinstance(result, Dumped)
                self._tell(result)
            elif isinstance(decision, Kill):
                self._killed = True
                runs.end_group(self._run)
        return decisions

    def _flush(self) -> None:
        known = self._journal.problem
        self._journal.flush()
        if self._journal.problem and not known:
            self._alerts.send("store", Alert("down", self._journal.problem, "critical"), self._clock())

    def _finish(self, ended: Ended, code: int, duration: float) -> None:
        run, keep_spool = self._run, False
        self._journal.add(*run.ended(ended.outcome, duration_s=round(duration, 3), exit_status=code))
        if ended.outcome == "timeout" and not self._saved:
            result = runs.dump(self._store, run)
            keep_spool = not isinstance(result, Dumped)
            self._say(f"timed out; its output is in {result.path if isinstance(result, Dumped) else run.spool}")
        if ended.repeats:
            with suppress(StoreError):
                self._health.catch_up(self._clock())
            self._health.tell(LoopSeen(run.task or run.program, ended.repeats), self._clock())
        give_up = self._clock() + LAST_ALERTS_S
        self._flush()
        while (self._alerts.next_at < give_up or self._journal.problem) and self._clock() < give_up:
            time.sleep(NAP_S)
            self._alerts.pump(self._clock())
            self._flush()
        if self._journal.problem:
            self._say(f"the outcome, {ended.outcome}, is not recorded yet: {self._journal.problem}")
            run.leave_word(ended.outcome)
        elif not keep_spool:
            shutil.rmtree(run.spool, ignore_errors=True)
