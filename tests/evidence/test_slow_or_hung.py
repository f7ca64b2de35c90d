"""Runs that met a limit: were they slow, or had they hung?"""

import pytest

from calibrate.evidence.hangs import diagnose
from calibrate.logs.tables import Session
from tests.measurements import times


def hung_among(seconds, limit_s):
    runs = [Session("success" if each < limit_s else "timeout", duration_s=min(each, limit_s)) for each in seconds]
    return diagnose(runs, allowed=0.01).hung.sum()


@pytest.mark.parametrize("count", [500, 20_000])
def test_the_tail_of_healthy_work_is_not_taken_for_hangs(count):
    assert [hung_among(times(15, count, 0.8, seed), 60) for seed in range(20)] == [0] * 20


def test_hangs_far_past_all_work_are():
    assert hung_among([*times(5), *[9999] * 80], 60) == 80
