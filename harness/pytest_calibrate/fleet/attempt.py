"""One request to a simulated backend, from its arrival to the last byte of its answer."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from math import ceil

from calibrate.model.durations import spoken
from pytest_calibrate.fleet.http import JSON, Answer, Client, HttpRequest, answer_of, json_answer
from pytest_calibrate.fleet.job import Job
from pytest_calibrate.fleet.service import Described, Service
from pytest_calibrate.fleet.workload import OF_A_STREAM, OF_CONNECTING, BackendFault
from pytest_calibrate.model import token_count_for, wire_for
from pytest_calibrate.model.chat import Chat
from pytest_calibrate.model.exchange import Reply, Request, Wire
from pytest_calibrate.simulated.scheduler import Timer, escape

MOST_PIECES = 2000
_PIECES_OF_A_BROKEN_STREAM = 16
_HANGS = {
    "call_hung": "hangs",
    "connection_hung": "hangs",
    "stream_stalls": "stalls",
    "keep_alives": "hangs, and sends keep-alives",
}
_NO_CONNECTION = {"connection_refused": "is refused a connection", "connection_hung": "never gets a connection"}
_NO_CALL: tuple[Wire, Request] = Chat(), Request({}, [], "", False)  # It words the errors of any other path.
Chunks = Iterable[tuple[float, bytes]]  # Each with its time.


def connect(job: Job, backend: Described, host: str) -> str | None:
    """The kind of the fault that strikes a new connection, if one does. That counts as a request."""
    service = backend.service_in(job.run)
    if job.run.is_over or (fault := service.trouble_connecting(host)) is None or not job.count_a_request():
        return None
    service.count_a_request(job, None)
    job.healthy = False
    job.note(f"request {job.requests} {_NO_CONNECTION[fault.kind]}")
    return fault.kind


def admit(
    job: Job, backend: Described, asked: HttpRequest, client: Client, *, has_just_connected: bool
) -> "Attempt | None":
    """None if it is answered at once, or never."""
    if job.run.is_over:
        job.run.count_a_straggler()
        client.begin(json_answer(400, {"error": {"message": "the simulated run is over"}}))
        return None
    if tokens := token_count_for(asked.path):
        client.begin(json_answer(200, tokens))
        return None
    subject = _subject_of(job, backend, asked)
    if not job.count_a_request():
        return None
    attempt = Attempt(backend.service_in(job.run), job, asked, subject, client)
    attempt.start(has_just_connected)
    return attempt


def given_up_by(timeout_s: float | None) -> str:
    return "is closed by the client" if timeout_s is None else f"meets the client's timeout of {spoken(timeout_s)}"


def _subject_of(job: Job, backend: Described, asked: HttpRequest) -> tuple[Wire, Request] | Answer:
    """A call of a model, or else the answer of `other`."""
    if (wire := wire_for(asked.path)) and asked.method == "POST":
        try:
            request = wire.read(json.loads(asked.content.decode()), asked.path)
            if request.model or not backend.other:  # A tool's API can have a path such as /messages too.
                return wire, request
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
    other = backend.other
    answer = job.run.ask_the_test(lambda: _answer_of(other(asked))) if other else None
    if answer is None:
        escape(f"sends {asked.method} {asked.host}{asked.path}, which no backend answers; give `other=` for it")
    return answer


def _answer_of(given: object) -> Answer | None:
    return None if given is None else answer_of(given)


class Attempt:
    def __init__(
        self, service: Service, job: Job, asked: HttpRequest, subject: tuple[Wire, Request] | Answer, client: Client
    ) -> None:
        self.job, self.number, self._service, self._client = job, job.requests, service, client
        self._other = subject if isinstance(subject, Answer) else None
        self._wire, self.request = _NO_CALL if isinstance(subject, Answer) else subject
        self.host = asked.host
        self._scheduler, self._id = job.run.scheduler, str(next(service.ids))
        self.call = service.call_for(job, (asked.host, asked.path, asked.query_string, asked.content))
        self._spared: tuple[str, ...] = () if self.request.streamed else OF_A_STREAM
        self._timer: Timer | None = None
        self._hung_at: float | None = None
        self.has_begun = self.is_over = False
        job.duplicated |= self.call.running > 0
        self.call.running += 1
        job.unanswered += 1
        job.run.unanswered[self] = None

    @property
    def is_of_a_model(self) -> bool:
        return self._other is None

    @property
    def is_awaited(self) -> bool:
        return not self.has_begun or self._client.is_waiting

    def start(self, has_just_connected: bool) -> None:
        if has_just_connected:
            self._spared += OF_CONNECTING
        self._service.count_a_request(self.job, self)
        if self._service.take_a_worker(self):
            self.serve()
        else:
            self._note("waits for a worker")

    def serve(self) -> None:
        trouble = self._service.trouble(self, self._spared)
        self.job.healthy &= trouble is None
        if trouble is None:
            self.answer()
        elif trouble.kind in _HANGS:
            self._hang(trouble)
        elif trouble.kind in OF_A_STREAM:
            self._break_the_stream(trouble)
        elif trouble.kind.startswith("connection_"):
            self.drop()
        else:
            self._after(self._service.refusal_takes_s, lambda: self.refuse(trouble))

    def answer(self) -> None:
        factor, takes, silence = self._times()
        self._note(f"needs {spoken(takes)}" + (f", slowed {factor:g} times" if factor != 1 else ""))
        if other := self._other:
            self._after(takes, lambda: self._give(other, f"gets a {other.status}"))
            return
        pieces = min(ceil(takes / silence), MOST_PIECES) if self.request.streamed and silence else 1
        reply = self._reply(pieces)
        done = "is answered"
        if reply.calls:
            done += f" with a call of {', '.join(use.name for use in reply.calls)}"
        if not self.request.streamed:
            whole = json_answer(200, self._wire.whole(self.request, reply, self._id))
            self._after(takes, lambda: self._give(whole, done))
            return
        events = self._wire.events(self.request, reply, self._id, pieces)
        gap = (takes - silence) / max(len(events) - 1, 1)
        events = events if gap else [b"".join(events)]
        self._stream(((silence + number * gap, event) for number, event in enumerate(events)), done, is_whole=True)

    def refuse(self, fault: BackendFault) -> None:
        status, pause_s = fault.answers_with, fault.retry_after
        self.end(f"gets a {status}" + ("" if pause_s is None else f", with Retry-After {pause_s:g}"))
        headers = JSON if pause_s is None else JSON | {"retry-after": f"{pause_s:g}"}
        self._client.begin(json_answer(status, self._wire.error(status, f"simulated {fault.kind}"), headers))

    def drop(self) -> None:
        self.end("loses its connection")
        self._client.reset()

    def end(self, how: str) -> None:
        if self.is_over:
            return
        self.is_over = True
        self.call.running -= 1
        self.job.unanswered -= 1
        del self.job.run.unanswered[self]
        self._note(how)
        self._scheduler.cancel(self._timer)
        if self._hung_at is not None and not self.job.run.is_over:
            self.job.run.hang_costs.append(self._scheduler.elapsed - self._hung_at)
        self._service.free_the_worker(self)

    def _times(self) -> tuple[float, float, float]:
        """By what factor it is slowed, how long it takes, and how long its first silence is."""
        factor, work = self._service.slowed_by(), self.call.work
        return factor, factor * work.takes, factor * (work.silence or work.takes)

    def _reply(self, words: int) -> Reply:
        return self.job.run.ask_the_test(lambda: self._service.reply(self.job, self.call, self.request, words))

    def _give(self, answer: Answer, done: str) -> None:
        self._service.answered(self)
        self.end(done)
        self._client.begin(answer)

    def _hang(self, fault: BackendFault) -> None:
        self._hung_at = self._scheduler.elapsed
        self._note(_HANGS[fault.kind])
        if fault.kind == "keep_alives":
            beat = self._wire.keep_alive if self.request.streamed else b" "
            self._stream((number * fault.every, beat) for number in count(1))
        elif fault.kind == "stream_stalls" and self.request.streamed:
            self._stream([(self._times()[2], self._first_half())])

    def _break_the_stream(self, fault: BackendFault) -> None:
        if fault.kind == "stream_cut":
            self._stream([(self._times()[2], self._first_half())], "gets half of its stream, which then ends cleanly")
        else:
            chunk = self._first_half() + self._wire.error_event("simulated stream_error")
            self._stream([(self._times()[2], chunk)], "gets half of its stream, and then an error")

    def _first_half(self) -> bytes:
        events = self._wire.events(self.request, self._reply(1), self._id, _PIECES_OF_A_BROKEN_STREAM)
        return b"".join(events[: len(events) // 2 - 1])

    def _stream(self, chunks: Chunks, done: str | None = None, *, is_whole: bool = False) -> None:
        """Their times count from now. With no `done`, silence follows the last."""
        self.has_begun, began = True, self._scheduler.elapsed
        self._client.begin(
            Answer(200, {"content-type": self._wire.stream_type} if self.request.streamed else JSON, None)
        )
        if self.request.streamed:
            self._client.send(self._wire.opening(self.request, self._id))
        self._send(b"", began, iter(chunks), done, is_whole)

    def _send(
        self, chunk: bytes, began: float, rest: Iterator[tuple[float, bytes]], done: str | None, is_whole: bool
    ) -> None:
        self._client.send(chunk)
        if following := next(rest, None):
            at, chunk = following
            self._after(began + at - self._scheduler.elapsed, partial(self._send, chunk, began, rest, done, is_whole))
        elif done:
            if is_whole:
                self._service.answered(self)
            self.end(done)
            self._client.finish()

    def _after(self, delay_s: float, function: Callable[[], None]) -> None:
        self._timer = self._scheduler.call_later(delay_s, function)

    def _note(self, what: str) -> None:
        self.job.note(f"request {self.number} {what}")
