"""Files that repeat another, as a backup beside its log does."""

import re
from collections.abc import Sequence
from pathlib import Path

from calibrate.logs.lines import read_blocks

_HEAD = 4096
_LEAST_LINES = 5  # Shorter files can be alike by chance.
_BACKUP = re.compile(r"([._-](bak|backup|orig|copy)\d*|~| - copy| copy( \d+)?| ?\(\d+\))(?=\.|$)", re.IGNORECASE)


def original_by_name(path: Path) -> Path:
    """The file that it is named as a backup of, or else itself."""
    return path.with_name(_BACKUP.sub("", path.name) or path.name)


def find_copies(paths: Sequence[Path]) -> dict[Path, Path]:
    """Each file whose content is the start of another's, or all of it, with that other. Gzip makes no difference."""
    heads = {path: next(read_blocks(path, _HEAD), b"") for path in paths} if len(paths) > 1 else {}
    # A file sorts just before those that it begins. Of equal ones the last is kept, so backups and long names go first.
    ordered = sorted(heads, key=lambda path: (heads[path], original_by_name(path) == path, -len(path.name)))
    copies: dict[Path, Path] = {}
    for place, path in enumerate(ordered):
        if not heads[path] or (
            heads[path].count(b"\n") < _LEAST_LINES and len(heads[path]) < _HEAD and original_by_name(path) == path
        ):
            continue
        for other in ordered[place + 1 :]:
            if not heads[other].startswith(heads[path]):
                break
            if other not in copies and _begins(other, path):
                copies[path] = other
                break
            if other not in copies and _begins(path, other):
                copies[other] = path
    return copies


def _begins(whole: Path, start: Path) -> bool:
    blocks = read_blocks(whole)
    return all(next(blocks, b"").startswith(block) for block in read_blocks(start))
