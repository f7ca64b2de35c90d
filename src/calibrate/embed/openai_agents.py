"""The adapter for the OpenAI Agents SDK: `Runner.run(agent, prompt, **supervised())`."""

import inspect
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from agents import ItemHelpers, ModelResponse, RunConfig, RunHooks, RunResultStreaming, StreamEvent
from agents.run import CallModelData, ModelInputData

from calibrate.embed.framework_run import FrameworkRun, heard
from calibrate.embed.supervisor import checkpoint
from calibrate.supervision.rounds import Call

__all__ = ["supervised", "watched"]
_TOOL_FAILED = "An error occurred while "  # How the SDK begins the result of a tool that raised.


def supervised(*, hooks: RunHooks[Any] | None = None, run_config: RunConfig | None = None) -> dict[str, Any]:
    """Arguments for one run, which report it to the turn around it. Your own `hooks` and `run_config` go on working."""
    run_config = run_config or RunConfig()
    ours = _Hooks(hooks or RunHooks(), run_config.call_model_input_filter)
    return {"hooks": ours, "run_config": replace(run_config, call_model_input_filter=ours.before_request)}


async def watched(result: RunResultStreaming) -> AsyncIterator[StreamEvent]:
    """`result.stream_events()`, with the model's output reported. No hook of the SDK sees that."""
    async for event in result.stream_events():
        if event.type == "raw_response_event":  # A slow reader gets these after the hook for the end.
            heard(done=event.data.type == "response.completed")
        yield event
    checkpoint()


class _Hooks(RunHooks[Any]):
    def __init__(self, theirs: RunHooks[Any], their_filter: Any) -> None:
        self._theirs, self._their_filter = theirs, their_filter
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(theirs, name))

    async def before_request(self, data: CallModelData[Any]) -> ModelInputData:
        """A sub-agent inherits this, but not the hooks. Its input has no result of our last calls."""
        run, given = FrameworkRun.named(self), data.model_data
        if isinstance(run.answer, ModelResponse):
            text = "".join(ItemHelpers.extract_last_text(item) or "" for item in run.answer.output)
            run.record(_calls(run.answer, given.input), text)
        if self._their_filter:
            filtered = self._their_filter(data)
            given = await filtered if inspect.isawaitable(filtered) else filtered
        return replace(given, input=[*given.input, {"role": "user", "content": run.warning}]) if run.warning else given

    async def on_llm_start(self, *arguments: Any, **named: Any) -> None:
        await self._theirs.on_llm_start(*arguments, **named)
        heard()

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        heard(done=True)
        FrameworkRun.named(self).answered(response)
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
