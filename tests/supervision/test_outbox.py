from calibrate.supervision.events import NEVER, Alert
from calibrate.supervision.outbox import Outbox, Post, Posted, PostFailed, Told
from tests.support import of, run_until

ALERT = Alert("idle", "no tool call")


def test_a_refused_alert_is_kept_and_retried_when_the_service_says():
    outbox = Outbox(["chat"])
    outbox.handle(ALERT, 0)
    assert not of(Told, outbox.handle(PostFailed("429", retry_after=35), 1))
    assert [(at, post.alerts) for at, post in run_until(outbox, 100)] == [(36, (ALERT,))]
    assert outbox.handle(Posted(), 37) == [Told((ALERT,))]
    assert outbox.wake_at == NEVER


def test_a_blocked_channel_gives_way_to_the_next():
    outbox = Outbox(["telegram", "webhook"])
    outbox.handle(ALERT, 0)
    assert of(Post, outbox.handle(PostFailed("403", final=True), 1))[0].channel == "webhook"


def test_a_channel_that_keeps_limiting_us_gives_way_too():
    outbox, now = Outbox(["telegram", "webhook"]), 0
    outbox.handle(ALERT, now)
    for _ in range(2):
        outbox.handle(PostFailed("429", retry_after=20), now)
        ((now, _),) = run_until(outbox, 100)
    assert of(Post, outbox.handle(PostFailed("429", retry_after=20), now))[0].channel == "webhook"


def test_alerts_that_wait_are_merged_within_the_length_limit():
    outbox = Outbox(["chat"])
    for n in range(100):
        outbox.handle(Alert(str(n), "🔥" * 300), 0)
    outbox.handle(Posted(), 1)
    ((_, post),) = run_until(outbox, 10)
    assert len(post.alerts) > 1
    assert len(post.text.encode("utf-16-le")) // 2 <= 4096
