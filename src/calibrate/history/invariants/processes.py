"""What must hold of supervised agent processes."""

from calibrate.history.invariants.violation import Violation, Violations
from calibrate.history.record import History
from calibrate.supervision.session import Dumped, Kill, StopWanted


def unsafe_kills(history: History) -> Violations:
    """No process is killed without consent and a dump."""
    asked, dumped = set(), set()
    for at, actor, record in history.entries:
        if isinstance(record, StopWanted):
            asked.add(actor)
        elif isinstance(record, Dumped):
            dumped.add(actor)
        elif isinstance(record, Kill) and actor not in dumped:
            yield Violation(at, actor, "killed with no dump")
        elif isinstance(record, Kill) and actor not in asked and history.settings.session.on_deadline != "kill":
            yield Violation(at, actor, "killed with nobody's consent")
