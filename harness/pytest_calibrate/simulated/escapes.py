"""What is raised when code leaves simulated time, and how the user's line is found."""

import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from traceback import FrameSummary
from types import FrameType

_OURS = str(Path(__file__).parent.parent)
_INSTALLED = (*{sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")}, _OURS, "<frozen ")
Stack = list[FrameSummary]


class SimulationError(RuntimeError):
    """The code under test left simulated time, so the run has no result."""


class Ended(BaseException):
    """It ends code that has escaped, or is given up. It is no `Exception`, so that no retry takes it for a failure."""


def is_the_users(file: str) -> bool:
    return not file.startswith(_INSTALLED) and "/site-packages/" not in file


def users_lines_of(stack: Stack) -> Stack:
    return [each for each in stack if is_the_users(each.filename)]


def stack_of(frame: FrameType | None) -> Stack:
    """Outermost first, and without the test that started the run."""
    stack = traceback.extract_stack(frame) if frame else []
    starts = [at for at, each in enumerate(stack) if each.filename.startswith(_OURS) and each.name == "run_jobs"]
    return [each for each in stack[max(starts, default=0) :] if not each.filename.startswith(_OURS)]


def error_of(what: str, stacks: Iterable[Stack]) -> SimulationError:
    """It shows the first of the stacks that has lines of the user's."""
    lines = next(filter(None, map(users_lines_of, stacks)), [])
    where = "".join(traceback.format_list(lines[-3:]))
    return SimulationError(f"the run has no result, since the code under test {what}\n{where}".strip())
