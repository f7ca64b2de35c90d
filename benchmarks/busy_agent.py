"""A synthetic agent in an endless turn, which keeps its screen and its record as Claude Code does.

Usage: claude CALLS_A_SECOND. Each call reads another 2 kB of Python, with line numbers.
"""

import argparse
import json
import os
import random
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

SOURCE = Path(argparse.__file__).read_text()
RULE = "─" * 100


def main(rate: float) -> None:
    home, session = Path.home() / ".claude", f"session-{os.getpid()}"
    for folder in ("sessions", "projects/work"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    about = {"sessionId": session, "version": "0.0.0", "status": "busy"}
    (home / f"sessions/{os.getpid()}.json").write_text(json.dumps(about))

    def write(kind: str, content: object, **more: object) -> None:
        row = {"type": kind, "sessionId": session, "timestamp": datetime.now(UTC).isoformat()}
        with (home / f"projects/work/{session}.jsonl").open("a") as file:
            file.write(json.dumps({**row, "message": {"role": kind, "content": content, **more}}) + "\n")

    write("user", "work on")
    said = "\r\n".join(f"\x1b[38;5;244m⏺\x1b[0m {line}" for line in SOURCE.split("\n")[:30])
    for second in range(random.randrange(100), sys.maxsize):
        print(f"\x1b[?25l\x1b[H\x1b[J{said}\r\n✻ Working… ({second}s)\r\n{RULE}\r\n\u276f \r\n{RULE}", flush=True)
        for call in range(int(second * rate), int((second + 1) * rate)):
            at, id = random.randrange(len(SOURCE) - 2000), f"call-{call}"
            write("assistant", [{"type": "tool_use", "id": id, "name": "Read", "input": {"offset": at}}], id=id)
            lines = (f"{number}\t{line}" for number, line in enumerate(SOURCE[at : at + 1800].split("\n"), at // 40))
            write("user", [{"type": "tool_result", "tool_use_id": id, "content": "\n".join(lines)}])
        time.sleep(1)


if __name__ == "__main__":
    main(float(sys.argv[1]))
