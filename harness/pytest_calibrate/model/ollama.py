"""Ollama's chat API. It streams unless it is told not to, as one JSON object on each line."""

import json

from pytest_calibrate.model.chat import Chat
from pytest_calibrate.model.exchange import Json, Reply, Request, split

_END = {"done": True, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 10}


class Ollama:
    keep_alive = b" "
    stream_type = "application/x-ndjson"

    def read(self, body: Json, path: str) -> Request:
        request = Chat().read(body, path)
        request.streamed = body.get("stream") is not False
        return request

    def whole(self, request: Request, reply: Reply, id: str) -> Json:
        return _response(request, reply) | _END

    def opening(self, request: Request, id: str) -> bytes:
        return b""

    def events(self, request: Request, reply: Reply, id: str, pieces: int = 1) -> list[bytes]:
        chunks = [_response(request, Reply(text)) for text in split(reply.text, pieces)]
        return [_line(chunk) for chunk in (*chunks, self.whole(request, Reply(calls=reply.calls), id))]

    def error(self, status: int, message: str) -> Json:
        return {"error": message}

    def error_event(self, message: str) -> bytes:
        return _line(self.error(500, message))


def _response(request: Request, reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.calls:
        functions = ({"name": call.name, "arguments": dict(call.arguments)} for call in reply.calls)
        message["tool_calls"] = [{"function": function} for function in functions]
    return {"model": request.model, "created_at": "2026-01-01T00:00:00Z", "message": message, "done": False}


def _line(value: Json) -> bytes:
    return f"{json.dumps(value)}\n".encode()
