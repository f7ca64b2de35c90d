"""OpenAI's Responses API."""

from collections.abc import Iterator

from pytest_calibrate.model.exchange import SERVER_EVENTS, Json, Reply, Request, server_event, split, text_of

_USAGE = {
    "input_tokens": 10,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 10,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 20,
}


class Responses:
    keep_alive = b": keep-alive\n\n"
    stream_type = SERVER_EVENTS

    def read(self, body: Json, path: str) -> Request:
        request = Request.of(body, [tool.get("name", tool.get("type")) for tool in body.get("tools") or ()])
        given = body.get("input", [])
        was_the_model = False  # One reply can be several items.
        for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
            is_the_model = item.get("role") == "assistant" or item.get("type") == "function_call"
            if is_the_model and not was_the_model:
                request.step += 1
            elif item.get("type") == "function_call_output":
                request.results.append(text_of(item.get("output")))
            elif item.get("role") == "user":
                request.add_prompt(text_of(item.get("content")))
            was_the_model = is_the_model
        return request

    def whole(self, request: Request, reply: Reply, id: str) -> Json:
        return _response(request, id) | {"status": "completed", "output": _items(reply, id), "usage": _USAGE}

    def opening(self, request: Request, id: str) -> bytes:
        return server_event("response.created", sequence_number=0, response=_response(request, id))

    def events(self, request: Request, reply: Reply, id: str, pieces: int = 1) -> list[bytes]:
        steps = [step for index, item in enumerate(_items(reply, id)) for step in _steps(item, index, pieces)]
        steps.append(("completed", {"response": self.whole(request, reply, id)}))
        return [
            server_event(f"response.{kind}", sequence_number=number, **data)
            for number, (kind, data) in enumerate(steps, 1)
        ]

    def error(self, status: int, message: str) -> Json:
        return openai_error(status, message)

    def error_event(self, message: str) -> bytes:
        """The SDK's type has the fields at the top, and its stream raises only if they are under `error`."""
        error = self.error(500, message)["error"]
        return server_event("error", sequence_number=0, code=error["code"], message=message, param=None, error=error)


def openai_error(status: int, message: str) -> Json:
    kind = "rate_limit_exceeded" if status == 429 else "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"type": kind, "code": kind, "message": message, "param": None}}


def _response(request: Request, id: str) -> Json:
    head = {"id": f"resp_{id}", "object": "response", "created_at": 1, "model": request.model, "status": "in_progress"}
    return head | {"output": [], "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}


def _items(reply: Reply, id: str) -> list[Json]:
    items: list[Json] = []
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        items.append({"type": "message", "id": f"msg_{id}", "role": "assistant", "content": [part]})
    for number, call in enumerate(reply.calls):
        ids = {"id": f"fc_{id}_{number}", "call_id": f"call_{id}_{number}"}
        items.append({"type": "function_call", **ids, "name": call.name, "arguments": call.arguments_json})
    return [item | {"status": "completed"} for item in items]


def _steps(item: Json, index: int, pieces: int) -> Iterator[tuple[str, Json]]:
    """The events that bring one item."""
    place = {"item_id": item["id"], "output_index": index}
    empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
    yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
    if item["type"] == "message":
        (part,), place = item["content"], place | {"content_index": 0}
        yield "content_part.added", place | {"part": part | {"text": ""}}
        for piece in split(part["text"], pieces):
            yield "output_text.delta", place | {"delta": piece, "logprobs": []}
        yield "output_text.done", place | {"text": part["text"], "logprobs": []}
        yield "content_part.done", place | {"part": part}
    else:
        for piece in split(item["arguments"], pieces):
            yield "function_call_arguments.delta", place | {"delta": piece}
        yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}
    yield "output_item.done", {"output_index": index, "item": item}
