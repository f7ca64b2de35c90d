"""Each product as its manual spells it, and what is inside what in code."""

import pytest

from tests.discovery.samples import ASK

BODY = 'json={"model": "m", "messages": []}'
URL = '"https://example.invalid/v1/chat/completions"'
BEDROCK = "import boto3\nfrom botocore.config import Config\nboto3.client('bedrock-runtime'%s).converse()"
GENAI = "from google import genai\nfrom google.genai import types\ngenai.Client(%s).models.generate_content()"
SESSION = (
    "import aiohttp\nasync def f():\n    async with aiohttp.ClientSession(%s) as s:\n        await s.post(" + URL + ")"
)
RETRIED = f"""import requests
from requests.adapters import HTTPAdapter
from urllib3.util.retry import Retry
session = requests.Session()
session.mount("https://", HTTPAdapter(max_retries=Retry(total=4, allowed_methods=None)))
session.post({URL}, timeout=9)"""
CLIENTS = [
    ("openai", f"import openai\nclient = openai.AsyncAzureOpenAI()\n{ASK}", 600, 3),
    ("openai", "from openai import OpenAI\nOpenAI(timeout=5).with_options(timeout=9).responses.create()", 9, 3),
    ("openai", "from openai import OpenAI\nOpenAI(max_retries=0).chat.completions.create(timeout=None)", None, 1),
    ("openai", "import openai\nopenai.ChatCompletion.create(request_timeout=9, timeout=1)", 9, 1),
    ("openai", f"import openai\nclient = openai.OpenAI()\nclient.timeout=9\nclient.max_retries = 0\n{ASK}", 9, 1),
    ("openai", "import openai\nopenai.timeout=9\nopenai.max_retries = 0\nopenai.chat.completions.create()", 9, 1),
    (
        "litellm-router",
        "from litellm import Router\nRouter(model_list=[{'litellm_params': {'timeout': 9}}]).completion()",
        9,
        3,
    ),
    ("anthropic", "from anthropic import Anthropic\nAnthropic(max_retries=5).messages.stream()", 600, 6),
    ("langchain-openai", "from langchain_openai import ChatOpenAI\nllm = ChatOpenAI()", None, 3),
    (
        "langchain-openai",
        "from langchain_openai import ChatOpenAI\n(p | ChatOpenAI(request_timeout=9)).invoke(1)",
        9,
        3,
    ),
    ("langchain-anthropic", "from langchain_anthropic import ChatAnthropic as C\nC(timeout=9).invoke('')", 9, 3),
    ("langchain-google", "from langchain_google_genai import ChatGoogleGenerativeAI as C\nC().invoke('')", None, 6),
    ("litellm", "from litellm import completion\ncompletion(model='m', timeout=9, num_retries=2)", 9, 5),
    ("litellm", "import litellm\nlitellm.request_timeout = 9\nlitellm.acompletion(timeout=None)", 9, 3),
    ("litellm-router", "from litellm import Router\nRouter().completion()", 6000, 3),
    ("google-genai", GENAI % "", None, 1),
    ("google-genai", GENAI % "http_options=types.HttpOptions(timeout=9000)", 9, 1),
    ("google-genai", GENAI % "http_options={'retry_options': types.HttpRetryOptions()}", None, 5),
    ("boto3", BEDROCK % "", 60, 3),
    ("boto3", BEDROCK % ", config=Config(read_timeout=9, retries={'max_attempts': 4})", 9, 5),
    ("boto3", BEDROCK % ", config=Config(read_timeout=9).merge(Config(retries={'total_max_attempts': 4}))", 9, 4),
    ("ollama", "import ollama\nollama.chat(model='m')", None, 1),
    ("ollama", "from ollama import Client\nClient(timeout=9).generate()", 9, 1),
    ("httpx", f"import httpx\nhttpx.post({URL})", 5, 1),
    ("httpx", f"import httpx\nwith httpx.Client(timeout=9) as c:\n    c.post(url, {BODY})", 9, 1),
    ("requests", f"import requests\nrequests.post(url, {BODY}, timeout=(3, 9))", 9, 1),
    ("requests", RETRIED, 9, 5),
    ("requests", RETRIED.replace(", allowed_methods=None", ""), 9, 1),
    ("aiohttp", SESSION % "", 300, 1),
    ("aiohttp", SESSION % "timeout=None", 300, 1),
    ("aiohttp", SESSION % "timeout=aiohttp.ClientTimeout(total=9)", 9, 1),
]
OPENAI = "import asyncio, backoff\nfrom tenacity import *\nfrom openai import AsyncOpenAI\nclient = AsyncOpenAI()\n"
CALL = f"async def ask():\n    await {ASK}\n"
AROUND = {
    "a block": (f"async def f():\n    async with asyncio.timeout(700):\n        await {ASK}", ["asyncio"]),
    "after a block": (f"async def f():\n    async with asyncio.timeout(700):\n        pass\n    await {ASK}", []),
    "an argument": (f"{CALL}async def f():\n    await asyncio.wait_for(ask(), timeout=700)", ["asyncio"]),
    "gather": (
        f"{CALL}async def f():\n    all = [ask(), ask()]\n    await asyncio.wait_for(asyncio.gather(*all), 700)",
        ["asyncio"],
    ),
    "a task that nobody awaits": (
        f"{CALL}async def f():\n    async with asyncio.timeout(1):\n        asyncio.create_task(ask())",
        [],
    ),
    "a decorator": (f"@retry(stop=stop_after_attempt(3))\n{CALL}", ["tenacity"]),
    "two, through a call": (
        f"@backoff.on_exception(backoff.expo, Exception, max_tries=3)\n{CALL}@retry\nasync def f():\n    await ask()",
        ["backoff", "tenacity"],
    ),
    "a helper's decorator": (
        f"def retrying(n):\n    return retry(stop=stop_after_attempt(n))\n@retrying(3)\n{CALL}",
        ["tenacity"],
    ),
    "a loop": (
        f"async def f():\n    async for attempt in AsyncRetrying():\n        with attempt:\n            await {ASK}",
        ["tenacity"],
    ),
    "a list of futures": (
        f"from concurrent.futures import ThreadPoolExecutor\ndef ask():\n    {ASK}\n"
        "def f():\n    all = [ThreadPoolExecutor().submit(ask) for _ in 'ab']\n"
        "    return [each.result(\n        timeout=700) for each in all]",
        ["future"],
    ),
    "a future": (
        f"from concurrent.futures import ThreadPoolExecutor\ndef ask():\n    {ASK}\n"
        "def f():\n    with ThreadPoolExecutor() as pool:\n"
        "        future = pool.submit(ask)\n        future.result(timeout=700)",
        ["future"],
    ),
}


@pytest.mark.parametrize(("preset", "code", "limit", "attempts"), CLIENTS)
def test_a_client(repo, preset, code, limit, attempts):
    timer = repo.write({"app.py": code}).check().timer(preset)
    assert (timer["judged"], timer["timeout_s"], timer["attempts"], timer["unknown"]) == (True, limit, attempts, [])


def test_a_pinned_version_has_its_own_default(repo):
    repo.write({"app.py": BEDROCK % "", "requirements.txt": "boto3==1.35.2"})
    assert repo.check().timer("boto3")["attempts"] == 5


@pytest.mark.parametrize(
    "code",
    [
        "import requests\nrequests.get('https://example.invalid/health')",
        "import requests\nrequests.post('https://example.invalid/hooks', json={'text': ''})",
        "import boto3\nboto3.client('s3').get_object()",
        "from openai import OpenAI\nOpenAI().embeddings.create()",
        "import twilio\ntwilio.Client().messages.create(body='')",
    ],
)
def test_what_asks_no_model_is_no_way_and_that_never_passes(repo, code):
    result = repo.write({"app.py": code}).cli("check", ".")
    assert (result.code, "1 Python file" in result.err, "PASS" in result.out) == (2, True, False)


@pytest.mark.parametrize("case", AROUND)
def test_what_is_around_a_call(repo, case):
    code, around = AROUND[case]
    assert repo.write({"app.py": OPENAI + code}).check().around("openai") == around


def test_calls_are_followed_through_methods_and_files(repo):
    model = f"""
        from openai import OpenAI
        class Model:
            def __init__(self):
                self._client = None
            @property
            def client(self):
                if self._client is None:
                    self._client = OpenAI(timeout=300)
                return self._client
            def ask(self):
                return self.{ASK}
    """
    service = """
        import asyncio
        from .model import Model
        async def answer(model: Model):
            return await asyncio.wait_for(asyncio.to_thread(model.ask), 100)
    """
    report = repo.write({"app/model.py": model, "app/service.py": service}).check()
    (link,) = report.timer("openai")["inside"]
    assert {"file": "app/service.py", "line": 4} in link["places"]
    assert report.errors == [("no_room", "app/service.py:4")]


def test_a_shared_client_that_one_caller_hurries_is_no_error(repo):
    callers = (
        "async def title():\n    await asyncio.wait_for(ask(), 100)\n"
        "@app.post('/')\nasync def essay():\n    await ask()"
    )
    report = repo.write({"app.py": OPENAI.replace("OpenAI()", "OpenAI(timeout=300)") + CALL + callers}).check()
    assert (report.errors, [rule for rule, _ in report.warnings]) == ([], ["no_room"])


@pytest.mark.parametrize(
    ("decorator", "attempts", "rule"),
    [
        ("@retry", None, "endless_retries"),
        ("@retry(stop=stop_after_attempt(4) | stop_after_delay(90))", 4, "retries_multiply"),
        ("@retry(stop=stop_after_attempt(20), wait=wait_exponential(multiplier=10))", 20, "long_pauses"),
    ],
)
def test_retries(repo, decorator, attempts, rule):
    report = repo.write({"app.py": f"{OPENAI}{decorator}\n{CALL}"}).check()
    assert (report.timer("tenacity")["attempts"], (rule, "app.py:5") in report.warnings) == (attempts, True)


@pytest.mark.parametrize(
    ("wait", "warns"),
    [("wait_fixed(2)", True), ("wait_exponential(min=8) + wait_random(0, 1)", True), ("wait_fixed(40)", False)],
)
def test_retries_that_cannot_outlast_a_rate_limit(repo, wait, warns):
    code = (
        f"{OPENAI.replace('OpenAI()', 'OpenAI(max_retries=0)')}@retry(stop=stop_after_attempt(3), wait={wait})\n{CALL}"
    )
    assert bool(repo.write({"app.py": code}).check().warnings) == warns


def test_tests_examples_and_what_git_ignores_are_passed_over(repo):
    short = f"from openai import OpenAI\nclient = OpenAI(timeout=1)\n{ASK}"
    names = ("tests/a.py", "app/test_a.py", "examples/a.py", "vendor/a.py", "build/a.py", ".venv/lib/a.py")
    repo.write({**dict.fromkeys(names, short), ".gitignore": "build/", "app/a.py": short.replace("=1", "=200")})
    assert repo.check().limits("openai") == [200]


@pytest.mark.parametrize(
    ("call", "preset", "limit"),
    [
        (ASK, "openai", None),
        (f"client.post(url, {BODY}, timeout=9)", None, 9),
        ("client.messages.create(model='m', timeout=9)", "anthropic", 9),
    ],
)
def test_a_client_that_cannot_be_followed_is_known_by_the_shape_of_its_call(repo, call, preset, limit):
    timer = repo.write({"app.py": f"def ask(client):\n    {call}"}).check().timer(preset)
    assert (timer["judged"], timer["timeout_s"], "timeout" in timer["unknown"]) == (True, limit, limit is None)


@pytest.mark.parametrize(("body", "is_unknown"), [("pass", False), ("def __init__(self, **given): ...", True)])
def test_a_subclass_of_a_client_is_found_where_it_is_made(repo, body, is_unknown):
    files = {
        "base.py": f"from langchain_openai import ChatOpenAI\nclass Base(ChatOpenAI):\n    {body}\n",
        "llm.py": "from base import Base\nclass Chat(Base): pass\nMODELS = [Chat(timeout=40), Chat()]\n",
    }
    report = repo.write(files).check()
    assert report.limits("langchain-openai") == [None, 40]
    assert any("timeout" in each["unknown"] for each in report.timers("langchain-openai")) == is_unknown


def test_a_module_that_is_only_named_gunicorn_is_no_config(repo):
    app = "import openai\nopenai.OpenAI().responses.create()\n"
    assert (
        repo.write({"app.py": app, "gunicorn.py": "class Service:\n    timeout = 5\n"}).check().timers("gunicorn") == []
    )
    assert repo.write({"gunicorn.py": "timeout = 5\n"}).check().limits("gunicorn") == [5]
