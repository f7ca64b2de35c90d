import pytest

from calibrate.sources.origin import Origin
from calibrate.sources.toml_file import TomlFile

TEXT = """\
# timeout = 1
title = '''
[not.a.table]
timeout = 2
'''
[timers.a]
timeout = 3
backoff = { first = 1 }
[timers."b"]
timeout = 4
[[faults]]
kind = "x"
[[faults]]
kind = "y"
turns = [
  { at = 1 },
  { at = 2, rounds = 3 },
]
"""


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        (["timers", "a"], 6),
        (["timers", "a", "timeout"], 7),
        (["timers", "a", "backoff", "first"], 8),
        (["timers", "a", "missing"], 6),
        (["timers", "b", "timeout"], 10),
        (["faults", 1, "kind"], 14),
        (["faults", 1, "turns", 1, "at"], 17),
        (["not"], None),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_key_has_its_line(write, keys, line, line_end):
    path = write("a.toml", TEXT.replace("\n", line_end))
    assert TomlFile(path).place(keys) == Origin(path, line)
