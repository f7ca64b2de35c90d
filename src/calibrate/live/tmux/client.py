"""Calls to tmux. Text goes in through a buffer on standard input, so neither tmux nor a shell ever parses it."""

import subprocess
import uuid
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_MOVED_BY_OUTPUT = ("window_activity", "history_size", "cursor_flag", "cursor_y")
_STEADY = (
    *("pane_id", "pane_pid", "pane_dead", "pane_in_mode", "pane_input_off", "pane_width", "pane_height"),
    *("pane_active", "pane_index", "pane_tty", "pane_current_command", "window_active", "window_index", "window_name"),
    *("session_activity", "session_created", "session_name", "socket_path"),
)
_SEPARATOR = "\x1f"
_FORMAT = _SEPARATOR.join(f"#{{{name}}}" for name in (*_MOVED_BY_OUTPUT, *_STEADY))
ENTER, DELETE_LINE = "\r", "\x15"
_CAPTURES_AT_ONCE = 25  # tmux takes about 16 kB of arguments.


class TmuxError(Exception):
    pass


class PaneInfo(NamedTuple):
    """`activity` moves only when a human acts in the pane's session, and `output_at` when its window gets output."""

    id: str
    pid: int
    dead: bool
    blocked: bool
    width: int
    height: int
    active: bool
    activity: int
    created: int
    tty: str
    command: str
    targets: tuple[str, ...]
    socket: str
    output_at: int = 0
    scrolled: int = 0
    cursor_row: int | None = None


def _info(line: str) -> PaneInfo | None:
    line = line.replace("\\037", _SEPARATOR)  # Some versions of tmux spell the separator out.
    if line.count(_SEPARATOR) != _FORMAT.count(_SEPARATOR):
        return None
    output_at, scrolled, shows_cursor, cursor_row, steady = line.split(_SEPARATOR, len(_MOVED_BY_OUTPUT))
    cursor = int(cursor_row) if shows_cursor == "1" else None
    return _steady_part(steady)._replace(output_at=int(output_at or 0), scrolled=int(scrolled or 0), cursor_row=cursor)


@lru_cache(maxsize=1024)  # It is the same from one poll to the next.
def _steady_part(line: str) -> PaneInfo:
    text = dict(zip(_STEADY, line.split(_SEPARATOR), strict=True))

    def number(name: str) -> int:
        return int(text[name] or 0)

    session = text["session_name"]
    windows = [f"{session}:{text['window_index']}", f"{session}:{text['window_name']}"]
    panes = [f"{window}.{text['pane_index']}" for window in windows]
    return PaneInfo(
        id=text["pane_id"],
        pid=number("pane_pid"),
        dead=bool(number("pane_dead")),
        blocked=bool(number("pane_in_mode") or number("pane_input_off")),
        width=number("pane_width"),
        height=number("pane_height"),
        active=bool(number("window_active") and number("pane_active")),
        activity=number("session_activity"),
        created=number("session_created"),
        tty=text["pane_tty"],
        command=text["pane_current_command"],
        targets=(text["pane_id"], session, f"{session}:", *windows, *panes),
        socket=text["socket_path"],
    )


class Tmux:
    def __init__(self, socket: str | None) -> None:
        self._command = ["tmux", "-u", *(["-S", socket] if socket else [])]

    def panes(self) -> list[PaneInfo]:
        """Every pane. We match targets ourselves, since tmux takes `cto` for `cto-backup`."""
        return list(filter(None, map(_info, self._call("list-panes", "-a", "-F", _FORMAT).split("\n"))))

    def capture(self, ids: Sequence[str]) -> dict[str, tuple[PaneInfo, str]]:
        """Each pane's screen, with its cursor of the same instant. A pane that has just gone is left out."""
        captures, mark = {}, uuid.uuid4().hex
        while ids:
            batch = ids[:_CAPTURES_AT_ONCE]
            steps = [
                ("display", "-p", "-t", id, mark + _FORMAT, ";", "capture-pane", "-p", "-e", "-t", id, ";")
                for id in batch
            ]
            parts = self._call(*(word for step in steps for word in step), check=False).split(mark)[1:]
            for id, (head, _, screen) in zip(batch, (part.partition("\n") for part in parts), strict=False):
                if screen and (pane := _info(head)) and pane.id == id:
                    captures[id] = pane, screen.removesuffix("\n")
            ids = ids[max(len(parts), 1) :]  # A missing pane ends the chain.
        return captures

    def paste(self, pane: PaneInfo, text: str) -> bool:
        """Whether tmux took it. Enter and Ctrl-U are pasted too: unlike a key, a paste reaches no synchronized pane."""
        buffer, id = f"calibrate-{uuid.uuid4().hex}", pane.id
        command = "".join(letter if letter.isalnum() or letter in "._-" else "*" for letter in pane.command)
        # Pasting into a dead pane crashes tmux 3.3, so the test and the paste must be one command.
        unsafe = "#{pane_dead}#{pane_in_mode}#{pane_input_off}"
        safe = f"#{{&&:#{{==:{unsafe},000}},#{{m:{command},#{{pane_current_command}}}}}}"
        paste = (
            f"paste-buffer {'' if text[:1] in (ENTER, DELETE_LINE) else '-p'} -d -b {buffer} -t {id} ; display -p sent"
        )
        load = ("load-buffer", "-b", buffer, "-", ";")
        if self._call(*load, "if-shell", "-F", "-t", id, safe, paste, text=text, check=False).strip() == "sent":
            return True
        self._call("delete-buffer", "-b", buffer, check=False)
        return False

    def echoes(self) -> bool:
        """Whether text comes back from the server as it went in."""
        name = f"calibrate-{uuid.uuid4().hex}"
        steps = ("load-buffer", "-b", name, "-", ";", "show-buffer", "-b", name, ";", "delete-buffer", "-b", name)
        return self._call(*steps, text=name) == name

    def _call(self, *arguments: str, text: str = "", check: bool = True) -> str:
        try:
            done = subprocess.run([*self._command, *arguments], input=text.encode(), capture_output=True, timeout=5)
        except FileNotFoundError:
            raise TmuxError("tmux is not installed") from None
        except subprocess.TimeoutExpired:
            raise TmuxError("tmux does not answer") from None
        if check and done.returncode:
            raise TmuxError(f"tmux: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace")
