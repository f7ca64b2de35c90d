"""Claude Code transcripts. A session is an agent, and each of its sub-agents is a session of tool calls."""

from collections.abc import Mapping
from typing import Any

from calibrate.logs.tables import Collector, ToolCall, fingerprint
from calibrate.logs.times import Times

_NOT_HUMAN = ("<local-command-", "<bash-stdout>", "<bash-stderr>", "<task-notification>", "<system-reminder>")
_REJECTED = "The user doesn't want to"
_ANSWERED_BY_HUMAN = ("AskUserQuestion", "ExitPlanMode")
_OWN_TYPES = ("summary", "file-history-snapshot", "permission-mode", "last-prompt", "queue-operation")


def is_claude_code(row: Mapping[str, Any]) -> bool:
    conversational = row.get("type") in ("user", "assistant", "system", "progress")
    return row.get("type") in _OWN_TYPES or (conversational and bool(row.keys() & {"uuid", "sessionId", "message"}))


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(str(block.get("text", "")) for block in content if isinstance(block, dict))
    return "" if content is None else str(content)


class ClaudeCode:
    """Reads the rows of one file, in order."""

    def __init__(self, name: str, into: Collector) -> None:
        self._name, self._into, self._times = name, into, Times()
        self._turn = self._text = ""
        self._open: dict[str, ToolCall] = {}
        self._queued: set[str] = set()

    def read(self, row: Mapping[str, Any]) -> None:
        kind = row.get("type")
        if kind not in ("user", "assistant", "queue-operation"):
            return
        time, session = self._times.parse(row["timestamp"]), str(row.get("sessionId") or self._name)
        if identity := f"{session} {time} {row.get('operation')}" if kind == "queue-operation" else row.get("uuid"):
            if identity in self._into.seen_ids:  # A resumed session repeats rows.
                return
            self._into.seen_ids.add(identity)
        if kind == "queue-operation":
            text = text_of(row.get("content"))
            if row.get("operation") == "enqueue" and not text.lstrip().startswith(_NOT_HUMAN):
                self._queued.add(fingerprint(text))
                self._into.checkin(time, session, glance=False)
        elif kind == "assistant":
            self._assistant(
                row, time, f"{session}/{row.get('agentId', 'sub-agent')}" if row.get("isSidechain") else session
            )
        elif self._is_human(row, time) and not row.get("isSidechain"):
            self._into.checkin(time, session, glance=False)

    def _assistant(self, row: Mapping[str, Any], time: float, session: str) -> None:
        message = row["message"]
        for block in message["content"] if isinstance(message["content"], list) else ():
            if block["type"] == "text":
                self._text += block["text"]
            elif block["type"] == "tool_use":
                call = ToolCall(session, str(block["name"]), fingerprint(block.get("input")), timestamp=time)
                call.text, call.turn, call.round = fingerprint(self._text, mask=True), self._turn, message.get("id", "")
                self._text, self._open[block["id"]] = "", call
                self._into.tool_calls.append(call)

    def _is_human(self, row: Mapping[str, Any], time: float) -> bool:
        """Take in a user row, and say whether a human acted at this moment."""
        content = row["message"]["content"]
        results = [block for block in content if block["type"] == "tool_result"] if isinstance(content, list) else []
        if results:
            return any([self._result(block, time) for block in results])  # noqa: C419 - each must be taken in
        if row.get("isMeta") or row.get("isCompactSummary"):
            return False
        text = text_of(content)
        self._turn = str(time)  # A notification starts a turn as well, after any amount of waiting.
        if fingerprint(text) in self._queued:  # It was typed, and counted, when it joined the queue.
            self._queued.remove(fingerprint(text))
            return False
        return not text.lstrip().startswith(_NOT_HUMAN)

    def _result(self, block: Mapping[str, Any], time: float) -> bool:
        rejected = bool(block.get("is_error")) and text_of(block.get("content")).startswith(_REJECTED)
        if (call := self._open.pop(block.get("tool_use_id", ""), None)) is None:
            return rejected
        call.result, call.end = fingerprint(block.get("content"), mask=True), time
        call.error, call.rejected = bool(block.get("is_error")) and not rejected, rejected
        return rejected or call.tool in _ANSWERED_BY_HUMAN
