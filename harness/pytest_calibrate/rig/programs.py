"""Finding the programs that live tests need, and waiting on them."""

import os
import shutil
import time
from collections.abc import Callable
from typing import NoReturn, TypeVar

import pytest

T = TypeVar("T")


def program(name: str, installer: str = "sudo apt-get install", package: str = "") -> str:
    """Its path."""
    if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return path
    lacking(f"needs {name}: {installer} {package or name}")


def lacking(reason: str) -> NoReturn:
    """The test is skipped, or fails where CALIBRATE_REQUIRE_PROGRAMS is set."""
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
