"""Loops in which something always changes, and nothing that matters.

Honest work can look like these for a while. So each runs to a multiple of the threshold of the exact loop that it
resembles, and is warned of halfway there. Calls that act on a new thing each time are work, whatever they answer.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from calibrate.supervision.rounds import Round
from calibrate.supervision.traits import Arguments, Result

RECENT_ROUNDS = 8  # An error must be in over half of them, so edits that alternate with one failing test go on.


class NearRepeat(NamedTuple):
    threshold: str
    factor: int
    reason: str


ONLY_AN_ID = NearRepeat(
    "identical_repetition", 4, "the same call gave the same result, but for an id, {} times in a row"
)
THROWAWAY = NearRepeat(
    "identical_repetition", 30, "the same call, but for a comment or the like, gave the same result {} times in a row"
)
ERROR_PAGE = NearRepeat("same_error", 3, "{} rounds in a row got the same answer, which reads as an error")
RECURRING_ERROR = NearRepeat("same_error", 1, f"{{}} of the last {RECENT_ROUNDS} rounds failed with the same error")
# The order can be the news, as in a ranking. So this one is warned of at each multiple, and never stopped.
REORDERED = NearRepeat(
    "identical_repetition", 2, "the same call gave the same result, in another order, {} times in a row"
)


class NearRepeats:
    """`counts` has the present length of each kind that can end a turn."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys((ONLY_AN_ID, THROWAWAY, ERROR_PAGE, RECURRING_ERROR), 0)
        self.reordered = 0
        self._errors: deque[int | None] = deque(maxlen=RECENT_ROUNDS)
        self._calls = self._cores = self._answers = self._words = 0

    def add(
        self, round: Round, calls: int, arguments: Sequence[Arguments], results: Sequence[Result], error: int | None
    ) -> None:
        """`calls` stands for the tools with their arguments, and `error` for the error of a round that failed."""
        tools = [call.tool for call in round.calls]
        cores = hash(tuple(zip(tools, (each.core for each in arguments), strict=True)))
        answers = hash(frozenset(zip(tools, (each.shape for each in results), strict=True)))
        words = hash(tuple(each.words for each in results))
        same_answers = bool(results) and answers == self._answers

        self._count(ONLY_AN_ID, same_answers and calls == self._calls)
        self._count(THROWAWAY, same_answers and cores == self._cores)
        self._count(ERROR_PAGE, same_answers and all(each.failed for each in results))
        self.reordered = self.reordered + 1 if results and (cores, words) == (self._cores, self._words) else 1
        self._errors.append(error)
        self.counts[RECURRING_ERROR] = 0 if error is None else self._errors.count(error)
        self._calls, self._cores, self._answers, self._words = calls, cores, answers, words

    def _count(self, kind: NearRepeat, goes_on: bool) -> None:
        self.counts[kind] = self.counts[kind] + 1 if goes_on else 1
