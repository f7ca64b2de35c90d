"""Something that is wrong with a tree, before it is known whether the baseline has it too."""

from collections.abc import Callable
from dataclasses import dataclass

from calibrate.check.findings import Basis
from calibrate.evidence.timers.replay import Values


@dataclass(frozen=True, kw_only=True)
class Problem:
    """`rule` and `timer` make it the same problem in another config, and of two such the larger `size` is worse.

    `find_remedy` gives a change that was tried and passed, or nothing.
    """

    rule: str
    timer: str
    key: str
    text: str
    is_error: bool = False
    size: float = 0.0
    workload: Basis | None = None
    find_remedy: Callable[[], Values] | None = None

    @property
    def identity(self) -> tuple[str, str]:
        return self.rule, self.timer
