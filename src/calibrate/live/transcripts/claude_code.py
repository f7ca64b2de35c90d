"""Where Claude Code keeps its record: `sessions/PID.json` names the conversation, and says whether it is busy."""

import json
import os
import time
from contextlib import suppress
from glob import escape
from pathlib import Path

import psutil

from calibrate.live.transcripts.program import File, ShowsPrompt
from calibrate.logs.formats.turn_events import claude_code_events

SUB_AGENT_QUIET_S = 3600.0  # The file of a sub-agent is followed until it has not grown for this long.
_BUSY = {"busy": True, "waiting": True, "idle": False}


class ClaudeCodeProgram:
    name = "claude"
    turn_events = staticmethod(claude_code_events)

    def __init__(self, process: psutil.Process) -> None:
        self.process, self.version = process, ""
        self.busy: bool | None = None
        environment = process.environ()
        home = environment.get("CLAUDE_CONFIG_DIR") or Path(environment.get("HOME") or Path.home(), ".claude")
        self._home = Path(process.cwd(), home)
        self._about = str(self._home / f"sessions/{process.pid}.json")
        self._changed_ns = 0
        self._session = ""
        self._main: Path | None = None

    @property
    def why_no_files(self) -> str:
        return "" if self._session else f"this version writes no {self._about}"

    def refresh(self) -> bool:
        try:
            if (changed_ns := os.stat(self._about).st_mtime_ns) == self._changed_ns:
                return False
            about = json.loads(Path(self._about).read_bytes())
            session, version, status = str(about["sessionId"]), str(about.get("version", "")), about.get("status")
        except (ValueError, LookupError, TypeError):  # It is being written.
            return False
        except OSError:
            self.busy = None
            return False
        self._changed_ns = changed_ns
        if changed_ns / 1e9 < self.process.create_time() - 2:  # An earlier process had the same id.
            return False
        if session != self._session:
            self._session, self._main = session, None
        self.version, self.busy = version, _BUSY.get(str(status))
        return True

    def files(self, shows_prompt: ShowsPrompt) -> list[File]:
        if self._session and not (self._main and self._main.exists()):
            found = self._home.glob(f"projects/*/{escape(Path(self._session).name)}.jsonl")
            self._main = max(found, key=os.path.getmtime, default=None)
        if self._main is None:
            return []
        files = [File(str(self._main))]
        if (folder := self._main.with_suffix("") / "subagents").is_dir():
            with suppress(OSError):
                since = time.time() - SUB_AGENT_QUIET_S
                files += [File(str(each), False) for each in folder.rglob("*.jsonl") if each.stat().st_mtime > since]
        return files
