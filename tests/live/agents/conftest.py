import time

import pytest
from pytest_calibrate.rig import until
from pytest_calibrate.rig.real_agents import PROGRAMS


@pytest.fixture(params=PROGRAMS)
def agent(request, fleet):
    """A real program, not yet started. Only tasks make the daemon nudge it."""
    fleet.configure(watchdog={"idle_after": 3600})
    return fleet.real_agent(request.param)


@pytest.fixture
def enter(fleet):
    """Types a line and submits it, as a human would."""

    def enter(line, session="cto"):
        fleet.tmux("send-keys", "-t", f"={session}:", "-l", line)
        until(lambda: line in fleet.tmux.screen(session))
        time.sleep(0.5)  # Codex takes an Enter that comes at once for part of a paste.
        fleet.tmux("send-keys", "-t", f"={session}:", "Enter")

    return enter
