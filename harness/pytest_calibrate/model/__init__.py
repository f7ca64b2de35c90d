"""The wire protocols of model services, for the backends that stand in for one. Nothing here does any I/O."""

from functools import lru_cache

from pytest_calibrate.model.bedrock import Bedrock
from pytest_calibrate.model.chat import Chat
from pytest_calibrate.model.exchange import Json, Wire
from pytest_calibrate.model.gemini import Gemini
from pytest_calibrate.model.messages import Messages
from pytest_calibrate.model.ollama import Ollama
from pytest_calibrate.model.responses import Responses

_WIRES: dict[tuple[str, ...], Wire] = {
    ("/chat/completions",): Chat(),
    ("/messages",): Messages(),
    ("/responses",): Responses(),
    (":generateContent", ":streamGenerateContent"): Gemini(),
    ("/converse", "/converse-stream"): Bedrock(),
    ("/api/chat",): Ollama(),
}
_TOKEN_COUNTS: dict[str, Json] = {"/count_tokens": {"input_tokens": 10}, ":countTokens": {"totalTokens": 10}}


@lru_cache
def wire_for(path: str) -> Wire | None:
    path = path.rstrip("/")
    return next((wire for endings, wire in _WIRES.items() if path.endswith(endings)), None)


@lru_cache
def token_count_for(path: str) -> Json | None:
    return next((answer for ending, answer in _TOKEN_COUNTS.items() if path.endswith(ending)), None)
