"""The real SDKs on a simulated backend."""

import json
import urllib.request

import anthropic
import httpx2
import openai

PROTOCOLS = ["chat", "responses", "messages"]
_MESSAGES = [{"role": "user", "content": "hello"}]


def http_client(backend):
    return httpx2.AsyncClient(transport=backend.transport)


def openai_client(backend, **options):
    return openai.AsyncOpenAI(api_key="x", http_client=http_client(backend), **options)


def asker(backend, protocol="chat", streamed=False, **options):
    """A function that makes one call, and returns its text and its calls of tools as the SDK has put them together."""
    if protocol == "messages":
        client = anthropic.AsyncAnthropic(api_key="x", http_client=http_client(backend), **options)
    else:
        client = openai_client(backend, **options)

    async def chat():
        if streamed:
            async with client.chat.completions.stream(model="m", messages=_MESSAGES) as stream:
                answer = await stream.get_final_completion()
        else:
            answer = await client.chat.completions.create(model="m", messages=_MESSAGES)
        message = answer.choices[0].message
        return message.content, [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]

    async def responses():
        if streamed:
            async with client.responses.stream(model="m", input="hello") as stream:
                answer = await stream.get_final_response()
        else:
            answer = await client.responses.create(model="m", input="hello")
        return answer.output_text, [(c.name, json.loads(c.arguments)) for c in answer.output[1:]]

    async def messages():
        if streamed:
            async with client.messages.stream(model="m", max_tokens=9, messages=_MESSAGES) as stream:
                answer = await stream.get_final_message()
        else:
            answer = await client.messages.create(model="m", max_tokens=9, messages=_MESSAGES)
        return answer.content[0].text, [(c.name, c.input) for c in answer.content[1:]]

    return {"chat": chat, "responses": responses, "messages": messages}[protocol]


def post(prompt="hello", url="https://model.invalid/v1/chat/completions", **options):
    """A blocking call with nothing injected, and no retry."""
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}]}).encode()
    with urllib.request.urlopen(url, body, **options) as response:
        return json.load(response)["choices"][0]["message"]["content"]
