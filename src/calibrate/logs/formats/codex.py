"""Codex's rollouts and the output of `codex exec --json`. Calls made before any of them has answered are one round."""

import re
from collections.abc import Iterator

from calibrate.logs.calls import fingerprint
from calibrate.logs.formats.transcript import CallBegan, CallEnded, Entry, HumanActed, Ledger, Row, TurnEnded
from calibrate.supervision.rounds import as_text

_EXIT_CODE = re.compile(r'(?:exit_code\\?": ?|Exit code: |exited with code )(-?\d+)')
_ROLLOUT_TYPES = ("session_meta", "event_msg", "response_item", "turn_context")
_FAILURE = re.compile(r"(\w+ (verification )?failed|unsupported (custom tool )?call|failed to parse|Script failed)\b")
_BOOKKEEPING = (
    "turn_context",
    "session_meta",
    "compacted",
    "world_state",
    "token_usage_record",
    "item.updated",
    "error",
)
_KNOWN = {
    "event_msg": (
        *("task_started", "task_complete", "turn_aborted", "user_message", "agent_message", "agent_reasoning"),
        *("item_completed", "token_count", "thread_settings_applied", "context_compacted", "error"),
        *("exec_command_end", "patch_apply_end", "mcp_tool_call_end", "web_search_end"),
    ),
    "response_item": (
        *("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"),
        *("message", "reasoning", "web_search_call", "additional_tools", "ghost_snapshot"),
    ),
}
_EXEC_TYPES = ("thread.started", "turn.started", "turn.completed", "turn.failed", "item.started", "item.completed")
_EXEC_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_EXEC_ARGUMENTS = ("command", "changes", "server", "tool", "arguments", "query")


def is_codex(row: Row) -> bool:
    in_a_rollout = row.get("type") in _ROLLOUT_TYPES and isinstance(row.get("payload"), dict)
    return in_a_rollout or row.get("type") in _EXEC_TYPES or row.get("record_type") == "state"


class Codex:
    """`name` stands for the session until a row names it."""

    def __init__(self, name: str, ledger: Ledger) -> None:
        self._session, self._ledger = name, ledger
        self._round = ""  # The id of its first call, while others can still join it.
        self._is_attended = self._turn_is_attended = True
        self._prompt = ("", "")  # The form and the fingerprint of the last one. Some versions write both forms.
        self.turns_completed = 0
        self.is_in_a_turn = False  # Of `codex exec --json`.

    def knows(self, row: Row) -> bool:
        kind = row.get("type")
        if "payload" not in row:
            return kind in (None, *_EXEC_TYPES, *_BOOKKEEPING, *_KNOWN["response_item"])
        return kind in _BOOKKEEPING or row["payload"].get("type") in _KNOWN.get(str(kind), ())

    def read(self, row: Row) -> Iterator[Entry]:
        time = self._ledger.time_of(row)
        if row.get("type") in _EXEC_TYPES:
            return self._exec_event(row, time)
        if "payload" not in row:  # The first versions wrote bare items, with no times.
            return self._rollout_row("response_item", row, time)
        return self._rollout_row(row["type"], row["payload"], time)

    def _rollout_row(self, kind: str, payload: Row, time: float | None) -> Iterator[Entry]:
        match kind, payload.get("type"):
            case "session_meta", _:
                self._session = str(payload.get("id", self._session))
                source = payload.get("source") or "cli"  # That of a sub-agent is a table.
                self._is_attended = self._turn_is_attended = isinstance(source, str) and source not in ("exec", "mcp")
            case "event_msg", "task_started":
                self._begin_turn(time)
                self._prompt = ("", "")
                trigger = (payload.get("turn_attribution") or {}).get("turn_trigger")
                self._turn_is_attended = self._is_attended and trigger in (None, "user")
            case "event_msg", "user_message":  # Rows with the role `user` also hold injected context.
                yield from self._prompted("event", str(payload.get("message", "")), time)
            case "event_msg", "item_completed":
                yield from self._item(payload["item"], time)
            case "event_msg", "task_complete" | "turn_aborted":
                self.turns_completed += 1
                yield TurnEnded()
            case "event_msg", "agent_message":
                self._ledger.say(self._session, str(payload.get("message", "")))
            case "response_item", "function_call" | "custom_tool_call":
                id = payload["call_id"]
                args = payload.get("arguments", payload.get("input"))
                if not self._ledger.is_repeat(f"{id} {self._session}"):
                    yield self._begin_call(id, payload["name"], args, time)
            case "response_item", "function_call_output" | "custom_tool_call_output":
                output = payload.get("output")
                yield from self._end_call(payload["call_id"], output, _exit_failed(output), time)

    def _item(self, item: Row, time: float | None) -> Iterator[Entry]:
        if item["type"] not in ("UserMessage", "AgentMessage"):
            return
        text = "".join(str(part.get("text", "")) for part in item.get("content") or ())
        if item["type"] == "AgentMessage":
            self._ledger.say(self._session, text)
        else:
            yield from self._prompted("item", text, time)

    def _prompted(self, form: str, text: str, time: float | None) -> Iterator[Entry]:
        earlier_form, earlier_text = self._prompt
        if earlier_form not in ("", form) and earlier_text == fingerprint(text):
            self._prompt = ("", "")
            return
        self._prompt = form, fingerprint(text)
        self._begin_turn(time)
        if self._ledger.is_by_a_human(text, self._turn_is_attended):
            yield HumanActed(time, self._session)

    def _exec_event(self, row: Row, time: float | None) -> Iterator[Entry]:
        match row["type"]:
            case "thread.started":
                self._session = str(row.get("thread_id", self._session))
            case "turn.started":
                self.is_in_a_turn = True
            case "turn.completed" | "turn.failed":
                self.is_in_a_turn = False
                self._begin_turn(time)
                yield TurnEnded()
            case "item.started" | "item.completed":
                yield from self._exec_item(row["item"], row["type"] == "item.completed", time)

    def _exec_item(self, item: Row, completed: bool, time: float | None) -> Iterator[Entry]:
        if item["type"] == "agent_message" and completed:
            self._ledger.say(self._session, item["text"])
        if item["type"] not in _EXEC_TOOLS:
            return
        if not self._ledger.is_open(item["id"]):  # Some items are reported only once they have completed.
            args = [item.get(key) for key in _EXEC_ARGUMENTS]
            yield self._begin_call(item["id"], item.get("tool", item["type"]), args, time)
        if completed:
            result = item.get("aggregated_output") or item.get("result") or item.get("error")
            failed = item.get("status") == "failed" or bool(item.get("exit_code"))
            yield from self._end_call(item["id"], result, failed, time)

    def _begin_turn(self, time: float | None) -> None:
        self._round = ""
        self._ledger.begin_turn(self._session, time)

    def _begin_call(self, id: object, tool: object, args: object, time: float | None) -> CallBegan:
        self._round = self._round or str(id)
        return self._ledger.begin_call(self._session, id, tool, args, self._round, time)

    def _end_call(self, id: object, result: object, failed: bool, time: float | None) -> Iterator[Entry]:
        self._round = ""
        if call := self._ledger.end_call(id, result, failed, time):
            yield CallEnded(call)


def _exit_failed(output: object) -> bool:
    text = as_text(output)
    code = _EXIT_CODE.search(text[:300]) or _EXIT_CODE.search(text[-300:])
    if code:
        return code[1] != "0"
    first = output[0].get("text") if isinstance(output, list) and output and isinstance(output[0], dict) else output
    return isinstance(first, str) and bool(_FAILURE.match(first))
