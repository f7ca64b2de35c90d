"""What `status` and `doctor` say of an agent's program, and of the witnesses that work for it."""

from typing import Any

from calibrate.live.tmux.panes import View
from calibrate.live.transcripts.follower import Follower


def about(view: View, follower: Follower, found: bool, is_behind: bool = False) -> dict[str, Any]:
    """`no_transcript` says why that witness does not work."""
    program, runs = follower.program, view.screen.state != "gone" and view.pane is not None
    if not runs:
        why = "no agent runs"
    elif follower.problem:
        why = follower.problem
    elif program is None:
        why = "only those of Claude Code and Codex can be read"
    elif is_behind:
        why = "it did not show the last nudge"
    else:
        why = "" if found else "none is found yet, as before a first prompt"
    works = {"screen": runs and view.screen.state != "unknown", "transcript": not why}
    return {
        "program": program.name if program else view.pane.command if view.pane and runs else None,
        "version": (program.version or None) if program else None,
        "witnesses": [witness for witness in works if works[witness]],
        "no_transcript": why or None,
    }
