import os
import subprocess
import sys

from tests.support import EXAMPLES


def test_a_terminal_that_lacks_a_letter_gets_it_escaped(write):
    scenario = write("a.toml", 'title = "Zoë"\nduration = "1m"\nseeds = 1')
    command = [sys.executable, "-m", "calibrate", "replay", scenario]
    assert b"Zo\\xeb" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, timeout=60)


def test_a_summary_of_check_ins_imports_no_heavy_library_that_it_does_not_use():
    command = [sys.executable, "-X", "importtime", "-m", "calibrate", "suggest", EXAMPLES / "synthetic-checkins.csv"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert imported & {"numpy", "duckdb", "scipy", "matplotlib", "rich", "tabulate"} == {"numpy"}
