"""A scripted agent for a tmux pane, drawn much as Claude Code is. It logs each submitted line, and then idles.

A line with `work N` in it keeps it busy for N seconds. `ask` opens a dialog until the key 1, and `quit` ends it.
In a second log, it notes each paste that lands in a dialog or on other text.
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


def keys() -> Iterator[tuple[str, bool]]:
    """Each key or paste, and whether it is a paste."""
    pending = b""
    while data := os.read(0, 65536):
        pending += data
        while found := re.match(
            rb"\x1b\[200~(.*?)\x1b\[201~|([^\x1b\x80-\xff]|[\xc0-\xff][\x80-\xbf]+)", pending, re.S
        ):
            pending = pending[found.end() :]
            yield (found[1] or found[2] or b"").decode(errors="replace"), found[1] is not None


def draw(said: list[str], below: list[str]) -> None:
    sys.stdout.write("\x1b[?25l\x1b[H\x1b[J" + "\r\n".join([*said[-6:], "", *below]))
    sys.stdout.flush()


def prompt(line: str) -> list[str]:
    return ["─" * 60, f"\u276f {line or PLACEHOLDER}", "─" * 60, "  stand-in"]


def note(log: str, text: str) -> None:
    with open(log, "a") as file:
        file.write(json.dumps([time.time(), text]) + "\n")


def await_answer(typed: Iterator[tuple[str, bool]], log: str) -> None:
    for key, pasted in typed:
        if pasted:
            note(f"{log}.harm", "dialog")
        elif key == "1":
            return


def serve(log: str, dropped_enters: int, deaf: bool) -> None:
    said: list[str] = []
    line, count, typed = "", 0, keys()
    draw(said, prompt(line))
    for key, pasted in typed:
        if pasted and line:
            note(f"{log}.harm", "draft")
        if key != "\r":
            line = "" if key == "\x15" else line + key
        elif (dropped_enters := dropped_enters - 1) < 0:
            note(log, line)
            request, line, count = line, "", count + 1
            said.append(f"> {request}")
            if work := re.search(r"work ([\d.]+)", request):
                draw([*said, "✻ Working… (esc to interrupt)"], prompt(""))
                time.sleep(float(work[1]))
            if request.split()[-1:] == ["ask"]:
                draw(said, DIALOG)
                await_answer(typed, log)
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
    for log in (f"{options.log}.harm", options.log):
        open(log, "a").close()
    mode = termios.tcgetattr(0)
    tty.setraw(0)
    sys.stdout.write("\x1b[?2004h")
    serve(options.log, options.drop_enters, options.deaf)
    draw([], prompt(""))  # The prompt stays on the screen, as a real agent's does.
    termios.tcsetattr(0, termios.TCSANOW, mode)
