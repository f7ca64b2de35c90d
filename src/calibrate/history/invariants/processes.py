"""What must hold of supervised agent processes."""

from calibrate.history.invariants.violation import Violation, Violations
from calibrate.history.record import History
from calibrate.supervision.events import Alert
from calibrate.supervision.session import Dumped, DumpFailed, Kill, StopWanted, Terminated


def unsafe_kills(history: History) -> Violations:
    """No process is killed without consent and a dump. Only a forced stop does without a dump, and after trying one."""
    asked, forced, dumped, tried = set(), set(), set(), set()
    for at, actor, record in history.entries:
        match record:
            case StopWanted() | Terminated():
                asked.add(actor)
                if _is_forced(record):
                    forced.add(actor)
            case Dumped():
                dumped.add(actor)
            case DumpFailed():
                tried.add(actor)
            case Kill() if actor not in dumped and actor not in forced & tried:
                yield Violation(at, actor, "killed with no dump")
            case Kill() if actor not in asked and history.settings.session.on_deadline != "kill":
                yield Violation(at, actor, "killed with nobody's consent")


def stops_ignored(history: History) -> Violations:
    """A stop ends the process, unless it was not forced and the human is told that the dump failed."""
    pending: dict[str, tuple[float, bool]] = {}
    for at, actor, record in history.entries:
        match record:
            case StopWanted() | Terminated():
                pending[actor] = at, _is_forced(record)
            case Kill():
                pending.pop(actor, None)
            case Alert(key="dump_failed") if actor in pending and not pending[actor][1]:
                del pending[actor]
    for actor, (at, _) in pending.items():
        yield Violation(at, actor, "was told to stop, and goes on")


def _is_forced(request: StopWanted | Terminated) -> bool:
    return isinstance(request, Terminated) or request.force
