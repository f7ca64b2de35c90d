"""OpenAI's Chat Completions API."""

from pytest_calibrate.model.exchange import SERVER_EVENTS, Json, Reply, Request, ToolUse, data_event, split, text_of
from pytest_calibrate.model.responses import openai_error

_USAGE = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}


class Chat:
    keep_alive = b": keep-alive\n\n"
    stream_type = SERVER_EVENTS

    def read(self, body: Json, path: str) -> Request:
        request = Request.of(body, [tool.get("function", {}).get("name", "") for tool in body.get("tools") or ()])
        for message in body.get("messages", ()):
            if message["role"] == "assistant":
                request.step += 1
            elif message["role"] == "tool":
                request.results.append(text_of(message.get("content")))
            elif message["role"] == "user":
                request.add_prompt(text_of(message.get("content")))
        return request

    def whole(self, request: Request, reply: Reply, id: str) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or None}
        if reply.calls:
            message["tool_calls"] = [_call(use, f"{id}_{n}", use.arguments_json) for n, use in enumerate(reply.calls)]
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
        return _head(request, id, "chat.completion") | {"choices": [choice], "usage": _USAGE}

    def opening(self, request: Request, id: str) -> bytes:
        return _chunk(request, id, {"role": "assistant", "content": ""})

    def events(self, request: Request, reply: Reply, id: str, pieces: int = 1) -> list[bytes]:
        deltas: list[Json] = [{"content": piece} for piece in split(reply.text, pieces)] if reply.text else []
        for index, use in enumerate(reply.calls):
            parts = [{"function": {"arguments": piece}} for piece in split(use.arguments_json, pieces)]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in (_call(use, f"{id}_{index}", ""), *parts)]
        last = _chunk(request, id, {}, _finish_reason(reply))
        if (request.body.get("stream_options") or {}).get("include_usage"):
            last += data_event(_head(request, id, "chat.completion.chunk") | {"choices": [], "usage": _USAGE})
        return [*(_chunk(request, id, delta) for delta in deltas), last + b"data: [DONE]\n\n"]

    def error(self, status: int, message: str) -> Json:
        return openai_error(status, message)

    def error_event(self, message: str) -> bytes:
        return data_event(self.error(500, message))


def _head(request: Request, id: str, kind: str) -> Json:
    return {"id": f"chatcmpl-{id}", "object": kind, "created": 1, "model": request.model}


def _call(use: ToolUse, id: str, arguments: str) -> Json:
    return {"id": f"call_{id}", "type": "function", "function": {"name": use.name, "arguments": arguments}}


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.calls else "stop"


def _chunk(request: Request, id: str, delta: Json, finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return data_event(_head(request, id, "chat.completion.chunk") | {"choices": [choice]})
