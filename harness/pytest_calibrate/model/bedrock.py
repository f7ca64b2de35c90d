"""Bedrock's Converse API. Its streams are in AWS's binary event format."""

import json
import struct
from binascii import crc32
from urllib.parse import unquote

from pytest_calibrate.model.exchange import Json, Reply, Request, split, text_of

_MEASURES = {"usage": {"inputTokens": 10, "outputTokens": 10, "totalTokens": 20}, "metrics": {"latencyMs": 1}}
_ERRORS = {
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}
_A_STRING = 7  # The type of a header's value.


def _frame(payload: Json, **headers: str) -> bytes:
    head = b""
    for key, text in {**headers, "content_type": "application/json"}.items():
        name, value = f":{key.replace('_', '-')}".encode(), text.encode()
        head += struct.pack(f"!B{len(name)}sBH", len(name), name, _A_STRING, len(value)) + value
    body = json.dumps(payload).encode()
    lengths = struct.pack("!II", 16 + len(head) + len(body), len(head))
    message = lengths + struct.pack("!I", crc32(lengths)) + head + body
    return message + struct.pack("!I", crc32(message))


def _event(kind: str, **payload: object) -> bytes:
    return _frame(payload, message_type="event", event_type=kind)


class Bedrock:
    keep_alive = _event("contentBlockDelta", contentBlockIndex=0, delta={"text": ""})  # It has no ping.
    stream_type = "application/vnd.amazon.eventstream"

    def read(self, body: Json, path: str) -> Request:
        *_, model, method = path.rstrip("/").split("/")
        specs = [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", ()) if "toolSpec" in tool]
        request = Request(body, [spec["name"] for spec in specs], unquote(model), method == "converse-stream")
        for message in body.get("messages", ()):
            results = [_text_of_a_result(part["toolResult"]) for part in message["content"] if "toolResult" in part]
            if message["role"] == "assistant":
                request.step += 1
            elif results:
                request.results += results
            else:
                request.add_prompt(text_of(message["content"]))
        return request

    def whole(self, request: Request, reply: Reply, id: str) -> Json:
        content: list[Json] = [{"text": reply.text}] if reply.text else []
        for number, call in enumerate(reply.calls):
            use = {"toolUseId": f"tooluse_{id}_{number}", "name": call.name, "input": dict(call.arguments)}
            content.append({"toolUse": use})
        message = {"role": "assistant", "content": content}
        return {"output": {"message": message}, "stopReason": _stop_reason(reply), **_MEASURES}

    def opening(self, request: Request, id: str) -> bytes:
        return _event("messageStart", role="assistant")

    def events(self, request: Request, reply: Reply, id: str, pieces: int = 1) -> list[bytes]:
        events = _block(0, [{"text": text} for text in split(reply.text, pieces)]) if reply.text else []
        for number, call in enumerate(reply.calls):
            index, use = number + bool(reply.text), {"toolUseId": f"tooluse_{id}_{number}", "name": call.name}
            events.append(_event("contentBlockStart", contentBlockIndex=index, start={"toolUse": use}))
            events += _block(index, [{"toolUse": {"input": text}} for text in split(call.arguments_json, pieces)])
        return [*events, _event("messageStop", stopReason=_stop_reason(reply)) + _event("metadata", **_MEASURES)]

    def error(self, status: int, message: str) -> Json:
        kind = _ERRORS.get(status, "ValidationException" if status < 500 else "InternalServerException")
        return {"code": kind, "message": message}

    def error_event(self, message: str) -> bytes:
        return _frame({"message": message}, message_type="exception", exception_type="modelStreamErrorException")


def _block(index: int, deltas: list[Json]) -> list[bytes]:
    events = [_event("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas]
    return [*events, _event("contentBlockStop", contentBlockIndex=index)]


def _text_of_a_result(result: Json) -> str:
    return "\n".join(part.get("text") or json.dumps(part.get("json")) for part in result["content"])


def _stop_reason(reply: Reply) -> str:
    return "tool_use" if reply.calls else "end_turn"
