"""What so many samples can show, and where they are from."""

from math import ceil, floor, log10
from typing import Literal

MIN_SAMPLES = 30
# The confidence that a value cuts off no more than is allowed: that which a fit aims for, the least that it accepts
# in a long tail, and that at which a current value stays. The steps between them keep advice from swinging.
AIMED, LEAST, TO_STAY = 0.95, 0.85, 0.7
Status = Literal["measured", "lower_bound", "insufficient"]
Basis = Literal["observed", "declared", "built-in"]


def round_up(value: float, least_step: float = 1.0) -> float:
    """To two significant digits, and to a whole number of steps."""
    step = max(10.0 ** (floor(log10(max(value, least_step))) - 1), least_step)
    return round(max(ceil(value / step - 1e-9), 1) * step, 2)
