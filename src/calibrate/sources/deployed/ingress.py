"""The routes of an Ingress, of the Gateway API and of Istio."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from calibrate.sources.deployed.parts import Limit, Route, names_of
from calibrate.sources.kubernetes.patches import identity_of
from calibrate.sources.origin import Origin
from calibrate.sources.traced import UNKNOWN, Traced, written

Document = Mapping[str, Any]
Backed = tuple[Route, str]  # With the name of its Service.
_NGINX = "nginx.ingress.kubernetes.io/"
_READ_TIMEOUT = "proxy-read-timeout"


def routes_in(document: Document, deployment: str, stores: Sequence[Document]) -> Iterator[Backed]:
    names = names_of(deployment, identity_of(dict(document))[2])
    if document["kind"] == "Ingress":
        yield from _of_an_ingress(document, (*names, "ingress"), stores)
    elif document["kind"] == "HTTPRoute":
        yield from _of_the_gateway_api(document, names)
    elif document["kind"] == "VirtualService":
        yield from _of_istio(document, names)


def _place(holder: Mapping[Any, Any], key: str = "") -> Origin:
    """Where this key is written, or else the holder's first."""
    first = next(iter(holder))
    place: Origin = next((each for each in holder if each == key), first).source
    return place


def _values(holder: Document, **keys: str) -> dict[str, Traced]:
    return {ours: written(holder[key], holder[key].source.of(key)) for ours, key in keys.items() if holder.get(key)}


def _of_an_ingress(document: Document, names: tuple[str, ...], stores: Sequence[Document]) -> Iterator[Backed]:
    spec = document.get("spec") or {}
    metadata = document["metadata"]
    annotations = metadata.get("annotations") or {}
    kind = str(spec.get("ingressClassName") or annotations.get("kubernetes.io/ingress.class") or "")
    is_nginx = "nginx" in kind or any(key.startswith(_NGINX) for key in annotations)
    place = _place(metadata, "annotations")
    if is_nginx or not kind:
        limit = _of_ingress_nginx(annotations, names, place, stores)
    elif "alb" in kind:
        limit = _of_an_alb(annotations, names, place)
    else:
        limit = Limit("", names, place, f"the ingress class {kind}", values={"timeout": UNKNOWN})
    for path, backend in _backends(spec):
        service = (backend.get("service") or {}).get("name") or backend.get("serviceName")
        if service:
            route = Route([limit], service.source, path=path, service=str(service), is_certain=bool(kind or is_nginx))
            is_a_pattern = "(" in path or "*" in path
            route.is_rewritten = is_a_pattern or f"{_NGINX}rewrite-target" in annotations
            yield route, str(service)


def _backends(spec: Document) -> list[tuple[str, Document]]:
    """The backends of an Ingress, each after its path."""
    found = []
    for rule in spec.get("rules") or ():
        entries = (rule.get("http") or {}).get("paths") or ()
        found += [(str(entry.get("path") or ""), entry["backend"]) for entry in entries]
    return found + [("", spec[key]) for key in ("defaultBackend", "backend") if spec.get(key)]


def _of_ingress_nginx(
    annotations: Document, names: tuple[str, ...], place: Origin, stores: Sequence[Document]
) -> Limit:
    limit = Limit("ingress-nginx", names, place, _READ_TIMEOUT, f'{_NGINX}{_READ_TIMEOUT}: "{{}}"')
    of_controllers = (each.get("data") or {} for each in stores if each["kind"] == "ConfigMap")
    shared = next((data[_READ_TIMEOUT] for data in of_controllers if data.get(_READ_TIMEOUT)), None)
    for_nginx_org = annotations.get(f"nginx.org/{_READ_TIMEOUT}")  # That controller does take a unit.
    value = annotations.get(_NGINX + _READ_TIMEOUT) or for_nginx_org or shared
    if not value:
        return limit
    if not value.isdecimal() and value is not for_nginx_org:
        limit = replace(limit, refused="ingress-nginx takes only whole seconds, with no unit")
    return replace(limit, values={"timeout": written(value, value.source.of(_READ_TIMEOUT))})


def _of_an_alb(annotations: Document, names: tuple[str, ...], place: Origin) -> Limit:
    key = "alb.ingress.kubernetes.io/load-balancer-attributes"
    label = "idle_timeout.timeout_seconds"
    values = {}
    if found := re.search(rf"{label}=(\d+)", annotations.get(key) or ""):
        values["timeout"] = written(found[1], annotations[key].source.of(label))
    return Limit("alb", names, place, label, f"{key}: {label}={{}}", values)


def _paths(matches: Sequence[Document] | None, kind: str, key: str) -> list[str]:
    """The path that each match takes. A rule without matches takes every path."""
    conditions = [each.get(kind) or {} for each in matches or [{}]]
    return [str(each.get(key) or "") for each in conditions]


def _of_the_gateway_api(document: Document, names: tuple[str, ...]) -> Iterator[Backed]:
    for rule in filter(None, document["spec"].get("rules") or ()):
        timeouts = rule.get("timeouts") or {}
        paths = _paths(rule.get("matches"), "path", "value")
        keys = ["backendRequest", "request"] if "backendRequest" in timeouts else ["request"]
        limits = []
        for key in keys:
            values = _values(timeouts, timeout=key) or {"timeout": UNKNOWN}  # The default is the implementation's.
            limits.append(Limit("gateway-api", (*names, paths[0], key), _place(rule), f"timeouts.{key}", "", values))
        is_rewritten = any(each.get("type") == "URLRewrite" for each in rule.get("filters") or ())
        for backend, path in product(rule.get("backendRefs") or (), paths):
            service = backend["name"]
            yield Route(limits, service.source, path=path, is_rewritten=is_rewritten, server=names), str(service)


def _of_istio(document: Document, names: tuple[str, ...]) -> Iterator[Backed]:
    for rule in filter(None, document["spec"].get("http") or ()):
        paths = _paths(rule.get("match"), "uri", "prefix")
        limits = _limits_of_istio(rule, (*names, str(rule.get("name") or paths[0])))
        for target, path in product(rule.get("route") or (), paths):
            host = target["destination"]["host"]
            route = Route(limits, host.source, path=path, is_rewritten="rewrite" in rule, server=names)
            yield route, host.partition(".")[0]


def _limits_of_istio(rule: Document, names: tuple[str, ...]) -> list[Limit]:
    """The retries belong to the limit of one try if there is one, and else to that of the whole request."""
    place = _place(rule)
    whole = Limit("istio", (*names, "istio"), place, "timeout", "timeout: {}s", _values(rule, timeout="timeout"))
    of_retries = _values(rule.get("retries") or {}, timeout="perTryTimeout", retries="attempts")
    if "timeout" not in of_retries:
        return [replace(whole, values={**whole.values, **of_retries}, defaults={"over_all_attempts": True})]
    one_try = Limit("istio", (*names, "try"), place, "perTryTimeout", "", of_retries)
    return [one_try, replace(whole, defaults={"retries": 0})]
