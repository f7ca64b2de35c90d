"""The adapter for the OpenAI Agents SDK: this module's `Runner`, in place of the SDK's."""

import inspect
import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, cast

import agents
from agents import ItemHelpers, ModelResponse, RunConfig, RunHooks, RunResult, RunResultStreaming, StreamEvent
from agents.run import CallModelData, ModelInputData, get_default_agent_runner, set_default_agent_runner

from calibrate.embed.framework_run import FrameworkRun
from calibrate.embed.supervisor import checkpoint
from calibrate.supervision.rounds import Call

__all__ = ["Runner"]
_TOOL_FAILED = "An error occurred while "  # How the SDK begins the result of a tool that raised.
_IN_A_RUN = ContextVar("calibrate_in_a_run", default=False)


class Runner(agents.Runner):
    """Reports each run to the turn around it, with those inside it, as of `agent.as_tool()`.

    A loop, a limit or a stop ends it with `Cancelled`. Your own hooks go on working.
    """

    @classmethod
    async def run(cls, *arguments: Any, **options: Any) -> RunResult:
        with _supervising():
            return await super().run(*arguments, **options)

    @classmethod
    def run_sync(cls, *arguments: Any, **options: Any) -> RunResult:
        with _supervising():
            return super().run_sync(*arguments, **options)

    @classmethod
    def run_streamed(cls, *arguments: Any, **options: Any) -> RunResultStreaming:
        with _supervising():
            return super().run_streamed(*arguments, **options)


@contextmanager
def _supervising() -> Iterator[None]:
    """The SDK starts a sub-agent with no hooks of its parent's, so ours are added where all its runs start."""
    if not isinstance(starter := get_default_agent_runner(), _Starter):
        set_default_agent_runner(cast(Any, _Starter(starter)))
    token = _IN_A_RUN.set(True)
    try:
        yield
    finally:
        _IN_A_RUN.reset(token)


class _Starter:
    """Hooks alone would not do, since none sees a model's error or its stream. Other runs pass through untouched."""

    def __init__(self, theirs: Any) -> None:
        self._theirs = theirs

    async def run(self, *arguments: Any, **options: Any) -> Any:
        with _reported(options) as with_hooks:
            return await self._theirs.run(*arguments, **with_hooks)

    def run_sync(self, *arguments: Any, **options: Any) -> Any:
        with _reported(options) as with_hooks:
            return self._theirs.run_sync(*arguments, **with_hooks)

    def run_streamed(self, *arguments: Any, **options: Any) -> Any:
        if not _IN_A_RUN.get():
            return self._theirs.run_streamed(*arguments, **options)
        run = FrameworkRun()
        result = self._theirs.run_streamed(*arguments, **_with_hooks(run, **options))
        if result.run_loop_task:
            result.run_loop_task.add_done_callback(lambda _: run.stop_awaiting())
        result.stream_events = partial(_watched, run, result.stream_events)
        return result


@contextmanager
def _reported(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not _IN_A_RUN.get():
        yield options
        return
    run = FrameworkRun()
    try:
        yield _with_hooks(run, **options)
    finally:
        run.stop_awaiting()


def _with_hooks(run: FrameworkRun, hooks: Any = None, run_config: Any = None, **options: Any) -> dict[str, Any]:
    """Any other config stays a dict, since the SDK closes only the connections of a `RunConfig` that it made."""
    is_whole = isinstance(run_config, RunConfig)
    config = vars(run_config) if is_whole else run_config or {}
    their_filter = config.get("call_model_input_filter")
    if isinstance(parents := getattr(their_filter, "__self__", None), _Hooks):  # A sub-agent inherits the config.
        their_filter = parents.their_filter
    ours = _Hooks(run, hooks or RunHooks(), their_filter)
    change: dict[str, Any] = {"call_model_input_filter": ours.before_request}
    return options | {"hooks": ours, "run_config": replace(run_config, **change) if is_whole else config | change}


async def _watched(run: FrameworkRun, stream_events: Callable[[], Any]) -> AsyncIterator[StreamEvent]:
    async with aclosing(stream_events()) as events:
        async for event in events:
            if event.type == "raw_response_event" and run.is_awaiting:  # A slow reader gets these after the end.
                run.await_output()
            yield event
    checkpoint()


class _Hooks(RunHooks[Any]):
    def __init__(self, run: FrameworkRun, theirs: RunHooks[Any], their_filter: Any) -> None:
        self._run, self._theirs, self.their_filter = run, theirs, their_filter
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(theirs, name))

    async def before_request(self, data: CallModelData[Any]) -> ModelInputData:
        run, given = self._run, data.model_data
        if isinstance(run.answer, ModelResponse):
            text = "".join(ItemHelpers.extract_last_text(item) or "" for item in run.answer.output)
            run.record(_calls(run.answer, given.input), text)
        if self.their_filter:
            filtered = self.their_filter(data)
            given = await filtered if inspect.isawaitable(filtered) else filtered
        return replace(given, input=[*given.input, {"role": "user", "content": run.warning}]) if run.warning else given

    async def on_llm_start(self, *arguments: Any, **named: Any) -> None:
        await self._theirs.on_llm_start(*arguments, **named)
        self._run.await_output()

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        self._run.stop_awaiting()
        self._run.answered(response)
        await self._theirs.on_llm_end(context, agent, response)


def _calls(answer: ModelResponse, items: list[Any]) -> list[Call]:
    results = {item.get("call_id"): item["output"] for item in items if item.get("type") == "function_call_output"}
    return [
        Call(call.name, _arguments(call.arguments), result, error=str(result).startswith(_TOOL_FAILED))
        for call in answer.output
        if call.type == "function_call" and (result := results.get(call.call_id)) is not None
    ]


def _arguments(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text
