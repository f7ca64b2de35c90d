"""Anthropic's Messages API."""

from pytest_calibrate.model.exchange import SERVER_EVENTS, Json, Reply, Request, server_event, split, text_of

_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_USAGE = {"input_tokens": 10, "output_tokens": 10}


class Messages:
    keep_alive = server_event("ping")
    stream_type = SERVER_EVENTS

    def read(self, body: Json, path: str) -> Request:
        request = Request.of(body, [tool.get("name", "") for tool in body.get("tools") or ()])
        for message in body.get("messages", ()):
            content = message["content"]
            parts = content if isinstance(content, list) else []
            results = [text_of(part.get("content")) for part in parts if part.get("type") == "tool_result"]
            if message["role"] == "assistant":
                request.step += 1
            elif results:
                request.results += results
            elif message["role"] == "user":
                request.add_prompt(text_of(content))
        return request

    def whole(self, request: Request, reply: Reply, id: str) -> Json:
        return _message(request, id) | {"content": _blocks(reply, id), "stop_reason": _stop_reason(reply)}

    def opening(self, request: Request, id: str) -> bytes:
        return server_event("message_start", message=_message(request, id))

    def events(self, request: Request, reply: Reply, id: str, pieces: int = 1) -> list[bytes]:
        contents = [("text_delta", "text", reply.text)] if reply.text else []
        contents += [("input_json_delta", "partial_json", call.arguments_json) for call in reply.calls]
        events = []
        for index, (block, (kind, key, text)) in enumerate(zip(_blocks(reply, id), contents, strict=True)):
            empty = {**block, "text": ""} if block["type"] == "text" else {**block, "input": {}}
            deltas = ({"type": kind, key: piece} for piece in split(text, pieces))
            events += [
                server_event("content_block_start", index=index, content_block=empty),
                *(server_event("content_block_delta", index=index, delta=delta) for delta in deltas),
                server_event("content_block_stop", index=index),
            ]
        end = {"stop_reason": _stop_reason(reply), "stop_sequence": None}
        return [*events, server_event("message_delta", delta=end, usage=_USAGE), server_event("message_stop")]

    def error(self, status: int, message: str) -> Json:
        kind = _ERRORS.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_event(self, message: str) -> bytes:
        return server_event("error", error=self.error(529, message)["error"])


def _message(request: Request, id: str) -> Json:
    head = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": request.model}
    return head | {"content": [], "stop_reason": None, "stop_sequence": None, "usage": _USAGE}


def _blocks(reply: Reply, id: str) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    for number, call in enumerate(reply.calls):
        blocks.append(
            {"type": "tool_use", "id": f"toolu_{id}_{number}", "name": call.name, "input": {**call.arguments}}
        )
    return blocks


def _stop_reason(reply: Reply) -> str:
    return "tool_use" if reply.calls else "end_turn"
