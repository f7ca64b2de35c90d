"""Ready-made tests. Import them into a test module to run them against your config."""

import pytest

from pytest_calibrate.bench import Bench
from pytest_calibrate.collect import Case

__all__ = ["test_built_in", "test_chaos"]


def test_built_in(built_in_scenario: Case, calibrate_bench: Bench) -> None:
    built_in_scenario.run(calibrate_bench)


def test_chaos(chaos_share: tuple[int, int], calibrate_bench: Bench) -> None:
    from pytest_calibrate.chaos import require_clean

    if calibrate_bench.config.settings.supervisor == "own" and not calibrate_bench.components:
        pytest.skip("not searched: the invariants are about a supervisor's code; give yours in fleet_components")
    require_clean(calibrate_bench, seed=chaos_share[0], examples=chaos_share[1])
