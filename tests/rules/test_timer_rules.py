"""Each rule, on the data of its findings."""

import pytest

from calibrate.rules.catalog import DEPLOYMENT_RULES, TIMER_RULES
from calibrate.rules.finding import Finding
from calibrate.rules.registry import Registry
from tests.timers import case_of, lognormal, nested, uniform

SDK = {"preset": "openai"}
PERCENTILES = {"dist": "percentiles", "p50": 4, "p95": 30}


def severities(timers, **sections):
    return {
        (each.rule, each.setting.split(".")[1]): each.severity
        for each in TIMER_RULES.findings(case_of(timers, **sections))
    }


def test_every_rule_has_a_paragraph_for_the_manual():
    assert all(rule.paragraph for rule in (*TIMER_RULES, *DEPLOYMENT_RULES))


def test_a_finding_gets_its_rules_name_and_at_most_its_level():
    rules = Registry()

    @rules("warning")
    def mild(subject):
        return [Finding(setting="a", text="", severity=each) for each in ("error", "note")]

    assert [(each.rule, each.severity) for each in rules.findings(None)] == [("mild", "warning"), ("mild", "note")]


def fallback(job, **each):
    return nested(
        job={"timeout": job, "order": "fallback"},
        first={"timeout": 240, **each},
        second={"inside": "job", "timeout": 240, **each},
    )


@pytest.mark.parametrize(
    ("timers", "rule", "timer", "severity"),
    [
        (nested(proxy={"preset": "nginx"}, model=SDK | {"timeout": 300}), "no_room", "proxy", "error"),
        (nested(proxy={"preset": "nginx"}, model=SDK | {"timeout": 300, "takes": 5}), "no_room", "model", "warning"),
        (nested(proxy={"preset": "nginx"}, model=SDK), "no_room", "model", "warning"),
        (nested(proxy={"preset": "nginx"}, model=SDK | {"timeout": 300, "silence": 5}), "no_room", "proxy", "error"),
        (nested(proxy={"preset": "nginx"}, app={}, model={"calls": 8, "takes": 20}), "healthy_jobs", "proxy", "error"),
        (nested(proxy={"preset": "alb"}, model={"calls": 8, "takes": 20}), "healthy_jobs", "proxy", "error"),
        (
            nested(proxy={"preset": "alb"}, app={"streams": True}, model={"calls": 8, "takes": 20}),
            "healthy_jobs",
            "proxy",
            None,
        ),
        (nested(pod={"kind": "grace", "timeout": 10}, app={"kind": "grace", "timeout": 30}), "no_room", "pod", "error"),
        (nested(pod={"kind": "grace", "timeout": 40}, app={"kind": "grace", "timeout": 30}), "no_room", "pod", None),
        (nested(queue={"preset": "sqs", "timeout": 300}, job={}), "too_short", "queue", "warning"),
        (nested(queue={"preset": "sqs", "timeout": 300, "heartbeat": 60}, job={}), "too_short", "queue", None),
        (fallback(245), "no_room", "second", "warning"),
        (fallback(245, takes=uniform(5, 90)), "no_room", "second", "warning"),
        (fallback(500), "no_room", "second", None),
        (nested(job={"timeout": 245}, model={"timeout": 240, "attempts": 2}), "no_room", "model", "warning"),
        (
            {
                "step": {
                    "preset": "temporal",
                    "timeout": 300,
                    "over_all_attempts": True,
                    "attempts": 4,
                    "hangs": 0.02,
                    "takes": 9,
                }
            },
            "no_room",
            "step",
            "warning",
        ),
        (
            nested(
                step={"preset": "temporal", "timeout": 300, "over_all_attempts": True, "attempts": 4},
                call={"timeout": 60, "hangs": 0.02},
            ),
            "no_room",
            "step",
            None,
        ),
        ({"call": {"attempts": 20, "backoff": {"first": 10}}}, "long_pauses", "call", "warning"),
        ({"call": {"attempts": 20, "backoff": {"first": 10, "max": 600}}}, "long_pauses", "call", None),
        (
            {"call": {"preset": "tenacity", "attempts": 4, "backoff": {"first": 4, "max": 8}}},
            "rate_limited",
            "call",
            "warning",
        ),
        (
            {"call": {"attempts": 4, "obeys_retry_after": False, "backoff": {"first": 6, "factor": 1}}},
            "rate_limited",
            "call",
            "warning",
        ),
        ({"call": {"preset": "tenacity", "attempts": 4, "backoff": {"first": 10}}}, "rate_limited", "call", None),
        ({"call": SDK}, "rate_limited", "call", None),
        ({"proxy": {"preset": "alb", "timeout": 7600}}, "out_of_range", "proxy", "error"),
        (nested(queue={"preset": "celery"}, model=SDK), "retries_multiply", "queue", None),
        (
            nested(job={}, extra={"optional": True, "timeout": 1.2, "takes": lognormal(1, 0.5)}),
            "omitted",
            "extra",
            "error",
        ),
        (
            nested(job={}, extra={"optional": True, "timeout": 1.2, "takes": lognormal(1, 0.5)}),
            "healthy_jobs",
            "extra",
            None,
        ),
        (
            nested(job={}, extra={"optional": True, "timeout": 1.2, "takes": lognormal(0.45, 0.5)}),
            "omitted",
            "extra",
            None,
        ),
        (nested(job={"timeout": 5}, extra={"optional": True, "timeout": 1, "takes": 100}), "healthy_jobs", "job", None),
        (
            nested(
                job={"order": "fallback"}, a={"timeout": 9, "takes": 1}, b={"inside": "job", "timeout": 9, "takes": 20}
            ),
            "short_fallback",
            "b",
            "warning",
        ),
        (
            nested(
                job={"order": "fallback"}, a={"timeout": 9, "takes": 20}, b={"inside": "job", "timeout": 9, "takes": 1}
            ),
            "healthy_jobs",
            "a",
            None,
        ),
        ({"call": {"timeout": 25, "takes": PERCENTILES}}, "healthy_jobs", "call", "error"),
        ({"call": {"timeout": 35, "takes": PERCENTILES}}, "in_doubt", "call", "warning"),
        ({"call": {"timeout": 600, "takes": PERCENTILES}}, "in_doubt", "call", None),
    ],
)
def test_what_is_found(timers, rule, timer, severity):
    assert severities(timers).get((rule, timer)) == severity


@pytest.mark.parametrize("outer", [{"kind": "idle", "timeout": 60}, {"timeout": 60}])
def test_a_limit_that_ends_calls_is_not_said_to_never_fire(outer):
    found = severities(nested(outer=outer, call={"timeout": 100, "takes": uniform(70, 130), "silence": 2}))
    assert found[("healthy_jobs", "call")] == "error" and not [each for each in found if each[0] == "no_room"]


def test_the_bound_on_what_is_left_out_is_an_objective():
    timers = nested(job={}, extra={"optional": True, "timeout": 1.2, "takes": lognormal(1, 0.5)})
    assert ("omitted", "extra") not in severities(timers, objectives={"max_omitted": 0.5})


def test_a_waiver_lessens_the_finding_on_unmatched_logs(check_timers, write):
    log = write("a.csv", "name,duration_s\n" + "other,1\n" * 50)
    findings = check_timers({"model": {"timeout": 5}}, "--logs", log, waive={"unmatched": "known"}).json["findings"]
    assert [each["severity"] for each in findings if each["rule"] == "unmatched"] == ["note"]
