"""Codex rollouts."""

import re
from collections.abc import Mapping
from typing import Any

from calibrate.logs.tables import Collector, ToolCall, fingerprint
from calibrate.logs.times import Times
from calibrate.supervision.rounds import as_text

_EXIT_CODE = re.compile(r'(?:exit_code\\?": ?|Exit code: |exited with code )(-?\d+)')


def is_codex(row: Mapping[str, Any]) -> bool:
    known = ("session_meta", "event_msg", "response_item", "turn_context")
    return row.get("type") in known and isinstance(row.get("payload"), dict)


def exit_failed(output: object) -> bool:
    text = as_text(output)
    code = _EXIT_CODE.search(text[:300]) or _EXIT_CODE.search(text[-300:])
    return code is not None and code[1] != "0"


class Codex:
    """Reads the rows of one file, in order. Calls that are made before any of them has answered are one round."""

    def __init__(self, name: str, into: Collector) -> None:
        self._session, self._into, self._times = name, into, Times()
        self._turn = self._round = self._text = ""
        self._open: dict[str, ToolCall] = {}

    def read(self, row: Mapping[str, Any]) -> None:
        time, payload = self._times.parse(row["timestamp"]), row["payload"]
        match row["type"], payload.get("type"):
            case "session_meta", _:
                self._session = str(payload.get("id", self._session))
            case "event_msg", "user_message":  # Rows with the role `user` also hold injected context.
                self._turn, self._round = str(time), ""
                self._into.checkin(time, self._session, glance=False)
            case "event_msg", "agent_message":
                self._text += str(payload.get("message", ""))
            case "response_item", "function_call" | "custom_tool_call":
                self._call(payload, time)
            case "response_item", "function_call_output" | "custom_tool_call_output":
                self._round = ""
                if call := self._open.pop(payload["call_id"], None):
                    output = payload.get("output")
                    call.result, call.error, call.end = fingerprint(output, mask=True), exit_failed(output), time

    def _call(self, payload: Mapping[str, Any], time: float) -> None:
        if (identity := f"{payload['call_id']} {self._session}") in self._into.seen_ids:
            return
        self._into.seen_ids.add(identity)
        self._round = self._round or payload["call_id"]
        call = ToolCall(
            self._session, str(payload["name"]), fingerprint(payload.get("arguments", payload.get("input")))
        )
        call.text, call.turn, call.round = fingerprint(self._text, mask=True), self._turn, self._round
        call.timestamp, self._text, self._open[payload["call_id"]] = time, "", call
        self._into.tool_calls.append(call)
