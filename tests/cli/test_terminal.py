import os
import subprocess
import sys


def test_a_terminal_that_lacks_a_letter_gets_it_escaped(write):
    scenario = write("a.toml", 'title = "Zoë"\nduration = "1m"\nseeds = 1')
    command = [sys.executable, "-m", "calibrate", "replay", scenario]
    assert b"Zo\\xeb" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, timeout=60)
