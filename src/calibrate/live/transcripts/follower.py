"""The record of the agent in one pane, through new conversations and restarts of the agent."""

import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

from calibrate.live.tmux.foreground import INTERPRETERS, names_of
from calibrate.live.transcripts.claude_code import ClaudeCodeProgram
from calibrate.live.transcripts.codex import CodexProgram
from calibrate.live.transcripts.followed import Followed
from calibrate.live.transcripts.program import File, Program, ShowsPrompt
from calibrate.supervision.events import Record
from calibrate.supervision.session import ToolEnded, ToolStarted
from calibrate.supervision.transcript import ModelFailed, Prompted, Transcript, TurnOver

SEARCH_S = 30.0  # Between searches for new files, unless something suggests one.
EAGER_S = 5.0  # How long each poll searches after that.
NEW_PROCESS_S, LAUNCH_S = 60.0, 10.0
_STARTS_A_SUB_AGENT = re.compile(r"(?i)agent|^task$|workflow")


class Follower:
    """By the last reading, the screen has `changed` too, or a call has stood still that `may_wait_for_approval`."""

    def __init__(self) -> None:
        self.program: Program | None = None
        self.model = self.problem = ""
        self.changed = self.may_wait_for_approval = self._call_began = False
        self._agent: psutil.Process | None = None
        self._files: dict[File, Followed] = {}
        self._count = 0
        self._known_until = time.time()  # A new file can begin with a copy of turns that we have seen.
        self._search_at = self._eager_until = 0.0

    def attach(self, agent: psutil.Process | None) -> None:
        """`agent` is the process that runs in the pane now."""
        if agent is self._agent:
            return
        self._agent, self.program, self._files, self.model, self.problem = agent, None, {}, "", ""
        self._search_at = 0.0
        try:
            self.program = _program_of(agent) if agent else None
        except _NotYet:
            self._agent = None
        except (psutil.Error, OSError):
            self.problem = "its process cannot be examined; run `calibrate watch` as the same user"

    def expect_files(self) -> None:
        self._eager_until = time.monotonic() + EAGER_S

    def read(self, shows_prompt: ShowsPrompt) -> Transcript | None:
        if (program := self.program) is None:
            return None
        self.changed = program.refresh()
        if self.changed:
            self.expect_files()
        if (now := time.monotonic()) >= self._search_at or now < self._eager_until:
            self._search_at = now + SEARCH_S
            self._search(program, shows_prompt)
        past, news = self._read_files()
        self.may_wait_for_approval = self._call_began and not news and program.busy is None
        calls = [event for event in news if isinstance(event, ToolStarted | ToolEnded)]
        self._call_began = isinstance(calls[-1], ToolStarted) if calls else self._call_began and bool(news)
        for event in news:
            self.changed |= isinstance(event, Prompted | TurnOver | ModelFailed)
            if isinstance(event, ToolStarted) and _STARTS_A_SUB_AGENT.search(event.tool):
                self.expect_files()
        is_new = time.time() - program.process.create_time() < NEW_PROCESS_S
        found = bool(self._files) and not self.problem
        return Transcript(found, tuple(news), tuple(past), program.busy, program.process.pid, is_new)

    def _search(self, program: Program, shows_prompt: ShowsPrompt) -> None:
        with suppress(psutil.Error, OSError):  # The agent has just ended.
            files = program.files(shows_prompt)
            self._files = {file: self._files.get(file) or self._follow(file, program) for file in files}
            self.problem = "" if files else program.why_no_files

    def _follow(self, file: File, program: Program) -> Followed:
        self._count += 1
        return Followed(file.path, program, self._count)

    def _read_files(self) -> tuple[list[Record], list[Record]]:
        past: list[Record] = []
        news: list[Record] = []
        # What is older than two searches was done elsewhere, in a conversation that is now resumed here.
        known_until = max(self._known_until, time.time() - 2 * SEARCH_S)
        for file, followed in self._files.items():
            try:
                old, new = followed.read(known_until)
            except OSError as error:
                if file.is_main:
                    self.problem = f"{file.path} cannot be read: {error.strerror}"
                continue
            if file.is_main:
                past += old
                if any(isinstance(each, TurnOver | ModelFailed) for each in new):
                    self._known_until = time.time()
                self.model = followed.model if new and followed.model else self.model
            # The turns of a sub-agent are not those of the pane, but its calls are work, and can loop.
            news += [each for each in new if file.is_main or not isinstance(each, Prompted | TurnOver | ModelFailed)]
        return past, news


class _NotYet(Exception):
    """A launcher has not started the real program yet."""


def _program_of(process: psutil.Process) -> Program | None:
    """A script of the same name may have started the real program, as npm's does for Codex."""
    if (name := _known_name(process)) is None:
        return None
    if Path(process.exe()).name.startswith(INTERPRETERS):
        if child := next((child for child in process.children() if _known_name(child) == name), None):
            return _program_of(child)
        if time.time() - process.create_time() < LAUNCH_S:
            raise _NotYet
    return ClaudeCodeProgram(process) if name == "claude" else CodexProgram(process)


def _known_name(process: psutil.Process) -> str | None:
    found = (re.match(r"(claude|codex)(\.\w+$|-x86|-aarch|$)", name) for name in sorted(names_of(process)))
    return next((each[1] for each in found if each), None)
