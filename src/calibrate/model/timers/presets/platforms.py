"""Servers, proxies, and the platforms that run and stop a process."""

from dataclasses import replace
from functools import partial

from calibrate.model.durations import HOUR, MINUTE
from calibrate.model.timers import fields
from calibrate.model.timers.presets.preset import ZERO_IS_OFF, Preset, backoff

_KUBERNETES = "kubernetes/api 10b39a3"
_AWS = "API model in botocore 1.45.8"
_IDLE_MINUTE = {"kind": "idle", "timeout": 60.0}
_proxy = partial(Preset, is_a_proxy=True, step=1)
_drain = partial(Preset, step=1)
_REST_API = _proxy(
    source=f"the API Gateway {_AWS}, a REST API",
    values={"timeout": 29.0},
    unit="ms",
    shortest=0.05,
    longest=15 * MINUTE,
    longest_advised=29,
    way_out="Answer at once and queue the work. Only a Regional or private REST API can be given more than 29 s.",
)
_ECS = Preset(source=f"the ECS {_AWS}, stopTimeout", values={"kind": "grace", "timeout": 30.0}, step=1)
_SYSTEMD = "systemd 252, systemd.service(5)"

PLATFORMS = {
    "gunicorn": Preset(
        source="gunicorn 27.0.1, a sync worker",
        note="A sync worker. 0 is off.",
        values={"timeout": 30.0},
        step=1,
        special=ZERO_IS_OFF,
    ),
    "gunicorn-drain": _drain(
        source="gunicorn 27.0.1, graceful_timeout",
        note="`graceful_timeout`.",
        values={"kind": "grace", "timeout": 30.0},
    ),
    "uvicorn-drain": _drain(
        source="uvicorn 0.58.0, timeout_graceful_shutdown",
        note="`timeout_graceful_shutdown`.",
        values={"kind": "grace"},
    ),
    "nginx": _proxy(
        source="nginx.org 3924a7f, proxy_read_timeout", note="`proxy_read_timeout`.", was_run=True, values=_IDLE_MINUTE
    ),
    "ingress-nginx": _proxy(
        source="kubernetes/ingress-nginx dbb11b9, proxy-read-timeout",
        note="`proxy-read-timeout`, in whole seconds. A value with a unit gives the default.",
        values=_IDLE_MINUTE,
    ),
    "gateway-api": _proxy(
        source="gateway-api 4564255, an HTTPRoute's timeouts",
        note="A route's timeout. Its default depends on the implementation, so in a repository it is unknown.",
        special=ZERO_IS_OFF,
    ),
    "istio": _proxy(
        source="istio/api b8f8791, a VirtualService; by default it repeats only what never reached the service",
        note="A route's timeout.",
        special=ZERO_IS_OFF,
    ),
    "alb": _proxy(source=f"the ELBv2 {_AWS}", values=_IDLE_MINUTE, shortest=1, longest=4000),
    "api-gateway": replace(
        _REST_API, note="Only a Regional or private REST API takes over 29 s, so more is never advised."
    ),
    "http-api": replace(
        _REST_API,
        source=f"the API Gateway {_AWS}, an HTTP API",
        note="API Gateway's HTTP API.",
        values={"timeout": 30.0},
        longest=30,
        longest_advised=30,
    ),
    "lambda": Preset(
        source="the Lambda API model in botocore 1.45.11",
        note="The default of serverless.yml is 6 s.",
        values={"timeout": 3.0},
        step=1,
        shortest=1,
        longest=1800,
    ),
    "ecs": replace(_ECS, note="`stopTimeout`."),
    "ecs-fargate": replace(_ECS, longest=120),
    "cloud-run": _proxy(source="the manual of Cloud Run, request timeout", values={"timeout": 300.0}, longest=HOUR),
    "cloud-run-job": Preset(
        source="google-cloud-run 0.16.3, task_template.py",
        values={"timeout": 600.0, "retries": 3},
        step=1,
        longest=168 * HOUR,
    ),
    "github-actions": Preset(
        source="github/docs 0322d9c, timeout-minutes on a hosted runner",
        note="For a runner of your own, use no preset and give the `unit`.",
        values={"timeout": 6 * HOUR},
        unit="m",
        step=MINUTE,
        longest=6 * HOUR,
        way_out="Split the work into several jobs.",
    ),
    "kubernetes-grace": Preset(
        source=f"{_KUBERNETES}, core/v1",
        note="`terminationGracePeriodSeconds` (30 s), less the sleeps in `preStop`.",
        values={"kind": "grace"},
        step=1,
        reads=fields.pod_grace,
    ),
    "kubernetes-liveness": Preset(
        source=f"{_KUBERNETES}, core/v1",
        note=(
            "`failureThreshold` times the longer of the probe's period and timeout, plus the shorter (31 s). The "
            "period is its heartbeat."
        ),
        values={"kind": "idle"},
        reads=fields.liveness,
    ),
    "kubernetes-job": Preset(
        source=f"{_KUBERNETES}, batch/v1",
        note=(
            "`backoffLimitPerIndex` or `backoffLimit` (6 retries), and the shorter `activeDeadlineSeconds`: the "
            "Job's, over all attempts, or the pod's."
        ),
        values=backoff(10.0, 600.0),
        step=1,
        reads=fields.job,
    ),
    "compose-grace": Preset(
        source="moby 1.10.0, docker stop",
        note="`stop_grace_period` (10 s).",
        values={"kind": "grace"},
        step=1,
        reads=fields.service_grace,
    ),
    "systemd": Preset(
        source=f"{_SYSTEMD}, TimeoutStopSec",
        note="`TimeoutStopSec`. 0 is off.",
        values={"kind": "grace", "timeout": 90.0},
        step=1,
        special=ZERO_IS_OFF,
    ),
    "systemd-run": Preset(source=f"{_SYSTEMD}, RuntimeMaxSec", note="`RuntimeMaxSec`.", step=1),
    "supervisord": _drain(
        source="supervisor 4.3.0, stopwaitsecs", note="`stopwaitsecs`.", values={"kind": "grace", "timeout": 10.0}
    ),
}
