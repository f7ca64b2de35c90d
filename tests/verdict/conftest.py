import pytest

from calibrate.sim import sweep
from tests.support import SECRET


@pytest.fixture
def check(cli, write, monkeypatch):
    """Each keyword is a file, with `_` for the dot. One process is quicker for these small jobs."""
    monkeypatch.setattr(sweep, "cores", lambda: 1)

    def run(*options, **files):
        result = cli(
            "check",
            *(write(name.replace("_", "."), text).name for name, text in files.items()),
            "--format",
            "json",
            *options,
        )
        assert SECRET not in result.text
        return result

    return run
