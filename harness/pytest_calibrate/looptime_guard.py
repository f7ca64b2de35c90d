"""A plugin of its own, so that it also holds under `-p no:calibrate`.

We depend on looptime for its event loop. It brings a pytest plugin too, which fails every fixture of every test unless
pytest-asyncio is loaded, and has no use without it.
"""

import pytest


def pytest_configure(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin("asyncio"):
        config.pluginmanager.set_blocked("looptime_plugin")
