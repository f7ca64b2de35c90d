"""Ready-made tests. Import them into a test module to run them against your config."""

import pytest

from pytest_calibrate.bench import Bench
from pytest_calibrate.collect import Case, WorkloadCase

__all__ = ["test_built_in", "test_chaos"]


def test_built_in(built_in_scenario: Case | WorkloadCase, calibrate_bench: Bench) -> None:
    built_in_scenario.run(calibrate_bench)


def test_chaos(chaos_share: tuple[int, int], calibrate_bench: Bench) -> None:
    from pytest_calibrate.chaos import require_clean

    benches = calibrate_bench.per_container()
    searchable = [each for each in benches if each.config.settings.supervisor != "own" or each.components]
    if not searchable:
        pytest.skip("not searched: the invariants are about a supervisor's code; give yours in fleet_components")
    for bench in searchable:
        require_clean(bench, seed=chaos_share[0], examples=chaos_share[1])
