from itertools import pairwise

import pytest

from calibrate.supervision.events import NEVER, TICK, Alert, Paused, Restored
from calibrate.supervision.outbox import Outbox, Post, Posted, PostFailed, Told, Untold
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


def failures(outbox, failure, count):
    """The time and channel of each post, when all fail at once."""
    now, posts = 0, []
    decisions = outbox.handle(ALERT, now)
    while len(posts) < count:
        if not of(Post, decisions):
            decisions = outbox.handle(TICK, now := outbox.wake_at)
        posts.append((now, decisions[-1].channel))
        decisions = outbox.handle(failure, now)
        assert isinstance(decisions[0], Untold)
    return posts


def test_the_pause_doubles_up_to_five_minutes():
    times = [at for at, _ in failures(Outbox(["chat"]), PostFailed("500"), 1100)]
    pauses = [later - earlier for earlier, later in pairwise(times)]
    assert pauses[:8] == [3, 6, 12, 24, 48, 96, 192, 300]
    assert set(pauses[8:]) == {300}


def test_each_channel_gets_three_tries_and_the_next_starts_at_once():
    assert failures(Outbox(["a", "b"]), PostFailed("500"), 7) == [
        *[(0, "a"), (3, "a"), (9, "a")],
        *[(9, "b"), (33, "b"), (81, "b")],
        (177, "a"),
    ]


def test_when_all_refuse_for_good_it_waits_five_minutes():
    posts = failures(Outbox(["a", "b", "c"]), PostFailed("403", final=True), 4)
    assert posts == [(0, "a"), (0, "b"), (0, "c"), (300, "a")]


@pytest.mark.parametrize(("wait", "second"), [(1, (1, "a")), (300, (300, "a")), (301, (0, "b"))])
def test_a_channel_that_asks_for_over_five_minutes_gives_way(wait, second):
    assert failures(Outbox(["a", "b"]), PostFailed("429", retry_after=wait), 2)[1] == second


@pytest.mark.parametrize(("now", "channel"), [(10, "b"), (897, "a"), (2000, "a")])
def test_the_first_channel_is_used_again_once_it_is_willing(now, channel):
    outbox = Outbox(["a", "b"])
    outbox.handle(ALERT, 0)
    outbox.handle(PostFailed("429", retry_after=900), 0)
    outbox.handle(Posted(), now)
    assert outbox.handle(ALERT, now) == []
    assert [(at, post.channel) for at, post in run_until(outbox, 9000)] == [(now + 3, channel)]


def test_a_success_wipes_out_the_failures():
    outbox = Outbox(["a", "b"])
    outbox.handle(ALERT, -100)
    for _ in range(2):
        outbox.handle(PostFailed("500"), -100)
        run_until(outbox, -50)
    outbox.handle(Posted(), -50)
    assert failures(outbox, PostFailed("500"), 4) == [(0, "a"), (3, "a"), (9, "a"), (9, "b")]


@pytest.mark.parametrize("reason", ["a newer word", "still no tool call"])
def test_an_alert_that_changed_while_it_was_out_is_sent_again(reason):
    outbox = Outbox(["chat"])
    outbox.handle(ALERT, 0)
    assert outbox.handle(Alert(ALERT.key, reason), 1) == []
    outbox.handle(Posted(), 2)
    assert [post.text for _, post in run_until(outbox, 9)] == [f"[warning] {reason}"]


def test_an_answer_to_no_post_changes_nothing():
    outbox = Outbox(["chat"])
    assert outbox.handle(Posted(), 0) + outbox.handle(PostFailed("500"), 0) + outbox.handle(Paused(60), 0) == []


def test_alerts_outlive_a_restart():
    first, restarted = Outbox(["chat"]), Outbox(["chat"])
    first.handle(ALERT, 0)
    assert restarted.handle(Restored(first.saved()), 1) == [Post("chat", "[warning] no tool call", (ALERT,))]


def test_a_long_alert_is_cut_and_none_overtakes_it():
    outbox = Outbox(["chat"])
    reasons = ["short", "x" * 5000, "last"]
    (first,) = outbox.handle(Restored({each: vars(Alert(each, each)) for each in reasons}), 0)
    assert first.text == "[warning] short"
    assert len(outbox.handle(Posted(), 0) + (second := outbox.handle(TICK, 3))) == 2
    assert len(second[0].text) == 1999


def test_past_a_thousand_alerts_the_oldest_is_dropped_with_a_word():
    outbox = Outbox(["chat"])
    decisions = [decision for n in range(1001) for decision in outbox.handle(Alert(str(n), f"number {n}"), 0)]
    assert [untold.reason[-8:] for untold in of(Untold, decisions)] == ["number 0"]
    assert len(outbox.saved()) == 1000
