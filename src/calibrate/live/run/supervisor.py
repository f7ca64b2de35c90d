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
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from calibrate.errors import InputError
from calibrate.live.alerts.channels import channels_of
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.clock import LiveClock
from calibrate.live.health import StoredHealth
from calibrate.live.run import runs
from calibrate.live.run.kill import end_group
from calibrate.live.run.output import Output
from calibrate.live.store.database import Store, StoreError, event, stamp
from calibrate.live.store.journal import Journal
from calibrate.live.store.pruning import prune_if_due
from calibrate.live.stream import News, WholeRound
from calibrate.model.settings import Settings
from calibrate.supervision.clock import pause
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import Alert, Record
from calibrate.supervision.health import LoopSeen, SessionWanted
from calibrate.supervision.session import (
    Dump,
    Dumped,
    Ended,
    Exited,
    Kill,
    SessionGuard,
    StopWanted,
    Terminated,
)

NAP_S = 0.05
PRUNING_S = 0.25
FLUSH_S = 0.5
LAST_WRITE_S = 10.0


@dataclass(frozen=True)
class Request:
    command: Sequence[str]
    backend: str
    run_type: str
    task: str
    transcript: Path | None
    route: bool


class Supervisor:
    def __init__(self, settings: Settings, store: Store, say: Callable[[str], None]) -> None:
        self._settings, self._store, self._say = settings, store, say
        self._clock, self._journal = LiveClock(store.daemon().get("now", 0)), Journal(store)
        self._alerts = Alerts(channels_of(settings.alerts), self._journal.add, say)
        self._events: queue.SimpleQueue[News] = queue.SimpleQueue()
        self._saved = self._killed = False
        self._rounds = 0
        self._outcome: Ended | None = None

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
            self._guard.tick_if_due(self._clock())
            self._alerts.pump(now)
            if now >= flush_at:
                self._flush()
                flush_at = self._clock() + FLUSH_S
            woke_at = now
        duration = self._clock() - started
        output.finish()
        self._take_events()
        code = process.returncode
        self._tell(Exited(code, stopped=self._run.noted_outcome == "stopped", cut_short=output.is_cut_short))
        assert self._outcome
        self._finish(self._outcome, code, duration)
        with suppress(StoreError):
            prune_if_due(self._store, self._settings, for_s=PRUNING_S)
        if self._killed and self._outcome.outcome == "timeout":
            return 124  # As timeout(1) does.
        return code if code >= 0 else 128 - code  # A signal, as a shell reports it.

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
        self._run = runs.Run(
            id=id,
            program=Path(request.command[0]).name,
            backend=backend,
            run_type=request.run_type,
            task=request.task,
            started=time.time(),
            spool=str(spool),
            transcript=str(transcript) if transcript else None,
            supervisor=runs.identity(os.getpid()),
            process=runs.identity(process.pid),
        )
        self._journal.add(*self._run.began())
        self._guard = self._new_guard(self._run)
        self._flush()
        return process, output

    def _new_guard(self, run: runs.Run) -> Driver:
        session, progress, now = self._settings.session, self._settings.progress, self._clock()
        arguments = {"session": asdict(session), "progress": asdict(progress), "backend": run.backend}
        recorder = self._journal.recorder(f"run {run.id}", SessionGuard, now, **arguments)
        return Driver(SessionGuard(session, progress, now, run.backend), self._act, recorder)

    def _catch_signals(self) -> None:
        """The child has a session of its own, so these reach us alone. A second Ctrl-C does without a dump."""
        interrupts = iter([StopWanted()])
        signal.signal(signal.SIGINT, lambda *_: self._events.put(next(interrupts, StopWanted(force=True))))
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda *_: self._events.put(Terminated()))

    def _take_events(self) -> None:
        for _ in range(self._events.qsize()):
            news = self._events.get()
            if isinstance(news, WholeRound):
                self._store_calls(news)
                self._tell(news.round)
            else:
                self._tell(news)

    def _store_calls(self, whole: WholeRound) -> None:
        """In the shape that `suggest` and `backtest` read."""
        self._rounds += 1
        place = {"session": self._run.id, "turn": whole.round.turn, "round": self._rounds}
        for call in whole.calls:
            what = {"tool": call.tool, "args": call.args, "result": call.result, "error": call.error, "text": call.text}
            times = {"started_at": stamp(call.timestamp or 0), "end": stamp(call.end or 0)}
            self._journal.add(event("tool_call", **what, **place, **times))

    def _tell(self, given: Record) -> None:
        self._guard.tell(given, self._clock())

    def _act(self, decision: Record) -> None:
        run = self._run
        match decision:
            case Alert():
                if decision.key in ("idle", "loop", "deadline"):  # These leave the choice to the human.
                    decision = replace(decision, reason=f"{decision.reason} (calibrate stop {run.id})")
                self._alerts.send(f"run {run.id} ({run.task or run.program})", decision, self._clock())
            case Dump():
                result = runs.dump(self._store, run)
                self._saved = isinstance(result, Dumped)
                self._tell(result)
            case Kill():
                self._killed = True
                end_group(run)
            case Ended():
                self._outcome = decision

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
            self._health.report_loop(LoopSeen(run.task or run.program, ended.repeats), self._clock())
        self._flush()
        give_up = self._clock() + LAST_WRITE_S
        while self._journal.problem and self._clock() < give_up:
            time.sleep(NAP_S)
            self._flush()
        self._alerts.drain(self._clock)
        self._flush()
        if self._journal.problem:
            self._say(f"the outcome, {ended.outcome}, is not recorded yet: {self._journal.problem}")
            run.note_outcome(ended.outcome)
        elif not keep_spool:
            shutil.rmtree(run.spool, ignore_errors=True)
