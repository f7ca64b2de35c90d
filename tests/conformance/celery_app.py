"""What a Celery worker runs. Each start and end of a task is a line in `TASK.log`, in the worker's folder."""

import time

from celery import Celery

VISIBILITY_S = 4

app = Celery(set_as_current=False)
app.conf.task_acks_late = True
app.conf.broker_transport_options = {
    "visibility_timeout": VISIBILITY_S,
    # By default kombu looks for expired messages on every tenth tick of ten seconds.
    "unacked_restore_interval": 0.1,
    "unacked_restore_throttle": 1,
}


def note(task_id, event):
    with open(f"{task_id}.log", "a") as log:
        log.write(f"{event} {time.monotonic()}\n")


def on_failure(_task, exception, task_id, *_):
    """The `task_failure` signal will not do, as Celery sends it twice at a hard time limit."""
    note(task_id, type(exception).__name__)


@app.task(name="work", bind=True, on_failure=on_failure)
def work(task, takes, raises):
    note(task.request.id, "started")
    time.sleep(takes)
    if raises:
        raise RuntimeError("the task failed")
    note(task.request.id, "succeeded")
