"""Each Python client that has a preset, as it comes. A function here takes a base URL, and gives a job of one call."""

import asyncio
import json
import os
import urllib.request
from collections.abc import Callable
from typing import Any

os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")

import aiohttp
import anthropic
import boto3
import httpx
import litellm
import ollama
import openai
import requests
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

litellm.suppress_debug_info = True
Job = Callable[[], object]
URL = "https://model.invalid"
MESSAGES: Any = [{"role": "user", "content": "hello"}]
CHAT: Any = {"model": "m", "messages": MESSAGES}
KEY: Any = {"api_key": "none"}


def with_openai(url: str, streamed: bool = False, **options: Any) -> Job:
    create = openai.OpenAI(base_url=url, **KEY, **options).chat.completions.create
    if streamed:
        return lambda: "".join(chunk.choices[0].delta.content or "" for chunk in create(**CHAT, stream=True))
    return lambda: create(**CHAT)


def with_anthropic(url: str, streamed: bool = False) -> Job:
    messages = anthropic.Anthropic(base_url=url, **KEY).messages

    def stream() -> str:
        with messages.stream(max_tokens=9, **CHAT) as events:
            return events.get_final_text()

    return stream if streamed else lambda: messages.create(max_tokens=9, **CHAT)


def _with_langchain(model: Any, streamed: bool) -> Job:
    if streamed:
        return lambda: "".join(chunk.text for chunk in model.stream("hello"))
    return lambda: model.invoke("hello")


def with_langchain_openai(url: str, streamed: bool = False) -> Job:
    return _with_langchain(ChatOpenAI(model="m", base_url=url, **KEY), streamed)


def with_langchain_anthropic(url: str, streamed: bool = False) -> Job:
    return _with_langchain(ChatAnthropic(model="m", base_url=url, **KEY), streamed)


def with_langchain_google(url: str, streamed: bool = False) -> Job:
    return _with_langchain(ChatGoogleGenerativeAI(model="m", base_url=url, **KEY), streamed)


def _with_completions(complete: Callable[..., Any], streamed: bool, **options: Any) -> Job:
    if streamed:
        return lambda: "".join(each.choices[0].delta.content or "" for each in complete(stream=True, **options))
    return lambda: complete(**options)


def with_litellm(url: str, streamed: bool = False, **options: Any) -> Job:
    options |= {"model": "openai/gpt-4o", "messages": MESSAGES, "api_base": url, **KEY}
    return _with_completions(litellm.completion, streamed, **options)


def with_litellm_router(url: str, streamed: bool = False) -> Job:
    deployment = {"model_name": "m", "litellm_params": {"model": "openai/gpt-4o", "api_base": url, **KEY}}
    return _with_completions(litellm.Router(model_list=[deployment]).completion, streamed, **CHAT)


def with_google_genai(url: str, streamed: bool = False, **options: Any) -> Job:
    client = genai.Client(http_options={"base_url": url, **options}, **KEY)
    if streamed:
        return lambda: "".join(each.text for each in client.models.generate_content_stream(model="m", contents="hello"))
    return lambda: client.models.generate_content(model="m", contents="hello")


def with_boto3(url: str, streamed: bool = False) -> Job:
    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    client = boto3.Session().client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
    call = {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "hello"}]}]}

    def stream() -> str:
        events = client.converse_stream(**call)["stream"]
        return "".join(each["contentBlockDelta"]["delta"]["text"] for each in events if "contentBlockDelta" in each)

    return stream if streamed else lambda: client.converse(**call)


def with_ollama(url: str, streamed: bool = False) -> Job:
    client = ollama.Client(url)
    if streamed:
        return lambda: "".join(each.message.content or "" for each in client.chat(**CHAT, stream=True))
    return lambda: client.chat(**CHAT)


def with_httpx(url: str) -> Job:
    client = httpx.Client()
    return lambda: client.post(f"{url}/chat/completions", json=CHAT).raise_for_status()


def with_requests(url: str, retries: Any = None) -> Job:
    session = requests.Session()
    if retries:
        session.mount(url, requests.adapters.HTTPAdapter(max_retries=retries))
    return lambda: session.post(f"{url}/chat/completions", json=CHAT).raise_for_status()


def with_aiohttp(url: str) -> Job:
    async def job() -> None:
        async with aiohttp.ClientSession() as session, session.post(f"{url}/chat/completions", json=CHAT) as response:
            response.raise_for_status()
            await response.read()

    return lambda: asyncio.run(job())


def with_urllib(url: str) -> Job:
    return lambda: urllib.request.urlopen(f"{url}/chat/completions", json.dumps(CHAT).encode()).read()


SDKS: dict[str, Callable[..., Job]] = {
    "openai": with_openai,
    "anthropic": with_anthropic,
    "langchain-openai": with_langchain_openai,
    "langchain-anthropic": with_langchain_anthropic,
    "langchain-google": with_langchain_google,
    "litellm": with_litellm,
    "litellm-router": with_litellm_router,
    "google-genai": with_google_genai,
    "boto3": with_boto3,
    "ollama": with_ollama,
}
"""By the names of their presets. These can also stream."""

CLIENTS = SDKS | {"httpx": with_httpx, "requests": with_requests, "aiohttp": with_aiohttp}
