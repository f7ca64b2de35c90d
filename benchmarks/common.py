"""What the benchmarks share: the public logs, timing a command, and writing a page of results."""

import compileall
import os
import platform
import signal
import subprocess
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate

from calibrate.processes import cores
from calibrate.text import percent

ROOT = Path(__file__).parent.parent
CALIBRATE = [sys.executable, "-m", "calibrate"]


def public_logs() -> Path:
    if not os.environ.get("CALIBRATE_DATA"):
        print("skipped: CALIBRATE_DATA, the folder of public logs, is not set")
        sys.exit(0)
    return Path(os.environ["CALIBRATE_DATA"])


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float


def cost_of(command: Sequence[str | Path], repeats: int = 3, status: int = 0) -> Cost:
    """Wall time and peak memory of the fastest of some runs, each of which must exit with this `status`."""

    def once() -> Cost:
        measured = [sys.executable, "-m", "benchmarks.measure", *command]
        process = subprocess.run(measured, stdout=subprocess.PIPE, cwd=ROOT)
        if process.returncode != status:
            raise subprocess.CalledProcessError(process.returncode, command)
        return Cost(*map(float, process.stdout.split()))

    compileall.compile_dir(ROOT / "src", quiet=1)  # As an install does.
    return min(once() for _ in range(repeats))


def share_of(flags: Sequence[bool]) -> str:
    return percent(sum(flags) / len(flags)) if flags else "-"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return tabulate(rows, header, "github", disable_numparse=True)


def publish(name: str, title: str, *paragraphs: str) -> None:
    machine = f"{cores()} cores ({platform.machine()}), {platform.system()}, Python {platform.python_version()}"
    paragraphs = (f"# {title}", f"Written by `make results-{name}` on {machine}.", *paragraphs)
    wrap = textwrap.TextWrapper(120, break_on_hyphens=False).fill
    text = "\n\n".join(each if each.startswith("|") else wrap(each) for each in paragraphs) + "\n"
    (ROOT / "results" / f"{name}.md").write_text(text)
    print(text)


def status_within(limit_s: float, command: Sequence[str | Path], **options: Any) -> int | None:
    """Its exit status, or None if it took too long. It is then ended, with all processes that it started."""
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True, **options
    )
    try:
        return process.wait(limit_s)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
