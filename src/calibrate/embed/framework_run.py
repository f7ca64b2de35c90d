"""What the adapters share: one run of a framework's agent, inside the turn around it."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from calibrate.embed.monitor import Monitor, Verdict
from calibrate.embed.supervisor import Turn, current_turn
from calibrate.supervision.cancel import Cancelled
from calibrate.supervision.rounds import Call

_RUNS: "WeakKeyDictionary[Turn, dict[Hashable, FrameworkRun]]" = WeakKeyDictionary()


class FrameworkRun:
    """Each run has a monitor of its own, since agents that work side by side may rightly make the same call.

    `warning` is for the model, in the next request. `answer` is its last one, until that round is recorded.
    """

    def __init__(self, monitor: Monitor) -> None:
        self.warning = ""
        self.answer: object = None
        self._monitor = monitor

    @staticmethod
    def named(name: Hashable) -> "FrameworkRun":
        turn = current_turn()
        runs = _RUNS.setdefault(turn, {})
        if name not in runs:
            runs[name] = FrameworkRun(turn._monitor_of_rounds())
        return runs[name]

    def record(self, calls: Sequence[Call], text: str) -> None:
        """A request that is tried again brings the same round, which counts once."""
        if self.answer is not None and calls:
            verdict = _obeyed(self._monitor.record(*calls, text=text))
            advice = "Try another way, or stop and say what blocks you."
            self.warning = f"Notice from the supervisor: {verdict.reason}. {advice}" if verdict.action == "warn" else ""
            self.answer = None

    def answered(self, answer: object) -> None:
        self.answer, self.warning = answer, ""


def heard(*, done: bool = False) -> None:
    """A call to the model began, gave output, or is `done`."""
    _obeyed(current_turn().streamed(done=done))


@contextmanager
def model_call() -> Iterator[None]:
    turn = current_turn()
    heard()
    try:
        yield
    finally:
        turn._monitor.streamed(done=True)  # It does not raise, so an answer that is paid for is kept.


def _obeyed(verdict: Verdict) -> Verdict:
    """A framework may swallow what a hook raises, so the turn is cancelled too."""
    if verdict.action == "stop":
        current_turn()._cancel(verdict.reason)
        raise Cancelled(verdict.reason)
    return verdict
