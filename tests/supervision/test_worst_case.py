from math import inf

import pytest

from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import Backoff, Timer
from calibrate.sim.scenario.file import scenario_from
from calibrate.supervision.worst_case import WorstCase, pauses_s
from tests.timers import metrics_of, nested


def worst(timers, **options):
    scenario = scenario_from({"world": {"jobs": 1000}, "timers": timers})
    return WorstCase(LoadedTree.declared(scenario.own_timers), **options)


@pytest.mark.parametrize(
    ("retries", "chance", "seconds"),
    [(0, 0, 0), (1, 0, 3), (4, 0, 3 + 6 + 10 + 10), (1, 1, 1.5), (5000, 0, 9 + 4998 * 10), (inf, 0, inf)],
)
def test_the_pauses_add_up(retries, chance, seconds):
    assert pauses_s(Timer(backoff=Backoff(first=3, max=10, jitter=0.5)), retries, chance) == seconds


@pytest.mark.parametrize(("chance", "seconds"), [(0, 1 + 2 + 2), (0.5, 1 + 2 + 1), (1, 1 + 2)])
def test_a_product_that_adds_up_to_a_second_by_chance_adds_it_to_each_pause(chance, seconds):
    assert pauses_s(Timer(preset="langchain-google", attempts=6, backoff=Backoff(first=1)), 2, chance) == seconds


def test_endless_retries_with_no_pause_spend_no_time_in_pauses():
    assert pauses_s(Timer(), inf) == 0


MODEL = {"timeout": 10, "attempts": 3, "backoff": {"first": 1}}
HANGING = {
    "one attempt": ({"job": {"timeout": 10}}, 10),
    "one retry": ({"job": {"timeout": 10, "retries": 1, "backoff": {"first": 7}}}, 27),
    "retries and their pauses": ({"job": MODEL}, 33),
    "a limit over all attempts": (nested(job={"timeout": 50, "attempts": 5, "over_all_attempts": True}, a=MODEL), 50),
    "a deadline around them": (nested(job={"timeout": 25, "attempts": 2}, model=MODEL), 50),
    "retries around retries": (nested(job={"attempts": 4}, model=MODEL), 132),
    "an idle limit around a hang": (nested(job={"kind": "idle", "timeout": 20}, step={}, model={}), 20),
}


@pytest.mark.parametrize(("timers", "seconds"), HANGING.values(), ids=HANGING)
def test_the_longest_call_is_what_a_simulated_hang_takes(timers, seconds):
    *_, innermost = timers
    hanging = timers | {innermost: timers[innermost] | {"takes": 1, "hangs": 1}}
    assert worst(timers).call_s("job") == seconds == metrics_of(hanging)["time_mean_s:job"]


@pytest.mark.parametrize(("streams", "seconds"), [(True, 60), (False, 20)])
def test_an_idle_limit_bounds_each_inner_call_if_it_hears_them_and_else_all_together(streams, seconds):
    timers = nested(proxy={"kind": "idle", "timeout": 20, "streams": streams}, model=MODEL | {"calls": 3})
    assert worst(timers).call_s("proxy") == seconds


@pytest.mark.parametrize(("one_call", "seconds"), [(False, 5 * 33 + 40), (True, 40)])
def test_inner_calls_run_one_after_another(one_call, seconds):
    timers = nested(job={}, model=MODEL | {"calls": 5}, tool={"inside": "job", "timeout": 40})
    assert worst(timers, one_call=one_call).call_s("job") == seconds


@pytest.mark.parametrize("one_call", [False, True])
@pytest.mark.parametrize(("hangs", "seconds"), [(0, 33), (0.1, 600)])
def test_an_outer_timer_hangs_only_if_it_says_so(hangs, seconds, one_call):
    timers = nested(job={"timeout": 600, "hangs": hangs}, model=MODEL)
    assert worst(timers, one_call=one_call).call_s("job") == seconds


@pytest.mark.parametrize(
    ("lease", "seconds"),
    [({"timeout": 30}, 30 + 30 + 100), ({"timeout": 500}, 300), ({"timeout": 30, "heartbeat": 5}, 300), ({}, 300)],
)
def test_deliveries_overlap_once_a_lease_runs_out(lease, seconds):
    timers = nested(queue={"kind": "lease", "attempts": 3} | lease, job={"timeout": 100})
    assert (worst(timers).call_s("queue"), worst(timers, one_delivery=True).call_s("queue")) == (seconds, 100)


def test_requests_multiply_inwards_and_add_up_side_by_side():
    timers = nested(queue={"kind": "lease", "attempts": 4}, model=MODEL | {"calls": 5}, tool={"inside": "queue"})
    assert worst(timers).most_attempts("queue") == 4 * (5 * 3 + 1)
    assert worst(timers, one_delivery=True).most_attempts("queue") == 5 * 3 + 1


@pytest.mark.parametrize(("order", "seconds"), [("sequence", 8 * 33 + 5), ("fallback", 8 * 33 + 5), ("parallel", 33)])
def test_the_order_changes_the_time_and_not_the_requests(order, seconds):
    timers = nested(job={"order": order}, model=MODEL | {"calls": 8}, tool={"inside": "job", "timeout": 5})
    assert (worst(timers).call_s("job"), worst(timers).most_attempts("job")) == (seconds, 25)


@pytest.mark.parametrize(("limit", "attempts"), [(100, 1), (7200, inf)])
def test_celery_repeats_only_what_outlasts_its_lease(limit, attempts):
    assert worst(nested(queue={"preset": "celery"}, task={"timeout": limit})).most_attempts("queue") == attempts
