"""Options, collection and fixtures. Every pytest run loads this module, so it imports the rest only on use."""

import sys
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from calibrate.model.settings import Settings
    from pytest_calibrate.bench import Bench, Replay
    from pytest_calibrate.components import Components
    from pytest_calibrate.fleet.audit import Audit
    from pytest_calibrate.fleet.backend import Backend
    from pytest_calibrate.fleet.fixtures import Runs
    from pytest_calibrate.fleet.result import Result
    from pytest_calibrate.rig import Rig

_RUNS = pytest.StashKey["Runs"]()
# All that read an option are, or use, one of these.
_FIXTURES = {"calibrate_bench", "fleet_backend", "fleet_run", "fleet_search", "fleet_audit"}
EXAMPLES_PER_TEST = 1000


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    from pytest_calibrate import options

    yield
    options.register_those_given(early_config, parser, args)


def pytest_configure(config: pytest.Config) -> None:
    """pip leaves looptime behind in an upgrade, and without pytest-asyncio its plugin fails every fixture."""
    if not config.pluginmanager.has_plugin("asyncio"):
        config.pluginmanager.set_blocked("looptime_plugin")


def pytest_collection_finish(session: pytest.Session) -> None:
    from pytest_calibrate import options

    if any(not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ())) for item in session.items):
        options.register_the_rest(session.config)


def pytest_sessionstart(session: pytest.Session) -> None:
    from pytest_calibrate import options

    if given := options.value_of(session.config, "--fleet-config"):
        from calibrate.errors import InputError
        from pytest_calibrate.project import deployed_in

        try:
            if len(given) > 1 or not given[0]:
                raise InputError("give one file; it can list others as `sources` under [check]")
            deployed_in(session.config.invocation_params.dir / given[0])
        except InputError as error:
            pytest.exit(f"--fleet-config: {error}", returncode=2)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (report for outcome in ("passed", "failed") for report in terminalreporter.stats.get(outcome, ()))
    if configs := {value for report in reports for name, value in report.user_properties if name == "calibrate_config"}:
        terminalreporter.write_line(f"calibrate tested: {'; '.join(sorted(configs))}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (runs := item.stash.get(_RUNS, None)) and runs.last:
        report.sections.append(("the last fleet_run", runs.last.explanation))
    return report


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".toml":
        return None
    root = parent.config.rootpath.parent
    folders = file_path.relative_to(root).parts if file_path.is_relative_to(root) else file_path.parts
    if "scenarios" not in folders and not parent.session.isinitpath(file_path):
        return None
    from calibrate.sim.scenario.detect import is_surely_a_scenario

    if not is_surely_a_scenario(file_path):
        return None
    from pytest_calibrate.collect import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if getattr(metafunc.function, "__module__", "") != "pytest_calibrate.suite":
        return
    if "built_in_scenario" in metafunc.fixturenames:
        from pytest_calibrate.collect import built_in_cases
        from pytest_calibrate.project import config_path

        cases = built_in_cases(config_path(metafunc.config, metafunc.definition.path))
        metafunc.parametrize("built_in_scenario", cases.values(), ids=list(cases))
    if "chaos_share" in metafunc.fixturenames:
        from pytest_calibrate import options

        # A long campaign is several tests, so that pytest-xdist can spread it.
        total, first = (options.value_of(metafunc.config, name) for name in ("--chaos-examples", "--chaos-seed"))
        shares = [
            (first + n, min(left, EXAMPLES_PER_TEST)) for n, left in enumerate(range(total, 0, -EXAMPLES_PER_TEST))
        ]
        metafunc.parametrize("chaos_share", shares, ids=[f"seed{seed}" for seed, _ in shares])


@pytest.fixture
def fleet_components() -> "Components":
    """Override this in a conftest.py to put your own watchdog, gate or monitor into every scenario."""
    from pytest_calibrate.components import Components

    return Components()


@pytest.fixture
def calibrate_bench(request: pytest.FixtureRequest, fleet_components: "Components") -> "Bench":
    """The config and the components under test, for the fixtures below."""
    from pytest_calibrate.bench import Bench

    return Bench(request, fleet_components)


@pytest.fixture
def fleet_settings(calibrate_bench: "Bench") -> "Settings":
    """The settings under test."""
    return calibrate_bench.config.credited


@pytest.fixture
def fleet_replay(calibrate_bench: "Bench") -> Callable[..., "Replay"]:
    """Runs a scenario, given by its name, its path or its tables."""
    return calibrate_bench.replay


@pytest.fixture
def fleet_chaos(calibrate_bench: "Bench") -> Callable[..., Any]:
    """Searches for a world in which an invariant breaks, and fails the test with the smallest one."""
    from pytest_calibrate.chaos import require_clean

    return partial(require_clean, calibrate_bench)


@pytest.fixture
def fleet_backend(request: pytest.FixtureRequest) -> Callable[..., "Backend"]:
    """Makes a simulated model service, which answers the HTTP connections of this test's runs."""
    return _runs_of(request).backend


@pytest.fixture
def fleet_run(request: pytest.FixtureRequest) -> Callable[..., "Result"]:
    """Runs a plain or an async function as many jobs on simulated time."""
    return _runs_of(request).run


@pytest.fixture
def fleet_search(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Calls a function with schedules of faults, and fails the test with the smallest for which that fails."""
    return _runs_of(request).search


@pytest.fixture
def fleet_audit(request: pytest.FixtureRequest) -> Callable[..., "Audit"]:
    """Runs a function against each standard fault, and fails the test with a table unless it copes with all."""
    return _runs_of(request).audit


def _runs_of(request: pytest.FixtureRequest) -> "Runs":
    if sys.platform == "win32" or sys.implementation.name != "cpython":
        pytest.fail("simulated time needs CPython on Linux or macOS; on Windows, use WSL", pytrace=False)
    from pytest_calibrate.fleet.fixtures import Runs

    runs: Runs = request.node.stash.setdefault(_RUNS, Runs(request))
    return runs


@pytest.fixture
def live_rig() -> Iterator["Rig"]:
    """A private tmux server, NATS server and chat service, each started when it is first used."""
    from pytest_calibrate.rig import Rig

    with Rig() as rig:
        yield rig
