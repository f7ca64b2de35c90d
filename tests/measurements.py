"""Synthetic measurements, written as each product writes its own."""

import json
from datetime import UTC, datetime, timedelta
from math import inf

import numpy as np
from prometheus_client import CollectorRegistry, Histogram, generate_latest

VLLM_BUCKETS = (0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920, 7680)
VLLM = "vllm:e2e_request_latency_seconds"
START = datetime(2026, 3, 2, 9, tzinfo=UTC)
LOCUST_SHARES = (50, 66, 75, 80, 90, 95, 98, 99, 99.9, 99.99, 100)
LOCUST_HEADER = (
    "Type,Name,Request Count,Failure Count,Median Response Time,Average Response Time,Min Response Time,"
    "Max Response Time,Average Content Size,Requests/s,Failures/s," + ",".join(f"{each}%" for each in LOCUST_SHARES)
)


def times(median_s, count=2000, spread=0.5, seed=0):
    return (median_s * np.random.default_rng(seed).lognormal(0, spread, count)).round(3).tolist()


def registry_of(name, buckets, *observed):
    """Each of `observed` is some labels and their times."""
    registry = CollectorRegistry()
    histogram = Histogram(name, "Latency", list(observed[0][0]), buckets=buckets, registry=registry)
    for labels, seconds in observed:
        for each in seconds:
            histogram.labels(**labels).observe(each)
    return registry


def dump(name, buckets, *observed):
    return generate_latest(registry_of(name, buckets, *observed)).decode()


def vllm(**by_model):
    return dump(VLLM, VLLM_BUCKETS, *(({"engine": "0", "model_name": name}, each) for name, each in by_model.items()))


def query(seconds, labels, scale=1.0, buckets=VLLM_BUCKETS):
    result = [
        {
            "metric": {**labels, "le": "+Inf" if edge == inf else str(edge)},
            "value": [START.timestamp(), str(scale * sum(each <= edge for each in seconds))],
        }
        for edge in (*buckets, inf)
    ]
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}})


def _requests(seconds, limit_s):
    """When each began, its status and its time, behind a proxy with this limit."""
    for number, each in enumerate(seconds):
        yield START + timedelta(minutes=number), *((200, each) if each < limit_s else (504, limit_s + 0.001))


def nginx(seconds, path="/chat", limit_s=inf, ending="{:.3f}", timed_out=504):
    return "".join(
        f'192.0.2.7 - - [{began:%d/%b/%Y:%H:%M:%S} +0000] "POST {path} HTTP/1.1" '
        f'{200 if status == 200 else timed_out} 512 "-" "python-httpx/0.28.1" {ending.format(took)}\n'
        for began, status, took in _requests(seconds, limit_s)
    )


def ingress(seconds, upstream, path="/chat", limit_s=inf):
    ending = f"310 {{0:.3f}} [{upstream}] [] 10.0.0.9:8000 512 {{0:.3f}} 200 9b1f0c2e4d5a4b6c8d7e0f1a2b3c4d5e"
    return nginx(seconds, path, limit_s, ending)


def alb(seconds, limit_s=inf):
    def line(began, status, took):
        timed = f"0.001 {took:.3f} 0.000 200 200" if status == 200 else "-1 -1 -1 504 -"
        return (
            f"https {began + timedelta(seconds=took):%Y-%m-%dT%H:%M:%S.%f}Z app/web/0a1b2c 192.0.2.7:2817 10.0.0.9:80 "
            f'{timed} 34 366 "POST https://example.org:443/chat HTTP/1.1" "curl/8.5.0" ECDHE-RSA-AES128-GCM-SHA256 '
            'TLSv1.2 arn:aws:elasticloadbalancing:eu-west-1:000000000000:targetgroup/agents/0a1b2c "Root=1-0a-1b" '
            f'"example.org" "-" 0 {began:%Y-%m-%dT%H:%M:%S.%f}Z "forward" "-" "-" "10.0.0.9:80" "200" "-" "-"\n'
        )

    return "".join(line(*each) for each in _requests(seconds, limit_s))


def ollama(seconds, limit_s=inf):
    """Go writes a long time as 1m5s. A request whose client has left ends with a 500."""

    def lines(began, status, took):
        said = f"{took // 60:.0f}m{int(took % 60)}s" if took >= 60 else f"{took}s" if took >= 1 else f"{took * 1e3:g}ms"
        start = f"[GIN] {began:%Y/%m/%d - %H:%M:%S} |"
        return (
            f'time={began:%Y-%m-%dT%H:%M:%S}Z level=INFO source=server.go:590 msg="loaded"\n'
            f'{start} 200 |      41.375µs |       127.0.0.1 | HEAD     "/"\n'
            f'{start} {min(status, 500)} | {said:>13} |       127.0.0.1 | POST     "/api/chat"\n'
        )

    return "".join(lines(*each) for each in _requests(seconds, limit_s))


def _quantile(seconds, percent):
    return float(np.quantile(seconds, percent / 100, method="higher"))


def locust(seconds, name="/chat", failures=0):
    def rounded(percent):
        ms = 1000 * _quantile(seconds, percent)
        return int(round(ms, -sum(ms >= each for each in (100, 1000, 10_000))))

    figures = [
        len(seconds),
        failures,
        rounded(50),
        *(1000 * each(seconds) for each in (np.mean, min, max)),
        512,
        2.5,
        0,
    ]
    row = ",".join(map(str, [*figures, *map(rounded, LOCUST_SHARES)]))
    return f"{LOCUST_HEADER}\nPOST,{name},{row}\n,Aggregated,{row}\n"


def k6(seconds):
    shares = {"min": 0, "med": 50, "max": 100, "p(90)": 90, "p(95)": 95}
    duration = {"avg": 1000 * np.mean(seconds), **{key: 1000 * _quantile(seconds, at) for key, at in shares.items()}}
    metrics = {
        "http_req_duration": duration,
        "http_req_duration{expected_response:true}": duration,
        "http_req_failed": {"passes": 0, "fails": len(seconds), "value": 0},
        "http_reqs": {"count": len(seconds), "rate": 2.5},
    }
    return json.dumps({"root_group": {"name": "", "checks": {}}, "metrics": metrics}, indent=4)


def guidellm(*runs, model="llama"):
    def benchmark(seconds):
        shares = {"p001": 0.1, "p01": 1, "p05": 5, "p10": 10, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "p999": 99.9}
        percentiles = {key: _quantile(seconds, at) for key, at in shares.items()}
        latency = {"successful": {"max": max(seconds), "count": len(seconds), "percentiles": percentiles}}
        return {"config": {"backend": {"model": model}}, "metrics": {"request_latency": latency}}

    return json.dumps({"metadata": {"version": 1}, "benchmarks": list(map(benchmark, runs))})
