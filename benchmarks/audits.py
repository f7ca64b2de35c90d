"""What each real library does on each standard fault, as it comes. It takes 11 minutes, on the real clock."""

import logging
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import tenacity
from pytest_calibrate.fleet.audit import ROWS, Row, audit
from urllib3 import Retry

from benchmarks.common import publish, table
from benchmarks.real_clock import Observed, observe
from calibrate.model.durations import spoken
from calibrate.text import counted
from tests.conformance import libraries
from tests.conformance.libraries import CLIENTS, SDKS, URL, Job

OF_STREAMS = ("stream_stalls", "stream_cut")
PACKAGES = {"langchain-google": "langchain-google-genai", "litellm-router": "litellm"}
WATCH_S = 660.0  # Longer than the 600 s of the SDKs.


class Surprise(NamedTuple):
    title: str
    make: Callable[[str], Job]
    row: str


def under_tenacity(url: str) -> Job:
    return tenacity.retry(stop=tenacity.stop_after_attempt(4))(libraries.with_openai(url, timeout=30))


SURPRISES = [
    *(Surprise(name, partial(SDKS[name], streamed=True), "stream_cut") for name in SDKS),
    Surprise("anthropic", partial(libraries.with_anthropic, streamed=True), "stream_stalls"),
    Surprise("openai, `timeout=30`", partial(libraries.with_openai, timeout=30), "keep_alives"),
    Surprise("litellm, `timeout=30`", partial(libraries.with_litellm, timeout=30), "keep_alives"),
    Surprise("boto3", libraries.with_boto3, "keep_alives"),
    Surprise("aiohttp", libraries.with_aiohttp, "keep_alives"),
    Surprise("aiohttp", libraries.with_aiohttp, "hang"),
    *(Surprise(name, SDKS[name], "hang") for name in ("langchain-openai", "langchain-anthropic", "google-genai")),
    Surprise("openai, `timeout=30`", partial(libraries.with_openai, timeout=30), "hang"),
    Surprise("the same, in 4 attempts of tenacity", under_tenacity, "hang"),
    Surprise("boto3", libraries.with_boto3, "slow"),
    Surprise("httpx", libraries.with_httpx, "slow"),
    Surprise("litellm, `num_retries=3`", partial(libraries.with_litellm, num_retries=3), "outage"),
    Surprise("litellm-router", libraries.with_litellm_router, "outage"),
    Surprise(
        "requests, `Retry(3, status_forcelist=[503])`",
        partial(libraries.with_requests, retries=Retry(3, status_forcelist=[503])),
        "outage",
    ),
    Surprise("google-genai, `retry_options={}`", partial(libraries.with_google_genai, retry_options={}), "rate_limit"),
    Surprise("langchain-google", libraries.with_langchain_google, "rate_limit"),
    Surprise("boto3", libraries.with_boto3, "rate_limit"),
]


def rows_of(name: str) -> dict[str, Row]:
    rows = audit(CLIENTS[name](URL)).rows
    if name in SDKS:
        streamed = audit(SDKS[name](URL, streamed=True)).rows
        rows |= {row: streamed[row] for row in OF_STREAMS}
    return rows


def cell_of(name: str, row: Row) -> str:
    if not row["applies"]:
        return "-"
    if name in ("blip", "slow", "rate_limit", "stream_cut", "cancel"):
        text = "yes" if row["ok"] else "no"
    elif name == "outage":
        text = str(row["requests"])
    else:
        text = "never" if row["what"].startswith("has not ended") else spoken(round(row["seconds"]))
    return text if row["ok"] else f"**{text}**"


def table_of(audits: dict[str, dict[str, Row]], names: tuple[str, ...]) -> str:
    lines = [
        [f"{library} {version(PACKAGES.get(library, library))}", *(cell_of(name, rows[name]) for name in names)]
        for library, rows in audits.items()
    ]
    return table(("Library", *(f"`{name}`" for name in names)), lines)


def on_the_real_clock(surprise: Surprise, seen: Observed) -> str:
    after = f"after {spoken(round(seen.seconds, 1))} and {counted(len(seen.arrivals), 'request')}"
    if surprise.row == "rate_limit":
        return f"asks again after {spoken(round(seen.arrivals[1] - seen.arrivals[0], 1))}"
    if seen.ending == "waits":
        return f"has not ended {after}"
    if seen.ending == "returns":
        return "returns the half" if surprise.row == "stream_cut" else f"returns {after}"
    return f"fails with {seen.ending} {after}"


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    audits = {name: rows_of(name) for name in CLIENTS}
    simulated: list[Any] = [audit(each.make(URL)).rows[each.row]["what"] for each in SURPRISES]
    with ThreadPoolExecutor(len(SURPRISES)) as pool:
        real = list(pool.map(lambda each: observe(each.make, each.row, WATCH_S), SURPRISES))
    pairs = zip(SURPRISES, simulated, real, strict=True)
    publish(
        "audits",
        "What real libraries do on each fault",
        "[`fleet_audit`](../docs/your-code.md#fleet_audit) of one call, with each library's defaults and the audit's. "
        "The two rows about streams are of a streamed call. Bold is a row that fails, and a dash one that does not "
        "apply.",
        "## When it gives up",
        '"Never" means that it still waited after 6 h, or after 15 min of keep-alives.',
        table_of(audits, ROWS[:4]),
        "## Whether it copes",
        "`outage` has the number of requests.",
        table_of(audits, ROWS[4:]),
        "## On the real clock",
        "The rows that surprise, and some common settings, each run once against a real server on loopback. That "
        f"server shares only the wire formats with the simulation. It was watched for {spoken(WATCH_S)}, with all "
        "cases side by side. Pauses have jitter, so times differ by a few seconds.",
        table(
            ("Library", "Row", "The audit", "The real clock"),
            [[each.title, f"`{each.row}`", what, on_the_real_clock(each, seen)] for each, what, seen in pairs],
        ),
    )


if __name__ == "__main__":
    main()
