"""Who may run: the queue of each conversation, the lease of each agent, and stop."""

from calibrate.supervision.events import NEVER, Ignored, Record, Tick, unexpected
from calibrate.supervision.lease import OPERATOR, Lease, Preempted, Queued

ACTIVE_STATES = frozenset({"CREATED", "PLANNING", "RUNNING", "WAITING", "PAUSED"})
_STOPPED = "the conversation was stopped"


class TurnWanted(Record):
    """A message asks for a turn, which starts on `Granted`. Background work has no conversation."""

    turn: str
    agent: str
    conversation: str | None
    priority: int = OPERATOR
    from_human: bool = True


class Awaited(Record):
    """The `outer` turn cannot end before this one, which has just been asked for."""

    turn: str
    outer: str


class Deadlock(Record):
    """This turn can never start. Each of the `cycle`, which begins with it, waits for the next."""

    turn: str
    cycle: tuple[TurnWanted, ...]


class TurnOver(Record):
    turn: str


class RunChanged(Record):
    """A workflow run is in a new state. A scheduled run is outside every stop, whoever set it up."""

    run: str
    state: str
    conversation: str | None
    scheduled: bool = False


class Stop(Record):
    conversation: str


class ClientLeft(Record):
    """The client's stream closed, as when a tab does."""

    conversation: str


class AbortTurn(Record):
    turn: str
    reason: str


class Discard(Record):
    """This turn will never start."""

    turn: str
    reason: str


class CancelRun(Record):
    run: str
    reason: str


class Conversations:
    """A conversation runs one turn at a time. Once stopped, nothing starts in it until the human speaks."""

    wake_at = NEVER

    def __init__(self) -> None:
        self._turns: dict[str, TurnWanted] = {}
        self._queues: dict[str, list[str]] = {}  # The first of each has asked for its agent's lease.
        self._leases: dict[str, Lease] = {}
        self._runs: dict[str, str] = {}
        self._stopped: set[str] = set()
        self._outer: dict[str, str] = {}

    def handle(self, event: Record, now: float) -> list[Record]:
        match event:
            case TurnWanted():
                return self._wanted(event)
            case Awaited():
                return self._awaited(event)
            case TurnOver():
                self._outer.pop(event.turn, None)
                return self._over(event.turn)
            case RunChanged():
                return self._run_changed(event)
            case Stop():
                return self._stop(event.conversation)
            case ClientLeft():
                return [Ignored("a closed stream is not a stop")]
            case Tick():
                return []
        raise unexpected(self, event)

    def _wanted(self, turn: TurnWanted) -> list[Record]:
        if turn.conversation in self._stopped and not turn.from_human:
            return [Discard(turn.turn, f"{_STOPPED}, and the human has not spoken since")]
        self._turns[turn.turn] = turn
        if turn.conversation is not None:
            self._stopped.discard(turn.conversation)
            queue = self._queues.setdefault(turn.conversation, [])
            queue.append(turn.turn)
            if len(queue) > 1:
                return [Queued(turn.turn, f"its conversation is busy with {queue[0]}")]
        return self._acquire(turn)

    def _awaited(self, inner: Awaited) -> list[Record]:
        """Only a new wait can close a cycle, so it is looked for only here."""
        self._outer[inner.turn] = inner.outer
        paths, reached = [[inner.turn]], {inner.turn}
        for path in paths:
            for name in self._awaited_by(path[-1]):
                if name == inner.turn:
                    return [Deadlock(name, tuple(self._turns[each] for each in path))]
                if name not in reached:
                    reached.add(name)
                    paths.append([*path, name])
        return []

    def _awaited_by(self, name: str) -> list[str]:
        if (turn := self._turns.get(name)) is None:
            return []
        holder = self._leases[turn.agent].holder if turn.agent in self._leases else None
        if holder == name:
            return [inner for inner, outer in self._outer.items() if outer == name]
        queue = self._queues[turn.conversation] if turn.conversation is not None else [name]
        would_wait = holder is not None and self._turns[holder].priority >= turn.priority
        return queue[: queue.index(name)] + ([holder] if holder and would_wait else [])

    def _acquire(self, turn: TurnWanted) -> list[Record]:
        decisions = self._leases.setdefault(turn.agent, Lease(turn.agent)).acquire(turn.turn, turn.priority)
        if isinstance(lost := decisions[0], Preempted):
            decisions += self._leave_queue(self._turns.pop(lost.holder))
        return decisions

    def _over(self, name: str) -> list[Record]:
        if (turn := self._turns.pop(name, None)) is None:
            return [Ignored(f"{name} was already stopped or preempted")]
        return self._release(turn) + self._leave_queue(turn)

    def _release(self, turn: TurnWanted) -> list[Record]:
        if (lease := self._leases.get(turn.agent)) is None:
            return []
        decisions = lease.release(turn.turn)
        if lease.holder is None:
            del self._leases[turn.agent]
        return decisions

    def _leave_queue(self, turn: TurnWanted) -> list[Record]:
        if turn.conversation is None:
            return []
        queue = self._queues[turn.conversation]
        was_first = queue[0] == turn.turn
        queue.remove(turn.turn)
        if not queue:
            del self._queues[turn.conversation]
        return self._acquire(self._turns[queue[0]]) if queue and was_first else []

    def _run_changed(self, run: RunChanged) -> list[Record]:
        self._runs.pop(run.run, None)
        if run.conversation is None or run.scheduled or run.state.upper() not in ACTIVE_STATES:
            return []
        if run.conversation in self._stopped:
            return [CancelRun(run.run, _STOPPED)]
        self._runs[run.run] = run.conversation
        return []

    def _stop(self, conversation: str) -> list[Record]:
        self._stopped.add(conversation)
        decisions: list[Record] = []
        for place, name in enumerate(self._queues.pop(conversation, [])):
            turn = self._turns.pop(name)
            running = place == 0 and self._leases[turn.agent].holder == name
            decisions.append(AbortTurn(name, _STOPPED) if running else Discard(name, _STOPPED))
            if place == 0:
                decisions += self._release(turn)
        for run in [run for run, owner in self._runs.items() if owner == conversation]:
            del self._runs[run]
            decisions.append(CancelRun(run, _STOPPED))
        return decisions
