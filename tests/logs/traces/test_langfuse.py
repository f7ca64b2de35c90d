import json
import re

import pytest

from calibrate.logs.reader import read_logs
from tests.support import START, iso, jsonl
from tests.timers import otlp, span

OBSERVATIONS = [
    ("a", None, "AGENT", 0, 9, {}),
    ("m", "a", "GENERATION", 0, 4, {"model": "gpt", "completionStartTime": iso(START + 1)}),
    ("t", "a", "TOOL", 4, 3, {"input": "q", "level": "ERROR", "statusMessage": "Request timed out."}),
]


def in_snake_case(name):
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def from_the_api(id, parent, kind, start, took, more):
    times = {"startTime": iso(START + start), "endTime": iso(START + start + took)}
    return {"id": id, "traceId": "x", "parentObservationId": parent, "type": kind, "name": id, **times, **more}


def from_a_bucket(*observation):
    row = {in_snake_case(key): value or "" for key, value in from_the_api(*observation).items()}
    row["provided_model_name"] = row.pop("model", "")
    return {key: re.sub(r"T(.*)Z", r" \1.000000", value) if "time" in key else value for key, value in row.items()}


def from_its_sdk(id, parent, kind, start, took, more):
    given = {"type": kind.lower(), **{in_snake_case(key): value for key, value in more.items()}}
    if "model" in given:
        given |= {"model__name": given.pop("model"), "completion_start_time": json.dumps(iso(START + 1))}
    attributes = {f"langfuse__observation__{key}": value for key, value in given.items()}
    return otlp(span(id, start, took, id=id, parent=parent or "", **attributes))


@pytest.mark.parametrize("form", [from_the_api, from_a_bucket, from_its_sdk])
@pytest.mark.parametrize("joined", [jsonl, json.dumps])
def test_each_form_gives_the_same_run(write, form, joined):
    logs = read_logs([write("a", joined([form(*each) for each in OBSERVATIONS]))])
    assert [(each.kind, each.name, each.duration_s, each.first_output_s, each.outcome) for each in logs.calls] == [
        ("agent", "a", 9, None, "success"),
        ("model", "gpt", 4, 1, "success"),
        ("tool", "t", 3, None, "timeout"),
    ]
    assert [(each.backend, each.duration_s) for each in logs.sessions] == [("gpt", 9)]
