import os
import tomllib
from random import Random

import pytest

from calibrate.advice.gate import timers
from calibrate.advice.gate.advise import advise_gate, values_advised
from calibrate.logs import checkins
from calibrate.logs.reader import read_logs
from tests.support import EXAMPLES, checkins_csv, iso, settings_with, times, uniform_gaps


@pytest.fixture
def advise(cli, write):
    return lambda text, *more: cli("suggest", write("log.csv", text), "--format", "json", *more).json


@pytest.fixture
def log(write):
    return write("log.csv", checkins_csv(uniform_gaps(480, 720, 200)))


def test_a_check_in_every_ten_minutes_gives_a_gate_of_one_to_five(advise):
    gate = advise(checkins_csv(uniform_gaps(480, 720, 200)))["settings"]["gate.timeout"]
    assert (gate["status"], gate["samples"]) == ("measured", 200)
    assert 60 <= gate["low"] <= gate["value"] <= 0.8 * gate["high"] <= 300


def test_a_check_in_every_90_seconds_gives_a_gate_that_opens_and_says_its_cost(advise):
    gate = advise(checkins_csv(uniform_gaps(75, 105, 400)))["settings"]["gate.timeout"]
    assert gate["value"] < 75
    assert "Availability wins, at a cost: a nudge can interrupt" in gate["reason"]
    assert "To open the range" in gate["reason"]


def test_five_rows_give_no_value_and_say_what_is_needed(advise):
    for advice in advise(checkins_csv([600] * 4))["settings"].values():
        assert (advice["status"], advice["value"]) == ("insufficient", None)
        assert "at least 30" in advice["reason"]


def test_nights_do_not_flatter_the_gate(advise):
    day = uniform_gaps(75, 105, 100)
    one_day, with_nights = (
        advise(checkins_csv(gaps))["settings"]["gate.timeout"] for gaps in (day * 4, [*day, 70_000] * 4)
    )
    assert with_nights["high"] == pytest.approx(one_day["high"], abs=5)


def test_with_only_long_absences_the_current_value_stays(advise):
    gate = advise(checkins_csv([3 * 3600] * 50))["settings"]["gate.timeout"]
    assert gate["value"] == 120
    assert "no attended time" in gate["reason"]


def test_the_worst_agent_decides(advise):
    calm, watched = (
        checkins_csv(uniform_gaps(480, 720, 2000), "calm"),
        checkins_csv(uniform_gaps(75, 105, 120), "watched"),
    )
    assert advise(calm + watched.partition("\n")[2])["settings"]["gate.timeout"]["value"] < 75


def test_the_range_starts_above_the_pauses_inside_conversations(advise):
    random = Random(1)
    gaps = [gap for _ in range(80) for gap in (random.uniform(1500, 2500), random.uniform(60, 90))]
    assert 85 <= advise(checkins_csv(gaps))["settings"]["gate.timeout"]["low"] <= 95


def test_the_proof_compares_current_with_proposed(advise, write):
    config = write("old.toml", '[gate]\ntimeout = "900s"\n')
    proof = {
        line["what"]: line for line in advise(checkins_csv(uniform_gaps(480, 720, 200)), "--config", config)["proof"]
    }
    wait = proof["work waits with wakeups dead, p95"]
    assert wait["proposed"] <= 600 < wait["current"]


def test_a_change_of_habit_is_reported_and_the_advice_follows_it(advise):
    result = advise(checkins_csv(uniform_gaps(480, 720, 300) + uniform_gaps(75, 105, 130)))
    assert any("no longer look like" in warning for warning in result["warnings"])
    assert result["settings"]["gate.timeout"]["value"] <= 75


def test_merged_terminals_are_pointed_out(advise):
    assert "agent" in advise("\n".join(map(iso, times([600] * 40))))["warnings"][0]


def test_what_it_writes_passes_the_check(cli):
    assert cli("suggest", EXAMPLES / "synthetic-checkins.csv", "--write", "new.toml").code == 0
    assert cli("check", "new.toml", "--logs", EXAMPLES / "synthetic-checkins.csv").code == 0


def test_write_keeps_the_comments_of_a_toml_file(cli, write, log):
    path = write("fleet.toml", '# Ours\n[gate]\ntimeout = "900s"  # too long?\n\n[nats]\nuser = "fleet"\n')
    gate = cli("suggest", log, "--write", path, "--format", "json").json["settings"]["gate.timeout"]
    assert gate["current"] == 900
    assert path.read_text().startswith(f'# Ours\n[gate]\ntimeout = "{gate["value"]:.0f}s"  # too long?\n')
    assert tomllib.loads(path.read_text())["nats"] == {"user": "fleet"}


def test_write_sets_variables_in_an_env_file(cli, write, log):
    path = write("prod.env", "# Ours\r\nexport CONVERSATION_TIMEOUT=900 # s\r\nNATS_PASS=hunter2\r\n")
    result = cli("suggest", log, "--write", path, "--format", "json")
    gate = result.json["settings"]["gate.timeout"]["value"]
    assert path.read_bytes().startswith(b"# Ours\r\nexport CONVERSATION_TIMEOUT=%d # s\r\nNATS_PASS=hunter2\r\n" % gate)
    assert "hunter2" not in result.text


def test_a_failed_write_leaves_the_file_as_it_was(cli, write, log, monkeypatch, tmp_path):
    def full(_):
        raise OSError(28, "No space left on device")

    path = write("fleet.toml", '[gate]\ntimeout = "900s"\n')
    monkeypatch.setattr(os, "fsync", full)
    result = cli("suggest", log, "--write", path)
    assert (result.code, path.read_text()) == (2, '[gate]\ntimeout = "900s"\n')
    assert "No space left" in result.err
    assert sorted(file.name for file in tmp_path.iterdir()) == ["fleet.toml", "log.csv"]


def test_thin_data_writes_nothing_and_a_log_is_never_the_target(cli, write, tmp_path):
    thin = write("thin.csv", checkins_csv([600] * 4))
    assert "unchanged" in cli("suggest", thin, "--write", "fleet.toml").err
    assert not (tmp_path / "fleet.toml").exists()
    assert cli("suggest", thin, "--html", thin).code == 2


def test_the_real_log_gives_the_reference_holds(cli, data):
    result = cli("suggest", data / "checkins/entire.csv", "--format", "json").json
    holds = {row["gate"]: row for row in result["gate_holds"]}
    for gate, share, hold in [(60, 0.88, 40), (120, 0.78, 117), (240, 0.64, 432), (300, 0.59, 639), (900, 0.32, 3598)]:
        assert holds[gate]["open_share"] == pytest.approx(share, abs=0.005)
        assert holds[gate]["hold_p95_s"] == pytest.approx(hold, abs=1)
    assert result["settings"]["gate.timeout"]["samples"] == 2063
    assert result["settings"]["gate.timeout"]["high"] == pytest.approx(140, abs=5)


def conversations(seed, visits=250):
    """Four messages about 40 s apart, every 20 minutes."""
    random = Random(seed)
    pauses = (lambda: 40 * random.lognormvariate(0, 0.7),) * 3
    return [draw() for _ in range(visits) for draw in (*pauses, lambda: random.uniform(900, 1500))]


@pytest.mark.parametrize("seed", range(3))
def test_a_safe_gate_is_kept_and_a_new_one_covers_the_pauses(advise, write, seed):
    gate = advise(checkins_csv(conversations(seed)))["settings"]["gate.timeout"]
    assert (gate["action"], gate["value"]) == ("keep", 120)
    write("fleet.toml", "gate.timeout = 900")
    gate = advise(checkins_csv(conversations(seed)))["settings"]["gate.timeout"]
    assert gate["action"] == "change"
    assert 110 <= gate["value"] <= 200
    assert "given up" in gate["reason"]


def test_a_gate_that_interrupts_most_conversations_is_raised_at_a_stated_cost(advise, write):
    write("fleet.toml", "gate.timeout = 10")
    gate = advise(checkins_csv(conversations(0)))["settings"]["gate.timeout"]
    assert gate["value"] > 100
    assert "open to an interruption" in gate["gain"]
    assert "a nudge is held" in gate["cost"]


def test_the_reminder_changes_only_when_the_backup_path_needs_it(advise, write):
    log = checkins_csv(uniform_gaps(480, 720, 200))
    assert advise(log)["settings"]["watchdog.reminder_interval"]["action"] == "keep"
    write("fleet.toml", 'watchdog.reminder_interval = "off"')
    reminder = advise(log)["settings"]["watchdog.reminder_interval"]
    assert (reminder["action"], reminder["value"] < 600) == ("change", True)


def test_a_change_of_habit_at_one_agent_among_many_is_seen(advise):
    calm = [checkins_csv(uniform_gaps(480, 720, 400), f"calm-{number}").partition("\n")[2] for number in range(8)]
    changed = checkins_csv(uniform_gaps(480, 720, 600) + uniform_gaps(75, 105, 150), "changed")
    assert advise(changed + "".join(calm))["settings"]["gate.timeout"]["value"] <= 75


def test_a_huge_log_is_judged_by_the_latest_of_each_agent(advise, monkeypatch):
    monkeypatch.setattr(checkins, "PLENTY", 300)
    monkeypatch.setattr(checkins, "PLENTY_FOR_EACH", 200)
    watched_long_ago = checkins_csv(uniform_gaps(75, 105, 150), "early").partition("\n")[2]
    result = advise(checkins_csv(uniform_gaps(480, 720, 900)) + watched_long_ago)
    gate = result["settings"]["gate.timeout"]
    assert (result["inputs"]["checkins"], gate["samples"], gate["value"] < 90) == (1052, 199 + 150, True)
    assert "latest check-ins, 351 of 1,052" in gate["reason"]


@pytest.mark.parametrize(("gate", "reminder", "is_kept"), [(120, 300, True), (900, 3000, False)])
def test_the_summary_alone_is_the_same_from_fewer_replays(cli, write, log, monkeypatch, gate, reminder, is_kept):
    write("fleet.toml", f"[gate]\ntimeout = {gate}\n[watchdog]\nreminder_interval = {reminder}")
    replays, run_trial = [], timers.run_trial
    monkeypatch.setattr(timers, "run_trial", lambda *all: replays.append(all) or run_trial(*all))
    summary = cli("suggest", log).out
    for_the_summary = len(replays)
    whole = cli("suggest", log, "--all").out
    assert summary.split("\n\n")[:2] == whole.split("\n\n")[:2] and "in replay" in " ".join(whole.split())
    assert not is_kept or for_the_summary < len(replays) - for_the_summary


@pytest.mark.parametrize("gate", [120.0, 900.0])
@pytest.mark.parametrize("max_hold", [None, 1800.0])
def test_the_proof_fits_the_values_that_would_be_written(log, gate, max_hold):
    read, settings = read_logs([log]).checkins, settings_with(gate__timeout=gate, gate__max_hold=max_hold)
    written = {advice.key: advice.value for advice in advise_gate(read, settings).advice if advice.to_write}
    assert values_advised(read.attended(), settings) == written
