"""Ordinary programs, each with its client built at import, and nothing of ours in it. Each returns the model's text."""

import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import anthropic
import boto3
import litellm
import ollama
import openai
import requests
import smolagents
import tenacity
from google import genai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

HOST, FALLBACK_HOST = "model.invalid", "fallback.invalid"
URL = f"https://{HOST}"
MESSAGES = [{"role": "user", "content": "hello"}]
CHAT_URL, CHAT = f"{URL}/v1/chat/completions", {"model": "m", "messages": MESSAGES}
KEY = {"api_key": "none"}


def look_up(order: str) -> str:
    """Finds an order.

    Args:
        order: Its number.
    """
    return f"{order} has shipped"


OPENAI, ASYNC_OPENAI = openai.OpenAI(base_url=URL, **KEY), openai.AsyncOpenAI(base_url=URL, **KEY)
ANTHROPIC, ASYNC_ANTHROPIC = anthropic.Anthropic(base_url=URL, **KEY), anthropic.AsyncAnthropic(base_url=URL, **KEY)
ROUTER = litellm.Router(
    model_list=[
        {"model_name": "main", "litellm_params": {"model": "openai/gpt-4o", "api_base": URL, **KEY}},
        {
            "model_name": "spare",
            "litellm_params": {"model": "anthropic/claude-sonnet-4-5", "api_base": f"https://{FALLBACK_HOST}", **KEY},
        },
    ],
    fallbacks=[{"main": ["spare"]}],
)
GRAPH = create_agent(ChatOpenAI(model="m", base_url=URL, **KEY), [look_up])
SMOL_MODEL = smolagents.OpenAIServerModel("m", api_base=URL, **KEY)
GEMINI = genai.Client(http_options={"base_url": URL}, **KEY)
BEDROCK = boto3.client(
    "bedrock-runtime", "us-east-1", endpoint_url=URL, aws_access_key_id="none", aws_secret_access_key="none"
)
OLLAMA = ollama.Client(f"http://{HOST}:11434")
SESSION = requests.Session()
POOL = ThreadPoolExecutor(4)
_AIOHTTP_SESSIONS = []


def with_openai():
    return OPENAI.chat.completions.create(**CHAT).choices[0].message.content


def with_openai_streamed():
    return "".join(
        chunk.choices[0].delta.content or "" for chunk in OPENAI.chat.completions.create(**CHAT, stream=True)
    )


async def with_async_openai():
    return (await ASYNC_OPENAI.responses.create(model="m", input="hello")).output_text


def with_anthropic():
    with ANTHROPIC.messages.stream(max_tokens=9, **CHAT) as stream:
        return stream.get_final_text()


async def with_async_anthropic():
    return (await ASYNC_ANTHROPIC.messages.create(max_tokens=9, **CHAT)).content[0].text


def with_a_router():
    return ROUTER.completion(model="main", messages=MESSAGES).choices[0].message.content


async def with_an_async_router():
    return (await ROUTER.acompletion(model="main", messages=MESSAGES)).choices[0].message.content


def with_langgraph():
    return GRAPH.invoke({"messages": MESSAGES})["messages"][-1].text


async def with_async_langgraph():
    return (await GRAPH.ainvoke({"messages": MESSAGES}))["messages"][-1].text


def with_smolagents():
    return smolagents.ToolCallingAgent([smolagents.tool(look_up)], SMOL_MODEL, verbosity_level=-1).run("hello")


def with_gemini():
    return GEMINI.models.generate_content(model="m", contents="hello").text


async def with_async_gemini():
    stream = await GEMINI.aio.models.generate_content_stream(model="m", contents="hello")
    return "".join([chunk.text async for chunk in stream])


def with_boto3():
    answer = BEDROCK.converse(modelId="m", messages=[{"role": "user", "content": [{"text": "hello"}]}])
    return answer["output"]["message"]["content"][0]["text"]


def with_ollama():
    return OLLAMA.chat(**CHAT).message.content


def with_requests():
    return text_of(SESSION.post(CHAT_URL, json=CHAT).json())


async def with_aiohttp():
    if not _AIOHTTP_SESSIONS:  # It can be made only in a loop.
        _AIOHTTP_SESSIONS.append(aiohttp.ClientSession())
    async with _AIOHTTP_SESSIONS[0].post(CHAT_URL, json=CHAT) as response:
        return text_of(await response.json())


def with_urllib():
    with urllib.request.urlopen(CHAT_URL, json.dumps(CHAT).encode()) as response:
        return text_of(json.load(response))


@tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_random(1, 5))
def with_a_pool_under_tenacity():
    return POOL.submit(with_openai).result(timeout=120)


def text_of(completion):
    return completion["choices"][0]["message"]["content"]


STACKS = {name.removeprefix("with_"): job for name, job in list(globals().items()) if name.startswith("with_")}
