"""How a finding speaks of a timer that was found, and which places it gives."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from calibrate.discovery.found import Found
from calibrate.discovery.ways import Link, Map
from calibrate.model.durations import HOUR, plain_number, spoken
from calibrate.model.timers.tree import timer_of
from calibrate.rules.finding import SEVERITIES, Finding
from calibrate.sources.origin import one_per_line

_LONGEST_IN_SECONDS = 2 * HOUR
LIKELY = "The files do not prove that the work passes through it."
_PRODUCTS = {
    "": "the client",
    "alb": "the load balancer",
    "api-gateway": "API Gateway",
    "http-api": "API Gateway",
    "asyncio": "a deadline in the code",
    "future": "a deadline in the code",
    "celery": "Celery's broker",
    "celery-task": "Celery",
    "cloud-run": "Cloud Run",
    "cloud-run-job": "Cloud Run",
    "compose-grace": "Compose",
    "ecs": "ECS",
    "ecs-fargate": "ECS",
    "gateway-api": "the gateway",
    "gunicorn-drain": "gunicorn",
    "uvicorn-drain": "uvicorn",
    "ingress-nginx": "the ingress",
    "istio": "Istio",
    "jetstream": "JetStream",
    "kubernetes-grace": "Kubernetes",
    "kubernetes-job": "Kubernetes",
    "lambda": "Lambda",
    "sqs": "SQS",
    "rq": "RQ",
    "systemd-run": "systemd",
    "temporal": "Temporal",
    "tenacity": "tenacity",
    "backoff": "backoff",
}


def product_of(timer: Found) -> str:
    product = timer.limit.product
    is_declared = not product and timer.limit.names == (timer.name,)
    if is_declared:
        return timer.name
    if product in _PRODUCTS:
        return _PRODUCTS[product]
    if timer.timer.quirks.is_client:
        return f"the {product} client"
    return product


def capitalised_product(timer: Found) -> str:
    """The product at the start of a sentence. A name, such as nginx, keeps its own case."""
    product = product_of(timer)
    if product.startswith(("the ", "a ")):
        return product[0].upper() + product[1:]
    return product


def seconds(time_s: float) -> str:
    """A time in seconds, as a file would have it, unless it is very long."""
    if time_s > _LONGEST_IN_SECONDS:
        return spoken(time_s)
    number = plain_number(round(time_s, 3)) or 0
    return f"{number} s"


def its_timeout(timer: Found) -> str:
    if "timeout" in timer.unknown:
        return "unknown"
    if timer.timer.timeout is None:
        return "no limit"
    return seconds(timer.timer.timeout)


def its_attempts(timer: Found) -> str:
    if "attempts" in timer.unknown:
        return "unknown"
    if timer.timer.most_attempts == inf:
        return "unlimited"
    return f"{timer.timer.most_attempts:,.0f}"


def stated(timer: Found) -> str:
    """The timeout as the start of a sentence, as in "proxy_read_timeout is not set, so it is 60 s"."""
    value = its_timeout(timer)
    if timer.asleep_s:
        value += f", of which preStop sleeps {seconds(timer.asleep_s)}"
    if timer.is_written:
        return f"{timer.label_of()} is {value}"
    if timer.limit.refused:
        return f"{timer.label_of()} has no valid value, so it is {value}"
    return f"{timer.label_of()} is not set, so it is {value}"


def cited(timer: Found) -> str:
    """The timeout with its place, for the middle of a sentence about another timer."""
    if timer.is_written:
        return f"{timer.label_of()} = {its_timeout(timer)} ({timer.place_of().place})"
    return f"{product_of(timer)}'s default of {its_timeout(timer)} ({timer.place_of().place})"


def timer_at(key: str, found: Map) -> Found:
    """The timer that a key such as `timers.nginx.timeout` belongs to."""
    return found.named[timer_of(key) or ""]


def timers_at(keys: Iterable[str], found: Map) -> list[Found]:
    """The timers of these keys. A key that belongs to none is passed over."""
    return [timer_at(key, found) for key in keys if timer_of(key) in found.named]


def about(
    timer: Found, others: Iterable[Found] = (), link: Link | None = None, key: str = "timeout", **more: Any
) -> Finding:
    """A finding that blames this timer. One that rests on a likely `link` is only a warning."""
    others = list(others)
    places = [timer.place_of(key), *timer.places]
    places += [place for each in others for place in each.places]
    if link and not link.is_shown:
        more |= {"severity": "warning", "is_likely": True}
    return Finding(
        setting=timer.key(key),
        source=timer.place_of(key).of(timer.label_of(key)),
        involves=tuple(each.key() for each in others),
        places=one_per_line(places),
        **more,
    )


def worst_of(findings: Iterable[Finding | None]) -> Sequence[Finding]:
    """At most one finding, so that a rule speaks once of a timer however many ways show it."""
    ranked = sorted(filter(None, findings), key=_worst_first)
    return ranked[:1]


def _worst_first(finding: Finding) -> tuple[int, bool, float]:
    asked = [value for mend in finding.mends for value in mend.values()]
    return SEVERITIES.index(finding.severity), finding.is_likely, -max(asked, default=0.0)
