"""A column of timestamps at once, where they are in a form that leaves no doubt."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from calibrate.logs.checkins import Floats
from calibrate.logs.times import EARLIEST, LATEST
from calibrate.model.durations import DAY

_EPOCHS = re.compile(r"(?:\d{10}(?:\.\d+|\d{3})?(?: |$))++", re.ASCII)
_ISO = re.compile(
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)[T ](?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)"
    r"(?:\.(?P<fraction>\d{1,6}))?(?P<offset>Z|[+-]\d\d:\d\d|)",
    re.ASCII,
)
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def plain_times(texts: Sequence[str], zone: tzinfo | None) -> Floats | None:
    """What `Times` would give, if all are in ISO 8601, or all in epoch seconds or milliseconds. Otherwise None."""
    try:
        times = _of_one_shape(texts, zone)
        if times is None:
            times = _of_any_shape(texts, zone)
    except ValueError:
        return None
    return times if times.min() > EARLIEST + DAY and times.max() < LATEST - DAY else None


def _of_one_shape(texts: Sequence[str], zone: tzinfo | None) -> Floats | None:
    """None unless all are in ISO 8601, with their digits in the same places and with the same offset."""
    first = _ISO.fullmatch(texts[0])
    if not first or (zone and not first["offset"]):
        return None
    lines = ("\n".join(texts) + "\n").encode()
    shape = f"{first[0]}\n".encode().translate(_DIGITS_TO_ZERO)
    if lines.translate(_DIGITS_TO_ZERO) != shape * len(texts):
        return None
    characters = np.frombuffer(lines, np.uint8).reshape(len(texts), -1)
    offsets = characters[:, slice(*first.span("offset"))]
    if (offsets != offsets[0]).any():
        return None
    offset = datetime.fromisoformat(first[0]).utcoffset() or timedelta()
    return (_microseconds(characters, first) - offset // timedelta(microseconds=1)) / 1e6


def _microseconds(characters: NDArray[np.uint8], first: re.Match[str]) -> NDArray[np.int64]:
    """Since 1970. NumPy's own cast from bytes is no use: in 2.4, a bad date in a long array crashes the process."""

    def field(name: str) -> NDArray[np.int64]:
        number = np.zeros(len(characters), np.int64)
        for place in range(*first.span(name)):
            number = 10 * number + (characters[:, place] - ord("0"))
        return number

    year, month, day, hour, minute, second = map(field, ("year", "month", "day", "hour", "minute", "second"))
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    is_a_date = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    if not (is_a_date & (hour < 24) & (minute < 60) & (second < 60)).all():
        raise ValueError("no such time")
    seconds = ((dates.astype(np.int64) * 24 + hour) * 60 + minute) * 60 + second
    return np.asarray(seconds * 10**6 + field("fraction") * 10 ** (6 - len(first["fraction"] or "")))


def _of_any_shape(texts: Sequence[str], zone: tzinfo | None) -> Floats:
    if _EPOCHS.fullmatch(" ".join(texts)):
        numbers = np.fromiter(map(float, texts), float)
        return np.where(numbers > 1e11, numbers / 1000, numbers)
    if any(map(str.isdigit, texts)):
        raise ValueError("a number among dates")
    moments = list(map(datetime.fromisoformat, texts))
    if not all(map(attrgetter("tzinfo"), moments)):
        moments = [each if each.tzinfo else each.replace(tzinfo=zone or UTC) for each in moments]
    return np.fromiter(map(datetime.timestamp, moments), float)
