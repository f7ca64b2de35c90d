"""What the adapters share: one run of a framework's agent, inside the turn around it."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from calibrate.embed.monitor import Verdict
from calibrate.embed.supervisor import current_turn
from calibrate.supervision.cancel import Cancelled
from calibrate.supervision.rounds import Call

_ADVICE = "Try another way, or stop and say what blocks you."


class FrameworkRun:
    """Each run has a monitor of its own: agents side by side may rightly make the same call, and one may hang alone.

    `warning` is for the model, in the next request. `answer` is its last one, until that round is recorded.
    """

    def __init__(self) -> None:
        self.warning = ""
        self.answer: object = None
        self._turn = current_turn()
        self._monitor = self._turn._new_monitor()

    @staticmethod
    def named(name: Hashable) -> "FrameworkRun":
        runs = current_turn()._runs
        if name not in runs:
            runs[name] = FrameworkRun()
        run: FrameworkRun = runs[name]
        return run

    def record(self, calls: Sequence[Call], text: str) -> None:
        """A request that is tried again brings the same round, which counts once."""
        if self.answer is not None and calls:
            verdict = self._obeyed(self._monitor.record(*calls, text=text))
            self.warning = (
                f"Notice from the supervisor: {verdict.reason}. {_ADVICE}" if verdict.action == "warn" else ""
            )
            self.answer = None

    def answered(self, answer: object) -> None:
        self.answer, self.warning = answer, ""

    @property
    def is_awaiting(self) -> bool:
        return self._monitor in self._turn._awaiting

    def await_output(self) -> None:
        """A silence of the model begins now."""
        self._turn.checkpoint()
        self._obeyed(self._turn._monitor.check())
        self._turn._awaiting.add(self._monitor)
        self._obeyed(self._turn._rearmed(self._monitor.streamed()))

    def stop_awaiting(self) -> None:
        """It does not raise, so an answer that is paid for is kept, and so is an error."""
        self._turn._awaiting.discard(self._monitor)
        self._monitor.streamed(done=True)

    @contextmanager
    def model_call(self) -> Iterator[None]:
        self.await_output()
        try:
            yield
        finally:
            self.stop_awaiting()

    def _obeyed(self, verdict: Verdict) -> Verdict:
        """A framework may swallow what a hook raises, so the turn is cancelled too."""
        if verdict.action == "stop":
            self._turn._cancel(verdict.reason)
            raise Cancelled(verdict.reason)
        return verdict
