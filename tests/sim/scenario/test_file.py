import pytest

from tests.support import checkins_csv

EXPECT = "[expect]\ntasks_lost = { max = 0 }\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "s.toml: holds no scenario"),
        ("title = ", "s.toml: not valid TOML"),
        ("[world]\nagnets = 2\n", "s.toml:2: world.agnets: unknown key; the nearest known one is agents"),
        ('[[faults]]\nkind = "nats_dwon"\n', "nearest known one is nats_down"),
        ('[[faults]]\nkind = "nats_down"\nat = "9h"\n', "s.toml:3: faults.1.at: the fault would begin after"),
        ('[[faults]]\nkind = "stop"\n', "nothing in this world can suffer stop"),
        ('[[faults]]\nkind = "dialog"\ntarget = "agent-9"\n', "unknown target"),
        ("[expect]\ntask_wait_p95 = { max = 1 }\n", "nearest known one is task_wait_p95_s"),
        ("[expect]\nloop_rounds = { max = 1 }\n", "needs a world with turns"),
        ("[expect]\nnudges = {}\n", "give a min, a max, or both"),
        ('[world]\ntasks = { dist = "uniform", low = 9, high = 2 }\n', "low is above high"),
        ('[incident]\ngate = { timout = "1s" }\n', "nearest known one is gate.timeout"),
        ('duration = "3000d"\n[world]\nagents = 5000\n', "over the limit"),
        ("format = 2\n", "s.toml:1: format"),
    ],
)
def test_a_bad_scenario_is_refused_with_the_place_and_the_cause(cli, write, text, message):
    result = cli("replay", write("s.toml", text))
    assert result.code == 2
    assert message in result.err


def test_observed_check_ins_come_from_a_log_beside_the_scenario(cli, write):
    write("team/log.csv", checkins_csv([400] * 50))
    scenario = write("team/s.toml", '[world]\ncheckins = { dist = "observed", log = "log.csv" }\n' + EXPECT)
    assert cli("replay", scenario, "--format", "json").json["metrics"]["gate_open_share"] == pytest.approx(
        0.7, abs=0.01
    )


def test_a_metric_that_could_not_be_measured_is_a_miss(cli, write):
    result = cli("replay", write("s.toml", '[world]\ntasks = "9d"\n[expect]\ntask_wait_p95_s = { max = 1 }\n'))
    assert result.code == 1
    assert "task_wait_p95_s is not measured" in result.text
