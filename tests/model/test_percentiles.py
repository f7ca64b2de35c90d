import tomllib

import pytest

from calibrate.model.distributions import BadDistribution, parse_distribution


def percentiles(text):
    return parse_distribution(tomllib.loads(f'takes = {{ dist = "percentiles", {text} }}')["takes"])


def test_it_passes_through_each_point_and_ends_at_the_last():
    spread = percentiles('p95 = "30s", p50 = "4s", p99 = "70s"')
    assert [spread.quantile(share) for share in (0.5, 0.95, 0.99, 0.9999)] == pytest.approx([4, 30, 70, 70])
    assert spread.quantile(0.1) < 4 < spread.quantile(0.8) < 30 < 70 < spread.extrapolated(0.999)
    assert (spread.unknown_share, parse_distribution(spread.as_written())) == (0.01, spread)


@pytest.mark.parametrize("key", ["p99.9", '"p99.9"', "p99_9", "p999", "P99.9"])
def test_the_ways_to_write_a_fraction(key):
    assert percentiles(f"p50 = 4, {key} = 70").points == ((0.5, 4), (0.999, 70))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("p50 = 4", "two or more"),
        ("p50 = 40, p99 = 7", "p99 is below p50"),
        ("p50 = 4, median = 7", "'median' is no percentile"),
        ('p50 = 4, p99 = "soon"', "not a duration"),
        ("p50 = 0, p99 = 7", "greater than 0"),
    ],
)
def test_what_is_refused(text, cause):
    with pytest.raises(BadDistribution, match=cause):
        percentiles(text)
