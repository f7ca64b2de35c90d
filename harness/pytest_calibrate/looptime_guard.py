"""A plugin of its own, so that it also holds under `-p no:calibrate`.

We depend on looptime for its event loop. It brings a pytest plugin too, which changes the class of every loop of
pytest-asyncio, and without that fails every fixture. So it stays only for a run that asks for it.
"""

import pytest

_PLUGIN = "looptime_plugin"


def pytest_configure(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin("asyncio"):
        config.pluginmanager.set_blocked(_PLUGIN)


def pytest_collection_finish(session: pytest.Session) -> None:
    if not session.config.getoption("looptime", None) and not any(map(_uses_it, session.items)):
        session.config.pluginmanager.set_blocked(_PLUGIN)


def _uses_it(item: pytest.Item) -> bool:
    return item.get_closest_marker("looptime") is not None or "looptime" in getattr(item, "fixturenames", ())
