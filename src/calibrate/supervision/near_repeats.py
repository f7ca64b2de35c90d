"""Loops in which something always changes, and nothing that matters.

Honest work can look like these for a while. So each runs to a multiple of the threshold of the exact loop that it
resembles, and is warned of halfway there.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from calibrate.supervision.rounds import Round
from calibrate.supervision.traits import Arguments, result_of

RECENT_ROUNDS = 8  # An error must be in over half of them, so edits that alternate with one failing test go on.


class NearRepeat(NamedTuple):
    threshold: str
    factor: int
    reason: str


ONLY_AN_ID = NearRepeat(
    "identical_repetition", 4, "the same call gave the same result, but for an id, {} times in a row"
)
ONE_WORD = NearRepeat(
    "identical_repetition", 30, "calls that differ in one word gave the same result {} times in a row"
)
ERROR_PAGE = NearRepeat("same_error", 3, "{} rounds in a row got the same answer, which reads as an error")
RECURRING_ERROR = NearRepeat("same_error", 1, f"{{}} of the last {RECENT_ROUNDS} rounds failed with the same error")


class NearRepeats:
    """`counts` has the present length of each kind."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys((ONLY_AN_ID, ONE_WORD, ERROR_PAGE, RECURRING_ERROR), 0)
        self._errors: deque[int | None] = deque(maxlen=RECENT_ROUNDS)
        self._calls = self._answers = 0
        self._arguments: Sequence[Arguments] = ()

    def add(
        self, round: Round, calls: int, arguments: Sequence[Arguments], results: Sequence[str], error: int | None
    ) -> None:
        """`calls` stands for the tools with their arguments, and `error` for the error of a round that failed."""
        traits = [result_of(result) for result in results]
        shapes = (each.shape or result for each, result in zip(traits, results, strict=True))
        answers = hash(frozenset(zip((call.tool for call in round.calls), shapes, strict=True)))
        same_answers = bool(results) and answers == self._answers
        pairs = zip(arguments, self._arguments, strict=False)
        reads_as_an_error = bool(traits) and all(each.looks_failed for each in traits)

        self._count(ONLY_AN_ID, same_answers and calls == self._calls)
        self._count(ONE_WORD, same_answers and all(new.is_within_a_word_of(old) for new, old in pairs))
        self._count(ERROR_PAGE, same_answers and reads_as_an_error)
        self._errors.append(error)
        self.counts[RECURRING_ERROR] = 0 if error is None else self._errors.count(error)
        self._calls, self._answers, self._arguments = calls, answers, arguments

    def _count(self, kind: NearRepeat, goes_on: bool) -> None:
        self.counts[kind] = self.counts[kind] + 1 if goes_on else 1
