"""Each protocol and each fault, through a connection, as the provider's own client sees it."""

import json
import urllib.request

import anthropic
import httpx
import openai
import pytest
import requests
from anthropic.types import ErrorResponse
from openai.types.responses import Response
from pytest_calibrate.fleet import Reply, SimulationError, ToolUse

from calibrate.errors import InputError
from tests.fleet import stacks
from tests.fleet.clients import PROTOCOLS, asker, post
from tests.fleet.stacks import CHAT, CHAT_URL, KEY, URL

pytestmark = [
    pytest.mark.filterwarnings("ignore::pytest_calibrate.fleet.FleetWarning"),
    pytest.mark.usefixtures("nothing_leaves"),
]
TEXT = "Zoë looks at the first file, and then lists the others."
REPLY = Reply(TEXT, (ToolUse("read", {"path": "a b"}),))


def gemini(streamed):
    history = [
        {"role": "user", "parts": [{"text": "hello"}]},
        {"role": "model", "parts": [{"function_call": {"name": "read", "args": {}}}]},
        {"role": "user", "parts": [{"function_response": {"name": "read", "response": {"text": "found"}}}]},
    ]
    options = {"model": "m", "contents": history, "config": {"tools": [{"function_declarations": [{"name": "read"}]}]}}
    models = stacks.GEMINI.models
    answers = models.generate_content_stream(**options) if streamed else [models.generate_content(**options)]
    parts = [part for answer in answers for part in answer.parts]
    calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
    return "".join(part.text or "" for part in parts), calls


def bedrock(streamed):
    history = [
        {"role": "user", "content": [{"text": "hello"}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "read", "input": {}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "found"}]}}]},
    ]
    tools = {"tools": [{"toolSpec": {"name": "read", "inputSchema": {"json": {}}}}]}
    options = {"modelId": "m", "messages": history, "toolConfig": tools}
    if not streamed:
        text, *uses = stacks.BEDROCK.converse(**options)["output"]["message"]["content"]
        return text["text"], [(use["toolUse"]["name"], use["toolUse"]["input"]) for use in uses]
    events = list(stacks.BEDROCK.converse_stream(**options)["stream"])
    deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
    names = [event["contentBlockStart"]["start"]["toolUse"]["name"] for event in events if "contentBlockStart" in event]
    arguments = "".join(delta["toolUse"]["input"] for delta in deltas if "toolUse" in delta)
    return "".join(delta.get("text", "") for delta in deltas), [(name, json.loads(arguments)) for name in names]


HISTORY = [{"role": "user", "content": "hello"}, {"role": "assistant"}, {"role": "tool", "content": "found"}]
TOOLS = [{"type": "function", "function": {"name": "read"}}]


def ollama(streamed):
    answer = stacks.OLLAMA.chat("m", HISTORY, tools=TOOLS, stream=streamed)
    messages = [each.message for each in (answer if streamed else [answer])]
    calls = [(call.function.name, call.function.arguments) for each in messages for call in each.tool_calls or ()]
    return "".join(each.content for each in messages), calls


def chat(streamed):
    return stacks.with_openai_streamed(), []


def responses(streamed):
    events = stacks.OPENAI.responses.create(model="m", input="hello", stream=True)
    return "".join(event.delta for event in events if event.type == "response.output_text.delta"), []


def messages(streamed):
    return stacks.with_anthropic(), []


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("ask", [gemini, bedrock, ollama])
def test_a_request_is_read_and_its_reply_arrives(fleet_backend, fleet_run, ask, streamed):
    asked, answers = [], []
    fleet_backend(takes="40s", silence="5s", replies=lambda request: asked.append(request) or REPLY)
    result = fleet_run(lambda: answers.append(ask(streamed)), jobs=1)
    assert answers == [(TEXT, [("read", {"path": "a b"})])], result.errors
    assert result.metrics["time_max_s"] == pytest.approx(40)
    (it,) = asked
    assert (it.model, it.streamed, it.prompt, it.step, it.tools) == ("m", streamed, "hello", 1, ["read"])
    assert "found" in it.results[0]


every_client = pytest.mark.parametrize("ask", [chat, responses, messages, gemini, bedrock, ollama])


@every_client
def test_a_cut_stream_ends_cleanly_with_half_of_the_text(fleet_backend, fleet_run, ask):
    texts = []
    fleet_backend(replies=[TEXT], faults=[{"kind": "stream_cut"}])
    assert fleet_run(lambda: texts.append(ask(True)[0]), jobs=1).errors == []
    assert TEXT.startswith(texts[0]) and 0.4 < len(texts[0]) / len(TEXT) < 0.6


@every_client
def test_an_error_event_is_one_that_the_client_knows(fleet_backend, fleet_run, ask):
    backend = fleet_backend(faults=[{"kind": "stream_error"}])
    (error,) = fleet_run(lambda: ask(True), jobs=1).errors
    assert "simulated stream_error" in str(error) and backend.requests == 1


@every_client
def test_no_client_chokes_on_keep_alives(fleet_backend, fleet_run, ask):
    fleet_backend(faults=[{"kind": "keep_alives"}])
    assert fleet_run(lambda: ask(True), jobs=1, give_up_after="5m").problems == ["1 job never ended"]


@pytest.mark.parametrize(("ask", "name"), [(gemini, "RESOURCE_EXHAUSTED"), (bedrock, "ThrottlingException")])
def test_a_refusal_has_the_providers_name_for_it(fleet_backend, fleet_run, ask, name):
    fleet_backend(faults=[{"kind": "call_fails", "status": 429}])
    assert name in str(fleet_run(lambda: ask(False), jobs=1).errors[0])


@pytest.mark.parametrize(
    ("status", "kind"),
    [(401, "authentication_error"), (402, "billing_error"), (404, "not_found_error"), (504, "timeout_error")],
)
def test_anthropics_errors_are_of_its_sdks_types(fleet_backend, fleet_run, status, kind):
    fleet_backend(faults=[{"kind": "call_fails", "status": status}])
    (error,) = fleet_run(stacks.with_anthropic, jobs=1).errors
    assert isinstance(error, anthropic.APIStatusError)
    assert ErrorResponse.model_validate(error.body).error.type == kind


def test_a_response_has_all_that_the_sdks_type_demands(fleet_backend, fleet_run):
    answers = []
    fleet_backend(replies=[REPLY])
    fleet_run(lambda: answers.append(requests.post(f"{URL}/responses", json={"input": "hello"}).json()), jobs=1)
    assert Response.model_validate(answers[0]).usage.input_tokens_details.cache_write_tokens == 0


async def with_async_httpx(transport):
    async with httpx.AsyncClient(transport=transport, timeout=httpx.Timeout(60, connect=7)) as client:
        await client.post(CHAT_URL, json=CHAT)


def with_httpx(transport):
    with httpx.Client(transport=transport, timeout=httpx.Timeout(60, connect=7)) as client:
        client.post(CHAT_URL, json=CHAT)


@pytest.mark.parametrize("injected", [False, True], ids=["connection", "transport"])
@pytest.mark.parametrize("ask", [with_httpx, with_async_httpx])
@pytest.mark.parametrize(
    ("kind", "error", "took"),
    [
        ("connection_reset", httpx.ReadError, 0),
        ("connection_refused", httpx.ConnectError, 0),
        ("connection_hung", httpx.ConnectTimeout, 7),
        ("call_hung", httpx.ReadTimeout, 60),
    ],
)
def test_a_fault_of_the_connection_is_the_same_by_each_way(fleet_backend, fleet_run, ask, injected, kind, error, took):
    backend = fleet_backend(faults=[{"kind": kind, "lasts": "10s"}])
    transport = backend.transport if injected else None
    result = fleet_run(lambda: ask(transport), jobs=2, every="2m")
    assert ([type(each) for each in result.errors], backend.requests, result.problems) == ([error], 2, [])
    assert result.metrics["time_mean_s"] == pytest.approx((took + 1) / 2)


def test_a_rate_limit_says_truly_when_to_come_back(fleet_backend, fleet_run):
    backend = fleet_backend(faults=[{"kind": "rate_limit", "per_minute": 2}])
    result = fleet_run(stacks.with_openai, jobs=3, every="10s")
    assert (result.errors, backend.requests, result.metrics["time_max_s"]) == ([], 4, pytest.approx(40 + 1))
    assert "gets a 429, with Retry-After 40" in result.explanation


def test_a_search_finds_and_shrinks_a_new_fault_in_blocking_code(fleet_backend, fleet_run, fleet_search):
    def whole():
        assert stacks.with_openai_streamed() == TEXT

    def trial(faults):
        fleet_backend(replies=[TEXT], faults=faults)
        fleet_run(whole, jobs=3)

    with pytest.raises(pytest.fail.Exception, match=r"faults=\[\{'kind': 'stream_cut', 'at': 0, 'lasts': 1\}\]"):
        fleet_search(trial, within="2m", kinds=["connection_reset", "rate_limit", "stream_cut"])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_fault_of_streams_spares_a_request_for_none(fleet_backend, fleet_run, protocol):
    backend = fleet_backend(faults=[{"kind": "stream_cut"}, {"kind": "stream_error"}])
    assert fleet_run(asker(backend, protocol), jobs=1).errors == []


def test_the_newest_backend_for_a_host_answers_it(fleet_backend, fleet_run):
    for name, hosts in (("old", ()), ("named", "B.invalid"), ("port", ["http://c.invalid:8000/v1"]), ("new", ())):
        fleet_backend(hosts=hosts, replies=[name])
    hosts, answers = ("a.invalid", "b.invalid:81", "c.invalid:8000", "c.invalid"), []
    fleet_run(lambda: answers.extend(post(url=f"http://{host}/chat/completions") for host in hosts), jobs=1)
    assert answers == ["new", "named", "port", "new"]
    with pytest.raises(InputError, match="not a name"):
        fleet_backend(hosts=["*.invalid"])


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_changes_nothing(fleet_backend, fleet_run, monkeypatch, scheme):
    monkeypatch.setenv(f"{scheme}_proxy", "http://proxy.invalid:3128")
    backend = fleet_backend(hosts=["model.invalid"])

    def job():
        openai.OpenAI(base_url=f"{scheme}://model.invalid", **KEY).chat.completions.create(**CHAT)

    assert (fleet_run(job, jobs=2).errors, backend.requests) == ([], 2)


def test_other_answers_any_other_path(fleet_backend, fleet_run):
    def other(request):
        echo = {"to": request.host, "query": request.query, "size": len(request.content)}
        return {"/messages": echo, "/gone": (410, "Gone.", {"X-Why": "old"}), "/big": bytes(5_000_000)}.get(
            request.path
        )

    def job():
        answer = requests.post("https://tool.invalid/messages?q=a+b", data=iter([b'{"a"', b": 1}"]))
        assert answer.json() == {"to": "tool.invalid", "query": {"q": "a b"}, "size": 8}
        gone = requests.get("https://tool.invalid/gone")
        assert (gone.status_code, gone.text, gone.headers["x-why"]) == (410, "Gone.", "old")
        assert len(urllib.request.urlopen("https://tool.invalid/big", bytes(3_000_000)).read()) == 5_000_000

    fleet_backend(hosts=["tool.invalid"], takes="2s", other=other)
    assert fleet_run(job, jobs=1).metrics["time_max_s"] == 6
    with pytest.raises(SimulationError, match=r"GET tool\.invalid/nowhere"):
        fleet_run(lambda: requests.get("https://tool.invalid/nowhere"))
