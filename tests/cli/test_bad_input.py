import pytest

from tests.support import EXAMPLES


@pytest.mark.parametrize("command", ["suggest", "backtest", "health"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "log.csv: cannot be read: No such file"),
        ("", "log.csv: is empty"),
        ("timestamp,agent\n", "log.csv: holds no rows"),
        ("timestamp,agent\nsoon,a\nlater,a\nnever,a\n", "log.csv:2: 'soon' is not a date"),
        ("colour,shape\nred,square\n", "log.csv:1: no header names a timestamp"),
        (b"\x00\x01\x02", "log.csv:1: is not UTF-8 text"),
        (b"\x1f\x8b\x08\x00broken", "gzip data is damaged"),
        (b"SQLite format 3\0" + b"x" * 200, "SQLite cannot read it"),
        (b"PAR1 broken", "not a readable Parquet file"),
    ],
)
def test_a_bad_log(cli, write, command, content, message):
    if content is not None:
        write("log.csv", content)
    result = cli(command, "log.csv")
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize("command", [["check"], ["replay", "long_gate", "--config"], ["suggest", EXAMPLES, "--config"]])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "c.toml: cannot be read: No such file"),
        ("", "c.toml: holds no settings"),
        ("[gate\n", "line 1, column 6"),
        ("[gate]\n\ntimout = 5\n", "c.toml:3: unknown setting 'gate.timout'; the nearest known one is gate.timeout"),
        ('[gate]\ntimeout = "soon"\n', "c.toml:2: gate.timeout: 'soon' is not a duration"),
        ("[gate]\ntimeout = -5\n", "out of range"),
        ("[gate]\ntimeout = nan\n", "out of range"),
        ('[gate]\npriority_bypass = "perhaps"\n', "c.toml:2: gate.priority_bypass"),
        ("[health]\nbackend_warning = 0.5\n", "is above health.backend_critical"),
        ("gate = 5\n", "gate is a section"),
        ('[env]\nX = "gate.timout"\n', "c.toml:2: env.X"),
    ],
)
def test_a_bad_config(cli, write, command, content, message):
    if content is not None:
        write("c.toml", content)
    result = cli(*command, "c.toml")
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--column", "timestamp"], "OURS=THEIRS"),
        (["--column", "timestmp=x"], "nearest known one is timestamp"),
        (["--timezone", "Europe/Berln"], "Europe/Berlin"),
        (["--write", "x.yaml"], ".toml file or a .env file"),
        (["--format", "xml"], "xml"),
    ],
)
def test_a_bad_option(cli, options, message):
    result = cli("suggest", EXAMPLES / "synthetic-checkins.csv", *options)
    assert result.code == 2
    assert message in result.err
