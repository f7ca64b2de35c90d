"""The adapter for LangChain's agents: `create_agent(model, tools, middleware=[Supervised()])`."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, NotRequired
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.tracers.context import register_configure_hook

from calibrate.embed.framework_run import FrameworkRun
from calibrate.supervision.rounds import Call

__all__ = ["Supervised"]
Request = ModelRequest[Any]
Response = ModelResponse[Any]


class _State(AgentState[Any]):
    calibrate_run: NotRequired[Annotated[str, PrivateStateAttr]]  # A middleware sees no other name for a run.


class Supervised(AgentMiddleware[Any, Any]):
    """Reports each run of the agent to the turn around it. A loop, a limit or a stop ends it with `Cancelled`."""

    state_schema = _State

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any]:
        return {"calibrate_run": uuid4().hex}

    async def abefore_agent(self, state: Any, runtime: Any) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        with _supervised(request) as warned:
            return handler(warned)

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Response:
        with _supervised(request) as warned:
            return await handler(warned)


class _Listener(BaseCallbackHandler):
    run_inline = True

    def __init__(self, run: FrameworkRun) -> None:
        self._run = run

    def on_llm_new_token(self, *_: Any, **__: Any) -> None:
        self._run.await_output()

    on_stream_event = on_llm_new_token


_LISTENER: ContextVar[_Listener | None] = ContextVar("calibrate_listener", default=None)
register_configure_hook(_LISTENER, inheritable=True)


@contextmanager
def _supervised(request: Request) -> Iterator[Request]:
    run = FrameworkRun.named(request.state.get("calibrate_run"))
    run.record(*_last_round(request.state["messages"]))
    listening = _LISTENER.set(_Listener(run))
    try:
        with run.model_call():
            yield request.override(messages=[*request.messages, HumanMessage(run.warning)]) if run.warning else request
    finally:
        _LISTENER.reset(listening)
    run.answered(True)


def _last_round(messages: Sequence[AnyMessage]) -> tuple[list[Call], str]:
    results: dict[str | None, ToolMessage] = {}
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            results[message.tool_call_id] = message
        elif isinstance(message, AIMessage):
            return [
                Call(call["name"], call["args"], result.content, error=result.status == "error")
                for call in message.tool_calls
                if (result := results.get(call["id"]))
            ], message.text
    return [], ""
