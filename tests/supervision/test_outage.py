from calibrate.config import WatchdogSettings
from calibrate.supervision.events import LONG_AGO
from calibrate.supervision.outage import Outage
from calibrate.supervision.transcript import ModelFailed

DOWN, MIDWAY = ModelFailed("an API error"), ModelFailed("a usage limit", midway=True)


def after(*failures):
    """The outage, and the keys of the last failure's alerts."""
    outage = Outage(WatchdogSettings())
    alerts = [outage.failed(failure, 100) for failure in failures]
    return outage, [alert.key for alert in alerts[-1]]


def test_a_turn_that_fails_midway_is_news_and_starts_the_pauses_afresh():
    outage, keys = after(DOWN, DOWN, MIDWAY)
    assert (keys, outage.reason, outage.retry_at) == (["turn_failed"], "a usage limit", 130)


def test_an_outage_of_weeks_keeps_the_longest_pause():
    outage, keys = after(*[DOWN] * 2000)
    assert (keys, outage.retry_at) == ([], 1900)


def test_the_next_outage_has_its_own_alert_and_pauses():
    outage, _ = after(DOWN, DOWN)
    outage.end()
    assert (outage.reason, outage.retry_at) == (None, LONG_AGO)
    assert (len(outage.failed(DOWN, 500)), outage.retry_at) == (1, 530)
