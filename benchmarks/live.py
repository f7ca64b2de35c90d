"""The daemon: what it loses on the real programs, what 100 tmux panes cost, and how soon a wakeup arrives."""

import asyncio
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import numpy as np
import psutil
from pytest_calibrate.rig import Rig, until
from pytest_calibrate.rig.nats import PASSWORD, USER
from pytest_calibrate.rig.real_agents import PROGRAMS

from benchmarks.common import ROOT, publish, table
from benchmarks.soak import TROUBLES, soak
from calibrate.config import NatsSettings, WatchSettings
from calibrate.live.nats import sender
from calibrate.live.store import tasks
from calibrate.live.store.database import Store
from calibrate.supervision.progress import MEMORY
from calibrate.text import listed

PANES, WAKEUPS, RESTING_S = 100, 300, 60
CALL_EVERY_S, WARMING_S, WORKING_S, MEMORY_STEP_S = 5, 20, 90, 60
FAST_CALLS = 4
SOAK_TASKS = 200
POLL_S = WatchSettings().poll


def cpu_s(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:4]))  # With its children: the tmux commands that it has run.


def delays(rig: Rig, names: list[str], nats: NatsSettings | None) -> list[float]:
    random, sent = Random(0), {}
    with closing(Store(rig.store)) as store:
        for n in range(WAKEUPS):
            time.sleep(random.uniform(0, 0.3))
            task = tasks.Task(names[n % PANES], f"{'nats' if nats else 'store'}-{n}", "go")
            sent[f"Task {task.id}: go"] = time.time()
            if nats:
                asyncio.run(sender.publish(nats, task, f"{task.agent}/{task.id}"))
            else:
                tasks.keep(store, task)
    time.sleep(5)
    arrived = {line: at for name in names for at, line in reversed(rig.tmux.submissions(name))}
    return [arrived[line] - at for line, at in sent.items()]


def cpu_shares(rig: Rig, daemon: psutil.Process, seconds: float) -> list[float]:
    """Of the daemon and of the tmux server."""
    processes = daemon, psutil.Process(int(rig.tmux("display", "-p", "#{pid}")))
    before = [cpu_s(process) for process in processes]
    time.sleep(seconds)
    return [(cpu_s(process) - start) / seconds for process, start in zip(processes, before, strict=True)]


def at_rest() -> list[str]:
    names, os.environ["NATS_PASS"] = [f"agent-{n}" for n in range(PANES)], PASSWORD
    with Rig() as rig:
        for name in names:
            rig.tmux.agent(name)
        nats = NatsSettings(url=rig.nats.url, user=USER)
        rig.configure(watch={"panes": names, "poll": POLL_S})
        daemon = psutil.Process(rig.start("watch").pid)
        until(lambda: rig.calibrate("status").returncode == 0)
        until(lambda: all(map(rig.tmux.received, names)), 120)
        time.sleep(5)
        shares = cpu_shares(rig, daemon, RESTING_S)
        paths = {"NATS JetStream": delays(rig, names, nats), "the local store": delays(rig, names, None)}
    rows = [
        (path, *(f"{np.quantile(each, level) / POLL_S:.2f}" for level in (0.5, 0.99, 1)))
        for path, each in paths.items()
    ]
    return [
        f"## {PANES} panes at rest",
        f"Real tmux and NATS, {PANES} stand-in agents, and the default poll of {POLL_S:g} s. Over {RESTING_S} s "
        f"between reminders the daemon, with the tmux commands that it runs, used **{shares[0]:.1%} of a core** (the "
        f"target is 5%), and the tmux server {shares[1]:.1%}.",
        f"{WAKEUPS} wakeups went over each path at random moments. Each is timed from before it was sent until the "
        "agent had the submitted line, in poll intervals. The target for p99 is 1.",
        table(("Path", "Median", "p99", "Longest"), rows),
    ]


def start_busy_fleet(rig: Rig, calls_a_second: float) -> psutil.Process:
    names = [f"agent-{n}" for n in range(PANES)]
    (script := rig.folder / "claude").write_text((ROOT / "benchmarks/busy_agent.py").read_text())
    for name in names:
        rig.tmux(
            "new-session",
            "-d",
            "-s",
            name,
            "-x",
            "120",
            "-y",
            "40",
            f"exec {sys.executable} -S {script} {calls_a_second}",
        )
    rig.configure(watch={"panes": names, "poll": POLL_S, "commands": ["claude"]})
    daemon = psutil.Process(rig.start("watch").pid)
    time.sleep(WARMING_S)
    return daemon


def require_followed(rig: Rig) -> None:
    status = json.loads(rig.calibrate("status", "--format", "json").stdout)
    followed = [agent["state"] == "working" and "transcript" in agent["witnesses"] for agent in status["agents"]]
    assert status["healthy"] and sum(followed) == PANES, status


def at_work() -> list[str]:
    with Rig() as rig:
        share, _ = cpu_shares(rig, start_busy_fleet(rig, 1 / CALL_EVERY_S), WORKING_S)
        require_followed(rig)
    with Rig() as rig:
        daemon, megabytes = start_busy_fleet(rig, FAST_CALLS), []
        for _ in range(5):
            fast_share, _ = cpu_shares(rig, daemon, MEMORY_STEP_S)
            megabytes.append(f"{daemon.memory_info().rss / 2**20:.1f}")
        require_followed(rig)
    return [
        f"## {PANES} panes at work",
        f"Each synthetic agent redraws its screen every second, and adds a tool call with a 2 kB result to its "
        f"transcript every {CALL_EVERY_S} s. Over {WORKING_S} s the daemon used **{share:.1%} of a core** (the target "
        "is 3%).",
        f"With {FAST_CALLS} calls a second in each pane it used {fast_share:.1%}. Its memory, read every "
        f"{MEMORY_STEP_S * FAST_CALLS * PANES:,} calls, was {listed(megabytes)} MB. It grows until the "
        f"monitor of each turn holds the {MEMORY} calls that it remembers.",
    ]


def soaks() -> list[str]:
    with ThreadPoolExecutor() as pool:
        outcomes = dict(zip(("Claude Code", "Codex"), pool.map(soak, PROGRAMS, [SOAK_TASKS] * 2), strict=True))
    rows = [
        ("Tasks confirmed", *(each.sent for each in outcomes.values())),
        ("Of those, sent by file", *(each.by_file for each in outcomes.values())),
        *(
            (f"With a {kind}".replace("a o", "an o"), *(each.troubles[kind] for each in outcomes.values()))
            for kind in TROUBLES
        ),
        ("**Lost or changed**", *(each.lost for each in outcomes.values())),
        ("Answered twice", *(each.repeated for each in outcomes.values())),
        ("**Requests that held a draft**", *(each.drafts_sent for each in outcomes.values())),
        ("Drafts changed or typed into", *(each.drafts_harmed for each in outcomes.values())),
    ]
    return [
        "## The real programs",
        f"Each program got {SOAK_TASKS} generated tasks in a pane of 39 to 200 columns, and one more to open each "
        "dialog. They end in `:word`, `$word`, `@word`, `/`, quotes or Unicode, or have `> out.txt` at each column "
        "around the end of a row. An outage is up to 5 s of 529s. A draft is typed just before the task is sent, and a "
        "kill of the daemon comes within 0.4 s after. The counts are from the log of the scripted model.",
        table(("", *(f"{name} {each.version}" for name, each in outcomes.items())), rows),
    ]


def main() -> None:
    publish("live", "The daemon", *soaks(), *at_work(), *at_rest())


if __name__ == "__main__":
    main()
