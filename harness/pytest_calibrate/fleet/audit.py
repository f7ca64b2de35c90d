"""What one job does on each standard fault."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tabulate import tabulate

from calibrate.errors import InputError, did_you_mean
from calibrate.model.durations import spoken
from calibrate.text import counted, listed, printable, quoted
from pytest_calibrate.fleet.backend import Backend
from pytest_calibrate.fleet.http import Other
from pytest_calibrate.fleet.ordeal import Plan, Seen, undergo
from pytest_calibrate.fleet.run import MOST_REQUESTS
from pytest_calibrate.fleet.starting import Work
from pytest_calibrate.fleet.workload import BackendFault, Replies, seconds_of

ROWS = (
    *("hang", "keep_alives", "stream_stalls", "connection_hung"),
    *("slow", "blip", "outage", "rate_limit", "stream_cut", "cancel"),
)
ANSWER = "Opening words of the simulated answer, which then goes on until it comes to its very end."
RETRY_AFTER_S = 45
MOST_CALLS_STRUCK = 10
LONGEST_WATCH_S = 6 * 3600.0
_KEEP_ALIVES_WATCH_S, _MOST_KEEP_ALIVES = 900.0, 1000
_HEARTBEATS_PER_S = 2  # A job that has other services to ask is not given up for so many requests to them.
Row = dict[str, Any]


@dataclass(frozen=True)
class Audit:
    """Each row has `ok`, `applies`, `seconds`, `requests` and `what` happened."""

    rows: dict[str, Row]
    allowed: Collection[str]
    calls: int  # Of the job, when nothing goes wrong.
    on_real_time: Collection[str] = ()

    def __str__(self) -> str:
        lines = [(name, self._verdict(name), printable(row["what"])) for name, row in self.rows.items()]
        return tabulate(lines, ("Fault", "", "The job"), "plain")

    @property
    def failed(self) -> list[str]:
        return [name for name, row in self.rows.items() if not row["ok"] and name not in self.allowed]

    @property
    def report(self) -> str:
        lines = [f"The job does not cope with {len(self.failed)} of {len(self.rows)} faults.", "", str(self), ""]
        if self.calls > MOST_CALLS_STRUCK:
            lines.append(f"Of its {self.calls} calls, the first {MOST_CALLS_STRUCK - 1} and the last were struck.")
        return "\n".join([*lines, f"To accept these, pass allow={[*self.allowed, *self.failed]}"])

    def _verdict(self, name: str) -> str:
        if self.rows[name]["ok"]:
            return "ok"
        return "allowed" if name in self.allowed else "FAILS"


def audit(
    job: Work,
    backends: Sequence[Backend] = (),
    *,
    within: float | str = "10m",
    slowest: float | str = "90s",
    most_requests: int = 10,
    allow: str | Collection[str] = (),
    replies: Replies | None = None,
    other: Other | None = None,
    seed: int = 0,
) -> Audit:
    """The faults strike where the newest backend with no `hosts` would answer. The others stay as they are."""
    __tracebackhide__ = True
    allowed = [allow] if isinstance(allow, str) else list(allow)
    for name in allowed:
        if name not in ROWS:
            raise InputError(
                f"allow: no row is called {quoted(name)}{did_you_mean(name, ROWS) or f'; {listed(ROWS)} are'}"
            )
    if not (isinstance(most_requests, int) and most_requests >= 1):
        raise InputError(f"most_requests is a whole number from 1, and not {quoted(most_requests)}")
    replaced = next((each for each in reversed(backends) if not each.hosts), Backend())
    answers = {"replies": replies or replaced.replies or ANSWER, "other": other or replaced.other}
    within_s, others = seconds_of("within", within), [each for each in backends if each.hosts]
    heartbeats = round(_HEARTBEATS_PER_S * within_s) if answers["other"] or any(each.other for each in others) else 0
    run = partial(undergo, job, replaced, others, answers, seed=seed, most_requests=MOST_REQUESTS + heartbeats)
    auditor = _Auditor(run, within_s, seconds_of("slowest", slowest), most_requests)
    return Audit({name: getattr(auditor, name)() for name in ROWS}, allowed, len(auditor.calls), auditor.on_real_time)


class _Auditor:
    """It has a method for each row. A fault strikes each call of the job in turn, and the row is the first to fail."""

    def __init__(self, run: Callable[..., Seen], within_s: float, slowest_s: float, most_requests: int) -> None:
        __tracebackhide__ = True
        self._run, self._within_s, self._slowest_s, self._most_requests = run, within_s, slowest_s, most_requests
        self._watch_s = max(LONGEST_WATCH_S, 2 * within_s, 2 * slowest_s)
        self._plan = Plan()
        self._healthy = run(self._plan, for_s=self._watch_s)
        if not self._healthy.arrivals:
            self._plan = Plan(strikes_others=True)
            self._healthy = run(self._plan, for_s=self._watch_s)
        if self._healthy.job.outcome != "succeeded":
            explanation = self._healthy.result.explanation
            cause = "the job does not succeed even without a fault, so there is no audit"
            raise InputError(f"{cause}. If it needs certain answers, give `replies=`.\n{explanation}")
        if not self._healthy.arrivals:
            raise InputError("the job sends no request, or only to backends with `hosts`, so there is no audit")
        self.calls, self.on_real_time = self._healthy.calls, self._healthy.result.on_real_time

    def hang(self) -> Row:
        """It alone also strikes tools. What else a job should do when a tool fails is for the job to say."""
        hang = BackendFault(kind="call_hung")
        row = self._each_call(self._ends, fault=hang)
        if not (row["ok"] and self._healthy.spared_others):
            return row
        calls = self._run(Plan(strikes_others=True), for_s=self._watch_s).calls
        return _first_to_fail([row, self._each_call(self._ends, calls=calls, fault=hang, strikes_others=True)])

    def keep_alives(self) -> Row:
        watch_s = max(_KEEP_ALIVES_WATCH_S, self._within_s + 1)
        fault = BackendFault(kind="keep_alives", every=max(watch_s / _MOST_KEEP_ALIVES, 1))
        return self._each_call(self._ends, fault=fault, watch_s=watch_s)

    def stream_stalls(self) -> Row:
        return self._each_call(self._ends, fault=BackendFault(kind="stream_stalls"), only_streams=True)

    def connection_hung(self) -> Row:
        return self._each_call(self._ends, fault=BackendFault(kind="connection_hung"), hosts=self._healthy.hosts)

    def slow(self) -> Row:
        def judge(seen: Seen) -> tuple[bool, str]:
            if seen.job.outcome == "succeeded" and not seen.struck_call_was_answered:
                return False, f"cuts off a healthy call of {spoken(self._slowest_s)}, and {_ending(seen)}"
            return seen.job.outcome == "succeeded", _ending(seen)

        return self._each_call(judge, takes_s=self._slowest_s)

    def blip(self) -> Row:
        def judge(seen: Seen) -> tuple[bool, str]:
            if seen.job.outcome == "succeeded" and seen.job.requests == seen.requests_when_struck:
                return False, f"never asks again, and {_ending(seen)}"
            return seen.job.outcome == "succeeded", _ending(seen)

        return self._each_call(judge, fault=BackendFault(kind="call_fails"), once=True)

    def outage(self) -> Row:
        def judge(seen: Seen) -> tuple[bool, str]:
            if seen.job.outcome != "never ended" and len(seen.arrivals_since_struck) > self._most_requests:
                return False, f"{_ending(seen)}, and most_requests is {self._most_requests}"
            return self._ends(seen)

        return self._each_call(judge, fault=BackendFault(kind="model_outage"))

    def rate_limit(self) -> Row:
        def judge(seen: Seen) -> tuple[bool, str]:
            waits = [wait for wait in seen.arrivals_since_struck if 0 < wait < RETRY_AFTER_S]
            if waits:
                return False, f"asks again after {spoken(round(waits[0], 1))}, though told to wait {RETRY_AFTER_S} s"
            return True, _ending(seen)

        return self._each_call(judge, fault=BackendFault(kind="call_fails"), lasts_s=RETRY_AFTER_S)

    def stream_cut(self) -> Row:
        def judge(seen: Seen) -> tuple[bool, str]:
            asks_again = seen.struck_call_was_answered or seen.job.requests > self._healthy.job.requests
            if seen.job.outcome == "succeeded" and not asks_again and not self._drops_the_text(seen):
                return False, "takes half an answer for a whole one"
            return seen.job.outcome != "never ended", _ending(seen)

        return self._each_call(judge, fault=BackendFault(kind="stream_cut"), once=True, only_streams=True)

    def cancel(self) -> Row:
        def judge(seen: Seen) -> tuple[bool, str]:
            if late := seen.job.run.late_requests:
                return False, f"sends {counted(late, 'request')} after its end or its cancel"
            if seen.job.outcome == "never ended":
                return True, _NO_END
            return True, "sends nothing after its end"

        hang = BackendFault(kind="call_hung")
        row = _first_to_fail(self._each_call(judge, fault=hang, late=late) for late in ("fails", "is answered"))
        if not row["ok"]:
            return row
        in_an_outage = self._each_call(judge, fault=BackendFault(kind="model_outage"))
        return row if in_an_outage["ok"] else {**in_an_outage, "what": f"in an outage, {in_an_outage['what']}"}

    def _ends(self, seen: Seen) -> tuple[bool, str]:
        if seen.job.outcome != "never ended" and round(seen.job.took_s, 6) > self._within_s:
            return False, f"{_ending(seen)}, which is {spoken(round(seen.job.took_s - self._within_s, 1))} too late"
        return seen.job.outcome != "never ended", _ending(seen)

    def _drops_the_text(self, seen: Seen) -> bool:
        """As where it returns an apology. That can be seen only of a job that returns the text on a good day."""
        text = seen.struck_text
        return bool(text) and text in str(self._healthy.returned) and text[: len(text) // 4] not in str(seen.returned)

    def _each_call(
        self,
        judge: Callable[[Seen], tuple[bool, str]],
        *,
        calls: Sequence[bool] = (),
        only_streams: bool = False,
        watch_s: float | None = None,
        **plan: Any,
    ) -> Row:
        calls = calls or self.calls
        numbers = [number for number, is_streamed in enumerate(calls) if is_streamed or not only_streams]
        if not numbers:
            return _not_applying("the job streams nothing")
        del numbers[MOST_CALLS_STRUCK - 1 : -1]

        def row_for(spared: int) -> Row:
            seen = self._run(replace(self._plan, spared=spared, **plan), for_s=watch_s or self._watch_s)
            is_ok, what = judge(seen)
            if seen.struck_at is None:
                is_ok, what = False, _without_the_call(seen)
            if len(calls) > 1 and not is_ok:
                what += f" (at call {spared + 1} of {len(calls)}{seen.struck_host and f', to {seen.struck_host}'})"
            measured = {"seconds": round(seen.job.took_s, 6), "requests": seen.job.requests}
            return {"ok": is_ok, "applies": what != _NO_END, **measured, "what": what}

        return _first_to_fail(map(row_for, numbers))


_NO_END = "does not apply: the job cannot be cancelled, and does not end"


def _not_applying(why: str) -> Row:
    return {"ok": True, "applies": False, "seconds": 0.0, "requests": 0, "what": f"does not apply: {why}"}


def _first_to_fail(rows: Iterable[Row]) -> Row:
    """Or else the longest."""
    passed = []
    for row in rows:
        if not row["ok"]:
            return row
        passed.append(row)
    return max(passed, key=lambda row: row["seconds"])


def _without_the_call(seen: Seen) -> str:
    if seen.job.outcome == "succeeded":
        return "is not known: it did not make this call again, as when a cache is on"
    cause = f" ({str(seen.job.error)[:100]})" if seen.job.error else ""
    return f"is broken by what an earlier run of it left behind: before any fault, it {_ending(seen)}{cause}"


def _ending(seen: Seen) -> str:
    job = seen.job
    after = f"after {spoken(round(job.took_s, 1))} and {counted(job.requests, 'request')}"
    if job.outcome == "never ended":
        return f"has not ended {after}"
    return f"fails with {type(job.error).__name__} {after}" if job.error else f"returns {after}"
