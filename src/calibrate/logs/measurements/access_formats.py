"""The lines of access logs. Each format is a pattern with named groups, and nginx's is worked out from its lines."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

A_REQUEST = re.compile(r'"[A-Z]+ [^\s"]+ HTTP/[\d.]+"(?!, )')  # In nginx's error log, a comma follows.
_REQUEST = r'"(?P<method>[A-Z]++) (?P<path>[^ "?\n]*+)[^"\n]*+"'
_A_TIMED_REQUEST = re.compile(rf"^(?=.*{A_REQUEST.pattern}).*(?<![\d./])\d{{1,6}}\.\d{{3}}(?![\d.])")
_QUOTED, _BARE = r'"[^"\n]*+"', r"\S++(?:(?<=,) \S++| : \S++)*+"  # nginx lists the upstreams that it has tried.
_FIELD = re.compile(rf'[^\s"]*{_QUOTED}\S*|\[[^\]\n]*\]\S*|{_BARE}')
_SECONDS = re.compile(r'(?P<before>(?:(?P<label>\w+)[=:])?["\[(]?)\d{1,6}\.\d{3}(?![\d.])')
_STATUS = re.compile(r'(?P<before>(?:\w+[=:])?"?)[1-5]\d\d"?,?$')
_A_TIME = re.compile(r"\d\d/\w{3}/\d{4}:|\d{4}-\d\d-\d\dT")
_OF_A_PART = re.compile("uct|connect|handshake")
_SAMPLE, _LONGEST_LINE = 2000, 8000
_NO_TIMES = "its lines have no request time; add $request_time and uht=$upstream_header_time to log_format"
_WHOLE, _HEADER = ("rt", "request_time"), ("uht", "upstream_header_time", "header_time")


class Format(NamedTuple):
    """`pattern` has the groups method, path, status and whole. It can have first, upstream, began and time."""

    source: str
    pattern: str
    marks_a_row: re.Pattern[str]


ALB = Format(
    "ALB",
    rf"^\S+ (?P<time>\d[\w:.-]+)Z \S+ \S+ \S+ \S+ (?P<first>\S+) \S+ (?P<status>\d+|-) \S+ \d+ \d+ {_REQUEST} "
    rf'"(?:[^"\\\n]|\\.)*+" \S+ \S+ (?:\S*targetgroup/)?(?P<upstream>[^\s/]+)\S* (?:{_QUOTED} ){{3}}\S+ '
    r"(?P<began>\d[\w:.-]+)Z",
    re.compile(r"^(https?|h2|grpcs|wss?) \d\S+Z app/", re.MULTILINE),
)
OLLAMA = Format(
    "Ollama",
    r"\[GIN\] (?P<time>[\d/]+ - [\d:]+) \|\s*(?P<status>\d+)\s*\|\s*(?P<whole>[\d.hm]+\w*s)\s*\|[^|\n]*\|"
    r'\s*(?P<method>[A-Z]+)\s+"(?P<path>[^"?\n]*)',
    re.compile(r"\[GIN\] \d"),
)


def format_of(head: str, lines: Iterable[str], with_times: bool) -> Format | None:
    """None if this is no access log. Raises ValueError for one that does not time its requests.

    Its timed lines may begin late, where the format was changed.
    """
    for known in (ALB, OLLAMA):
        if known.marks_a_row.search(head):
            return known
    if not A_REQUEST.search(head):
        return None
    timed = (line for line in lines if len(line) < _LONGEST_LINE and _A_TIMED_REQUEST.match(line))
    rows = [_FIELD.findall(line) for line in islice(timed, _SAMPLE)]
    if not rows:
        raise ValueError(_NO_TIMES)
    places = [next((at for at, each in enumerate(row) if A_REQUEST.search(each)), 0) for row in rows]
    ((request, _),) = Counter(places).most_common(1)
    return _of_nginx([row for row, place in zip(rows, places, strict=True) if place == request], request, with_times)


def _of_nginx(rows: Sequence[Sequence[str]], request: int, with_times: bool) -> Format | None:
    """nginx writes a time with three decimals. Of several with no label, that of the whole request is the longest."""
    width = max(map(len, rows))
    columns = [[row[at] for row in rows if at < len(row)] for at in range(width)]

    def mostly(pattern: re.Pattern[str]) -> dict[int, re.Match[str]]:
        matches = [list(filter(None, map(pattern.match, column))) for column in columns]
        return {at: each[0] for at, each in enumerate(matches) if 2 * len(each) >= len(columns[at])}

    def total(at: int) -> float:
        return sum(float(each[0].removeprefix(each["before"])) for each in map(_SECONDS.match, columns[at]) if each)

    statuses = mostly(_STATUS)
    times = {at: each for at, each in mostly(_SECONDS).items() if not _OF_A_PART.search(each["label"] or "")}
    if not statuses:
        return None
    if all(each["label"] in _HEADER for each in times.values()):
        raise ValueError(_NO_TIMES)
    status = min(statuses, key=lambda at: (at < request, at))
    whole = max(times, key=lambda at: (times[at]["label"] in _WHOLE, round(total(at), 3), -at))
    taken = {
        request: _REQUEST,
        status: rf"{re.escape(statuses[status]['before'])}(?P<status>\d++)",
        whole: _seconds("whole", times[whole]),
    }
    taken |= {at: _seconds("first", each) for at, each in times.items() if each["label"] in _HEADER and at != whole}
    is_of_an_ingress = whole + 2 < width and all(columns[whole + step][0].startswith("[") for step in (1, 2))
    if is_of_an_ingress:
        taken[whole + 1] = r"\[(?P<upstream>[^\]\n]*+)\]"
    if with_times and (at := next((at for at in range(width) if _A_TIME.search(columns[at][0])), None)) is not None:
        taken.setdefault(at, r'(?:\w+=)?["\[]?(?P<time>[^\s"\]]++(?: [+-]\d{4})?)')
    pattern = _line(taken, [column[0] for column in columns[: max(taken) + 1]], request)
    return Format("ingress-nginx" if is_of_an_ingress else "nginx", pattern, _A_TIMED_REQUEST)


def _line(taken: Mapping[int, str], example: Sequence[str], request: int) -> str:
    """The pattern for the `taken` fields. For speed it leaps to each quote that it needs nothing before."""
    pattern, passed = "^", ""
    for at, field in enumerate(example):
        space = r"\S*+[ \t]++" if at else r"[ \t]*+"
        if at == request or ('"' in field and at not in taken):
            pattern, passed = rf'{pattern}[^"\n]*+{taken.get(at, _QUOTED)}', ""
        elif at in taken:
            pattern, passed = pattern + passed + space + taken[at] + r'[^"\n]*+"' * ('"' in field), ""
        else:
            passed += space + (r"\[[^\]\n]*+\]" if field.startswith("[") else _BARE)
    return pattern


def _seconds(name: str, example: re.Match[str]) -> str:
    """After several upstreams, the last one answered."""
    return rf"{re.escape(example['before'])}(?:[\d.-]++(?:, | : ))*+(?P<{name}>\d++\.\d{{3}}|-)"
