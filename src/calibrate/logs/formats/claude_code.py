"""Claude Code's transcripts and its `stream-json` output. Each sub-agent is a session of its own."""

from collections.abc import Iterator

from calibrate.logs.calls import fingerprint
from calibrate.logs.formats.transcript import MOST_OPEN, CallEnded, Entry, HumanActed, Ledger, Row, TurnEnded

_NOT_HUMAN = (
    *("<local-command-", "<bash-stdout>", "<bash-stderr>", "<task-notification>", "<system-reminder>"),
    *("<teammate-message", "<scheduled-task", "<channel "),
)
_REJECTED = "The user doesn't want to"
_ANSWERED_BY_HUMAN = ("AskUserQuestion", "ExitPlanMode")
_OWN_TYPES = ("summary", "file-history-snapshot", "permission-mode", "last-prompt", "queue-operation")
_CONVERSATION = ("user", "assistant", "system", "progress")
_BOOKKEEPING = (
    *("attachment", "result", "stream_event", "mode", "custom-title", "ai-title", "agent-name", "tag", "pr-link"),
    *("api-request", "api-request-route", "api-request-shape", "api-request-blob"),
    *("atis-latch", "tools-used", "cost-state"),
)


def is_claude_code(row: Row) -> bool:
    conversational = row.get("type") in _CONVERSATION
    has_its_marks = bool(row.keys() & {"uuid", "sessionId"}) or isinstance(row.get("message"), dict)
    return row.get("type") in _OWN_TYPES or (conversational and has_its_marks)


def _is_from_a_program(row: Row) -> bool:
    """As from `claude -p`, a schedule or another agent. Older versions mark only the first, by `entrypoint`."""
    origin = row.get("origin")
    return (
        row.get("promptSource") in ("sdk", "system")
        or row.get("turnOrigin") in ("sdk", "scheduled")
        or (isinstance(origin, dict) and origin.get("kind", "human") != "human")
        or row.get("entrypoint") == "sdk-cli"
    )


class ClaudeCode:
    """`name` stands for the session in rows that name none."""

    def __init__(self, name: str, ledger: Ledger) -> None:
        self._name, self._ledger = name, ledger
        self._queued: list[tuple[str, HumanActed]] = []  # With the fingerprint of each text.
        self._just_queued = False

    def knows(self, row: Row) -> bool:
        return row.get("type") in (*_OWN_TYPES, *_CONVERSATION, *_BOOKKEEPING)

    def read(self, row: Row) -> Iterator[Entry]:
        kind = row.get("type")
        if kind == "attachment" and (attached := row.get("attachment") or {}).get("type") == "queued_command":
            self._take_from_queue(text_of(attached.get("prompt")), _is_from_a_program({**row, **attached}))
        if kind not in ("user", "assistant", "queue-operation", "result"):
            return
        time = self._ledger.time_of(row)
        main = str(row.get("sessionId") or row.get("session_id") or self._name)
        identity = f"{main} {time} {row.get('operation')}" if kind == "queue-operation" else row.get("uuid")
        if self._ledger.is_repeat(identity, (row.get("forkedFrom") or {}).get("messageUuid")):
            return
        sub_agent = row.get("agentId", "sub-agent") if row.get("isSidechain") else row.get("parent_tool_use_id")
        session = f"{main}/{sub_agent}" if sub_agent else main

        if kind == "queue-operation":
            entries = self._queue_operation(row, session, time)
        elif kind == "assistant":
            self._just_queued = False
            entries = self._assistant(row["message"], session, time)
        elif kind == "user":
            entries = self._user(row, session, time)
        else:
            entries = self._end_turn(session, time)
        for entry in entries:
            if not (sub_agent and isinstance(entry, HumanActed | TurnEnded)):  # No human talks to a sub-agent.
                yield entry

    def _queue_operation(self, row: Row, session: str, time: float | None) -> Iterator[Entry]:
        text = text_of(row.get("content"))
        if row.get("operation") == "enqueue":
            self._just_queued = self._is_human(row, text)
            if self._just_queued:
                self._queued = [*self._queued[-MOST_OPEN:], (fingerprint(text), act := HumanActed(time, session))]
                yield act

    def _is_human(self, row: Row, text: str) -> bool:
        return not text.lstrip().startswith(_NOT_HUMAN) and self._ledger.is_by_a_human(
            text, not _is_from_a_program(row)
        )

    def _take_from_queue(self, text: str, is_from_a_program: bool) -> bool:
        """Whether it was counted when it joined the queue. Only the row that delivers a prompt says who sent it."""
        texts, mark = [each for each, _ in self._queued], fingerprint(text)
        was_the_last = self._just_queued and (is_from_a_program or texts[-1] == "")
        self._just_queued = False
        if mark not in texts and not was_the_last:
            return False
        _, act = self._queued.pop(texts.index(mark) if mark in texts else -1)
        act.withdrawn = is_from_a_program
        return True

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
            entries = self._results(results, session, time)
            yield from (each for each in entries if not (isinstance(each, HumanActed) and _is_from_a_program(row)))
            return
        text = text_of(content)
        is_aside = row.get("isMeta") or row.get("isCompactSummary")
        was_queued = (_is_from_a_program(row) or not is_aside) and self._take_from_queue(text, _is_from_a_program(row))
        if is_aside:
            return
        self._ledger.begin_turn(session, time)  # A notification starts one as well, after any amount of waiting.
        if self._is_human(row, text) and not was_queued:
            yield HumanActed(time, session)

    def _results(self, results: list[Row], session: str, time: float | None) -> Iterator[Entry]:
        answered = any_rejected = False
        for block in results:
            flagged = bool(block.get("is_error"))
            rejected = flagged and text_of(block.get("content")).startswith(_REJECTED)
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


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(str(block.get("text", "")) for block in content if isinstance(block, dict))
    return "" if content is None else str(content)
