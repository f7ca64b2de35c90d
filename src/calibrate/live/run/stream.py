"""An agent's JSONL stream as the events of its guard. Only fingerprints of its text are kept."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from calibrate.errors import InputError
from calibrate.logs.formats.codex import exit_failed
from calibrate.logs.lines import parse_object
from calibrate.logs.tables import fingerprint
from calibrate.supervision.events import Record
from calibrate.supervision.rounds import Call, Round
from calibrate.supervision.session import MAX_OPEN_TOOLS, AwaitingHuman, ToolEnded, ToolStarted

_CODEX_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_CODEX_ARGUMENTS = ("command", "changes", "server", "tool", "arguments", "query")


@dataclass
class _Batch:
    """The calls that one agent or sub-agent has made since its last round."""

    open: dict[str, tuple[str, str]] = field(default_factory=dict)
    done: list[Call] = field(default_factory=list)
    text: str = ""


class Stream:
    """Reads Claude Code's stream and transcripts, Codex's stream and rollouts, and rows with `tool` and `args`."""

    def __init__(self) -> None:
        self._batches: dict[object, _Batch] = {}

    def read(self, line: bytes) -> list[Record] | None:
        """None for a line that is not a JSON object. One of an unknown shape gives no events."""
        try:
            row = parse_object(line, "")
        except (ValueError, InputError):
            return None
        try:
            return list(self._events(row))
        except (LookupError, TypeError, AttributeError):
            return []

    def _events(self, row: Mapping[str, Any]) -> Iterator[Record]:
        kind, owner = row.get("type"), row.get("parent_tool_use_id")
        if kind in ("assistant", "user"):
            yield from self._claude(owner, row["message"]["content"])
        elif kind in ("item.started", "item.completed"):
            yield from self._codex_item(row["item"], kind == "item.completed")
        elif kind == "response_item":
            yield from self._codex_rollout(row["payload"])
        elif kind in ("result", "turn.completed", "turn.failed"):
            self._batches.clear()
            yield AwaitingHuman()
        elif "tool" in row:
            self._batch(None).text = str(row.get("text") or "")
            yield from self._start(None, "call", row["tool"], row.get("args"))
            yield from self._end(None, "call", row.get("result"), bool(row.get("error")))

    def _claude(self, owner: object, content: object) -> Iterator[Record]:
        for block in content if isinstance(content, list) else ():
            if block["type"] == "text":
                self._batch(owner).text = block["text"]
            elif block["type"] == "tool_use":
                yield from self._start(owner, block["id"], block["name"], block.get("input"))
            elif block["type"] == "tool_result":
                yield from self._end(owner, block["tool_use_id"], block.get("content"), bool(block.get("is_error")))

    def _codex_item(self, item: Mapping[str, Any], completed: bool) -> Iterator[Record]:
        if item["type"] == "agent_message":
            self._batch(None).text = item["text"]
        elif item["type"] in _CODEX_TOOLS:
            yield from self._start(
                None, item["id"], item.get("tool", item["type"]), [item.get(key) for key in _CODEX_ARGUMENTS]
            )
            if completed:
                result = item.get("aggregated_output") or item.get("result") or item.get("error")
                yield from self._end(
                    None, item["id"], result, item.get("status") == "failed" or bool(item.get("exit_code"))
                )

    def _codex_rollout(self, payload: Mapping[str, Any]) -> Iterator[Record]:
        if payload["type"] in ("function_call", "custom_tool_call"):
            yield from self._start(
                None, payload["call_id"], payload["name"], payload.get("arguments", payload.get("input"))
            )
        elif payload["type"] in ("function_call_output", "custom_tool_call_output"):
            yield from self._end(None, payload["call_id"], payload.get("output"), exit_failed(payload.get("output")))

    def _batch(self, owner: object) -> _Batch:
        if len(self._batches) > MAX_OPEN_TOOLS:
            del self._batches[next(iter(self._batches))]
        return self._batches.setdefault(owner, _Batch())

    def _start(self, owner: object, id: object, tool: object, arguments: object) -> Iterator[Record]:
        batch = self._batch(owner)
        if str(id) not in batch.open:
            # A new call after some results begins a new round, though a call in the background may still be open.
            yield from self._round(batch)
            batch.open[str(id)] = str(tool)[:100], fingerprint(arguments)
            yield ToolStarted(str(id)[:100], str(tool)[:100])

    def _end(self, owner: object, id: object, result: object, error: bool) -> Iterator[Record]:
        batch = self._batch(owner)
        if call := batch.open.pop(str(id), None):
            batch.done.append(Call(*call, fingerprint(result, mask=True), error))
            yield ToolEnded(str(id)[:100])
            yield from () if batch.open else self._round(batch)

    def _round(self, batch: _Batch) -> Iterator[Record]:
        if batch.done:
            yield Round(tuple(batch.done), fingerprint(batch.text, mask=True))
            batch.done, batch.text = [], ""
