"""Joining spans to their parents, once all files are read, and making calls, sessions and tool calls of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import median, mode

from calibrate.logs.calls import ToolCall
from calibrate.logs.span import Span
from calibrate.logs.tables import Collector, Session
from calibrate.logs.timed_calls import TimedCall
from calibrate.model.durations import ROUND_DURATIONS
from calibrate.text import counted

_CALLS, _JOBS = ("model", "tool", "agent"), ("agent", "workflow")
_DEEPEST = 500
_FEWEST_IN_A_PILE, _PILE = 3, (0.995, 1.02)


@dataclass(slots=True)
class _Job:
    """`span` is None if the trace lacks it."""

    span: Span | None
    call: TimedCall
    models: list[str] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    last_end_s: float = 0.0


def join_traces(into: Collector) -> None:
    spans, distinct = into.spans_read, sum(map(len, into.traces.values()))
    calls_before = len(into.calls)
    jobs: list[_Job] = []
    for trace, file in zip_longest(list(into.traces), into.trace_files, fillvalue=""):
        for job in _Trace(trace, into.traces.pop(trace), into.calls).jobs.values():
            job.call.file = file
            jobs.append(job)
    into.spans_read = 0
    cancelled = list(_cancelled(jobs))
    for job in cancelled:
        job.call.outcome = "timeout"
    killed = _mark_killed(jobs)
    for job in jobs:
        call = job.call
        backend, run_type = _commonest(job.models), call.name if call.kind == "agent" else ""
        session = Session(call.outcome, call.timestamp, backend, run_type, "", call.duration_s, True, call.session)
        into.sessions.append(session)
        for tool_call in job.tool_calls:
            tool_call.outcome = call.outcome
        into.tool_calls += job.tool_calls

    if spans > distinct:
        into.note(f"of {counted(spans, 'span')}, {spans - distinct:,} repeat an earlier one, and count once")
    if spans and len(into.calls) == calls_before:
        into.note(f"passed over {counted(spans, 'span')}: none has GenAI, OpenInference or Langfuse attributes")
    if cancelled:
        into.note(f"{counted(len(cancelled), 'run')} with no error status look cancelled, and count as timeouts")
    if killed:
        into.note(f"the outermost span of {counted(killed, 'run')} is missing, as after a kill; they count as cut off")
    if unknown := sum(job.span is None for job in jobs) - killed:
        into.note(f"the outermost span of {counted(unknown, 'run')} is missing, so its time is unknown")


def _mark_killed(jobs: Sequence[_Job]) -> int:
    """A span is written when it ends, so a killed run lacks its own. So may one that still ran when the log ended."""
    whole = [job.call for job in jobs if job.span and job.call.session]
    if not whole:
        return 0
    log_end_s = max(job.last_end_s for job in jobs)
    longest_s = max(call.duration_s or 0 for call in whole)
    usual_name = mode(call.name for call in whole)
    usual = next(call for call in whole if call.name == usual_name)
    killed = [job for job in jobs if job.span is None and job.last_end_s + longest_s < log_end_s]
    for job in killed:
        call = job.call
        call.name, call.label, call.kind, call.outcome = usual.name, usual.label, usual.kind, "timeout"
        call.worked_for_s = job.last_end_s - (call.timestamp or 0)
    return len(killed)


def _commonest(names: list[str]) -> str:
    return max(dict.fromkeys(names), key=names.count, default="")


class _Trace:
    """A job is an outermost agent or workflow. Calls that are inside none belong to the root of their trace."""

    def __init__(self, trace: str, spans: Mapping[str, Span], into: list[TimedCall]) -> None:
        self.jobs: dict[str, _Job] = {}
        self._trace, self._spans, self._into = trace, spans, into
        self._calls: dict[str, TimedCall] = {}
        chains = {name: self._around(span) for name, span in spans.items() if span.kind in _CALLS}
        for wrapper in set(self._wrappers(chains)):
            del chains[wrapper]
        in_order = sorted(chains, key=lambda name: spans[name].start_s)
        for name in in_order:
            self._add_call(name, spans[name].kind)
        for name in in_order:
            self._place(name, chains[name])

    def _around(self, span: Span) -> list[str]:
        """From its parent outwards, as far as the trace has them."""
        chain: list[str] = []
        while span.parent in self._spans and len(chain) < _DEEPEST:
            chain.append(span.parent)
            span = self._spans[span.parent]
        return chain

    def _wrappers(self, chains: Mapping[str, Sequence[str]]) -> Iterator[str]:
        """Each layer of a framework may put a span of its own around one call. The innermost is the call."""
        for name, chain in chains.items():
            span = self._spans[name]
            for outer_name in chain:
                outer = self._spans[outer_name]
                if outer.kind == span.kind == "model" or (
                    outer.kind == span.kind == "tool" and outer.name == span.name
                ):
                    span.args, span.result = span.args or outer.args, span.result or outer.result
                    yield outer_name
                elif outer.kind in _CALLS:
                    break

    def _add_call(self, name: str, kind: str) -> TimedCall:
        span = self._spans[name]
        call = self._calls[name] = TimedCall(
            span.name or span.label,
            span.duration_s or None,
            span.start_s,
            span.outcome or "success",
            span.first_output_s,
            kind,
            span.label,
            span.provider,
        )
        self._into.append(call)
        return call

    def _place(self, name: str, chain: Sequence[str]) -> None:
        span, call = self._spans[name], self._calls[name]
        outermost = chain[-1] if chain else name
        job_name = outermost if span.kind not in _JOBS else name
        parent = None
        for outer in chain:
            parent = parent or self._calls.get(outer)
            if self._spans[outer].kind in _JOBS:
                job_name = outer
        if self._spans[outermost].parent:  # The trace lacks a span between it and the root.
            is_stray = not chain and span.kind not in _JOBS
            job_name = self._job_running_at(span) or ("" if is_stray else job_name)
        job = self.jobs.get(job_name) or self._add_job(job_name, span)
        job.last_end_s = max(job.last_end_s, span.start_s + span.duration_s)
        if call is not job.call:
            call.parent = parent or job.call
        if span.kind == "model":
            job.models.append(span.name)
        elif span.kind == "tool":
            job.tool_calls.append(self._tool_call(name, job, chain))

    def _job_running_at(self, span: Span) -> str | None:
        for name, job in self.jobs.items():
            if job.span and span.start_s + span.duration_s <= job.span.start_s + job.span.duration_s:
                return name
        return None

    def _add_job(self, name: str, first: Span) -> _Job:
        session = self._trace + (f"/{len(self.jobs) + 1}" if self.jobs else "")
        if not name:
            self._into.append(call := TimedCall("job", None, first.start_s, "unknown", kind="job"))
        else:
            call = self._calls.get(name) or self._add_call(name, "job")
        call.session = session if call.kind in ("agent", "job") else ""
        job = self.jobs[name] = _Job(self._spans.get(name), call)
        return job

    def _tool_call(self, name: str, job: _Job, chain: Sequence[str]) -> ToolCall:
        """What the span leaves out is unknown, so it gets a mark that equals no other.

        The calls between two requests to the model are one round, and those of a sub-agent a turn of their own.
        """
        span = self._spans[name]
        failed = span.outcome in ("failure", "timeout")
        return ToolCall(
            job.call.session or self._trace,
            span.name,
            span.args or name,
            span.result or ("" if failed else name),
            failed,
            turn=next((outer for outer in chain if self._spans[outer].kind == "agent"), ""),
            round=str(len(job.models)) if job.models else "",
            timestamp=span.start_s,
            end=span.start_s + span.duration_s,
            is_also_a_call=True,
        )


def _cancelled(jobs: Sequence[_Job]) -> Iterator[_Job]:
    """A deadline may end a run and set no status. It then lacks the answer that others have, or is one of a pile."""
    by_name: dict[str, list[tuple[_Job, Span]]] = {}
    for job in jobs:
        if job.span and job.call.session and job.call.outcome == "success":
            by_name.setdefault(job.call.name, []).append((job, job.span))
    for runs in by_name.values():
        durations = [span.duration_s for _, span in runs]
        usual, unmarked = median(durations), [(job, span) for job, span in runs if not span.outcome]
        if sum(span.has_answer for _, span in runs) > len(runs) / 2:
            yield from (job for job, span in unmarked if not span.has_answer and span.duration_s > usual)
        elif limit := _pile_at(durations, usual):
            yield from (job for job, span in unmarked if span.duration_s >= _PILE[0] * limit)


def _pile_at(durations: Sequence[float], usual: float) -> float | None:
    """A round time at which several of the longest runs end, more than in all of the last tenth before it."""
    longest = max(durations)
    for limit in ROUND_DURATIONS:
        if _PILE[0] * limit <= longest <= _PILE[1] * limit and limit > 1.2 * usual:
            piled = sum(each >= _PILE[0] * limit for each in durations)
            just_under = sum(each >= 0.9 * limit for each in durations) - piled
            return limit if piled >= max(_FEWEST_IN_A_PILE, just_under) else None
    return None
