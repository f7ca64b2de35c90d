"""Trees of timers, and synthetic traces, for the tests of both."""

import json
from random import Random

import tomlkit

from calibrate.config import Settings
from calibrate.evidence.timers.gathering import evidence_on
from calibrate.evidence.timers.replay import Replays
from calibrate.logs.reader import read_logs
from calibrate.model.loader import Config
from calibrate.rules.case import Case
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.simulate import simulate
from calibrate.sources.toml_file import TomlFile
from tests.support import START


def lognormal(median, sigma):
    return {"dist": "lognormal", "median": median, "sigma": sigma}


def nested(**timers):
    """Each is inside the one before it, unless it says otherwise."""
    names = [None, *timers]
    return {
        name: ({"inside": outer} if outer else {}) | timers[name] for outer, name in zip(names, timers, strict=False)
    }


def config_text(timers, **sections):
    return tomlkit.dumps({"supervisor": "own", "timers": timers, **sections})


def metrics_of(timers, *faults, jobs=1, gap=1000, seed=0, timeline=False):
    mean_gap = gap["mean"] if isinstance(gap, dict) else gap
    tables = {"duration": jobs * mean_gap, "world": {"jobs": gap}, "timers": timers, "faults": list(faults)}
    return simulate(scenario_from(tables), Settings(), seed, timeline=timeline).metrics


def deployment(env=None, pod="", container="", kind="Deployment", spec=""):
    """`pod`, `container` and `spec` are more fields, in YAML's flow style and each with a comma after it."""
    variables = "".join(f'\n        {{ name: {name}, value: "{value}" }},' for name, value in (env or {}).items())
    return f"""kind: {kind}
metadata: {{ name: worker }}
spec: {{ {spec}
  template: {{ spec: {{ {pod}
    containers: [{{ name: app, {container}
      env: [{variables}] }}] }} }} }}
"""


def span(name, start, took, *, id, parent="", trace="t", error=None, **attributes):
    """In OTLP's JSON. A double underscore in an attribute's name stands for a dot."""
    return {
        "traceId": trace,
        "spanId": id,
        "parentSpanId": parent,
        "name": name,
        "startTimeUnixNano": str(round((START + start) * 1e6) * 1000),
        "endTimeUnixNano": str(round((START + start + took) * 1e6) * 1000),
        "attributes": [{"key": k.replace("__", "."), "value": {"stringValue": v}} for k, v in attributes.items()],
        "status": {} if error is None else {"code": 2, "message": error},
    }


def agent(start, took, id="a", **more):
    return span("invoke_agent", start, took, id=id, gen_ai__operation__name="invoke_agent", **more)


def model(start, took, id="m", parent="a", **more):
    return span("chat gpt", start, took, id=id, parent=parent, gen_ai__request__model="gpt", **more)


def tool(start, took, id="t", parent="a", **more):
    return span("execute_tool", start, took, id=id, parent=parent, gen_ai__tool__name="search", **more)


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def traces(jobs, calls=3, median=2.0, sigma=0.5, timeout=30, hangs=0.0, between=0.0, at_once=False):
    """Jobs that call a model through an SDK with two retries, and spend `between` seconds after each call."""
    random, lines = Random(0), []
    for job in range(jobs):
        start = now = end = 1000.0 * job
        spans, error = [], None
        for number in range(calls):
            took = median * random.lognormvariate(0, sigma)
            if took >= timeout:
                took, error = 3 * timeout + random.uniform(1.125, 1.5), "Request timed out."
            elif random.random() < hangs:
                took += timeout + random.uniform(0.375, 0.5)
            spans.append(model(now, took, id=f"m{number}", trace=f"t{job}", error=error))
            end = max(end, now + took + between)
            now = start if at_once else end
            if error:
                break
        lines.append(json.dumps(otlp(*spans, agent(start, end - start, trace=f"t{job}", error=error and "failed"))))
    return "\n".join(lines) + "\n"


def uniform(low, high):
    return {"dist": "uniform", "low": low, "high": high}


def found(result, severity=None):
    """The findings of a check, by their rules."""
    return {each["rule"]: each for each in result.json["findings"] if severity in (None, each["severity"])}


def remedies(result):
    return {each["setting"]: each["value"] for each in result.json["remedies"]}


def timers_in(result):
    return result.json["containers"][0]["timers"]


def compose(**services):
    return json.dumps({"services": {name: {"image": "app", **service} for name, service in services.items()}})


def case_of(timers, log=None, **sections):
    """What the rules look at, for a config with one outermost timer."""
    tables = {"supervisor": "own", "timers": timers, **sections}
    config = Config().with_toml(TomlFile.of(tables)).validated()
    (case,) = Case.each_of(config, Replays(evidence_on(config, read_logs([log]) if log else None)))
    return case
