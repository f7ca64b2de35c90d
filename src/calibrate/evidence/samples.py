"""What so many samples can show."""

from math import ceil, floor, log10
from typing import Literal

MIN_SAMPLES = 30
Status = Literal["measured", "lower_bound", "insufficient"]


def round_up(value: float) -> float:
    """To two significant digits, and whole."""
    step = 10.0 ** max(floor(log10(max(value, 1))) - 1, 0)
    return max(ceil(value / step - 1e-9), 1) * step
