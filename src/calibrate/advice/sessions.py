"""Ordering and grouping logged sessions."""

from collections.abc import Sequence

from calibrate.logs.tables import Session


def in_order(sessions: Sequence[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: session.timestamp or 0)


def by_backend(sessions: Sequence[Session]) -> dict[str, list[Session]]:
    groups: dict[str, list[Session]] = {}
    for session in sessions:
        groups.setdefault(session.backend, []).append(session)
    return dict(sorted(groups.items()))
