"""The part of some logs that is not older than a time."""

from collections.abc import Iterable
from dataclasses import replace

from calibrate.logs.tables import Logs
from calibrate.text import counted, some_of

_DATED = ("nginx", "ALB", "Ollama")


def logs_since(logs: Logs, since: float) -> Logs:
    """A turn or a job is kept or dropped whole, since half of one would look short. A row with no time is kept."""

    def is_old(time: float | None) -> bool:
        return time is not None and time < since

    old_turns = {(call.session, call.turn) for call in logs.tool_calls if is_old(call.timestamp)}
    sessions = [each for each in logs.sessions if not is_old(each.timestamp)]
    tool_calls = [each for each in logs.tool_calls if (each.session, each.turn) not in old_turns]
    calls = [each for each in logs.calls if not is_old(each.job.timestamp)]
    times: Iterable[float | None] = (each.timestamp for table in (sessions, tool_calls, calls) for each in table)
    notes = list(logs.notes)
    if undated := sum(time is None for time in times):
        notes.append(f"--since cannot place {counted(undated, 'row')} with no timestamp, so those are kept")
    if undated_files := {file for each in logs.series if each.source not in _DATED for file in each.files}:
        notes.append(f"--since cannot divide the totals in {some_of(sorted(undated_files), 2)}, so those are kept")
    return replace(
        logs,
        checkins=logs.checkins[logs.checkins.time >= since],
        sessions=sessions,
        tool_calls=tool_calls,
        calls=calls,
        loops=[each for each in logs.loops if not is_old(each.timestamp)],
        notes=notes,
    )
