"""Files of sessions that name no backend are judged apart where they differ clearly."""

import pytest

from calibrate.config import load
from calibrate.logs.reader import read_logs
from calibrate.logs.unlike_files import unlike_files
from tests.support import OWN, START, findings, iso, lognormal
from tests.timers import config_text

DEADLINE = OWN + "[session]\ndeadline = 300\n"


def runs(durations, limit=1e9):
    rows = (
        f"{iso(START + n)},{'timeout' if d > limit else 'success'},{min(d, limit)}\n" for n, d in enumerate(durations)
    )
    return "timestamp,outcome,duration_s\n" + "".join(rows)


@pytest.fixture
def quick(write):
    return write("logs/quick.csv", runs(lognormal(10_000, median=60, sigma=0.2)))


@pytest.mark.parametrize("slow", [[900] * 80, lognormal(80, 1, median=900), [900] * 8, [60] * 60 + [900] * 20])
def test_a_large_easy_file_does_not_hide_a_small_hard_one(cli, write, quick, slow):
    write("logs/slow.csv", runs(slow))
    write("fleet.toml", DEADLINE)
    assert "slow.csv" in findings(cli("check", "--logs", "logs", "--format", "json"))["session.deadline"]
    assert cli("suggest", "logs", "--write", "fleet.toml").code == 0
    session = load("fleet.toml").session
    assert (session.deadline > max(slow), session.backend_deadlines) == (True, {})
    assert cli("check", "--logs", "logs").code == 0


def test_nor_from_a_timer(cli, write, quick):
    write("fleet.toml", config_text({"job": {"timeout": 300}}, check={"logs": ["logs"]}, workload={"jobs": "1m"}))
    assert cli("check").code == 0
    write("logs/slow.csv", runs(lognormal(40, 1, median=900)))
    assert cli("check").code == 1


def test_nor_from_health(cli, write, quick):
    write("logs/slow.csv", runs(lognormal(80, 1, median=330), limit=300))
    result = cli("health", "logs", "--now", iso(START + 11_000), "--fail-on", "critical", "--format", "json")
    worst = max(result.json["rows"], key=lambda row: row["rate"])
    assert (result.code, worst["group"], worst["name"], worst["level"]) == (1, "file", "logs/slow.csv", "critical")


@pytest.mark.parametrize("size", [3, 20, 300])
def test_a_log_that_is_rotated_stays_whole(write, tmp_path, size):
    for day in range(100):
        write(f"{day}.csv", runs(lognormal(size, seed=day), limit=700))
    assert unlike_files(read_logs([tmp_path]).sessions) == {}
