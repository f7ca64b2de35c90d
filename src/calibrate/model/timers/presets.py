"""The timers of other people's products. Each has the version and the source from which its facts were read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

UNLIMITED = "unlimited"


@dataclass(frozen=True, kw_only=True)
class Preset:
    """`values` are the product's defaults, by the keys of a timer. The other fields are its quirks."""

    source: str
    values: Mapping[str, Any] = field(default_factory=dict)
    unit: str = "s"  # Of a bare number in a variable.
    is_client: bool = False  # It wraps one request, and never a whole job.
    in_manifest: bool = False  # Its values are fields of the container.
    zero_is_endless: bool = False  # A timeout of 0 is off, and 0 or -1 attempts are unlimited.
    retry_layers: int = 1  # So many loops, one inside the other, each add `retries` attempts.
    longest_retry_after: float = 0  # It waits as the server asks, up to this long.
    gives_up_on_longer: bool = False  # Or else it falls back on its own pause.
    retries_streams: bool = True  # Whether it repeats an attempt that has begun to answer.


def _backoff(first: float, most: float | None, jitter: float = 0.0) -> dict[str, Any]:
    return {"backoff.first": first, "backoff.max": most, "backoff.jitter": jitter}


_SDK = {"kind": "idle", "timeout": 600.0, **_backoff(0.5, 8.0, jitter=0.25)}
_KUBERNETES = "kubernetes/api 10b39a3"

PRESETS = {
    "openai": Preset(
        source="openai 3.76.1, _base_client.py",
        values={**_SDK, "retries": 2},
        is_client=True,
        longest_retry_after=120,
        gives_up_on_longer=True,
        retries_streams=False,
    ),
    "anthropic": Preset(
        source="anthropic 2.25.0, _base_client.py",
        values={**_SDK, "retries": 2},
        is_client=True,
        longest_retry_after=inf,
        retries_streams=False,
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
        zero_is_endless=True,
    ),
    "sqs": Preset(
        source="the SQS API model in botocore 1.45.8, with no redrive policy",
        values={"kind": "lease", "timeout": 30.0, "attempts": UNLIMITED},
    ),
    "celery": Preset(
        source="kombu 5.7.0, the visibility timeout on Redis, with task_acks_late",
        values={"kind": "lease", "timeout": 3600.0, "attempts": UNLIMITED},
    ),
    "temporal": Preset(
        source="temporalio/api f53963d, an activity's start_to_close_timeout",
        values={"attempts": UNLIMITED, **_backoff(1.0, 100.0)},
        zero_is_endless=True,
    ),
    "nginx": Preset(source="nginx.org 3924a7f, proxy_read_timeout", values={"kind": "idle", "timeout": 60.0}),
    "alb": Preset(source="the ELBv2 API model in botocore 1.45.8", values={"kind": "idle", "timeout": 60.0}),
    "gunicorn": Preset(source="gunicorn 27.0.1, a sync worker", values={"timeout": 30.0}, zero_is_endless=True),
    "github-actions": Preset(source="github/docs 0322d9c, timeout-minutes", values={"timeout": 21600.0}, unit="m"),
    "kubernetes-grace": Preset(source=f"{_KUBERNETES}, core/v1", values={"kind": "grace"}, in_manifest=True),
    "kubernetes-liveness": Preset(source=f"{_KUBERNETES}, core/v1", values={"kind": "idle"}, in_manifest=True),
    "kubernetes-job": Preset(source=f"{_KUBERNETES}, batch/v1", values=_backoff(10.0, 600.0), in_manifest=True),
    "compose-grace": Preset(source="moby 1.10.0, docker stop", values={"kind": "grace"}, in_manifest=True),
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
    "approval": Preset(source="a wait for a human; no product", is_client=True),
}
NO_PRESET = Preset(source="", longest_retry_after=inf)
