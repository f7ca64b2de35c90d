"""The clients that ask a model, or make any request."""

from dataclasses import replace
from functools import partial
from math import inf

from calibrate.model.timers.presets.preset import ZERO_IS_OFF, Preset, Role, Spelling, backoff

_model = partial(Spelling, role=Role.MODEL)
_request = partial(Spelling, role=Role.REQUEST)
_client = partial(Preset, is_client=True, shortest=0.001)
_ANY_MODULE = r"(\.\w+)*"
_SDK = {"kind": "idle", "timeout": 600.0, **backoff(0.5, 8.0, jitter=0.25)}
_UNDER_LANGCHAIN = {**_SDK, "retries": 2, "timeout": None}  # It passes timeout=None, which removes the SDK's.
_NO_LIMIT = {"kind": "idle", "timeout": None}
_OF_AN_SDK = {"timeout": "timeout", "retries": "max_retries"}
_OF_AN_SDK_OR_ITS_CLIENT = {
    "timeout": "timeout !timeout http_client/timeout .timeout",
    "retries": "max_retries !max_retries .max_retries",
}
_VERBS = "get post put patch delete request"


def _any_of(words: str) -> str:
    """A pattern for an attribute with one of these names."""
    choices = "|".join(words.split())
    return rf"\.({choices})"


def _in_langchain(library: str, classes: str, arguments: dict[str, str], line: str = "") -> Spelling:
    uses = "invoke ainvoke stream astream batch abatch generate agenerate predict apredict astream_events"
    return _model(
        libraries=f"{library} langchain langchain_community",
        made=rf"langchain\w*{_ANY_MODULE}{_any_of(classes)}\(\)",
        used=rf"(\.(bind|with_)\w*\(\))*{_any_of(uses)}",
        words=f"{classes} {uses}",
        arguments=arguments,
        line=line,
    )


def _sdk(library: str, classes: str, resources: str) -> Spelling:
    return _model(
        libraries=f"{library} langfuse instructor",
        made=rf"(langfuse\.)?{library}({_ANY_MODULE}{_any_of(classes)}\(\))?",
        used=rf"[\w.()]*\.({resources})(\.with_\w+)?\.(create|stream|parse)",
        words=f"{classes} create stream parse",
        arguments=_OF_AN_SDK_OR_ITS_CLIENT,
    )


_OPENAI = _client(
    source="openai 3.76.1, _base_client.py",
    values={**_SDK, "retries": 2},
    longest_retry_after=120,
    gives_up_on_longer=True,
    retries_streams=False,
)
_ANTHROPIC = replace(
    _OPENAI, source="anthropic 2.25.0, _base_client.py", longest_retry_after=inf, gives_up_on_longer=False
)
_ANTHROPIC_CLASSES = (
    "Anthropic AnthropicBedrock AnthropicVertex AnthropicFoundry "
    "AsyncAnthropic AsyncAnthropicBedrock AsyncAnthropicVertex AsyncAnthropicFoundry"
)
_COMPLETIONS = "completion acompletion text_completion atext_completion responses aresponses"
_BEDROCK_USES = (
    "converse converse_stream invoke_model invoke_model_with_response_stream invoke_agent invoke_agent_runtime "
    "retrieve_and_generate invoke_endpoint invoke_endpoint_with_response_stream"
)
_OF_BOTOCORE = {
    "timeout": "config/read_timeout",
    "attempts": "config/retries/total_max_attempts",
    "retries": "config/retries/max_attempts",
}
_GEMINI_USES = "generate_content generate_content_stream send_message send_message_stream"
_AIOHTTP = _request(
    libraries="aiohttp",
    made=r"aiohttp((\.client)?\.ClientSession\(\))?",
    used=_any_of(_VERBS),
    words=f"ClientSession {_VERBS}",
    arguments={"timeout": "timeout"},
    line="timeout=ClientTimeout(total={})",
    none_is_default_when_made=True,
)

CLIENTS = {
    "openai": replace(
        _OPENAI,
        note="Obeys `Retry-After` up to 120 s, and gives up on a longer one. A stream that has begun is not retried.",
        was_run=True,
        in_code=(
            _sdk(
                "openai", "OpenAI AsyncOpenAI AzureOpenAI AsyncAzureOpenAI Client AsyncClient", "completions|responses"
            ),
            _model(
                libraries="openai",
                made="openai",
                used=r"\.(Chat)?Completion\.a?create",
                words="create acreate",
                arguments={"timeout": "request_timeout"},
                values={"retries": 0},
                none_is_default=True,
            ),
        ),
    ),
    "anthropic": replace(
        _ANTHROPIC,
        note=(
            "As `openai`, but obeys any `Retry-After`. If you set no timeout, a begun stream may be silent for only "
            "300 s."
        ),
        was_run=True,
        in_code=(_sdk("anthropic", f"{_ANTHROPIC_CLASSES} Client", "messages|completions"),),
    ),
    "langchain-openai": replace(
        _OPENAI,
        source="langchain-openai 1.8.11, ChatOpenAI",
        note="`ChatOpenAI` switches the SDK's timeout off.",
        was_run=True,
        values=_UNDER_LANGCHAIN,
        in_code=(
            _in_langchain(
                "langchain_openai langchain_deepseek",
                "ChatOpenAI AzureChatOpenAI BaseChatOpenAI ChatDeepSeek",
                {**_OF_AN_SDK, "timeout": "timeout request_timeout"},
            ),
        ),
    ),
    "langchain-anthropic": replace(
        _ANTHROPIC,
        source="langchain-anthropic 1.9.3, ChatAnthropic",
        note="So does `ChatAnthropic`.",
        was_run=True,
        values=_UNDER_LANGCHAIN,
        in_code=(
            _in_langchain(
                "langchain_anthropic", "ChatAnthropic", {**_OF_AN_SDK, "timeout": "timeout default_request_timeout"}
            ),
        ),
    ),
    "langchain-google": _client(
        source="langchain-google-genai 4.6.0, ChatGoogleGenerativeAI",
        note="The `max_retries` of `ChatGoogleGenerativeAI` counts attempts.",
        was_run=True,
        values={**_NO_LIMIT, "attempts": 6, **backoff(1.0, 60.0)},
        pause_extra=1,
        special={("attempts", "0"): 1},
        in_code=(
            _in_langchain(
                "langchain_google_genai",
                "ChatGoogleGenerativeAI",
                {"timeout": "timeout request_timeout", "attempts": "max_retries retries"},
            ),
        ),
    ),
    "litellm": _client(
        source="litellm 1.114.2, completion() on the OpenAI route",
        note="For `completion()` on the OpenAI route, n `retries` make 2n + 1 requests. Other providers may get fewer.",
        was_run=True,
        values={**_SDK, "attempts": 3},
        retry_layers=2,
        longest_retry_after=120,
        retries_streams=False,
        in_code=(
            _model(
                libraries="litellm",
                made=r"litellm(\.main)?",
                used=_any_of(_COMPLETIONS),
                words=_COMPLETIONS,
                arguments={
                    "timeout": "timeout request_timeout .request_timeout",
                    "retries": "num_retries .num_retries",
                },
                none_is_default=True,
            ),
        ),
    ),
    "litellm-router": _client(
        source="litellm 1.115.1, Router",
        note="It also pauses after its last attempt. Its fallbacks are not counted.",
        was_run=True,
        values={**_SDK, "timeout": 6000.0, "retries": 2, **backoff(0.5, 8.0)},
        pause_extra=0.75,
        pauses_at_the_end=True,
        special={("timeout", "0"): 6000.0},
        longest_retry_after=60,
        retries_streams=False,
        in_code=(
            _model(
                libraries="litellm",
                made=rf"litellm{_ANY_MODULE}\.Router\(\)",
                used=_any_of(_COMPLETIONS),
                words=f"Router {_COMPLETIONS}",
                arguments={
                    "timeout": "model_list/*/litellm_params/timeout timeout .request_timeout",
                    "retries": "num_retries",
                },
                none_is_default=True,
            ),
        ),
    ),
    "google-genai": _client(
        source="google-genai 3.12.0, _api_client.py",
        note="With `retry_options`, 5 attempts.",
        was_run=True,
        values={**_NO_LIMIT, **backoff(1.0, 60.0)},
        pause_extra=1,
        unit="ms",
        special={**ZERO_IS_OFF, ("attempts", "0"): 1},
        in_code=(
            _model(
                libraries="google",
                made=rf"google\.genai{_ANY_MODULE}\.Client\(\)",
                used=rf"[\w.()]*{_any_of(_GEMINI_USES)}",
                words=f"Client {_GEMINI_USES}",
                arguments={
                    "timeout": "config/http_options/timeout http_options/timeout",
                    "attempts": "http_options/retry_options/attempts=5",
                },
                line='http_options={{"timeout": {}}}',
                unit_s=0.001,
            ),
        ),
    ),
    "boto3": _client(
        source="botocore 1.45.11, config.py and retries/standard.py",
        note="Also `ChatBedrock`. 5 attempts below botocore 1.44. `max_attempts` in a `Config` counts retries.",
        was_run=True,
        values={"kind": "idle", "timeout": 60.0, "attempts": 3, **backoff(1.0, 20.0, jitter=1.0)},
        before=("boto(?:3|core)", (1, 44), {"attempts": 5}),
        retries_streams=False,
        in_code=(
            _model(
                libraries="boto3 aioboto3 botocore aiobotocore",
                made=r"(aio)?boto(3|core)[\w.()]*?\.(create_)?client\(\)",
                used=_any_of(_BEDROCK_USES),
                words=f"client create_client {_BEDROCK_USES}",
                arguments=_OF_BOTOCORE,
                line="config=Config(read_timeout={})",
            ),
            _in_langchain(
                "langchain_aws",
                "ChatBedrock ChatBedrockConverse BedrockChat BedrockLLM",
                {
                    "timeout": "client/config/read_timeout timeout config/read_timeout",
                    "attempts": "client/config/retries/total_max_attempts config/retries/total_max_attempts",
                    "retries": "client/config/retries/max_attempts max_retries config/retries/max_attempts",
                },
                line="config=Config(read_timeout={})",
            ),
        ),
    ),
    "ollama": _client(
        source="ollama 0.6.5, _client.py",
        note="Also `ChatOllama`, which takes its timeout only in `client_kwargs`.",
        was_run=True,
        values=_NO_LIMIT,
        in_code=(
            _model(
                libraries="ollama",
                made=r"ollama(\.(Async)?Client\(\))?",
                used=r"\.(chat|generate)",
                words="Client AsyncClient chat generate",
                arguments={"timeout": "timeout"},
            ),
            _in_langchain(
                "langchain_ollama",
                "ChatOllama OllamaLLM",
                {"timeout": "client_kwargs/timeout"},
                line='client_kwargs={{"timeout": {}}}',
            ),
        ),
    ),
    "httpx": _client(
        source="httpx 0.29.0, _config.py",
        was_run=True,
        values={"kind": "idle", "timeout": 5.0},
        in_code=(
            _request(
                libraries="httpx",
                made=r"httpx(\.(Async)?Client\(\))?",
                used=_any_of(f"{_VERBS} stream build_request"),
                words=f"Client AsyncClient {_VERBS} stream build_request",
                arguments={"timeout": "timeout"},
            ),
        ),
    ),
    "requests": _client(
        source="requests 2.34.2, adapters.py, and urllib3 2.8.1, util/retry.py",
        note="Also `urlopen`. A `Retry` repeats a POST only if `allowed_methods` says so.",
        was_run=True,
        values={**_NO_LIMIT, "backoff.max": 120.0},
        longest_retry_after=inf,
        in_code=(
            _request(
                libraries="requests urllib3",
                made=r"requests((\.sessions)?\.[Ss]ession\(\))?",
                used=_any_of(_VERBS),
                words=_VERBS,
                arguments={
                    "timeout": "timeout",
                    "retries": ".mount/adapter@1/max_retries",
                    "backoff.first": ".mount/adapter@1/max_retries/=Retry/backoff_factor",
                },
                repeats_a_post_if="mount/adapter@1/max_retries/=Retry/allowed_methods",
            ),
            _request(
                libraries="urllib",
                made=r"urllib\.request",
                used=r"\.urlopen",
                words="urlopen",
                arguments={"timeout": "timeout@2"},
                ending="urlopen",
            ),
        ),
    ),
    "aiohttp": _client(
        source="aiohttp 3.14.5, client.py",
        note="`sock_read` is an idle timer inside it.",
        was_run=True,
        values={"timeout": 300.0},
        special=ZERO_IS_OFF,
        in_code=(
            _AIOHTTP,
            replace(
                _AIOHTTP,
                arguments={"timeout": "timeout/=ClientTimeout/sock_read"},
                values={"kind": "idle"},
                only_if_written=True,
                ending="sock_read",
            ),
        ),
    ),
    "mcp": _client(
        source="MCP TypeScript SDK 2.0.0, protocol.ts",
        note="The TypeScript SDK. The Python one has no default, and counts seconds.",
        values={"timeout": 60.0},
        unit="ms",
    ),
    "claude-code": _client(
        source="Claude Code 2.1.358, measured on a silent stream",
        values={"kind": "idle", "timeout": 300.0, "retries": 10, **backoff(0.6, 36.0)},
        unit="ms",
        longest_retry_after=inf,
    ),
    "codex": _client(
        source="Codex 0.177.3, measured: stream_idle_timeout_ms and stream_max_retries",
        note="`stream_max_retries`. `request_max_retries` multiplies it, as a timer inside.",
        values={"kind": "idle", "timeout": 300.0, "retries": 5, **backoff(0.2, None)},
        unit="ms",
        longest_retry_after=inf,
    ),
    "approval": _client(
        source="a wait for a human; no product",
        note="A wait for a human. Check-ins, from logs or `workload.checkins`, give its `takes`.",
        waits_for_a_human=True,
    ),
}

# Clients with no preset. Their defaults are not known, so a limit that is not written is unknown.
_other = partial(
    _model, values={"kind": "idle"}, arguments={"timeout": "timeout request_timeout model_settings/timeout"}
)
_CHAT_MODELS = (
    "init_chat_model ChatGroq ChatMistralAI ChatVertexAI ChatLiteLLM ChatCohere ChatFireworks ChatTogether ChatXAI "
    "ChatNVIDIA ChatHuggingFace ChatTongyi ChatOpenRouter"
)
_RUNS = "run run_sync run_stream run_streamed iter kickoff kickoff_async"
_ASKS = "chat achat complete acomplete stream_chat astream_chat create generate_content generate_content_async"
OTHER_CLIENTS = (
    _request(
        libraries="",  # Only the shape of its call shows it.
        made=r"http\.Client\(\)",
        used=_any_of(_VERBS),
        words="",
        arguments={"timeout": "timeout"},
        values={"kind": "idle"},
    ),
    replace(
        _in_langchain("langchain_groq", _CHAT_MODELS, {**_OF_AN_SDK, "timeout": "timeout request_timeout"}),
        values={"kind": "idle"},
    ),
    _other(
        libraries="pydantic_ai agents crewai smolagents",
        made=rf"(pydantic_ai|agents|crewai|smolagents){_ANY_MODULE}\.(\w*Agent\(\)|Runner|Crew\(\))",
        used=_any_of(_RUNS),
        words=_RUNS,
    ),
    _other(
        libraries="llama_index groq mistralai cohere together vertexai google",
        made=rf"(llama_index\.llms|groq|mistralai|cohere|together|vertexai|google\.generativeai){_ANY_MODULE}\.[A-Z]\w*\(\)",
        used=rf"(\.chat|\.completions)*{_any_of(_ASKS)}",
        words=f"{_ASKS} Ollama OpenAI OpenAILike GenerativeModel",
    ),
)
