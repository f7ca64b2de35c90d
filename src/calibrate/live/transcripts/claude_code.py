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
        self._own = _SessionFile(self._home / f"sessions/{process.pid}.json", process.create_time())
        self._job: _SessionFile | None = None
        self._session = ""
        self._main: Path | None = None

    @property
    def why_no_files(self) -> str:
        return "" if self._session else f"this version writes no {self._own.path}"

    def refresh(self) -> bool:
        changed = self._own.refresh()
        about = self._own.about
        if parked := about.get("parkedJobId"):  # A background process has taken the conversation over.
            changed |= bool(self._job and self._job.refresh())
            if not (self._job and self._job.about.get("jobId") == parked):
                self._job = self._file_of_job(parked)
                changed |= self._job is not None
            about = self._job.about if self._job else {}
        self.version, self.busy = str(about.get("version", self.version)), _BUSY.get(str(about.get("status")))
        if (session := str(about.get("sessionId", self._session))) != self._session:
            self._session, self._main = session, None
        return changed

    def _file_of_job(self, job: object) -> "_SessionFile | None":
        files = (_SessionFile(path, 0) for path in self._home.glob("sessions/*.json"))
        return next((file for file in files if file.refresh() and file.about.get("jobId") == job), None)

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


class _SessionFile:
    """One that is older than `since` is that of an earlier process with the same id."""

    def __init__(self, path: Path, since: float) -> None:
        self.path, self._since = str(path), since
        self.about: dict[str, object] = {}
        self._changed_ns = 0

    def refresh(self) -> bool:
        try:
            changed_ns = os.stat(self.path).st_mtime_ns
            if changed_ns == self._changed_ns or changed_ns / 1e9 < self._since - 2:
                return False
            self.about, self._changed_ns = dict(json.loads(Path(self.path).read_bytes())), changed_ns
        except (ValueError, TypeError):  # It is being written.
            return False
        except OSError:
            self.about, self._changed_ns = {}, 0
            return False
        return True
