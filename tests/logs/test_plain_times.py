"""A column of timestamps gives what each would alone."""

from datetime import datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from calibrate.logs.plain_times import plain_times
from calibrate.logs.times import Times


@pytest.mark.parametrize("zone", [None, ZoneInfo("Europe/Berlin")])
@pytest.mark.parametrize("offsets", [[""], ["Z"], ["+05:30"], ["-08:00"], ["+01:00", "+02:00"], ["Z", ""]])
@pytest.mark.parametrize("length", [19, 21, 23, 26])
def test_a_column_gives_exactly_the_times_of_its_cells(length, offsets, zone):
    random = Random(length)
    moments = [datetime(1991, 1, 1) + timedelta(days=random.uniform(0, 39_000)) for _ in range(500)]
    moments.append(datetime(2028, 2, 29, 23, 59, 59))
    texts = [each.isoformat(timespec="microseconds")[:length] + random.choice(offsets) for each in moments]
    assert plain_times(texts, zone).tolist() == list(map(Times(zone).parse, texts))


@pytest.mark.parametrize(
    "bad",
    [
        *("2026-02-29T09:00:00Z", "2026-03-00T09:00:00Z", "2026-13-01T09:00:00Z", "2026-00-01T09:00:00Z"),
        *("2026-03-01T25:00:00Z", "2026-03-01T09:60:00Z", "2026-03-01T09:00:60Z", "0000-03-01T09:00:00Z"),
        *("2026-03-01T09:00:0xZ", "some time last week!", ""),
    ],
)
def test_one_time_that_does_not_exist_declines_a_long_column(bad):
    assert plain_times(["2026-03-01T09:00:00Z"] * 5000 + [bad], None) is None
