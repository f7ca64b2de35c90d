"""A small agent on the OpenAI SDK, which has an ordinary timeout bug unless it is given a `deadline_s`."""

import asyncio
import json

import openai

ORDERS = {"A-17": "shipped on Monday"}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "order_status",
            "parameters": {"type": "object", "properties": {"id": {"type": "string"}}},
        },
    }
]
MOST_STEPS = 5
SORRY = "Sorry, that is taking too long. A person will get back to you."

client = openai.AsyncOpenAI(api_key="not-needed")


async def answer(question, deadline_s=None):
    try:
        async with asyncio.timeout(deadline_s):  # The fix.
            return await converse(question)
    except TimeoutError:
        return SORRY


async def converse(question):
    messages = [{"role": "user", "content": question}]
    for _ in range(MOST_STEPS):
        # The bug: this looks like a limit of 20 s on the call. It limits each silence, and a keep-alive ends a silence.
        async with client.chat.completions.stream(model="gpt-5", messages=messages, tools=TOOLS, timeout=20) as stream:
            message = (await stream.get_final_completion()).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.to_dict())
        for call in message.tool_calls:
            status = ORDERS.get(json.loads(call.function.arguments)["id"], "unknown")
            messages.append({"role": "tool", "tool_call_id": call.id, "content": status})
    return SORRY
