import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from calibrate.cli import main
from tests.timers import config_text

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
os.environ.update(  # No framework may upload a trace, or download a list.
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    AWS_EC2_METADATA_DISABLED="True",
)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code in (0, 1), self.err
        return json.loads(self.out)

    @property
    def text(self):
        """Everything that was printed, with the line wrapping undone."""
        return " ".join((self.out + " " + self.err).split())


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["calibrate", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(int(ended.value.code or 0), *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("CALIBRATE_DATA"):
        pytest.skip("CALIBRATE_DATA, the folder of public logs, is not set")
    return Path(os.environ["CALIBRATE_DATA"])


@pytest.fixture
def check_timers(cli, write):
    def run(timers, *options, manifest=None, **sections):
        files = [write("a.toml", config_text(timers, **sections)).name]
        files += [write("pod.yaml", manifest).name] if manifest else []
        return cli("check", *files, *options, "--format", "json")

    return run
