"""What `calibrate check` costs on the example, and how that grows with timers and with containers."""

import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import tomlkit

from benchmarks.common import CALIBRATE, ROOT, cost_of, publish, table
from tests.timers import deployment

RELEASE = "bc4dc92"
WORKER = ROOT / "examples/worker"
TAKES = {"dist": "lognormal", "median": 2, "sigma": 0.5}


def calls_in_a_job(count: int, limit: float) -> dict:
    calls = {f"call{n}": {"inside": "job", "timeout": limit, "takes": TAKES} for n in range(count - 1)}
    return {"job": {"timeout": 3600}, **calls}


def kinds_of_job(count: int, limit: float) -> dict:
    """Each is five timers deep."""
    timers = {}
    for n in range(count // 5):
        timers[f"pod{n}"] = {"kind": "grace", "timeout": 900}
        timers[f"queue{n}"] = {"inside": f"pod{n}", "preset": "sqs", "timeout": 600, "attempts": 2}
        timers[f"job{n}"] = {"inside": f"queue{n}", "timeout": 300}
        timers[f"step{n}"] = {"inside": f"job{n}", "calls": 2}
        timers[f"model{n}"] = {
            "inside": f"step{n}",
            "preset": "openai",
            "timeout": limit,
            "takes": TAKES,
            "hangs": 0.01,
        }
    return timers


def seconds_for(config: Path, status: int) -> float:
    return cost_of([*CALIBRATE, "check", config], status=status).seconds


def against_the_release(folder: Path) -> tuple[str, ...]:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "src"], check=True)
    command = ["env", f"PYTHONPATH={folder / 'src'}:{folder / 'scenarios'}", *CALIBRATE, "check", WORKER / "fleet.toml"]
    then = cost_of(command, repeats=5, status=1).seconds
    now = cost_of(command[2:], repeats=5, status=1).seconds
    return row(f"The example worker: at {RELEASE}, and now", then, now, 1)


def growth(label: str, tree: Callable[[int, float], dict], limit: float, status: int, folder: Path) -> tuple[str, ...]:
    times = []
    for count in (10, 100):
        (config := folder / "timers.toml").write_text(
            tomlkit.dumps({"supervisor": "own", "timers": tree(count, limit)})
        )
        times.append(seconds_for(config, status))
    return row(f"10 and 100 timers: {label}", *times, 15)


def containers(folder: Path) -> tuple[str, ...]:
    variables = {"NATS_ACK_WAIT": 60, "JOB_DEADLINE": 600, "LLM_TIMEOUT": 120, "LLM_MAX_RETRIES": 2}
    config = (WORKER / "fleet.toml").read_text().replace("synthetic-traces", str(WORKER / "synthetic-traces"))
    (folder / "fleet.toml").write_text(config)
    times = []
    for count in (1, 100):
        workloads = (deployment(variables).replace("name: worker", f"name: worker{n}") for n in range(count))
        (folder / "worker.yaml").write_text("---\n".join(workloads))
        times.append(seconds_for(folder / "fleet.toml", status=1))
    return row("The example worker, as 1 and as 100 identical containers", *times, 1.5)


def row(label: str, first_s: float, second_s: float, target: float) -> tuple[str, ...]:
    return label, f"{first_s:.1f} s", f"{second_s:.1f} s", f"{second_s / first_s:.2f}", f"{target:g}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [against_the_release(folder), containers(folder)]
        for label, tree in (("calls in one job", calls_in_a_job), ("kinds of job", kinds_of_job)):
            rows.append(growth(f"{label}, all long enough", tree, 60, 0, folder))
            rows.append(growth(f"{label}, every call's too short", tree, 4, 1, folder))
    publish(
        "check-speed",
        "How the cost of a check grows",
        "The wall time of `calibrate check`, with its start-up and any search for remedies: the best of three runs or "
        "more. The trees of 10 and 100 timers have a synthetic, declared workload.",
        table(("Check", "First", "Second", "Ratio", "Target, at most"), rows),
    )


if __name__ == "__main__":
    main()
