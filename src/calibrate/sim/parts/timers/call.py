"""A simulated call and its attempts. `Attempts` makes every decision; here is only the work that it governs."""

from dataclasses import dataclass
from functools import partial
from math import inf

from calibrate.history.facts import AttemptHung, JobFinished
from calibrate.sim.kernel.driver import SimDriver
from calibrate.sim.parts.timers.life import Life
from calibrate.sim.parts.timers.station import Station, Trouble
from calibrate.sim.parts.timers.steps import Done, run_steps
from calibrate.sim.parts.timers.work import Work
from calibrate.supervision.attempts import (
    CALL_CANCELLED,
    CALL_WANTED,
    AbortAttempt,
    AttemptFailed,
    Attempts,
    AttemptSucceeded,
    AwaitingWorker,
    CallOver,
    GotWorker,
    StartAttempt,
)
from calibrate.supervision.events import Record

ERROR_S = 0.001
# A job that retries for ever must not hold up the simulation. It is followed through so many repeated calls, and
# through so many times its own size; and then it counts as one that never ends.
FOLLOWED_CALLS, FOLLOWED_REPEATS = 1000, 60


@dataclass(slots=True)
class Job:
    """`is_plain` holds while it has met nothing that the sums of the worst case leave out."""

    followed_for: int
    is_plain: bool = True


class Call:
    def __init__(
        self, station: Station, work: Work, parent: "Attempt | None", number: int, done: Done | None = None
    ) -> None:
        engine = station.stack.engine
        self.station, self.work, self.parent, self._done = station, work, parent, done
        self.job: Job = parent.call.job if parent else Job(FOLLOWED_CALLS + FOLLOWED_REPEATS * work.size)
        self.began, self.healthy = engine.now, True
        self.duplicated = self.has_duplicates = self.is_over = False  # The second counts its inner calls too.
        self.attempts: dict[int, Attempt] = {}
        self.ended: list[Attempt] = []  # Those that made inner calls, and were not aborted.
        self.actor = None
        if engine.tracing:
            self.actor = (f"{parent.call.actor} #{parent.number} > " if parent else "") + f"{station.name} {number}"
        self.driver = SimDriver(engine, Attempts(station.policy, station.random()), self._act, self.actor)

    def begin(self) -> None:
        self.station.tally.unfinished[self] = None
        self.driver.send(CALL_WANTED)

    def end(self, outcome: str, now: float) -> None:
        self.is_over = True
        tally = self.station.tally
        del tally.unfinished[self]
        tally.call_ended(self.began, now, outcome, self.healthy, self.duplicated, self.has_duplicates)
        if self.actor and not self.parent:
            fact = JobFinished(self.station.name, outcome, now - self.began, self.has_duplicates, self.job.is_plain)
            self.station.stack.engine.entries.append((now, self.actor, fact))

    def outwards(self) -> list["Call"]:
        return [self, *self.parent.call.outwards()] if self.parent else [self]

    def _act(self, decision: Record) -> None:
        if type(decision) is StartAttempt:
            self.attempts[decision.attempt] = attempt = Attempt(self, decision.attempt)
            if decision.attempt == 1:
                attempt.ask_for_worker()
            else:
                self._repeat(attempt)
        elif type(decision) is CallOver:
            self.end(decision.outcome, self.station.stack.engine.now)
            if self.parent and self._done and decision.outcome != "cancelled":
                goes_on = decision.outcome == "succeeded" or self.station.timer.optional
                self.parent.inner_ended(self.station, self._done, goes_on)
        elif type(decision) is AbortAttempt and (aborted := self.attempts.get(decision.attempt)):
            aborted.abort()

    def _repeat(self, attempt: "Attempt") -> None:
        self.job.followed_for -= self.work.size
        if self.job.followed_for >= 0:
            attempt.ask_for_worker()
            return
        # Quick retries through an outage are no endless loop, so such a job is taken up again when that is over.
        self.job.is_plain = False
        self.driver.send(AwaitingWorker(attempt.number))
        stack = self.station.stack
        if ends := [fault.ends_at for fault in stack.faults.active if fault.ends_at < inf]:
            stack.engine.later(max(max(ends) - stack.engine.now, 0.0) + ERROR_S, attempt.resume)


class Attempt:
    """`_watchers` are the idle timers that may hear it: its own, and those around it."""

    def __init__(self, call: Call, number: int) -> None:
        self.call, self.number = call, number
        self._is_live = True
        self._delivered: float | None = None
        self._began: float | None = None
        self._hung_at: float | None = None
        self._calls: list[Call] = []
        self._sending_to: tuple[Life, ...] = ()
        self.life: Life | None = None

    def ask_for_worker(self) -> None:
        call = self.call
        if call.station.takes_on(self):
            self._note_delivery()
            self._begin()
        else:
            call.job.is_plain = False
            call.driver.send(AwaitingWorker(self.number))
            if call.station.timer.quirks.prefetch:  # Such a queue cannot take a copy back, so it runs in any case.
                self._note_a_copy()
            if call.station.has_prefetched_the_last:
                self.deliver()

    def deliver(self) -> None:
        """Its clock runs from now."""
        if self._is_live and self._delivered is None:
            self._note_delivery()
            self.call.driver.send(GotWorker(self.number))

    def _note_delivery(self) -> None:
        self._note_a_copy()
        self._delivered = self.call.station.stack.engine.now

    def _note_a_copy(self) -> None:
        call = self.call
        if len(call.attempts) > 1 and any(other._delivered is not None for other in call.attempts.values()):
            call.duplicated = True
            for each in call.outwards():
                each.has_duplicates = True

    def resume(self, _: object) -> None:
        call = self.call
        call.job.followed_for = max(call.job.followed_for, FOLLOWED_CALLS // 10 + call.work.size)
        if self._is_live and not call.is_over and call.station.takes_on(self):
            self.take_worker()

    def take_worker(self) -> bool:
        if not self._is_live or self.call.is_over:
            return False
        self.deliver()
        self._begin()
        return True

    def _begin(self) -> None:
        call, station = self.call, self.call.station
        engine = station.stack.engine
        self._began = engine.now
        station.running[self] = None
        station.tally.attempts += 1
        self._watchers: tuple[Life, ...] = call.parent._watchers if call.parent else ()
        if station.is_idle or station.has_heartbeat:
            self.life = Life(station, self.number, call.driver.send)
            self.life.check_heartbeat()
            if station.is_idle:
                self._watchers = (self.life, *self._watchers)
        if trouble := station.trouble():
            self._suffer(trouble)
            return
        self._work = station.stack.redraws.work(station.name) if station.load.redraw else call.work
        if station.is_innermost:
            self._do_own_work()
        else:
            self._do_inner_work(self._work, self._all_done)

    def _suffer(self, trouble: Trouble) -> None:
        call, engine = self.call, self.call.station.stack.engine
        for each in call.outwards():
            each.healthy = False
        is_unforeseen = trouble.hangs and not (call.station.is_innermost or call.station.load.hangs)
        if trouble.retry_after or trouble.keep_alive_s < inf or is_unforeseen:
            call.job.is_plain = False
        if trouble.hangs:
            self._hung_at = engine.now
            if call.actor:
                engine.note(call.actor, AttemptHung(self.number, trouble.keep_alive_s < inf))
            self._send_to(tuple(each for each in self._listeners() if trouble.keep_alive_s < each.timeout))
        else:
            engine.later(ERROR_S, lambda _: self._finish(AttemptFailed(self.number, trouble.retry_after)))

    # The work of an innermost call. A stream has its longest silence first, and then answers without a pause.

    def _do_own_work(self) -> None:
        work, station = self._work, self.call.station
        slowed_by = station.slowed_by()
        station.stack.engine.later(work.takes * slowed_by, partial(self._time_is_up, self._all_done))
        silence = 0.0 if work.silence is None and station.timer.streams else work.silence
        if silence is not None and silence < work.takes and self._listeners():
            self.call.job.is_plain = False
            station.stack.engine.later(silence * slowed_by, self._answer)

    def _listeners(self) -> tuple[Life, ...]:
        return tuple(each for each in self._watchers if each.timer in self.call.station.output_heard_by)

    def _answer(self, _: object) -> None:
        if not self._is_live:
            return
        stack = self.call.station.stack
        if (until := self.call.station.blocked_until()) is not None:
            stack.engine.later(until - stack.engine.now, self._answer)
        else:
            self._send_to(self._listeners())

    def _send_to(self, watchers: tuple[Life, ...]) -> None:
        self._sending_to = watchers
        for watcher in watchers:
            watcher.hear(+1)

    def _time_is_up(self, done: Done, _: object) -> None:
        if not self._is_live:
            return
        station = self.call.station
        if station.stack.faults.active and (until := station.blocked_until()) is not None:
            self.call.job.is_plain = False
            station.stack.faults.fired("loop_blocked")
            station.stack.engine.later(until - station.stack.engine.now, partial(self._time_is_up, done))
        else:
            done(True)

    # The work of any other call.

    def _do_inner_work(self, work: Work, done: Done) -> None:
        station = self.call.station
        if work.inner:
            run_steps(work, self._start_step, done)
        elif work.takes:
            self.call.job.is_plain = False
            station.stack.engine.later(work.takes * station.slowed_by(), partial(self._time_is_up, done))
        else:  # Not from here, or a long row of such calls would nest too deeply.
            station.stack.engine.later(0.0, partial(self._time_is_up, done))

    def _start_step(self, work: Work, done: Done) -> None:
        if not work.timer:
            self._do_inner_work(work, done)
            return
        inner = Call(self.call.station.stack.stations[work.timer], work, self, len(self._calls) + 1, done)
        self._calls.append(inner)
        inner.begin()

    def inner_ended(self, inner: Station, done: Done, goes_on: bool) -> None:
        if not self._is_live:
            return
        for watcher in self._watchers:
            if watcher.timer in inner.end_heard_by:
                watcher.hear(0)
        done(goes_on)

    # The end.

    def _all_done(self, succeeded: bool) -> None:
        self._finish(AttemptSucceeded(self.number) if succeeded else AttemptFailed(self.number))

    def _finish(self, event: AttemptSucceeded | AttemptFailed) -> None:
        if not self._is_live:
            return
        self._stop()
        if self._calls:
            self.call.ended.append(self)
        for inner in self._calls:
            if not inner.is_over:  # It ran beside the one that failed.
                inner.driver.send(CALL_CANCELLED)
        if type(event) is AttemptSucceeded:
            self._count_need()
        self.call.driver.send(event)

    def _count_need(self) -> None:
        assert self._delivered is not None
        station = self.call.station
        now = station.stack.engine.now
        if self.life and station.is_idle:
            station.tally.needs.append(self.life.longest_silence)
        else:
            station.tally.needs.append(now - (self.call.began if station.timer.over_all_attempts else self._delivered))

    def abort(self) -> None:
        self._stop()
        self._cancel_inner()

    def _cancel_inner(self) -> None:
        """Also in calls that are over: an attempt that lost its lease may still run there, or further inside."""
        for inner in self._calls:
            if inner.attempts or not inner.is_over:
                inner.driver.send(CALL_CANCELLED)
            for attempt in inner.ended:
                attempt._cancel_inner()

    def _stop(self) -> None:
        station = self.call.station
        for watcher in self._sending_to:
            watcher.hear(-1)
        self._is_live = False
        if self.life:
            self.life.is_over = True
        del self.call.attempts[self.number]
        if self._began is not None:
            station.stack.last_end = now = station.stack.engine.now
            self.count_until(now)
            del station.running[self]
            station.release()

    def count_until(self, now: float) -> None:
        assert self._began is not None
        self.call.station.tally.busy_s += now - self._began
        if self._hung_at is not None:
            for each in self.call.outwards():
                each.station.tally.hang_costs.append(now - self._hung_at)
