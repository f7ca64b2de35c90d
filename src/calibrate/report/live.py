"""The reports of `calibrate status` and `calibrate doctor`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from calibrate.model.durations import spoken
from calibrate.report.document import Block, Bullets, Heading, Report, Table

if TYPE_CHECKING:
    from calibrate.live.doctor import Check


def status_report(status: Mapping[str, Any]) -> Report:
    blocks: list[Block] = []
    if status["problems"]:
        blocks += [Heading("Problems"), Bullets(status["problems"])]
    if status["agents"]:
        rows = [_agent_row(agent) for agent in status["agents"]]
        blocks.append(Table(("agent", "program", "witnesses", "state", "waiting tasks", ""), rows))
    if status["runs"]:
        columns = ("id", "program", "backend", "run_type", "task", "pid")
        runs = [(*(str(run[name]) for name in columns), spoken(run["running_s"])) for run in status["runs"]]
        blocks.append(Table(("run", "program", "backend", "run type", "task", "pid", "for"), runs))
    return Report(f"{'OK' if status['healthy'] else 'NOT OK'}. Daemon: {status['daemon']}.", blocks, status)


def _agent_row(agent: Mapping[str, Any]) -> tuple[str, ...]:
    state = f"{agent['state']}, STALLED" if agent["stalled"] else agent["state"]
    program = " ".join(filter(None, (agent.get("program"), agent.get("version"))))
    note = agent["why"] or (f"no transcript: {agent['no_transcript']}" if agent.get("no_transcript") else "")
    return agent["name"], program, ", ".join(agent.get("witnesses", ())), state, str(agent["tasks"]), note


def doctor_report(checks: Sequence["Check"]) -> Report:
    failed = any(check.status == "failed" for check in checks)
    data = {"verdict": "fail" if failed else "pass", "checks": [vars(check) for check in checks]}
    table = Table(("path", "result", ""), [(check.path, check.status, check.detail) for check in checks])
    return Report("FAIL: not every path works." if failed else "PASS: every configured path works.", [table], data)
