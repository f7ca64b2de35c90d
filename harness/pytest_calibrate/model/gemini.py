"""Gemini's generateContent."""

import json
from typing import Any

from pytest_calibrate.model.exchange import SERVER_EVENTS, Json, Reply, Request, data_event, split, text_of

_USAGE = {"promptTokenCount": 10, "candidatesTokenCount": 10, "totalTokenCount": 20}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class Gemini:
    keep_alive = b"\n"
    stream_type = SERVER_EVENTS

    def read(self, body: Json, path: str) -> Request:
        model, _, method = path.rpartition("/")[2].rpartition(":")
        declared = (_member(tool, "functionDeclarations", "function_declarations") for tool in body.get("tools") or ())
        tools = [function.get("name", "") for functions in declared for function in functions or ()]
        request = Request(body, tools, model, method == "streamGenerateContent")
        for content in body.get("contents", ()):
            parts = content.get("parts", [])
            results = [result for part in parts if (result := _member(part, "functionResponse", "function_response"))]
            if content.get("role") == "model":
                request.step += 1
            elif results:
                request.results += [json.dumps(result.get("response")) for result in results]
            else:
                request.add_prompt(text_of(parts))
        return request

    def whole(self, request: Request, reply: Reply, id: str) -> Json:
        text = [{"text": reply.text}] if reply.text else []
        return _response(request, id, [*text, *_calls(reply)], is_last=True)

    def opening(self, request: Request, id: str) -> bytes:
        return b""

    def events(self, request: Request, reply: Reply, id: str, pieces: int = 1) -> list[bytes]:
        texts = split(reply.text, pieces) if reply.text or pieces > 1 else []
        chunks = [_response(request, id, [{"text": text}], is_last=False) for text in texts]
        last = _response(request, id, _calls(reply) or [{"text": ""}], is_last=True)
        return [data_event(chunk) for chunk in (*chunks, last)]

    def error(self, status: int, message: str) -> Json:
        name = _STATUSES.get(status, "INVALID_ARGUMENT" if status < 500 else "INTERNAL")
        return {"error": {"code": status, "message": message, "status": name}}

    def error_event(self, message: str) -> bytes:
        return data_event(self.error(503, message))


def _member(table: Json, name: str, other_spelling: str) -> Any:
    return table.get(name) or table.get(other_spelling)


def _calls(reply: Reply) -> list[Json]:
    return [{"functionCall": {"name": call.name, "args": dict(call.arguments)}} for call in reply.calls]


def _response(request: Request, id: str, parts: list[Json], *, is_last: bool) -> Json:
    candidate: Json = {"content": {"role": "model", "parts": parts}, "index": 0}
    if is_last:
        candidate["finishReason"] = "STOP"
    return {"candidates": [candidate], "usageMetadata": _USAGE, "modelVersion": request.model, "responseId": id}
