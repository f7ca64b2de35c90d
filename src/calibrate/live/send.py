"""`calibrate send`: one task, over NATS or straight into the store, as its `Sender` directs."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from calibrate.errors import InputError
from calibrate.live.alerts.channels import channels_of
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.clock import LiveClock
from calibrate.live.run.runs import is_alive
from calibrate.live.store import set_aside, tasks
from calibrate.live.store.database import Statement, Store, StoreError
from calibrate.model.settings import Settings
from calibrate.supervision.delivery import Publish, Published, PublishFailed, Sender, SendFailed
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import NEVER, Alert, Record


class Sending:
    def __init__(self, settings: Settings, store: Path, task: tasks.Task, say: Callable[[str], None]) -> None:
        self._settings, self._store, self._task, self._say = settings, store, task, say
        self._clock = LiveClock()
        self._driver = Driver(Sender(settings.nats, task.agent, task.id, self._clock()), self._act)
        self._answer: Record | None = None
        self._failure: str | None = None

    def send(self) -> str | None:
        """Returns why the task is not confirmed, if it is not."""
        while (wake_at := self._driver.component.wake_at) != NEVER:
            answer, self._answer = self._answer, None
            if answer:  # Told here, at the time when the attempt ended.
                self._driver.tell(answer, self._clock())
            else:
                time.sleep(max(wake_at - self._clock(), 0))
                self._driver.tick_if_due(self._clock())
        return self._failure

    def _act(self, decision: Record) -> None:
        match decision:
            case Publish():
                # For a while the bus would drop the id of a task that was set aside here, as a repeat.
                comes_again = set_aside.file_of(self._store, self._task.agent, self._task.id).exists()
                is_for_nats = self._settings.nats.url and not comes_again
                self._answer = self._over_nats(decision.message_id) if is_for_nats else self._into_store()
            case SendFailed():
                self._failure = decision.reason
            case Alert():
                self._alert(decision)

    def _over_nats(self, message_id: str) -> Record:
        from calibrate.live.nats.sender import publish

        answer = asyncio.run(publish(self._settings.nats, self._task, message_id))
        agent, panes = self._task.agent, self._settings.watch.panes
        if isinstance(answer, Published) and panes and agent not in panes:
            self._say(f"note: watch.panes has no agent {agent}, so the task waits for a daemon that has")
        return answer

    def _into_store(self) -> Record:
        task = self._task
        try:
            with closing(Store(self._store)) as store:
                daemon = store.daemon()
                if task.id in tasks.Known(store, task.agent):
                    self._say(f"note: {task.agent} already has a task {task.id}, so this one is not added")
                    return Published()
                tasks.keep(store, task)
        except StoreError as error:  # It has already waited for a lock.
            return PublishFailed(str(error), refused=True)
        served = daemon and is_alive(daemon["process"]) and task.agent in daemon["agents"] and not daemon["dry_run"]
        if not served:
            waits = f"the task waits in {self._store}"
            self._say(f"note: {waits}, as no `calibrate watch` serves {task.agent} from there yet")
        return Published()

    def _alert(self, alert: Alert) -> None:
        """Trouble with a channel or with the store must not hide that the send failed."""
        try:
            channels = channels_of(self._settings.alerts)
        except InputError as error:
            self._say(f"note: {error}")
            channels = {}
        statements: list[Statement] = []
        alerts = Alerts(channels, statements.append, self._say)
        alerts.send(self._task.agent, alert, self._clock())
        alerts.drain(self._clock)
        with suppress(InputError), closing(Store(self._store, wait_s=1)) as store:
            store.write(*statements)
