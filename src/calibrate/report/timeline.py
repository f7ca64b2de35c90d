"""A history in words, and the few lines of it that explain a missed expectation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from calibrate.history import facts
from calibrate.history.record import Entry, History
from calibrate.model.durations import spoken
from calibrate.model.timers.tree import Tree
from calibrate.sim.parts.catalog import INVARIANTS
from calibrate.sim.parts.fleet.part import FLEET
from calibrate.sim.parts.timers.part import JOBS
from calibrate.supervision import (
    attempts,
    conversations,
    delivery,
    health,
    lease,
    nudges,
    outbox,
    progress,
    session,
    submission,
)
from calibrate.supervision.events import Alert, Paused, Record
from calibrate.text import counted

FEW = 10
_SHARED_ACTORS = ("world", "supervisor")
_NUDGES = {"idle": "idle nudge", "reminder": "inbox reminder", "wakeup": "wakeup"}
# Each is filled in with the record's fields. Records that are neither here nor in `describe` are too routine to show.
_WORDS: dict[type[Record], str] = {
    facts.FaultBegan: "fault begins: {kind} {target}",
    facts.FaultEnded: "fault ends: {kind} {target}",
    facts.SupervisorState: "the supervisor is {state}",
    facts.TaskCreated: "{task} is created",
    facts.TaskFinished: "{task} is finished",
    facts.RetriedItsModel: "the agent tries its model in vain for {seconds:g} s",
    facts.KeysSent: "keys land in a pane in the state {state}",
    facts.Interrupted: "the nudge lands in the middle of a conversation",
    facts.HumanSaw: "the human reads the alert {key}",
    facts.TroubleBegan: "the process gets into trouble",
    facts.TurnFinished: "{turn} ({nature}) is over: {outcome}",
    nudges.Wakeup: "the wakeup for {task} arrives",
    nudges.Undelivered: "the nudge is not delivered: {reason}",
    nudges.Refused: "the model gives an error in place of an answer",
    delivery.SendFailed: "{task} is not sent: {reason}",
    Alert: "ALERT ({level}) {reason}",
    progress.Warn: "the model is warned ({detector}): {reason}",
    progress.EndTurn: "the turn is ended ({detector}): {reason}",
    conversations.TurnWanted: "{turn} asks for {agent}",
    conversations.Stop: "the human stops the conversation {conversation}",
    conversations.ClientLeft: "the client of {conversation} closes its stream",
    conversations.AbortTurn: "{turn} is aborted: {reason}",
    conversations.Discard: "{turn} is discarded: {reason}",
    conversations.CancelRun: "the workflow {run} is cancelled: {reason}",
    lease.Granted: "{holder} gets the lease of {agent}: {reason}",
    lease.Queued: "{holder} waits: {reason}",
    lease.Preempted: "{holder} is {reason}",
    session.StopWanted: "the human asks to stop the process",
    session.Dumped: "the recovery dump is saved",
    session.DumpFailed: "the recovery dump fails: {reason}",
    session.Kill: "the process is killed: {reason}",
    outbox.Untold: "{reason}",
    session.Terminated: "the supervisor of the process is told to end",
    attempts.AwaitingWorker: "attempt {attempt} waits for a worker",
    attempts.GotWorker: "attempt {attempt} gets a worker",
    attempts.LeaseExpired: "the lease of attempt {attempt} runs out, and that attempt goes on",
    attempts.Draining: "its grace period begins",
    submission.Paste: "the nudge is pasted",
    submission.ClearPrompt: "an earlier nudge is cleared from the prompt",
    submission.PressEnter: "Enter is pressed",
}


def describe(record: Record) -> str | None:
    match record:
        case nudges.HumanActive():
            return "the human glances at the terminal" if record.glance else "the human types"
        case nudges.PaneSeen() if record.state not in ("idle", "working", "draft"):
            return f"the pane's state is {record.state}"
        case nudges.Nudge():
            return f"{_NUDGES[record.kind]} sent: {record.reason}"
        case nudges.Hold():
            return f"{_NUDGES[record.kind]} held: {record.reason}"
        case facts.TaskStarted():
            return f"{record.task} starts, after waiting {spoken(record.waited_s)}"
        case facts.RunFinished():
            died = f", and {counted(record.agents_killed, 'agent')} died mid-work" if record.agents_killed else ""
            return f"the process is {record.outcome}{died}"
        case health.Avoiding():
            return f"new sessions avoid {', '.join(record.backends) or 'no backend'}"
        case attempts.StartAttempt() if record.attempt > 1:
            return f"attempt {record.attempt} starts"
        case attempts.AbortAttempt() if record.timed_out:
            return f"attempt {record.attempt} is out of time, and is ended with all that is inside it"
        case attempts.AttemptFailed():
            asked = f", and the server asks for a pause of {spoken(record.retry_after)}" if record.retry_after else ""
            return f"attempt {record.attempt} fails{asked}"
        case facts.AttemptHung():
            return f"attempt {record.attempt} hangs" + (", and sends keep-alives" if record.sends_keep_alives else "")
        case facts.JobFinished():
            outcome = "has not ended" if record.outcome == "never ended" else f"has {record.outcome}"
            return f"the job {outcome} after {spoken(record.took_s)}" + (
                ", and ran twice at once" if record.duplicated else ""
            )
        case Paused():
            return f"resumes after a pause of {spoken(record.seconds)}"
    return _WORDS[type(record)].format_map(vars(record)).strip() if type(record) in _WORDS else None


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60:3d}:{minutes % 60:02d}:{second:02d}"


def lines_of(entries: Iterable[Entry]) -> list[str]:
    """A line for each entry that is worth one. Equal lines in a row become one."""
    groups: list[tuple[str, list[float]]] = []
    for at, actor, record in entries:
        words = describe(record)
        if words is None or (actor == "outbox" and isinstance(record, Alert)):
            continue
        text = f"{actor}: {words}"
        if not groups or groups[-1][0] != text:
            groups.append((text, []))
        groups[-1][1].append(at)
    return [_line(text, times) for text, times in groups]


def _line(text: str, times: Sequence[float]) -> str:
    repeats = f" ({len(times)} times, until {clock(times[-1]).strip()})" if len(times) > 1 else ""
    return f"{clock(times[0])}  {text}{repeats}"


def of_actor(history: History, actor: str | None) -> Sequence[Entry]:
    """What concerns this actor, or for None everything."""
    return [entry for entry in history.entries if actor is None or entry[1] in (actor, *_SHARED_ACTORS)]


@dataclass(frozen=True)
class Wait:
    task: str
    agent: str
    created_at: float
    started_at: float | None
    waited_s: float


def longest_wait(history: History) -> Wait | None:
    starts = {started.task: (at, started.waited_s) for at, _, started in history.of(facts.TaskStarted)}
    waits = []
    for at, agent, created in history.of(facts.TaskCreated):
        started_at, waited_s = starts.get(created.task, (None, history.duration - at))
        waits.append(Wait(created.task, agent, at, started_at, waited_s))
    return max(waits, key=lambda wait: wait.waited_s, default=None)


def telling_lines(history: History, metric: str) -> list[str]:
    if metric in INVARIANTS and (violation := next(INVARIANTS[metric](history), None)):
        actor = violation.actor if violation.actor.startswith("agent-") else None
        lines = _around(history, actor, violation.at, before=7, after=0)
        return [*lines, f"{clock(violation.at)}  {violation.actor}: VIOLATION: {violation.what}"]
    if "interrupt" in metric and (first := next(history.of(facts.Interrupted), None)):
        at, agent, _ = first
        return _around(history, agent, at, before=5, after=0)
    if metric in FLEET.metrics and (wait := longest_wait(history)):
        return _story_of(wait, history)
    if metric.partition(":")[0] in JOBS.metrics and history.count(facts.JobFinished):
        return _story_of_a_job(history, metric)
    fleet = {actor for _, actor, _ in history.of(nudges.HumanActive)}
    lines = lines_of(
        (at, actor, record) for at, actor, record in history.entries if actor not in fleet or isinstance(record, Alert)
    )
    return [*_shortened(lines, FEW), f"{clock(history.duration)}  the simulation ends"]


def _story_of_a_job(history: History, metric: str) -> list[str]:
    """Of the first job that went wrong in that way, or for a time or a count of the one that took longest."""
    kind, _, timer = metric.partition(":")
    root = Tree(history.settings.timers).root_of(timer)
    jobs = [(at, actor, job) for at, actor, job in history.of(facts.JobFinished) if job.timer == root]
    wrong = [
        each for each in jobs if (each[2].duplicated if kind == "duplicated_share" else each[2].outcome != "succeeded")
    ]
    if kind == "overload_s":
        wrong.reverse()
    is_about_failures = kind.endswith("_share") or kind == "overload_s"
    end, name, job = wrong[0] if wrong and is_about_failures else max(jobs, key=lambda each: each[2].took_s)
    faults = [
        each for each in history.entries if isinstance(each[2], facts.FaultBegan | facts.FaultEnded) and each[0] <= end
    ]
    own = [each for each in history.entries if each[1] == name or each[1].startswith(f"{name} #")]
    start = f"{clock(end - job.took_s)}  {name}: the job begins"
    earlier = [each for each in faults if each[0] <= end - job.took_s]
    later = sorted([*faults[len(earlier) :], *own], key=lambda each: each[0])
    return _shortened([*lines_of(earlier[-2:]), start, *lines_of(later)], most=FEW + 4)


def _shortened(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[: most // 2], f"      ...  {counted(len(lines) - most, 'more line')}", *lines[-most // 2 :]]


def _story_of(wait: Wait, history: History) -> list[str]:
    lines = _around(history, wait.agent, wait.created_at, before=5, after=4, until=wait.started_at or history.duration)
    if wait.started_at is None:
        ending = f"{clock(history.duration)}  {wait.agent}: the simulation ends, and {wait.task} has never started"
        return [*lines, ending]
    start = [(at, agent, started) for at, agent, started in history.of(facts.TaskStarted) if started.task == wait.task]
    return list(dict.fromkeys([*lines, *lines_of(start)]))


def _around(
    history: History, actor: str | None, at: float, before: int, after: int, until: float | None = None
) -> list[str]:
    """Some lines on each side of a moment, after the faults that had begun and the hold that was in force."""
    entries = [entry for entry in of_actor(history, actor) if describe(entry[2])]
    past = [entry for entry in entries if entry[0] <= at]
    earlier, recent = past[:-before], past[-before:]
    faults = [entry for entry in earlier if isinstance(entry[2], facts.FaultBegan | facts.FaultEnded)][-3:]
    last = [entry for entry in past if isinstance(entry[2], nudges.Hold | nudges.Nudge)][-1:]
    held = [entry for entry in last if isinstance(entry[2], nudges.Hold) and entry not in recent]
    context = sorted([*faults, *held], key=lambda entry: entry[0])
    following = [entry for entry in entries if entry[0] > at and (until is None or entry[0] <= until)]
    return lines_of([*context, *recent]) + lines_of(following)[:after]
