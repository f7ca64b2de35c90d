"""How often `calibrate check --baseline` fails a harmless change, and whether it catches harmful ones."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from random import Random

from benchmarks.common import publish, table
from calibrate.check.checker import Checker, Judgement
from calibrate.config.description import Judge
from calibrate.config.keys import DEFAULTS, key_named, value_of
from calibrate.config.sources.deployment import Deployment, load_deployments
from calibrate.sim.parts.catalog import PARTS, keys_read_by
from calibrate.sim.scenario.file import built_in_files, load_scenario
from calibrate.sim.sweep import Sweep, executor_for

GROUPS, EACH = 10, 25
BASELINE = 'supervisor = "calibrate"'
HARMFUL = {
    'gate.timeout = "900s"': "outlasts the check-ins",
    'gate.timeout = "600s"': "is nearly always shut",
    'gate.timeout = "240s"': "doubles the hold",
    'gate.timeout = "10s"': "interrupts conversations",
    "gate.priority_bypass = false": "makes wakeups wait",
    'gate.max_hold = "off"': "lets a hovering human starve the fleet",
    'gate.max_hold = "10s"': "overrides the gate",
    'watchdog.reminder_interval = "15m"': "is the incident's slow backup",
    'watchdog.reminder_interval = "8m"': "slows the backup path",
    'watchdog.reminder_interval = "off"': "leaves no backup path",
    'watchdog.reminder_interval = "30s"': "spends ten times the tokens",
    'watchdog.idle_after = "20m"': "leaves queued work waiting",
    "watchdog.backoff_after = 1000": "nudges a deaf agent for ever",
    'watchdog.stall_after = "12h"': "hides a stall",
    'nats.delivery = "core"': "loses tasks",
    'nats.password_env = ["NATS_PASS"]': "drops the fallback",
    "health.backend_warning = 0.6\nhealth.backend_critical = 0.7": "misses the 34% backend",
    "health.backend_warning = 0.04": "alerts on a healthy fleet",
    "health.min_sessions = 1": "alerts on a handful of sessions",
    "health.cooldown = 0": "spams",
    'health.check_interval = "48h"': "notices a day late",
    'health.window = "14d"': "dilutes an outage",
    'health.probe_interval = "30d"': "never lets a backend return",
    'session.deadline = "600s"\nsession.on_deadline = "kill"': "kills the audit",
    'session.idle_warning = "off"': "never reports a hang",
    'session.idle_warning = "2h"': "reports a hang too late",
    'session.idle_warning = "20s"': "flags healthy work",
    'turn.deadline = "120s"': "is the stopwatch",
    "turn.max_tool_calls = 25": "cuts long work",
    'turn.stream_timeout = "3s"': "cuts a model that thinks",
    'turn.stream_timeout = "off"': "lets a stream stall for ever",
    'progress.error_storm = "off"': "misses an error storm",
    'progress.no_progress = "off"': "misses a wandering loop",
    "progress.oscillation = 2": "stops an edit that is undone once",
    "progress.error_storm = 3": "stops a few failed tries",
    "progress.identical_repetition = 100": "lets a loop run on",
}


def deployment(text: str) -> Deployment:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "fleet.toml")).write_text(text)
        return load_deployments([path])[0][0]


def judge(seed: int, changes: Sequence[str]) -> list[tuple[bool, Judgement]]:
    """For each change, whether it passes with no baseline, and its judgement against the defaults."""
    checker = Checker(Sweep(first_seed=seed), [load_scenario(name) for name in built_in_files()])
    return [
        (checker.judge(each).passed, checker.judge(each, deployment(BASELINE))) for each in map(deployment, changes)
    ]


def harmless(random: Random) -> str:
    """One to three numbers, each moved by up to 10%, or a small whole one by 1."""
    numbers = [
        key.name
        for key in keys_read_by(PARTS, DEFAULTS)
        if type(value_of(DEFAULTS, key.name)) in (int, float) and key.about.judge is Judge.SCENARIOS
    ]
    lines = []
    for key in random.sample(numbers, random.randint(1, 3)):
        value = (old := value_of(DEFAULTS, key)) * random.uniform(0.9, 1.1)
        if key_named(key).about.kind in ("count", "cap", "streak"):
            value = round(value) if round(value) != old else old + random.choice([-1, 1])
        lines.append(f"{key} = {round(value, 3)}")
    return "\n".join(lines)


def blamed(judgement: Judgement) -> str:
    return ", ".join(dict.fromkeys(f"`{each.setting}`" for each in judgement.findings if each.severity == "error"))


def code(change: str) -> str:
    return ", ".join(f"`{line}`" for line in change.split("\n"))


def main() -> None:
    random = Random(0)
    groups = [[harmless(random) for _ in range(EACH)] for _ in range(GROUPS)]
    with executor_for() as executor:
        harmful, *judged = (executor.map if executor else map)(
            judge, range(0, 1000 * GROUPS + 1, 1000), [list(HARMFUL), *groups]
        )
    failed = [
        (code(change), blamed(judgement))
        for changes, results in zip(groups, judged, strict=True)
        for change, (_, judgement) in zip(changes, results, strict=True)
        if not judgement.passed
    ]
    rows = [
        (
            code(change),
            why,
            "passes" if alone else "fails",
            f"fails: {blamed(judgement)}" if not judgement.passed else "PASSES",
        )
        for (change, why), (alone, judgement) in zip(HARMFUL.items(), harmful, strict=True)
    ]
    publish(
        "check",
        "The check's errors",
        "## Harmless changes",
        f"Each of {GROUPS * EACH} seeded changes moves one to three settings by up to 10% (a small whole number by 1), "
        f"and is checked against the defaults as its baseline, on one of {GROUPS} sets of seeds. **{len(failed)} were "
        f"failed ({len(failed) / GROUPS / EACH:.1%})**; the target is at most 1%.",
        *([table(("Change", "Blamed"), failed)] if failed else []),
        "## Harmful changes",
        f"**{sum(not judgement.passed for _, judgement in harmful)} of {len(HARMFUL)} were caught** against the "
        f"baseline, and {sum(not alone for alone, _ in harmful)} with none. The list is model-written.",
        table(("Change", "Harm", "Alone", "Against the baseline"), rows),
    )


if __name__ == "__main__":
    main()
