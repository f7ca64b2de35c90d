"""Ending an agent's process, with all that it started."""

import os
import signal
import time
from contextlib import suppress

import psutil

from calibrate.live.run.runs import Run, is_alive

GRACE_S = 5.0


def end_group(run: Run) -> None:
    """SIGTERM, and SIGKILL for what outlasts the grace. Children that left the group are ended too."""
    if not is_alive(run.process):
        return
    group = run.pid  # It was started as the leader of a new one.
    family = _family_of(group)
    _send(signal.SIGTERM, group, family)
    _send(signal.SIGCONT, group, family)  # A stopped process would never see the first signal.
    give_up = time.monotonic() + GRACE_S
    while any(map(_is_running, family)) and time.monotonic() < give_up:
        time.sleep(0.02)
    _send(signal.SIGKILL, group, family)


def _family_of(leader: int) -> set[psutil.Process]:
    """Its descendants, and the members of its group."""
    family = {process for process in psutil.process_iter() if _group_of(process) == leader}
    with suppress(psutil.Error):
        family.update(psutil.Process(leader).children(recursive=True))
    return family


def _send(number: int, group: int, family: set[psutil.Process]) -> None:
    with suppress(OSError):
        os.killpg(group, number)
    for process in family:
        if _group_of(process) != group:
            with suppress(psutil.Error):
                process.send_signal(number)


def _group_of(process: psutil.Process) -> int | None:
    try:
        return os.getpgid(process.pid)
    except OSError:
        return None


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
