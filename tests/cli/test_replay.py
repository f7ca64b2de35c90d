from tests.support import INCIDENT_TOML


def test_the_incident_fails_and_the_defaults_pass(cli):
    fixed, broken = (cli("replay", "gate_incident", "--format", "json", *flag) for flag in ([], ["--incident"]))
    assert (fixed.code, fixed.json["verdict"]) == (0, "pass")
    assert (broken.code, broken.json["verdict"]) == (1, "fail")
    assert broken.json["metrics"]["tasks_started_share"] == 0
    assert fixed.json["digest"] != broken.json["digest"]


def test_the_timeline_tells_the_story(cli):
    text = cli("replay", "gate_incident", "--incident", "--seed", "2").text
    for words in ("the human glances", "held: a human was active", "tried NATS_PASS", "has never started"):
        assert words in text


def test_fleet_toml_is_the_default_config(cli, write):
    write("fleet.toml", INCIDENT_TOML)
    assert cli("replay", "long_gate").code == 1


def test_an_env_file_gets_no_credit_for_our_safeguards(cli, write):
    assert cli("replay", "gate_incident", "--config", write("a.env", "set -a\nCONVERSATION_TIMEOUT=900\n")).code == 1


def test_explain_finds_both_pairs_of_faults_by_experiment(cli):
    result = cli("replay", "gate_incident", "--incident", "--explain", "--seeds", "3", "--format", "json").json
    assert result["explain"]["causes"]["tasks_started_share"] == [
        ["gate.timeout = 900s", "gate.priority_bypass = false"],
        ["gate.timeout = 900s", 'nats.password_env = ["NATS_PASS"]', "fault env_var"],
    ]
    assert "the gate is shut" in next(iter(result["explain"]["waiting_s"]))


def test_the_waiting_by_cause_adds_up_to_the_waits_of_all_tasks(cli):
    result = cli("replay", "lossy_bus", "--explain", "--seed", "1", "--format", "json").json
    total = result["metrics"]["task_wait_mean_s"] * result["metrics"]["tasks"]
    assert abs(sum(result["explain"]["waiting_s"].values()) - total) < 5 < total


def test_without_a_name_it_lists_the_scenarios_and_each_of_them_renders(cli):
    names = cli("replay", "--format", "json").json["scenarios"]
    assert "gate_incident" in names
    for name in names:
        assert "Timeline of seed 0" in cli("replay", name, "--seed", "0", "--format", "markdown").out


def test_mistakes_get_a_way_out(cli):
    assert "nearest known one is gate_incident" in cli("replay", "gate_incidnet").err
    assert "has no [incident]" in cli("replay", "stop_scope", "--incident").err
    assert "nearest known one is agent-1" in cli("replay", "long_gate", "--agent", "agent1").err
