"""A model of one NATS server: auth, core delivery, and a JetStream stream with a durable consumer for each agent.

The conformance suite in tests/ holds it to the real server.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from calibrate.sim.kernel.engine import Engine
from calibrate.supervision.delivery import ACK_WAIT_S, DUPLICATE_WINDOW_S, BusError

# A killed server forgets acknowledgements that it confirmed this recently.
ACK_FLUSH_S = 0.1
Reply = Callable[[], None]


@dataclass(slots=True, eq=False)
class Message:
    agent: str
    task: str
    deliveries: int = 0
    due_at: float = 0.0


class Bus:
    def __init__(
        self, engine: Engine, password: str, ack_wait: float = ACK_WAIT_S, duplicate_window: float = DUPLICATE_WINDOW_S
    ) -> None:
        self.password = password
        self.up = True
        self.subscribers: dict[str, Callable[[str, Reply], None]] = {}
        self._engine, self._ack_wait, self._duplicate_window = engine, ack_wait, duplicate_window
        self._unacked: dict[str, list[Message]] = {}
        self._ids: set[str] = set()
        self._ids_in_order: deque[tuple[float, str]] = deque()
        self._acked: deque[tuple[float, Message]] = deque()

    def connect(self, password: str) -> None:
        if not self.up:
            raise BusError("no server answers")
        if password != self.password:
            raise BusError("Authorization Violation", refused=True)

    def publish_core(self, agent: str, task: str, reply: Reply) -> bool:
        """Reaches whoever subscribes right now, and nobody later. Only a sender that awaits the reply can tell."""
        if not self.up or agent not in self.subscribers:
            return False
        self.subscribers[agent](task, reply)
        return True

    def publish(self, agent: str, task: str, message_id: str) -> bool:
        """Store the task. False if its id was seen within the window, which runs from the first publish."""
        now = self._engine.now
        while self._ids_in_order and self._ids_in_order[0][0] <= now - self._duplicate_window:
            self._ids.remove(self._ids_in_order.popleft()[1])
        if message_id in self._ids:
            return False
        self._ids.add(message_id)
        self._ids_in_order.append((now, message_id))
        self._unacked.setdefault(agent, []).append(Message(agent, task))
        return True

    def fetch(self, agent: str) -> Message | None:
        """The oldest message that is due. Only a fetch uses up a delivery, however long the message has been due."""
        if not self.up:
            return None
        for message in self._unacked.get(agent, ()):
            if message.due_at <= (now := self._engine.now):
                message.deliveries += 1
                message.due_at = now + self._ack_wait
                return message
        return None

    def next_due(self, agent: str) -> float:
        waiting = self._unacked.get(agent)
        return min(message.due_at for message in waiting) if waiting else inf

    def unacked(self, agent: str) -> list[str]:
        return [message.task for message in self._unacked.get(agent, ())]

    def ack(self, message: Message) -> None:
        now = self._engine.now
        if message in self._unacked[message.agent]:
            self._unacked[message.agent].remove(message)
            self._acked.append((now, message))
            while self._acked[0][0] < now - ACK_FLUSH_S:
                self._acked.popleft()

    def crash(self) -> None:
        self.up = False
        for at, message in self._acked:
            if at >= self._engine.now - ACK_FLUSH_S:
                self._unacked[message.agent].insert(0, message)
        self._acked.clear()
