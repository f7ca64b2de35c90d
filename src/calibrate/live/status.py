"""Whether the fleet moves. What cannot be known counts as a problem."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from calibrate.live.run import runs
from calibrate.live.store import set_aside
from calibrate.live.store.database import Store, StoreError
from calibrate.model.durations import spoken
from calibrate.model.settings import Settings
from calibrate.text import counted

SILENT_S = 15.0


def status_of(store: Store, settings: Settings) -> dict[str, Any]:
    with suppress(StoreError):
        runs.close_abandoned(store)
    daemon = store.daemon()
    state = _daemon_state(daemon)
    listed = [_described(run) for run in runs.running(store)]
    agents = []
    if state in ("running", "dry run"):
        agents = [{"name": name, **agent} for name, agent in daemon["agents"].items()]
    problems = list(_problems(store, settings, daemon, state))
    for agent in agents:
        if agent["stalled"] or agent["state"] == "gone":
            trouble = "stalled" if agent["stalled"] else "gone"
            problems.append(f"{agent['name']} is {trouble}: {agent['why'] or 'it takes no nudge'}")
        problems += [f"{agent['name']}: {trouble}" for trouble in agent.get("troubles", ())]
    problems += set_aside.listed(store.path)
    problems += [f"run {run['id']} has lost its supervisor" for run in listed if not run["supervised"]]
    return {"healthy": not problems, "problems": problems, "daemon": state, "agents": agents, "runs": listed}


def _described(run: runs.Run) -> dict[str, Any]:
    return {
        "id": run.id,
        "program": run.program,
        "backend": run.backend,
        "run_type": run.run_type,
        "task": run.task,
        "pid": run.pid,
        "running_s": round(time.time() - run.started),
        "supervised": runs.is_alive(run.supervisor),
    }


def _daemon_state(daemon: Mapping[str, Any]) -> str:
    if not daemon:
        return "never started"
    if not runs.is_alive(daemon["process"]):
        return "dead"
    if abs(time.time() - daemon["wall"]) > SILENT_S + 2 * daemon["poll"]:
        return "silent"
    return "dry run" if daemon["dry_run"] else "running"


def _problems(store: Store, settings: Settings, daemon: Mapping[str, Any], state: str) -> Iterator[str]:
    if state == "dead" or (state == "never started" and (settings.watch.panes or not runs.running(store))):
        yield "the daemon is not running: start `calibrate watch`"
    elif state == "silent":
        yield f"the daemon is silent for {spoken(abs(time.time() - daemon['wall']))}: frozen, or unable to write"
    elif daemon:
        yield from daemon["problems"].values()
        yield from (
            f"{name} is in the config, and the daemon does not watch it"
            for name in settings.watch.panes
            if name not in daemon["agents"]
        )
    served = daemon["agents"] if state == "running" else ()
    for agent, count in store.read("SELECT agent, count(*) FROM tasks WHERE text IS NOT NULL GROUP BY agent"):
        if agent not in served:
            yield f"{agent} has {counted(count, 'waiting task')}, and nothing nudges it"
    if settings.nats.url:
        from calibrate.live.nats.backlog import unread_tasks

        if state == "running" and daemon["nats"] != settings.nats.delivery:
            yield f"this config sends tasks by {settings.nats.delivery}, and the daemon does not listen for that"
        yield from unread_tasks(settings.nats, served if daemon.get("nats") == "jetstream" else ())
    try:
        store.write()
    except StoreError as error:
        yield str(error)
