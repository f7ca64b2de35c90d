"""Telling an agent that rejects one task, as a hook can, from one that answers nothing."""


class Rejections:
    """Of the oldest task. Once it has missed over `limit` times, it takes turns with a routine nudge as a probe.

    If a probe is answered and the task then misses `limit` times more, the task is at fault. What follows a human's
    typing may answer the human, so that probe shows nothing.
    """

    def __init__(self, limit: int) -> None:
        self.is_time_to_probe = False
        self._limit, self._misses, self._answers_probes = limit, 0, False
        self._human_has_typed = False  # Since the latest probe.

    def missed(self) -> bool:
        """The task was submitted, and had no effect. True if it is at fault."""
        self._misses += 1
        self.is_time_to_probe = self._misses > self._limit
        return self._answers_probes and self._misses == self._limit

    def probe_sent(self) -> None:
        self.is_time_to_probe = self._human_has_typed = False

    def human_typed(self) -> None:
        self._human_has_typed = True

    def probe_answered(self) -> None:
        if self._misses > self._limit and not self._human_has_typed:
            self._misses, self._answers_probes = 0, True
