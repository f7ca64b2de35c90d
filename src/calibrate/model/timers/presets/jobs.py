"""Queues, and the workers that take jobs from them."""

from dataclasses import replace
from functools import partial

from calibrate.model.durations import DAY, HOUR, SHORTEST_S
from calibrate.model.timers.presets.preset import (
    NO_ATTEMPTS_MEANS_UNLIMITED,
    UNLIMITED,
    ZERO_IS_OFF,
    Preset,
    Role,
    Spelling,
    backoff,
)

_job = partial(Spelling, role=Role.JOB, none_is_default=True)
_TASK = _job(
    libraries="celery",
    made=r"celery(\.app)?\.(shared_task|(Celery\(\)|current_app)\.task)|celery\.Task\(\)\.apply_async",
    words="task shared_task",
    arguments={"timeout": "time_limit base/time_limit"},
)
_ACTIVITIES = (
    "execute_activity execute_activity_method execute_local_activity execute_local_activity_method "
    "start_activity start_activity_method start_local_activity start_local_activity_method"
)
_ACTIVITY = _job(
    libraries="temporalio",
    made=r"temporalio\.workflow\.(execute|start)_(local_)?activity\w*",
    words=_ACTIVITIES,
    arguments={
        "timeout": "start_to_close_timeout",
        "attempts": "retry_policy/maximum_attempts",
        "backoff.first": "retry_policy/initial_interval",
        "backoff.factor": "retry_policy/backoff_coefficient",
        "backoff.max": "retry_policy/maximum_interval",
    },
    line="start_to_close_timeout=timedelta(seconds={})",
)
_ENQUEUE = _job(
    libraries="rq django_rq",
    made=r"rq(\.queue)?\.Queue\(\)|django_rq(\.get_queue\(\))?",
    used=r"\.enqueue(_in|_at)?",
    words="enqueue enqueue_in enqueue_at",
    arguments={"timeout": "job_timeout default_timeout .DEFAULT_TIMEOUT", "retries": "retry"},
)

JOBS = {
    "jetstream": Preset(
        source="nats-server 2.15.0-dev, consumer.go",
        note=(
            "An `ack_wait` of 0 is 30 s, and a `max_deliver` of 0 or -1 is unlimited. A `backoff` list replaces "
            "`ack_wait`, so give its first entry as the timeout."
        ),
        was_run=True,
        values={"kind": "lease", "timeout": 30.0, "attempts": UNLIMITED},
        special={**NO_ATTEMPTS_MEANS_UNLIMITED, ("attempts", "-1"): UNLIMITED, ("timeout", "0"): 30.0},
        in_code=(
            _job(
                role=Role.CONSUMER,
                libraries="nats",
                made=r"nats[\w.()]*\.(jetstream|JetStreamContext)\(\)",
                used=r"\.(subscribe|pull_subscribe|add_consumer)",
                words="subscribe pull_subscribe add_consumer",
                arguments={"timeout": "ack_wait config/ack_wait", "attempts": "max_deliver config/max_deliver"},
                line="config=ConsumerConfig(ack_wait={})",
            ),
        ),
    ),
    "sqs": Preset(
        source="the SQS API model in botocore 1.45.8, with no redrive policy",
        note="`maxReceiveCount` is `attempts`. A failed job really waits out its lease.",
        values={"kind": "lease", "timeout": 30.0, "attempts": UNLIMITED},
        step=1,
        longest=12 * HOUR,
        way_out="Split the job, as no heartbeat extends a message past 12 hours.",
        special={("timeout", "0"): SHORTEST_S},
    ),
    "celery": Preset(
        source="celery and kombu 5.7.0, the visibility timeout on Redis, with task_acks_late",
        note=(
            "The visibility timeout on Redis, with `task_acks_late`. A task that fails or meets `task_time_limit`, a "
            "timer inside it, is not handed out again. Each worker prefetches three tasks, whose timeouts already run. "
            "Celery looks for expired tasks only every 100 s, so it repeats fewer than we predict."
        ),
        was_run=True,
        values={"kind": "lease", "timeout": 3600.0, "attempts": UNLIMITED},
        retries_failures=False,
        prefetch=3,
    ),
    "celery-task": Preset(
        source="celery 5.7.0, task_time_limit in the prefork pool",
        note=(
            "A task's hard or soft limit. The threads, solo and eventlet pools enforce neither, and gevent only the "
            "hard one."
        ),
        special=ZERO_IS_OFF,
        in_code=(replace(_TASK, arguments={"timeout": "soft_time_limit base/soft_time_limit"}, ending="soft"), _TASK),
    ),
    "rq": Preset(
        source="rq 3.1.0, queue.py",
        note="-1 is off.",
        values={"timeout": 180.0},
        step=1,
        shortest=1,
        special={("timeout", "-1"): None},
        in_code=(
            _ENQUEUE,
            replace(
                _ENQUEUE, used=r"\.enqueue_call", words="enqueue_call", arguments={"timeout": "timeout default_timeout"}
            ),
            replace(
                _ENQUEUE,
                made=r"(rq\.decorators|django_rq)\.job",
                used="",
                words="job",
                arguments={"timeout": "timeout .DEFAULT_TIMEOUT"},
            ),
        ),
    ),
    "arq": Preset(
        source="arq 0.28.0, worker.py, which does not repeat a job that fails or runs out",
        note="A job that fails or runs out is not repeated.",
        values={"timeout": 300.0},
        in_code=(
            _job(
                libraries="arq",
                made=r"arq(\.worker|\.cron)?\.(func|cron|Worker)",
                words="func cron Worker",
                arguments={"timeout": "timeout job_timeout"},
            ),
        ),
    ),
    "dramatiq": Preset(
        source="dramatiq 2.2.1, middleware/time_limit.py and retries.py",
        note="Pauses double from 15 s up to 7 days.",
        values={"timeout": 600.0, "retries": 20, **backoff(15.0, 7 * DAY, jitter=0.5)},
        unit="ms",
        in_code=(
            _job(
                libraries="dramatiq",
                made=r"dramatiq\.actor",
                words="actor",
                arguments={
                    "timeout": "time_limit .TimeLimit/time_limit",
                    "retries": "max_retries",
                    "backoff.first": "min_backoff",
                    "backoff.max": "max_backoff",
                },
                unit_s=0.001,
                none_is_default=False,
            ),
        ),
    ),
    "temporal": Preset(
        source="temporalio/api f53963d, an activity's start_to_close_timeout",
        note=(
            "`start_to_close_timeout`. Its longest pause is 100 times its first. An activity with no heartbeat runs "
            'on after it; for that, set `kind = "lease"`.'
        ),
        values={"attempts": UNLIMITED, "backoff.first": 1.0},
        special={**NO_ATTEMPTS_MEANS_UNLIMITED, **ZERO_IS_OFF},
        pause_growth=100,
        in_code=(
            _ACTIVITY,
            replace(
                _ACTIVITY,
                arguments={"timeout": "schedule_to_close_timeout"},
                values={"attempts": 1, "over_all_attempts": True},
                only_if_written=True,
                ending="schedule_to_close",
            ),
        ),
    ),
}
