"""A watchdog as many teams first write one. It knows nothing of calibrate, and reads the real clock."""

import time


class NaiveWatchdog:
    def __init__(self, conversation_timeout: float = 900, reminder_interval: float = 300) -> None:
        self.conversation_timeout = conversation_timeout
        self.reminder_interval = reminder_interval
        self.last_human = 0.0
        self.last_nudge = time.time()
        self.waiting_tasks = 0

    def human_active(self, glance: bool) -> None:
        self.last_human = time.time()

    def task_arrived(self) -> None:
        self.waiting_tasks += 1

    def should_nudge(self, pane: str) -> bool:
        now = time.time()
        # The bug: a human who glances more often than this timeout keeps the gate shut for ever.
        if pane != "idle" or now - self.last_human < self.conversation_timeout:
            return False
        if self.waiting_tasks or now - self.last_nudge >= self.reminder_interval:
            self.waiting_tasks = max(self.waiting_tasks - 1, 0)
            self.last_nudge = now
            return True
        return False
