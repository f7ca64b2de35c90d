"""What is asked of each agent program whose record we can read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import psutil

from calibrate.logs.formats.transcript import Row
from calibrate.model.settings import WatchSettings
from calibrate.supervision.events import Record
from calibrate.supervision.screen import Screen, squeezed


@dataclass(frozen=True)
class File:
    path: str
    is_main: bool = True  # And not that of a sub-agent.


ShowsPrompt = Callable[[str], bool]
"""Whether the pane shows that this prompt is its own."""


class Program(Protocol):
    """One running process. The attributes are as of the last `refresh`, and `busy` is None if it does not say."""

    name: str
    process: psutil.Process
    version: str
    busy: bool | None

    @property
    def why_no_files(self) -> str:
        """Empty if some may yet come."""

    def refresh(self) -> bool:
        """Called at every poll, so it is cheap. Returns whether its files or its screen may have changed."""

    def files(self, shows_prompt: ShowsPrompt) -> list[File]: ...

    def turn_events(self, row: Row) -> Iterator[Record]: ...


def shows_prompt(screen: Screen, last_typed: str, watch: WatchSettings, prompt: str) -> bool:
    """Every pane gets the same reminders, so those show nothing. Codex echoes a prompt after a chevron."""
    if prompt in (watch.idle_text, watch.reminder_text, watch.wakeup_text) or not (text := squeezed(prompt)):
        return False
    is_unique = "{id}" in watch.wakeup_text and prompt == last_typed
    return is_unique or f"\u203a{text}" in screen.above
