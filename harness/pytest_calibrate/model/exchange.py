"""A request to a model and its reply, whatever the protocol."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil
from typing import Any, Protocol

Json = dict[str, Any]
SERVER_EVENTS = "text/event-stream"


@dataclass(frozen=True)
class ToolUse:
    """The model asks for one call of a tool."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def arguments_json(self) -> str:
        return json.dumps(dict(self.arguments))


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[ToolUse, ...] = ()


@dataclass
class Request:
    """`prompts` are the user's texts, oldest first. `results` are those of the tools since the last of them.

    `step` counts the model's own replies since that prompt, and `tools` names the tools on offer.
    """

    body: Json
    tools: list[str]
    model: str
    streamed: bool
    prompts: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    step: int = 0

    @classmethod
    def of(cls, body: Json, tools: list[str]) -> "Request":
        """For a protocol that names the model, and asks for a stream, in the body."""
        return cls(body, tools, str(body.get("model", "")), bool(body.get("stream")))

    @property
    def prompt(self) -> str:
        return self.prompts[-1] if self.prompts else ""

    def add_prompt(self, text: str) -> None:
        self.prompts.append(text)
        self.results, self.step = [], 0


class Wire(Protocol):
    """`id` is unique to the request. A stream is `opening`, with no output of the model in it, and then `events`."""

    keep_alive: bytes
    stream_type: str

    def read(self, body: Json, path: str) -> Request: ...

    def whole(self, request: Request, reply: Reply, id: str) -> Json: ...

    def opening(self, request: Request, id: str) -> bytes: ...

    def events(self, request: Request, reply: Reply, id: str, pieces: int = 1) -> list[bytes]:
        """The text, and the arguments of each call, come in so many `pieces`."""

    def error(self, status: int, message: str) -> Json: ...

    def error_event(self, message: str) -> bytes:
        """What the provider sends when it fails in the middle of a stream."""


def data_event(value: Json) -> bytes:
    return f"data: {json.dumps(value)}\n\n".encode()


def server_event(kind: str, **data: object) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode()


def split(text: str, pieces: int) -> list[str]:
    """Where the text is too short, some are empty."""
    return [text[ceil(n * len(text) / pieces) : ceil((n + 1) * len(text) / pieces)] for n in range(pieces)]


def text_of(content: object) -> str:
    """Each protocol takes either a text or a list of parts."""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return str(content or "")
