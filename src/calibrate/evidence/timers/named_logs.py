"""Reading the log that a timer names in its `takes` or `silence`."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any

from calibrate.errors import InputError
from calibrate.model.distributions import Observed
from calibrate.model.settings import Settings


def with_named_logs(settings: Settings) -> Settings:
    """The simulator opens no file, so its timers must have passed through here."""
    timers = dict(settings.timers)
    for name, table in settings.timers.items():
        for key in ("takes", "silence"):
            named = getattr(table, key)
            if isinstance(named, Observed) and not named.values:
                log = Path(named.log)
                values = _logged(log, log.stat().st_mtime_ns, key, name, table.match)
                read: dict[str, Any] = {key: named.model_copy(update={"values": values})}
                timers[name] = replace(timers[name], **read)
    return replace(settings, timers=timers)


@lru_cache(maxsize=64)
def _logged(log: Path, changed_at: int, key: str, name: str, patterns: tuple[str, ...]) -> tuple[float, ...]:
    """From the calls that the timer matches. Where it names no pattern and none has its name, from them all."""
    from calibrate.logs.reader import read_logs  # NumPy is slow to import.

    logs = read_logs([log])
    calls = logs.calls_for_timers()
    if logs.series and not calls:
        raise InputError(f"{log}: has no single calls, for timers.{name}.{key}; list it as `logs` under [check]")
    matching = [call for call in calls if call.is_named(patterns or (name,)) or call.is_a(patterns or (name,))]
    finished = [call for call in (matching if matching or patterns else calls) if call.outcome == "success"]
    values = [value for call in finished if (value := call.duration_s if key == "takes" else call.first_output_s)]
    if not values:
        what = "duration" if key == "takes" else "time to its first output"
        raise InputError(f"{log}: no successful call there has a {what}, for timers.{name}.{key}")
    Random(0).shuffle(values)
    return tuple(values)
