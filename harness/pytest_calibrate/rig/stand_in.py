"""A scripted agent for a tmux pane, drawn much as Claude Code is. It logs each submitted line, and then idles.

A line with `work N` in it keeps it busy for N seconds. `ask` opens a dialog until the key 1, and `quit` ends it.
"""

import argparse
import json
import os
import re
import sys
import termios
import time
import tty
from collections.abc import Iterator

PLACEHOLDER = '\x1b[7mT\x1b[0m\x1b[2mry "fix the build"\x1b[0m'
DIALOG = ["Do you want to proceed?", " \u276f 1. Yes", "   2. No"]


def keys() -> Iterator[str]:
    pending = b""
    while data := os.read(0, 65536):
        pending += data
        while found := re.match(
            rb"\x1b\[200~(.*?)\x1b\[201~|([^\x1b\x80-\xff]|[\xc0-\xff][\x80-\xbf]+)", pending, re.S
        ):
            pending = pending[found.end() :]
            yield (found[1] or found[2] or b"").decode(errors="replace")


def draw(said: list[str], below: list[str]) -> None:
    sys.stdout.write("\x1b[?25l\x1b[H\x1b[J" + "\r\n".join([*said[-6:], "", *below]))
    sys.stdout.flush()


def prompt(line: str) -> list[str]:
    return ["─" * 60, f"\u276f {line or PLACEHOLDER}", "─" * 60, "  stand-in"]


def serve(log: str, dropped_enters: int, deaf: bool) -> None:
    said: list[str] = []
    line, count, typed = "", 0, keys()
    draw(said, prompt(line))
    for key in typed:
        if key != "\r":
            line = "" if key == "\x15" else line + key
        elif (dropped_enters := dropped_enters - 1) < 0:
            with open(log, "a") as file:
                file.write(json.dumps([time.time(), line]) + "\n")
            request, line, count = line, "", count + 1
            said.append(f"> {request}")
            if work := re.search(r"work ([\d.]+)", request):
                draw([*said, "✻ Working… (esc to interrupt)"], prompt(""))
                time.sleep(float(work[1]))
            if request.split()[-1:] == ["ask"]:
                draw(said, DIALOG)
                while (answer := next(typed)) != "1":
                    line += answer
            if request.split()[-1:] == ["quit"]:
                return
            said += [] if deaf else [f"⏺ Done ({count})."]
        draw(said, prompt(line))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("log")
    parser.add_argument("--drop-enters", type=int, default=0)
    parser.add_argument("--deaf", action="store_true")
    options = parser.parse_args()
    open(options.log, "a").close()
    mode = termios.tcgetattr(0)
    tty.setraw(0)
    sys.stdout.write("\x1b[?2004h")
    serve(options.log, options.drop_enters, options.deaf)
    draw([], prompt(""))  # The prompt stays on the screen, as a real agent's does.
    termios.tcsetattr(0, termios.TCSANOW, mode)
