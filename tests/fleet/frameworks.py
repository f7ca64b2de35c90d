"""One small agent with one tool, written in each real framework, with its adapter."""

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from calibrate.embed import langchain as for_langchain
from calibrate.embed import pydantic_ai as for_pydantic_ai
from calibrate.embed.openai_agents import Runner
from tests.fleet.clients import http_client, openai_client


def pydantic_agent(backend, tool):
    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=openai_client(backend)))
    return pydantic_ai.Agent(model, tools=[tool], capabilities=[for_pydantic_ai.Supervised()])


def with_pydantic_ai(backend, tool, streamed):
    agent = pydantic_agent(backend, tool)

    async def run():
        if not streamed:
            return (await agent.run("go")).output
        async with agent.run_stream("go") as result:
            return await result.get_output()

    return run


def with_openai_agents(backend, tool, streamed):
    model = agents.OpenAIResponsesModel("m", openai_client(backend))
    agent = agents.Agent("coder", model=model, tools=[agents.function_tool(tool)])

    async def run():
        if not streamed:
            return (await Runner.run(agent, "go", max_turns=50)).final_output
        result = Runner.run_streamed(agent, "go", max_turns=50)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return run


def with_langchain(backend, tool, streamed, *middleware):
    client = http_client(backend)
    model = ChatOpenAI(model="m", api_key="x", http_async_client=client, streaming=streamed, stream_chunk_timeout=None)
    agent = create_agent(model, [tool], middleware=[*middleware, for_langchain.Supervised()])

    async def run():
        return (await agent.ainvoke({"messages": ["go"]}))["messages"][-1].text

    return run


FRAMEWORKS = {"pydantic_ai": with_pydantic_ai, "openai_agents": with_openai_agents, "langchain": with_langchain}
