"""The adapter for pydantic-ai: `Agent(model, capabilities=[Supervised()])`."""

from collections.abc import AsyncIterable, Sequence
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler
from pydantic_ai.messages import (
    AgentStreamEvent,
    FinalResultEvent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from calibrate.embed.framework_run import FrameworkRun
from calibrate.supervision.rounds import Call

__all__ = ["Supervised"]


class Supervised(AbstractCapability[Any]):
    """Reports each run of the agent to the turn around it. A loop, a limit or a stop ends it with `Cancelled`."""

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        run = FrameworkRun.named(ctx.run_id)
        if isinstance(run.answer, ModelResponse):
            run.record(_calls(run.answer, request_context.messages), run.answer.text or "")
        with run.model_call():
            response = await handler(request_context)
        run.answered(response)
        return response

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if warning := FrameworkRun.named(ctx.run_id).warning:
            request_context.messages = [*request_context.messages, ModelRequest([UserPromptPart(warning)])]
        return request_context

    @property
    def has_wrap_run_event_stream(self) -> bool:
        """If it were true, every request would be streamed, asked for or not."""
        return False

    async def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        """The time that the reader takes, over an event or after the last, is no silence of the model."""
        run = FrameworkRun.named(ctx.run_id)
        async for event in super().wrap_run_event_stream(ctx, stream=stream):
            run.stop_awaiting()
            yield event
            if isinstance(event, PartStartEvent | PartDeltaEvent | PartEndEvent | FinalResultEvent):
                run.await_output()
        run.stop_awaiting()


def _calls(answer: ModelResponse, messages: Sequence[ModelMessage]) -> list[Call]:
    """A tool can send more, such as a screenshot, in a part that does not name its call."""
    results = {part.tool_call_id: part for part in messages[-1].parts if isinstance(part, ToolReturnPart)}
    more = [part.content for part in messages[-1].parts if isinstance(part, UserPromptPart)]
    return [
        Call(
            call.tool_name,
            call.args_as_dict(),
            [result.content, *more] if more else result.content,
            error=result.outcome != "success",
        )
        for call in answer.tool_calls
        if (result := results.get(call.tool_call_id))
    ]
