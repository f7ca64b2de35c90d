"""`make recordings`: screens and transcripts of the real programs against the scripted model, for the quick tests.

The rows keep their shape, and lose their long texts, which are the programs' own prompts.
"""

import json
import time
from pathlib import Path

from pytest_calibrate.model.exchange import Reply
from pytest_calibrate.rig import Rig
from pytest_calibrate.rig.model_server import Refusal, Stall
from pytest_calibrate.rig.real_agents import PROGRAMS

from calibrate.live.tmux.client import Tmux

HERE = Path(__file__).parent
LONGEST_TEXT = 200
BULKY = ("attachment", "api-request", "world_state", "file-history-snapshot")


def shortened(value):
    if isinstance(value, dict):
        return {key: shortened(each) for key, each in value.items()}
    if isinstance(value, list):
        return [shortened(each) for each in value]
    return "(cut)" if isinstance(value, str) and len(value) > LONGEST_TEXT else value


def record(name):
    with Rig() as rig:
        agent, screens = rig.real_agent(name), {}

        def keys(*keys):
            rig.tmux("send-keys", "-t", "=a:", *keys)
            time.sleep(1)

        def keep(screen):
            time.sleep(2)
            ((pane, text),) = Tmux(str(rig.folder / "tmux")).capture(["%0"]).values()
            screens[screen] = {"text": text, "width": pane.width, "cursor_row": pane.cursor_row}

        def turn(prompt, script):
            agent.model.script = script
            keys("-l", prompt), keys("Enter"), keep(prompt)

        agent.start(rig.tmux, "a", *(["--permission-mode", "acceptEdits"] * (name == "claude")), width=39)
        keep("empty")
        keys("-l", f"{'x' * 34} > out.txt"), keep("wrapped"), keys("C-u", "C-u", "C-u")
        turn("quote", lambda request: Reply("Press esc to interrupt."))
        turn("loop", lambda request: agent.shell("cat missing") if request.step < 5 else Reply("Done."))
        turn("outage", lambda request: Refusal(529))
        turn("stream", lambda request: Stall(Reply("and more\n\n" * 40), 2 if name == "claude" else 3))
        keys("Escape")
        asks = agent.shell("chmod 600 nothing") if name == "claude" else agent.needing_approval()
        turn("dialog", lambda request: asks)

        (transcript,) = [*agent.home.glob(".claude/projects/*/*.jsonl"), *agent.home.rglob("rollout-*.jsonl")]
        rows = [
            row for row in map(json.loads, transcript.read_text().splitlines()) if not row["type"].startswith(BULKY)
        ]
        lines = "".join(json.dumps(shortened(row)) + "\n" for row in rows).replace(str(rig.folder), "/rig")
        (HERE / f"{name}.jsonl").write_text(lines)
        (HERE / f"{name}-screens.json").write_text(json.dumps(screens, indent=1) + "\n")


if __name__ == "__main__":
    for program in PROGRAMS:
        record(program)
