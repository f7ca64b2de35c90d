"""Timestamps as people write them. Nothing is guessed: what could be read in two ways is refused."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from calibrate.errors import InputError
from calibrate.model.durations import DAY
from calibrate.text import quoted

EARLIEST, LATEST = 631152000, 4102444800  # 1990 and 2100
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_2000, _SPREADSHEET_2100 = 36526, 73050  # In days since then.
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?![\d/-])")
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10}
_ZONES |= {"AEDT": 11, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


class Times:
    """Reads the times of one file. `column` gives all of them with their places, should day and month be in doubt."""

    def __init__(
        self,
        zone: tzinfo | None = None,
        date_order: str | None = None,
        column: Callable[[], Iterable[tuple[str, object]]] = tuple,
    ) -> None:
        self._zone = zone or UTC
        self._order = date_order
        self._column = column

    def parse(self, value: object) -> float:
        """Epoch seconds. Raises ValueError for a bad value, and `InputError` where the file is ambiguous."""
        if not isinstance(value, datetime):
            text = str(value).strip().strip("'")
            if _NUMBER.fullmatch(text):
                return self._number(text)
            try:
                value = datetime.fromisoformat(text)
            except ValueError:
                value = self._spelled(text)
        if not 1990 <= value.year < 2100:
            raise ValueError(f"the year {value.year} is not between 1990 and 2100")
        return (value if value.tzinfo else value.replace(tzinfo=self._zone)).timestamp()

    def _number(self, text: str) -> float:
        number = float(text.replace(",", "."))
        if "e" in text.lower() and len(text) < 14:
            raise ValueError(f"{quoted(text)} was rounded by a spreadsheet, and no longer tells the time")
        if len(text) in (8, 14) and text.isdigit() and text.startswith("20"):
            return self.parse(f"{text[:8]}T{text[8:] or '00'}")
        for per_second in (1, 1e3, 1e6, 1e9):
            if EARLIEST <= number / per_second < LATEST:
                return number / per_second
        if _SPREADSHEET_2000 <= number < _SPREADSHEET_2100:
            return self.parse(_SPREADSHEET_EPOCH + timedelta(seconds=round(number * DAY, 3)))
        raise ValueError(f"{quoted(text)} is not a time: epoch seconds or milliseconds must fall between 1990 and 2100")

    def _spelled(self, text: str) -> datetime:
        from dateutil import parser

        not_a_time = ValueError(f"{quoted(text)} is not a date with a time")
        if len(text) > 100:
            raise not_a_time
        plain = re.sub(r"\s+", " ", re.sub(r"\(.*\)$|^\[|\]$", "", text)).upper()
        plain = re.sub(r"(UTC|GMT)(?=[+-]\d)", "", plain)  # dateutil would read the sign as POSIX does: reversed.
        plain = re.sub(r"(?<=/\d{4}):", " ", plain)  # As web servers write it.
        if found := _NUMERIC_DATE.search(plain):
            first, second, year = int(found[1]), int(found[3]), int(found[4])
            day, month = (first, second) if first == second or self._date_order() == "dmy" else (second, first)
            if not (1 <= month <= 12 and 1 <= day <= 31):
                raise not_a_time
            if year < 100:
                year += 2000
            plain = plain.replace(found[0], f"{year}-{month:02}-{day:02}")
        try:
            return datetime.fromisoformat(plain)
        except ValueError:
            pass
        try:
            # dateutil fills in whatever the text leaves out, so two different defaults must give one result.
            one = parser.parse(plain, default=datetime(2000, 1, 1), tzinfos=self._named)
            other = parser.parse(plain, default=datetime(2002, 3, 3), tzinfos=self._named)
        except (parser.ParserError, OverflowError):
            raise not_a_time from None
        if one.date() != other.date():
            raise not_a_time
        return one

    def _named(self, name: str | None, offset: int | None) -> tzinfo:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        if name is None or name in (datetime(2026, month, 1, tzinfo=self._zone).tzname() for month in (1, 7)):
            return self._zone
        if name in _ZONES:
            return timezone(timedelta(hours=_ZONES[name]))
        raise ValueError(f"the zone {name} is unknown or ambiguous; name it with --timezone, such as Europe/London")

    def _date_order(self) -> str:
        if self._order is None:
            self._order = self._infer_order()
        return self._order

    def _infer_order(self) -> str:
        evidence: dict[str, str] = {}
        for place, value in self._column():
            if found := _NUMERIC_DATE.search(str(value)):
                first, separator, second = int(found[1]), found[2], int(found[3])
                if first == second:
                    continue
                if second <= 12 < first <= 31:
                    clue = "dmy"
                elif first <= 12 < second <= 31:
                    clue = "mdy"
                else:
                    clue = separator
                evidence.setdefault(clue, f"{place}: {quoted(found[0])}")
        way_out = "settle it with --date-order dmy or --date-order mdy"
        if "dmy" in evidence and "mdy" in evidence:
            raise InputError(f"{evidence['dmy']} has the day first, but {evidence['mdy']} the month; {way_out}")
        if "mdy" in evidence:
            return "mdy"
        if "dmy" in evidence or evidence.keys() == {"."}:  # Nobody writes the month first with dots.
            return "dmy"
        example = next(iter(evidence.values()), "a date")
        raise InputError(f"{example} is ambiguous: no date in the file shows whether day or month is first; {way_out}")


def is_time(text: str) -> bool:
    for order in ("dmy", "mdy"):
        try:
            return bool(Times(date_order=order).parse(text.strip().strip('"')))
        except ValueError:
            continue
    return False
