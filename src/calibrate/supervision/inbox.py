"""The tasks that wait for one agent, and the line that each nudge types."""

from calibrate.model.settings import WatchSettings
from calibrate.supervision.events import Record
from calibrate.supervision.nudge_text import fits_inline, inline_wakeup, wakeup_by_file
from calibrate.supervision.nudges import Nudge
from calibrate.supervision.screen import squeezed


class TaskArrived(Record):
    """`file` is where its text would go, should it not fit into a nudge."""

    task: str
    text: str
    file: str


class WriteTask(Record):
    text: str
    file: str


class KeepAside(Record):
    """Store the text of a task that was set aside, where a human can find it."""

    task: str
    text: str


class Inbox:
    """`ours` has what an earlier attempt or an earlier daemon may have left in the prompt, `squeezed`."""

    def __init__(self, watch: WatchSettings) -> None:
        self.tasks: dict[str, TaskArrived] = {}  # Oldest first, as they go out.
        self._watch = watch
        self._changed_on_the_way: str | None = None
        self._rejected: TaskArrived | None = None
        self.ours = self._lines_that_may_be_left()

    def add(self, task: TaskArrived) -> None:
        self.tasks[task.task] = task
        self.ours = self._lines_that_may_be_left()

    def remove(self, task: str) -> None:
        del self.tasks[task]
        self.ours = self._lines_that_may_be_left()

    def set_aside(self, task: str) -> KeepAside:
        """Its line stays one of `ours`, as Claude Code puts a rejected prompt back."""
        self._rejected = self.tasks[task]
        self.remove(task)
        return KeepAside(task, self._rejected.text)

    def send_by_file(self, task: str | None) -> None:
        """From now on, since the agent did not take its text as it was typed."""
        self._changed_on_the_way = task

    def line_for(self, nudge: Nudge, screen_cells: int) -> tuple[str, WriteTask | None]:
        if nudge.task is None:
            return self._watch.idle_text if nudge.kind == "idle" else self._watch.reminder_text, None
        task = self.tasks[nudge.task]
        inline, by_file = self.lines_of(task)
        if task.task != self._changed_on_the_way and fits_inline(task.text, self._watch, screen_cells):
            return inline, None
        return by_file, WriteTask(task.text, task.file)

    def lines_of(self, task: TaskArrived) -> tuple[str, str]:
        template = self._watch.wakeup_text
        return inline_wakeup(template, task.task, task.text), wakeup_by_file(template, task.task, task.file)

    def _lines_that_may_be_left(self) -> set[str]:
        lines = [self._watch.idle_text, self._watch.reminder_text]
        for task in filter(None, (next(iter(self.tasks.values()), None), self._rejected)):
            lines += self.lines_of(task)
        return set(map(squeezed, lines))
