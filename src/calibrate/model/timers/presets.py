"""The timers of other people's products. Each has the version and the source from which its facts were read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from calibrate.model.durations import HOUR, MINUTE, SHORTEST_S
from calibrate.model.timers import fields

UNLIMITED = "unlimited"


@dataclass(frozen=True, kw_only=True)
class Preset:
    """`values` are the product's defaults, by the keys of a timer. The other fields are its quirks."""

    source: str
    values: Mapping[str, Any] = field(default_factory=dict)
    unit: str = "s"  # Of a bare number in a variable.
    step: float = 0  # Its timeout is a whole number of so many seconds.
    longest: float = inf  # The longest timeout that it takes.
    way_out: str = ""  # What to do where that is too short, if not what its kind says.
    special: Mapping[tuple[str, str], Any] = field(default_factory=dict)  # What it takes a key's number to mean.
    reads: Callable[[fields.Fields], Iterator[fields.Reading]] | None = None  # Its values from a container's fields.
    is_client: bool = False  # It wraps one request, and never a whole job.
    waits_for_a_human: bool = False
    retry_layers: int = 1  # So many loops, one inside the other, each add `retries` attempts.
    pause_growth: float | None = None  # Unless set, its longest pause is so many times its first.
    longest_retry_after: float = 0  # It waits as the server asks, up to this long.
    gives_up_on_longer: bool = False  # Or else it falls back on its own pause.
    retries_streams: bool = True  # Whether it repeats an attempt that has begun to answer.
    prefetch: int = 0  # Jobs that each worker holds beside its own. Their leases run while they wait.
    retries_failures: bool = True  # Whether a job that failed is handed out again.


def _backoff(first: float, most: float | None, jitter: float = 0.0) -> dict[str, Any]:
    return {"backoff.first": first, "backoff.max": most, "backoff.jitter": jitter}


_SDK = {"kind": "idle", "timeout": 600.0, **_backoff(0.5, 8.0, jitter=0.25)}
_KUBERNETES = "kubernetes/api 10b39a3"

_NO_ATTEMPTS_MEANS_UNLIMITED = {("attempts", "0"): UNLIMITED}
_OPENAI = Preset(
    source="openai 3.76.1, _base_client.py",
    values={**_SDK, "retries": 2},
    is_client=True,
    longest_retry_after=120,
    gives_up_on_longer=True,
    retries_streams=False,
)
_ANTHROPIC = replace(
    _OPENAI, source="anthropic 2.25.0, _base_client.py", longest_retry_after=inf, gives_up_on_longer=False
)
_UNDER_LANGCHAIN = {**_SDK, "retries": 2, "timeout": None}  # It passes timeout=None, which removes the SDK's.

PRESETS = {
    "openai": _OPENAI,
    "anthropic": _ANTHROPIC,
    "langchain-openai": replace(_OPENAI, source="langchain-openai 1.8.11, ChatOpenAI", values=_UNDER_LANGCHAIN),
    "langchain-anthropic": replace(
        _ANTHROPIC, source="langchain-anthropic 1.9.3, ChatAnthropic", values=_UNDER_LANGCHAIN
    ),
    "litellm": Preset(
        source="litellm 1.114.2, completion() on the OpenAI route",
        values={**_SDK, "attempts": 3},
        is_client=True,
        retry_layers=2,
        longest_retry_after=120,
        retries_streams=False,
    ),
    "httpx": Preset(source="httpx 0.29.0, _config.py", values={"kind": "idle", "timeout": 5.0}, is_client=True),
    "tenacity": Preset(source="tenacity 9.2.1, a bare @retry", values={"attempts": UNLIMITED}, is_client=True),
    "mcp": Preset(source="MCP TypeScript SDK 2.0.0, protocol.ts", values={"timeout": 60.0}, unit="ms", is_client=True),
    "jetstream": Preset(
        source="nats-server 2.15.0-dev, consumer.go",
        values={"kind": "lease", "timeout": 30.0, "attempts": UNLIMITED},
        special={**_NO_ATTEMPTS_MEANS_UNLIMITED, ("attempts", "-1"): UNLIMITED, ("timeout", "0"): 30.0},
    ),
    "sqs": Preset(
        source="the SQS API model in botocore 1.45.8, with no redrive policy",
        values={"kind": "lease", "timeout": 30.0, "attempts": UNLIMITED},
        step=1,
        longest=12 * HOUR,
        way_out="Split the job, as no heartbeat extends a message past 12 hours.",
        special={("timeout", "0"): SHORTEST_S},
    ),
    "celery": Preset(
        source="celery and kombu 5.7.0, the visibility timeout on Redis, with task_acks_late",
        values={"kind": "lease", "timeout": 3600.0, "attempts": UNLIMITED},
        retries_failures=False,
        prefetch=3,
    ),
    "temporal": Preset(
        source="temporalio/api f53963d, an activity's start_to_close_timeout",
        values={"attempts": UNLIMITED, "backoff.first": 1.0},
        special={**_NO_ATTEMPTS_MEANS_UNLIMITED, ("timeout", "0"): None},
        pause_growth=100,
    ),
    "nginx": Preset(source="nginx.org 3924a7f, proxy_read_timeout", values={"kind": "idle", "timeout": 60.0}, step=1),
    "alb": Preset(
        source="the ELBv2 API model in botocore 1.45.8", values={"kind": "idle", "timeout": 60.0}, step=1, longest=4000
    ),
    "gunicorn": Preset(
        source="gunicorn 27.0.1, a sync worker", values={"timeout": 30.0}, step=1, special={("timeout", "0"): None}
    ),
    "github-actions": Preset(
        source="github/docs 0322d9c, timeout-minutes on a hosted runner",
        values={"timeout": 6 * HOUR},
        unit="m",
        step=MINUTE,
        longest=6 * HOUR,
        way_out="Split the work into several jobs.",
    ),
    "kubernetes-grace": Preset(
        source=f"{_KUBERNETES}, core/v1", values={"kind": "grace"}, step=1, reads=fields.pod_grace
    ),
    "kubernetes-liveness": Preset(source=f"{_KUBERNETES}, core/v1", values={"kind": "idle"}, reads=fields.liveness),
    "kubernetes-job": Preset(source=f"{_KUBERNETES}, batch/v1", values=_backoff(10.0, 600.0), step=1, reads=fields.job),
    "compose-grace": Preset(
        source="moby 1.10.0, docker stop", values={"kind": "grace"}, step=1, reads=fields.service_grace
    ),
    "claude-code": Preset(
        source="Claude Code 2.1.358, measured on a silent stream",
        values={"kind": "idle", "timeout": 300.0, "retries": 10, **_backoff(0.6, 36.0)},
        unit="ms",
        is_client=True,
        longest_retry_after=inf,
    ),
    "codex": Preset(
        source="Codex 0.177.3, measured: stream_idle_timeout_ms and stream_max_retries",
        values={"kind": "idle", "timeout": 300.0, "retries": 5, **_backoff(0.2, None)},
        unit="ms",
        is_client=True,
        longest_retry_after=inf,
    ),
    "approval": Preset(source="a wait for a human; no product", is_client=True, waits_for_a_human=True),
}
NO_PRESET = Preset(source="", longest_retry_after=inf)
