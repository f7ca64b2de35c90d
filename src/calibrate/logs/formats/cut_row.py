"""Whether a table was cut off in its last row. A missing line end alone shows nothing, as editors leave it out too."""

from collections.abc import Collection, Sequence

KEPT = 1000
_ENOUGH = 3


def is_cut(last: Sequence[str], earlier: Collection[Sequence[str]]) -> bool:
    """It has fewer cells than any `earlier` row, or its final cell is less than any in that column."""
    if len(earlier) < _ENOUGH:
        return False
    if len(last) < min(map(len, earlier)):
        return True
    cell = last[-1]
    others = {row[len(last) - 1] for row in earlier if len(row) >= len(last)}
    if cell in others:
        return False
    if not cell[:1].isdigit():
        return any(other.startswith(cell) for other in others)
    numbers = [other for other in others if other[:1].isdigit()]
    if not numbers:
        return False
    if "." not in cell:
        return all("." in other or len(other) > len(cell) for other in numbers)
    decimals = {len(other.partition(".")[2]) for other in numbers}
    return len(decimals) == 1 and len(cell.partition(".")[2]) < min(decimals)
