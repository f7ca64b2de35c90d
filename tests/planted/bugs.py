"""Realistic bugs, each planted by editing a copy of one production component."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

from tests.support import ROOT


@dataclass(frozen=True)
class Bug:
    what: str
    module: str
    right: str
    wrong: str
    caught_by: tuple[str, ...]


def bug(what, module, right, wrong, *caught_by):
    return Bug(what, module, right, wrong, caught_by)


BUGS = [
    bug(
        "The gate reads its timeout as minutes",
        "gate",
        "at + self._settings.timeout",
        "at + 60 * self._settings.timeout",
        "long_gate",
    ),
    bug(
        "A hidden limit of 12 hours kills a process that has no deadline",
        "session",
        "case ToolStarted():",
        "case ToolStarted() if now > 43_200: return [Kill('too old')]\n            case ToolStarted():",
        "runaway_process",
    ),
    bug(
        "The gate never shuts",
        "gate",
        "opens_at = at + self._settings.timeout",
        "opens_at = at",
        "short_gate",
    ),
    bug(
        "Wakeups wait at the gate",
        "watchdog",
        "if self._tasks and self._gate_settings.priority_bypass:",
        "if False:",
        "gated_wakeups",
    ),
    bug(
        "Each glance restarts the maximum hold",
        "watchdog",
        "if self._held_since is None:",
        "if True:",
        "hovering_human",
    ),
    bug(
        "A wakeup types over a draft or a dialog",
        "watchdog",
        'if self.state != "idle":',
        'if self.state != "idle" and not self._tasks:',
        "unsafe_panes",
    ),
    bug("Unanswered nudges never back off", "watchdog", "if self.backing_off:", "if False:", "deaf_agent"),
    bug(
        "A stall is never reported",
        "watchdog",
        "        if self.stalled:\n",
        "        if not self.stalled:\n",
        "unsafe_panes",
    ),
    bug(
        "Work on a human's line counts as taking a task",
        "watchdog",
        'if previous == "draft" and',
        "if False and",
        "reply_to_the_human",
    ),
    bug(
        "Only the first password variable is read",
        "credentials",
        "for name in names:",
        "for name in names[:1]:",
        "broken_env_var",
    ),
    bug(
        "Silence from the bus counts as a confirmation",
        "delivery",
        "        if now < self.wake_at:\n            return []\n",
        '        if self._reason != "first attempt":\n            return self._end(Confirmed(self._task))\n',
        "lossy_bus",
    ),
    bug("A redelivered task is taken again", "delivery", "if task in known:", "if False:", "lossy_bus"),
    bug(
        "Cooldowns are forgotten at a restart",
        "health",
        "self._quiet_until[alert] = max(until, self._quiet_until.get(alert, LONG_AGO))",
        "pass",
        "alert_spam",
    ),
    bug(
        "An avoided backend gets no probes",
        "health",
        "if now >= self._avoided[wanted.backend] + self._settings.probe_interval:",
        "if False:",
        "backend_recovers",
    ),
    bug(
        "Only the overall rate alerts",
        "health",
        "if row.alerts:",
        'if row.alerts and row.group == "overall":',
        "slow_backend",
        "hung_monitoring",
    ),
    bug(
        "A rate alerts on any number of sessions",
        "rates",
        "enough = sessions >= settings.min_sessions",
        "enough = True",
        "few_sessions",
    ),
    bug(
        "Every session that ends counts as a timeout",
        "rates",
        'counts.total(), counts["timeout"]',
        "counts.total(), counts.total()",
        "healthy_fleet",
    ),
    bug(
        "Results are compared without masking",
        "rounds",
        'found["progress"] or "~"',
        "found[0]",
        "loop_repetition",
        "busy_loop",
    ),
    bug(
        "Only the calls are compared, not their results",
        "progress",
        "(made, result, call.error)",
        "(call.tool, call.error)",
        "stopwatch",
    ),
    bug(
        "The monitor remembers only the last round",
        "progress",
        "LONGEST_CYCLE = 12\nMEMORY = 512",
        "LONGEST_CYCLE = 1\nMEMORY = 1",
        "loop_oscillation",
        "loop_no_progress",
    ),
    bug(
        "Failed calls are not counted",
        "progress",
        "failed = bool(results) and",
        "failed = not results and",
        "loop_error_storm",
        "loop_same_error",
    ),
    bug(
        "The stream timeout waits for an event to be checked",
        "turn",
        "min(self._deadline, self._stream_deadline)",
        "self._deadline",
        "stalled_stream",
    ),
    bug(
        "Stop cancels the runs of every conversation",
        "conversations",
        "if owner == conversation]",
        "if owner]",
        "stop_scope",
    ),
    bug(
        "A late message restarts a stopped conversation",
        "conversations",
        "if turn.conversation in self._stopped and not turn.from_human:",
        "if False:",
        "stop_scope",
    ),
    bug(
        "A closed stream is taken for a stop",
        "conversations",
        'return [Ignored("a closed stream is not a stop")]',
        "return self._stop(event.conversation)",
        "closed_stream",
    ),
    bug(
        "The operator queues behind background work",
        "lease",
        "if priority > self._priority:",
        "if False:",
        "preempted_self_heal",
    ),
    bug(
        "A scope opened after a cancellation runs on",
        "cancel",
        "self.reason = parent.reason",
        "pass",
        "preempted_self_heal",
    ),
    bug(
        "The idle timer is never set",
        "session",
        "return min(self._deadline, after(self._quiet_since, self._settings.idle_warning))",
        "return self._deadline",
        "hung_process",
    ),
    bug(
        "The idle warning comes at twice its time",
        "session",
        "self._settings = session\n",
        "self._settings = type(session)(idle_warning=2 * session.idle_warning)\n",
        "six_quiet_minutes",
    ),
    bug("A long tool call counts as idleness", "session", "self._tools[event.call] = event.tool", "pass", "long_tool"),
    bug(
        "A paused supervisor blames the agent",
        "session",
        "if self._quiet_since is not None:",
        "if False:",
        "paused_supervisor",
    ),
    bug(
        "A stop kills before the dump",
        "session",
        "return [Dump(stop.reason)]",
        "return [Kill(stop.reason), Dump(stop.reason)]",
        "hung_process",
    ),
    bug("A process is killed though its dump failed", "session", "if not stop.needs_a_dump:", "if True:", "chaos"),
    bug("A forced stop waits for a dump", "session", "if not stop.needs_a_dump:", "if False:", "chaos"),
    bug(
        "Enter goes to any text in the prompt",
        "submission",
        'screen.state == "draft" and screen.typed == self._shown',
        'screen.state == "draft"',
        "chaos",
    ),
    bug(
        "An API error counts as an answer",
        "receipt",
        "self.outcome = Refused()",
        "self.outcome = Answered()",
        "model_outage",
    ),
    bug(
        "With no transcript, an error on the screen counts as an answer",
        "screen",
        "if _FAILURE.match(row):",
        "if False:",
        "chaos",
    ),
    bug("A dialog is read as a prompt", "screen", 'state = "dialog"', 'state = "idle"', "chaos"),
    bug(
        "A severe loop is rated as a moderate one",
        "rates",
        '("severe", "moderate", "mild")',
        '("moderate", "mild")',
        "chaos",
    ),
    bug(
        "A cancelled call leaves its attempts running",
        "attempts",
        "return [*self._abort_all(timed_out=False), *self._end(CANCELLED)]",
        "return self._end(CANCELLED)",
        "chaos",
    ),
    bug(
        "Retries are counted from the second attempt",
        "attempts",
        "self._made >= policy.attempts",
        "self._made > policy.attempts",
        "multiplied_retries",
        "chaos",
    ),
    bug(
        "A refused alert counts as delivered",
        "outbox",
        "self._failed(self._out, event, now)",
        "self._posted(self._out, now)",
        "refused_alert",
    ),
]


def failing_with(bug, folder, *arguments):
    """The names of the scenarios that `pytest scenarios/` fails, on a copy of the source that has the bug."""
    source = shutil.copytree(ROOT / "src", folder / "src")
    path = source / "calibrate/supervision" / f"{bug.module}.py"
    text = path.read_text()
    assert text.count(bug.right) == 1, f"the bug no longer fits {path.name}"
    path.write_text(text.replace(bug.right, bug.wrong))
    options = ["-q", "--tb=no", "-rf", "-p", "no:cacheprovider", f"--chaos-output={folder}", *arguments]
    command, environment = (
        [sys.executable, "-m", "pytest", "scenarios/", *options],
        {**os.environ, "PYTHONPATH": str(source)},
    )
    output = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True).stdout
    tests = [
        line.split()[1] for line in output.splitlines() if line.startswith("FAILED") and "incident_breaks" not in line
    ]
    return sorted(test.partition("::")[0].rpartition("/")[2].partition(".")[0].removeprefix("test_") for test in tests)
