"""Claude Code's transcripts and its `stream-json` output. Each sub-agent is a session of its own."""

from collections.abc import Iterator

from calibrate.logs.calls import fingerprint
from calibrate.logs.formats.transcript import CallEnded, Entry, HumanActed, Ledger, Row, TurnEnded

_NOT_HUMAN = ("<local-command-", "<bash-stdout>", "<bash-stderr>", "<task-notification>", "<system-reminder>")
_REJECTED = "The user doesn't want to"
_ANSWERED_BY_HUMAN = ("AskUserQuestion", "ExitPlanMode")
_OWN_TYPES = ("summary", "file-history-snapshot", "permission-mode", "last-prompt", "queue-operation")


def is_claude_code(row: Row) -> bool:
    conversational = row.get("type") in ("user", "assistant", "system", "progress")
    return row.get("type") in _OWN_TYPES or (conversational and bool(row.keys() & {"uuid", "sessionId", "message"}))


class ClaudeCode:
    """`name` stands for the session in rows that name none."""

    def __init__(self, name: str, ledger: Ledger) -> None:
        self._name, self._ledger = name, ledger
        self._queued: set[str] = set()

    def read(self, row: Row) -> Iterator[Entry]:
        kind = row.get("type")
        if kind not in ("user", "assistant", "queue-operation", "result"):
            return
        time = self._ledger.time_of(row)
        main = str(row.get("sessionId") or row.get("session_id") or self._name)
        identity = f"{main} {time} {row.get('operation')}" if kind == "queue-operation" else row.get("uuid")
        if self._ledger.is_repeat(identity):
            return
        sub_agent = row.get("agentId", "sub-agent") if row.get("isSidechain") else row.get("parent_tool_use_id")
        session = f"{main}/{sub_agent}" if sub_agent else main

        if kind == "queue-operation":
            entries = self._queue_operation(row, session, time)
        elif kind == "assistant":
            entries = self._assistant(row["message"], session, time)
        elif kind == "user":
            entries = self._user(row, session, time)
        else:
            entries = self._end_turn(session, time)
        for entry in entries:
            if not (sub_agent and isinstance(entry, HumanActed | TurnEnded)):  # No human talks to a sub-agent.
                yield entry

    def _queue_operation(self, row: Row, session: str, time: float | None) -> Iterator[Entry]:
        text = _text_of(row.get("content"))
        if row.get("operation") == "enqueue" and not text.lstrip().startswith(_NOT_HUMAN):
            self._queued.add(fingerprint(text))
            yield HumanActed(time, session)

    def _assistant(self, message: Row, session: str, time: float | None) -> Iterator[Entry]:
        """The rows that share a message's id are one round."""
        round = str(message.get("id") or "")
        for block in _blocks(message["content"]):
            if block["type"] == "text":
                self._ledger.say(session, block["text"])
            elif block["type"] == "tool_use":
                yield self._ledger.begin_call(session, block["id"], block["name"], block.get("input"), round, time)
        if message.get("stop_reason") == "end_turn":
            yield TurnEnded()

    def _user(self, row: Row, session: str, time: float | None) -> Iterator[Entry]:
        content = row["message"]["content"]
        if results := [block for block in _blocks(content) if block["type"] == "tool_result"]:
            yield from self._results(results, session, time)
            return
        if row.get("isMeta") or row.get("isCompactSummary"):
            return
        self._ledger.begin_turn(session, time)  # A notification starts one as well, after any amount of waiting.
        text = _text_of(content)
        if fingerprint(text) in self._queued:  # It was typed, and counted, when it joined the queue.
            self._queued.remove(fingerprint(text))
        elif not text.lstrip().startswith(_NOT_HUMAN):
            yield HumanActed(time, session)

    def _results(self, results: list[Row], session: str, time: float | None) -> Iterator[Entry]:
        answered = any_rejected = False
        for block in results:
            flagged = bool(block.get("is_error"))
            rejected = flagged and _text_of(block.get("content")).startswith(_REJECTED)
            any_rejected |= rejected
            failed = flagged and not rejected
            if call := self._ledger.end_call(block.get("tool_use_id"), block.get("content"), failed, time):
                call.rejected = rejected
                answered |= call.tool in _ANSWERED_BY_HUMAN
                yield CallEnded(call, more_may_follow=bool(call.round))  # A tool can run before its message is whole.
        if answered or any_rejected:
            yield HumanActed(time, session)
        if any_rejected:  # The human has stepped in, so what follows is no repeat of what went before.
            yield from self._end_turn(session, time)

    def _end_turn(self, session: str, time: float | None) -> Iterator[Entry]:
        self._ledger.begin_turn(session, time)
        yield TurnEnded()


def _blocks(content: object) -> list[Row]:
    return content if isinstance(content, list) else []


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(str(block.get("text", "")) for block in content if isinstance(block, dict))
    return "" if content is None else str(content)
