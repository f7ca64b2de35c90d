"""Finding the programs that live tests need, and waiting on them."""

import os
import shutil
import time
from collections.abc import Callable
from typing import TypeVar

import pytest

T = TypeVar("T")


def program(name: str, installer: str = "sudo apt-get install") -> str:
    """Its path. Without it the test is skipped, or fails where CALIBRATE_REQUIRE_PROGRAMS is set."""
    if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return path
    reason = f"needs {name}: {installer} {name}"
    if os.environ.get("CALIBRATE_REQUIRE_PROGRAMS"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def until(condition: Callable[[], T | None], seconds: float = 30) -> T:
    """The first true result. The limit only keeps a broken test from hanging."""
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise AssertionError(f"still false after {seconds} s")
        time.sleep(0.02)
    return result
