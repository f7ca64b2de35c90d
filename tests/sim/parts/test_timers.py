"""The simulated timers against closed forms, and each kind and fault on a single job."""

from math import erf, exp, factorial, log, sqrt

import pytest

from calibrate.config import Settings
from calibrate.errors import InputError
from calibrate.history.facts import JobFinished
from calibrate.history.invariants.alerts import silent_failures
from calibrate.history.record import History
from calibrate.model.keys import DEFAULTS
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.simulate import simulate
from calibrate.supervision.events import Tick
from calibrate.supervision.nudges import Wakeup
from tests.timers import lognormal, metrics_of, nested

EXPONENTIAL = {"dist": "exponential", "mean": 10}
IDLE = {"kind": "idle", "timeout": 10}
HUNG = {"kind": "call_hung"}


def over(limit, median, sigma):
    return (1 - erf(log(limit / median) / sigma / sqrt(2))) / 2


def test_failures_and_attempts_agree_with_the_closed_form():
    slow, trouble = over(20, 8, 1), 0.1 + 0.2
    call = {"timeout": 20, "retries": 2, "takes": lognormal(8, 1), "hangs": 0.1, "errors": 0.2}
    metrics = metrics_of({"call": call}, jobs=20_000)
    assert metrics["failed_share:call"] == pytest.approx(slow + (1 - slow) * trouble**3, abs=0.008)
    assert metrics["cut_off_share:call"] == pytest.approx(slow * (1 - trouble) ** 3, abs=0.005)
    assert metrics["attempts_mean:call"] == pytest.approx(3 * slow + (1 - slow) * (1 + trouble + trouble**2), rel=0.01)
    assert metrics["hang_cost_s:call"] == pytest.approx(20)


def test_fresh_draws_make_retries_look_better_and_must_be_asked_for():
    call = {"timeout": 10, "retries": 2, "takes": EXPONENTIAL}
    assert metrics_of({"call": call}, jobs=8000)["failed_share:call"] == pytest.approx(exp(-1), abs=0.015)
    assert metrics_of({"call": call | {"redraw": True}}, jobs=8000)["failed_share:call"] == pytest.approx(
        exp(-3), abs=0.008
    )


def test_a_job_fails_with_any_of_its_calls_and_its_retry_repeats_the_same_ones():
    timers = nested(job={"retries": 1}, call={"calls": 5, "timeout": 30, "takes": EXPONENTIAL})
    metrics, fails = metrics_of(timers, jobs=6000), 1 - (1 - exp(-3)) ** 5
    assert metrics["failed_share:job"] == pytest.approx(fails, abs=0.015)
    assert metrics["attempts_mean:job"] == pytest.approx(1 + metrics["failed_share:job"])


def test_duplicates_agree_with_the_closed_form():
    metrics = metrics_of({"queue": {"preset": "jetstream", "timeout": 15, "takes": EXPONENTIAL}}, jobs=10_000)
    assert metrics["duplicated_share:queue"] == pytest.approx(exp(-1.5), abs=0.012)
    assert metrics["attempts_mean:queue"] == pytest.approx(1 / (1 - exp(-1.5)), rel=0.015)
    assert metrics["failed_share:queue"] == 0


@pytest.mark.parametrize(("workers", "gap"), [(1, 20), (3, 5)])
def test_waits_for_workers_agree_with_erlang_c(workers, gap):
    load = 10 / gap
    queued = load**workers / factorial(workers) / (1 - load / workers)
    waits = queued / (queued + sum(load**busy / factorial(busy) for busy in range(workers)))
    timers = {"pool": {"workers": workers, "takes": EXPONENTIAL}}
    metrics = metrics_of(timers, jobs=40_000, gap={"dist": "exponential", "mean": gap})
    assert metrics["time_mean_s:pool"] == pytest.approx(10 + waits * 10 / (workers - load), rel=0.05)
    assert metrics["busy_share:pool"] == pytest.approx(load / workers, rel=0.03)


def test_a_wait_for_a_worker_counts_only_against_the_timers_around_it():
    pool = {"workers": 1, "takes": 10, "timeout": 11}
    assert metrics_of({"pool": pool}, jobs=4, gap=1)["failed_share:pool"] == 0
    assert metrics_of(nested(job={"timeout": 20}, pool=pool), jobs=4, gap=1)["failed_share:job"] == 0.5


@pytest.mark.parametrize(
    ("timers", "fails"),
    [
        (nested(limit={"kind": "idle", "timeout": 10, "takes": 100, "silence": 9}), False),
        (nested(limit={"kind": "idle", "timeout": 10, "takes": 100, "silence": 11}), True),
        (nested(limit={"kind": "total", "timeout": 10, "takes": 100, "silence": 9}), True),
        (nested(limit=IDLE, call={"calls": 20, "takes": 9}), True),
        (nested(limit=IDLE | {"streams": True}, call={"calls": 20, "takes": 9}), False),
        (nested(limit=IDLE, server={}, handler={"streams": True}, retry={"calls": 20}, call={"takes": 9}), False),
        (nested(limit=IDLE, buffer={"streams": False}, handler={"streams": True}, call={"calls": 2, "takes": 9}), True),
        (nested(limit=IDLE, handler={}, call={"calls": 2, "takes": 9, "silence": 1}), True),
        (nested(limit=IDLE, handler={"streams": False}, call={"takes": 100, "silence": 1}), True),
        (nested(limit=IDLE, handler={"streams": True, "takes": 100}), False),
        (nested(limit={"kind": "idle", "timeout": 10}, step={}, call={"takes": 100, "silence": 9}), False),
        (nested(limit={"kind": "idle", "timeout": 10, "heartbeat": 5}, call={"takes": 100}), False),
        (nested(limit={"kind": "idle", "timeout": 10, "heartbeat": 11}, call={"takes": 100}), True),
        (nested(limit={"kind": "grace", "timeout": 10}, call={"takes": 100}), False),
    ],
)
def test_what_resets_a_timer(timers, fails):
    assert metrics_of(timers)["cut_off_share:limit"] == fails


def test_a_heartbeat_goes_on_during_a_hang_so_the_job_never_ends():
    metrics = metrics_of(nested(queue={"preset": "jetstream", "heartbeat": 10}, call={"takes": 1}), HUNG)
    assert (metrics["failed_share:queue"], metrics["attempts_mean:queue"], metrics["cut_off_share:queue"]) == (1, 1, 0)


def test_a_lease_saves_a_job_that_hangs_once():
    metrics = metrics_of({"queue": {"preset": "sqs", "takes": 5}}, HUNG | {"lasts": 1})
    assert (metrics["failed_share:queue"], metrics["time_mean_s:queue"]) == (0, 35)


def test_a_blocked_loop_makes_a_short_job_run_twice_under_the_default_ack_wait():
    block = {"kind": "loop_blocked", "target": "job", "at": 1, "lasts": 40}
    assert metrics_of(nested(queue={"preset": "jetstream"}, job={"takes": 5}), block)["duplicated_share:queue"] == 1


def test_one_timeout_over_all_attempts():
    job = {"timeout": 100, "over_all_attempts": True, "retries": 50, "backoff": {"first": 10}}
    metrics = metrics_of(nested(job=job, call={"timeout": 25}), HUNG)
    assert (metrics["attempts_mean:job"], metrics["time_mean_s:job"]) == (3, 100)


def test_the_share_that_a_rollout_would_kill_is_the_share_that_one_does():
    timers = {"pod": {"kind": "grace", "timeout": 10, "takes": EXPONENTIAL}}
    assert metrics_of(timers, jobs=10_000)["rollout_kills_share:pod"] == pytest.approx(exp(-1), abs=0.015)
    running = 10 / 0.01
    killed = metrics_of(timers, {"kind": "rollout", "at": 99}, jobs=10_000, gap=0.01)["cut_off_share:pod"] * 10_000
    assert killed / running == pytest.approx(exp(-1), abs=0.05)


def test_a_job_that_retries_for_ever_has_failed_and_one_that_outlasts_an_outage_has_not():
    assert metrics_of({"call": {"preset": "tenacity", "timeout": 1, "takes": 2}})["failed_share:call"] == 1
    outage = {"kind": "call_fails", "lasts": 600}
    assert metrics_of({"call": {"preset": "tenacity", "takes": 2}}, outage)["failed_share:call"] == 0


def test_two_trees_on_one_seed_meet_the_same_work():
    def times(**more):
        scenario = scenario_from({"world": {"jobs": 600}, "timers": {"call": {"takes": EXPONENTIAL, **more}}})
        return [job.took_s for _, _, job in simulate(scenario, Settings(), 3, timeline=True).history.of(JobFinished)]

    assert times() == times(timeout=500, retries=3) != []


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"faults": [HUNG | {"target": "cal"}]}, "no timer is called 'cal'; the nearest known one is call"),
        ({"faults": [{"kind": "rollout"}]}, "needs a timer of the kind grace"),
        ({"expect": {"failed_share": {"max": 0}}}, "name the timer"),
        ({"expect": {"failed_share:other": {"max": 0}}}, "no timer is called 'other'"),
        ({"expect": {"failed_share:call": {"max": 5}}}, "a share is from 0 to 1"),
        ({"world": {}}, "no job runs through these timers"),
    ],
)
def test_a_scenario_that_does_not_fit_its_timers_is_refused(tables, message):
    with pytest.raises(InputError, match=message):
        scenario_from({"world": {"jobs": 60}, "timers": {"call": {}}} | tables)


INCIDENT = """
[world]
jobs = "1m"
[incident.timers.queue]
preset = "jetstream"
takes = "45s"
[expect]
"duplicated_share:queue" = { max = 0 }
"""


def test_a_users_incident_runs_on_its_own_settings_or_on_the_configs_timers(cli, write):
    write("lease.toml", INCIDENT)
    write("good.toml", '[timers.queue]\npreset = "jetstream"\ntimeout = 60\ntakes = 45')
    write("other.toml", "[timers.model]\ntakes = 45")
    failed = cli("replay", "lease.toml", "--incident", "--explain", "--html", "page.html")
    assert failed.code == 1
    assert "CAUSE timers.queue.timeout = 30s + timers.queue.attempts = unlimited" in failed.text
    assert "the lease of attempt 1 runs out" in failed.text
    assert cli("replay", "lease.toml", "--config", "good.toml").code == 0
    assert "no timer is called 'queue'" in cli("replay", "lease.toml", "--config", "other.toml").err
    assert cli("check", "good.toml", "--scenarios", "lease.toml").code == 0


def test_the_cause_is_the_fault_where_the_work_alone_would_fail_without_its_retries(cli, write):
    write("fleet.toml", "[timers.call]\nretries = 5\nerrors = 0.2\ntakes = 1")
    outage = '[world]\njobs = "5m"\n[[faults]]\nkind = "call_fails"\nlasts = "1h"\n'
    write("outage.toml", outage + '[expect]\n"failed_share:call" = { max = 0.01 }')
    causes = cli("replay", "outage.toml", "--explain", "--seeds", 2, "--format", "json").json["explain"]["causes"]
    assert causes == {"failed_share:call": [["fault call_fails"]]}


def test_jobs_that_end_after_the_day_make_no_stall_of_a_waiting_task():
    entries = [(99.0, "agent", Wakeup("task")), (900.0, "job", Tick())]
    assert list(silent_failures(History(entries, DEFAULTS, duration=100))) == []
    assert list(silent_failures(History(entries, DEFAULTS, duration=900))) != []


def test_parallel_calls_take_the_longest_of_their_times():
    metrics = metrics_of(nested(job={"order": "parallel"}, call={"calls": 8, "takes": EXPONENTIAL}), jobs=5000)
    assert metrics["time_mean_s:job"] == pytest.approx(10 * sum(1 / n for n in range(1, 9)), rel=0.02)


def test_a_limit_around_parallel_calls_agrees_with_the_closed_form():
    timers = nested(job={"order": "parallel", "timeout": 30}, call={"calls": 8, "takes": EXPONENTIAL})
    assert metrics_of(timers, jobs=5000)["failed_share:job"] == pytest.approx(1 - (1 - exp(-3)) ** 8, abs=0.02)


def test_the_first_parallel_call_to_fail_ends_the_others():
    timers = nested(job={"order": "parallel"}, slow={"takes": 100}, cut={"inside": "job", "takes": 9, "timeout": 5})
    metrics = metrics_of(timers)
    assert (metrics["time_mean_s:job"], metrics["time_mean_s:slow"], metrics["failed_share:job"]) == (5, 5, 1)


def test_a_fallback_agrees_with_the_closed_form():
    first, second = {"timeout": 10, "takes": EXPONENTIAL}, {"inside": "job", "timeout": 20, "takes": EXPONENTIAL}
    metrics = metrics_of(nested(job={"order": "fallback"}, first=first, second=second), jobs=20_000)
    assert metrics["failed_share:job"] == pytest.approx(exp(-1) * exp(-2), abs=0.005)
    assert metrics["time_mean_s:job"] == pytest.approx(10 * (1 - exp(-1)) + exp(-1) * 10 * (1 - exp(-2)), rel=0.02)


def test_an_optional_call_is_left_out_and_its_job_goes_on():
    extra = {"optional": True, "timeout": 10, "takes": EXPONENTIAL, "errors": 0.1}
    metrics = metrics_of(nested(job={}, extra=extra, model={"inside": "job", "takes": 5}), jobs=10_000)
    assert metrics["omitted_share:extra"] == pytest.approx(0.1 + 0.9 * exp(-1), abs=0.015)
    assert (metrics["failed_share:job"], metrics["attempts_mean:model"]) == (0, 1)


@pytest.mark.parametrize(
    ("keys", "fails"),
    [
        ({}, False),
        ({"obeys_retry_after": False}, True),
        ({"preset": "tenacity"}, True),
        ({"preset": "tenacity", "obeys_retry_after": True}, False),
        ({"preset": "openai", "obeys_retry_after": False}, True),
    ],
)
def test_only_retries_that_obey_the_server_outlast_its_rate_limit(keys, fails):
    limited = {"kind": "call_fails", "lasts": 50, "retry_after": 60}
    assert metrics_of({"call": {"attempts": 3, "takes": 1, **keys}}, limited)["failed_share:call"] == fails


@pytest.mark.parametrize(("task", "failed"), [({"errors": 0.13}, 0.13), ({"timeout": 20}, exp(-2))])
def test_celery_acks_a_task_that_fails(task, failed):
    metrics = metrics_of(nested(queue={"preset": "celery"}, task={"takes": EXPONENTIAL, **task}), jobs=5000)
    assert metrics["failed_share:queue"] == pytest.approx(failed, abs=0.015)
    assert metrics["attempts_mean:queue"] == 1


@pytest.mark.parametrize(("limit", "share"), [(4, 0.5), (30, 0.05), (70, 0.01), (70.1, 0)])
def test_percentiles_as_a_workload(limit, share):
    takes = {"dist": "percentiles", "p50": "4s", "p95": "30s", "p99": "70s"}
    metrics = metrics_of({"call": {"timeout": limit - 0.01, "takes": takes}}, jobs=10_000)
    assert metrics["failed_share:call"] == pytest.approx(share, rel=0.2)


@pytest.mark.parametrize(("preset", "lease", "twice"), [("celery", 4, 5 / 6), ("celery", 12.5, 0), ("jetstream", 4, 0)])
def test_the_lease_of_a_task_runs_while_celery_has_prefetched_it(preset, lease, twice):
    queue = {"preset": preset, "timeout": lease, "workers": 1, "takes": 3, "attempts": 2}
    assert metrics_of({"queue": queue}, jobs=6, gap=0.01)["duplicated_share:queue"] == pytest.approx(twice, abs=0.2)
