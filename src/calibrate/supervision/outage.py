"""A time in which an agent's model does not answer: one alert, and tries that are further and further apart."""

from calibrate.model.settings import WatchdogSettings
from calibrate.supervision.events import LONG_AGO, Alert
from calibrate.supervision.transcript import ModelFailed

MOST_DOUBLINGS = 30


class Outage:
    """`reason` is None while there is none."""

    def __init__(self, settings: WatchdogSettings) -> None:
        self.reason: str | None = None
        self.retry_at = LONG_AGO
        self._settings = settings
        self._failures = 0

    def failed(self, failure: ModelFailed, now: float) -> list[Alert]:
        is_news = self.reason is None or failure.midway
        if is_news:
            self._failures = 0
        pause = self._settings.answer_within * 2 ** min(self._failures, MOST_DOUBLINGS)
        self.reason, self.retry_at = failure.reason, now + min(pause, self._settings.max_backoff)
        self._failures += 1
        if not is_news:
            return []
        if failure.midway:
            what = f"{failure.reason} ended a turn that had begun; its work may be unfinished, and is not sent again"
            return [Alert("turn_failed", what, "critical")]
        what = f"the model does not answer ({failure.reason}); waiting tasks are kept, and are tried again"
        return [Alert("model_down", what, "critical")]

    def end(self) -> None:
        self.reason, self.retry_at = None, LONG_AGO
