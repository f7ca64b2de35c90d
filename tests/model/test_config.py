import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrate.config import Settings, StoreSettings, load
from calibrate.model.durations import exact, parse_duration
from calibrate.model.keys import FIXED_KEYS
from calibrate.model.template import template
from tests.support import ROOT


@pytest.mark.parametrize(
    ("text", "seconds"),
    [(90, 90), ("90", 90), ("90s", 90), ("5m", 300), ("1h30m", 5400), ("1.5 Hours", 5400), ("250ms", 0.25)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@given(st.integers(0, 10**9).map(lambda ms: ms / 1000))
def test_a_written_duration_reads_back(seconds):
    assert parse_duration(exact(seconds)) == pytest.approx(seconds)


def test_files_as_people_save_them(write):
    saved = '\ufeff[Gate]\r\nTimeout = "3 min"\r\nmax_hold = "OFF"\r\n'
    assert load(write("a.toml", saved)) == load(
        write("b.env", "CONVERSATION_TIMEOUT='180'\nCALIBRATE_GATE_MAX_HOLD=off")
    )
    assert (load(write("a.toml", saved)).gate.timeout, load(write("a.toml", saved)).gate.max_hold) == (180, None)


def test_variables_in_milliseconds(write):
    assert load(write(".env", "AGENTIS_CHAT_STREAM_TIMEOUT_MS=45000")).turn.stream_timeout == 45


STARTER = Settings(store=StoreSettings(retention=90 * 86400))


def test_the_bundled_config_and_the_template_hold_the_defaults(write):
    assert load(ROOT / "scenarios/fleet.toml") == Settings()
    assert load(write("fleet.toml", template())) == STARTER


def test_every_commented_line_of_the_template_is_a_valid_default(write):
    lines = [
        line.removeprefix("# ") if "  # " in line and "an example" not in line else line
        for line in template().split("\n")
    ]
    text = "\n".join(lines)
    assert load(write("all.toml", text)) == STARTER
    assert tomllib.loads(text)["progress"].keys() == {
        key.split(".")[1] for key in FIXED_KEYS if key.startswith("progress")
    }
