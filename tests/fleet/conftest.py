import sys

import pytest

_REAL = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
_WATCHERS = []


def _hear(event, arguments):
    if _WATCHERS[-1] is not None and event in _REAL:
        _WATCHERS[-1].append((event, arguments))


@pytest.fixture
def nothing_leaves():
    """Python raises these events inside its own compiled functions, below every stand-in."""
    is_first = not _WATCHERS
    _WATCHERS.append(events := [])
    if is_first:
        sys.addaudithook(_hear)
    yield events
    _WATCHERS.append(None)
    assert events == []
