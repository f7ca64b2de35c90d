"""Telling apart the files of sessions that name no backend, so that a large easy one cannot hide a small hard one."""

from collections.abc import Iterable, Sequence

import numpy as np

from calibrate.logs.tables import Session

_FEWEST = 5  # Smaller files count as one.
_LONGER, _MORE_TIMEOUTS = 1.3, 1.5  # Smaller differences do not matter, however sure they are.
_QUANTILES = (0.5, 0.9, 0.99)
_BY_CHANCE = 0.001  # For all files together, so that a log which is rotated daily stays whole.


class _File:
    def __init__(self, name: str, sessions: Sequence[Session]) -> None:
        self.name, self.sessions = name, sessions
        self.seconds = np.array([each.duration_s for each in sessions if each.duration_s])
        self.count = sum(each.count for each in sessions)
        self.timeouts = sum(each.count for each in sessions if each.outcome == "timeout")
        self.long_from = _LONGER * np.quantile(self.seconds, _QUANTILES) if len(self.seconds) else ()

    def is_harder_than(self, other: "_File", chance: float) -> bool:
        has_more_timeouts = self.timeouts / self.count > _MORE_TIMEOUTS * other.timeouts / other.count
        if has_more_timeouts and _chance_of(self.timeouts, self.count, other.timeouts, other.count) < chance:
            return True
        for limit in other.long_from:
            own, others = int((self.seconds > limit).sum()), int((other.seconds > limit).sum())
            if own and _chance_of(own, len(self.seconds), others, len(other.seconds)) < chance:
                return True
        return False


def _chance_of(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """That the first of two like samples gets at least so many of the hits."""
    from scipy.special import bdtrc

    return float(bdtrc(hits - 1, hits + other_hits, size / (size + other_size)))


def unlike_files(sessions: Iterable[Session]) -> dict[str, list[Session]]:
    """The sessions with no backend, in groups of like files and in the order given. Empty if all files are alike."""
    unnamed = [each for each in sessions if each.file and not each.backend]
    by_file: dict[str, list[Session]] = {}
    for session in unnamed:
        by_file.setdefault(session.file, []).append(session)
    if len(by_file) < 2:
        return {}
    groups = _groups_of(_files(by_file))
    if len(groups) < 2:
        return {}
    names = {each.file: _name_of(group) for group in groups for file in group for each in file.sessions}
    grouped: dict[str, list[Session]] = {}
    for session in unnamed:
        grouped.setdefault(names[session.file], []).append(session)
    return grouped


def _files(by_file: dict[str, list[Session]]) -> list[_File]:
    small = {name: own for name, own in by_file.items() if sum(each.count for each in own) < _FEWEST}
    files = [_File(name, own) for name, own in by_file.items() if name not in small]
    if small:
        files.append(_File(next(iter(small)), [each for own in small.values() for each in own]))
    return files


def _groups_of(files: Sequence[_File]) -> list[list[_File]]:
    """Each group is led by its largest file, with which the others are compared."""
    chance = _BY_CHANCE / len(files)
    groups: list[list[_File]] = []
    for file in sorted(files, key=lambda each: -each.count):
        for group in groups:
            if not file.is_harder_than(group[0], chance) and not group[0].is_harder_than(file, chance):
                group.append(file)
                break
        else:
            groups.append([file])
    return groups


def _name_of(group: Sequence[_File]) -> str:
    return group[0].name if len(group) == 1 else f"{group[0].name} and {len(group) - 1:,} more like it"
