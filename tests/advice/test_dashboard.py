import pytest

from tests.support import START, events_database, iso

CODEX, OPUS = "codex:gpt-5.4", "claude/opus"


@pytest.fixture
def database(tmp_path):
    """The published day: codex 34%, opus 5%, monitoring 29%, and 19% overall."""
    cells = [(CODEX, "monitoring", 20, 10), (CODEX, "work", 80, 24), (OPUS, "monitoring", 22, 2), (OPUS, "work", 85, 3)]
    ends = [
        (
            START - 60 * n,
            "session_end",
            {"backend": backend, "run_type": kind, "task": "lint", "outcome": "timeout" if n < late else "success"},
        )
        for backend, kind, count, late in cells
        for n in range(count)
    ]
    old = [(START - 3 * 86400, "session_end", {"backend": CODEX, "outcome": "success"})] * 60
    loops = [(START, "loop_detected", {"severity": severity}) for severity in ("mild", "mild", "severe")]
    return events_database(tmp_path / "odd ?#name.db", ends + old + loops)


def test_the_published_rates_give_the_published_levels(cli, database):
    before = database.read_bytes()
    result = cli("health", database, "--now", iso(START), "--format", "json")
    rows = {(row["window"], row["name"]): (round(row["rate"], 2), row["level"]) for row in result.json["rows"]}
    assert rows["24h", CODEX] == (0.34, "critical")
    assert rows["24h", "monitoring"] == (0.29, "critical")
    assert rows["24h", OPUS] == (0.05, "ok")
    assert rows["24h", "all"] == (0.19, "ok")
    assert rows["24h", "lint"] == (0.19, "warning")
    assert rows["7d", CODEX] == (0.21, "warning")
    assert result.json["guidance"][1] == f"Prefer {OPUS}."
    assert result.json["loops"] == {"counts": {"mild": 2, "severe": 1}, "cooldown_s": 9 * 3600}
    assert (result.code, database.read_bytes()) == (0, before)


def test_fail_on(cli, database, write):
    assert cli("health", database, "--now", START, "--fail-on", "warning").code == 1
    calm = write("calm.csv", "timestamp,outcome\n" + f"{iso(START)},success\n" * 30)
    assert cli("health", calm, "--now", START, "--fail-on", "warning").code == 0


def test_outcomes_that_may_be_timeouts_are_not_healthy(cli, write):
    log = write("odd.csv", "timestamp,outcome\n" + f"{iso(START)},success\n{iso(START)},E_LIMIT\n" * 15)
    result = cli("health", log, "--now", START, "--fail-on", "critical", "--format", "json")
    assert (result.code, result.json["level"], result.json["rows"][0]["sessions"]) == (1, "unknown", 30)


def test_an_old_log_is_stale_not_healthy(cli, database):
    result = cli("health", database, "--now", iso(START + 30 * 86400), "--fail-on", "critical")
    assert result.code == 1
    assert "stale, so health is unknown" in result.text


def test_a_bad_time_or_the_wrong_kind_of_log_is_refused(cli, database, write):
    assert "--now" in cli("health", database, "--now", "teatime").err
    assert "no sessions" in cli("health", write("c.txt", iso(START))).err
