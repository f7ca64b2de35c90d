import tomllib

import pytest

from tests.support import EXAMPLES, SECRET
from tests.timers import deployment


def draft_of(cli, tmp_path, *files):
    assert cli("init", "--from", *files).code == 0
    return tomllib.loads((tmp_path / "fleet.toml").read_text())


def test_the_draft_of_the_example_is_its_config_and_fails_as_that_does(cli, tmp_path):
    worker = EXAMPLES / "worker"
    draft = draft_of(cli, tmp_path, worker / "worker.yaml", worker / "synthetic-traces.jsonl.gz")
    written = tomllib.loads((worker / "fleet.toml").read_text())
    assert draft["env"] == written["env"]
    assert {
        name: {key: keys[key] for key in keys if key != "match"} for name, keys in draft["timers"].items()
    } == written["timers"]
    guesses = (tmp_path / "fleet.toml").read_text().partition("[timers")[2].splitlines()
    assert all("# confirm: " in line for line in guesses if " = " in line)
    assert cli("check").code == 1


@pytest.mark.parametrize(
    ("name", "value", "entry"),
    [
        ("ANTHROPIC_TIMEOUT_MS", 60000, {"key": "timers.model.timeout", "unit": "ms"}),
        ("MCP_TOOL_TIMEOUT", 60000, "timers.tool.timeout"),
        ("SQS_VISIBILITY_TIMEOUT", 30, "timers.queue.timeout"),
        ("NATS_MAX_DELIVER", -1, "timers.queue.attempts"),
        ("APPROVAL_WAIT", "15m", "timers.approval.timeout"),
        ("WORKER_CONCURRENCY", 4, "timers.job.workers"),
        ("DB_CONNECT_TIMEOUT", 5, None),
        ("LLM_API_KEY", SECRET, None),
    ],
)
def test_a_variable_is_placed_by_its_name_and_the_draft_can_be_checked(cli, write, tmp_path, name, value, entry):
    assert draft_of(cli, tmp_path, write("a.yaml", deployment({name: value}))).get("env", {}).get(name) == entry
    assert SECRET not in (tmp_path / "fleet.toml").read_text()
    assert cli("check").code in (0, 1)


def test_an_existing_config_is_kept(cli, write, tmp_path):
    config = write("fleet.toml", "# Mine.")
    printed = cli("init", "--from", write("a.env", "LLM_TIMEOUT=30")).out
    assert "wrote fleet.draft.toml" in printed and "calibrate check fleet.draft.toml" in printed
    assert config.read_text() == "# Mine."


def test_files_with_nothing_to_draft_from_are_refused(cli, write, tmp_path):
    assert "no timer, container or call" in cli("init", "--from", write("a.env", "NAME=x")).err
    assert not (tmp_path / "fleet.toml").exists()
