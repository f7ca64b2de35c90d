"""What `timers` and `check` cost on a large repository, beside parsing its Python, and beside bandit and checkov."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.clones import checked_out, git, labels
from benchmarks.common import CALIBRATE, Cost, cost_of, publish, status_within, table

PEER_LIMIT_S = 60
PARSE = """
import ast, pathlib, sys, warnings
warnings.simplefilter("ignore")
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except (SyntaxError, OSError):
        pass
"""


def peer_seconds(*command: str | Path) -> str:
    start = time.perf_counter()
    if status_within(PEER_LIMIT_S, command) is None:
        return f"over {PEER_LIMIT_S} s"
    return f"{time.perf_counter() - start:.0f} s"


def measured(*arguments: str | Path) -> Cost:
    status = subprocess.run([*CALIBRATE, *arguments], capture_output=True, check=False).returncode
    assert status in (0, 1), f"{arguments} exits {status}"
    return cost_of([*CALIBRATE, *arguments], status=status)


def row_of(repository: str, commit: str, peers: Path) -> tuple[str, ...]:
    with checked_out(repository, commit) as folder:
        lines = sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py") if path.is_file())
        baseline = git(folder, "rev-parse", f"{commit}~10").strip()
        parse = cost_of([sys.executable, "-c", PARSE, folder])
        costs = measured("timers", folder), measured("check", folder, "--baseline-ref", baseline, "--new-only")
        bandit = peer_seconds(peers / "bandit", "--quiet", "--recursive", folder)
        checkov = peer_seconds(peers / "checkov", "--skip-download", "--quiet", "--directory", folder)
    ours = [f"{each.seconds:.1f} s, **{each.seconds / parse.seconds:.2f}**, {each.megabytes:.0f} MB" for each in costs]
    return repository, f"{lines:,}", f"{parse.seconds:.1f} s", *ours, bandit, checkov


def growth(repository: str, commit: str) -> tuple[Cost, Cost]:
    with checked_out(repository, commit) as folder, tempfile.TemporaryDirectory() as many:
        for copy in range(10):
            shutil.copytree(folder, Path(many, f"copy{copy}"), symlinks=True, ignore=shutil.ignore_patterns(".git"))
        return measured("check", Path(many, "copy0")), measured("check", many)


def main() -> None:
    if not os.environ.get("CALIBRATE_PEERS"):
        sys.exit("skipped: CALIBRATE_PEERS, the folder with bandit and checkov, is not set")
    chosen = labels("large")
    rows = [row_of(each["repo"], each["commit"], Path(os.environ["CALIBRATE_PEERS"])) for each in chosen]
    one, ten = growth(chosen[0]["repo"], chosen[0]["commit"])
    publish(
        "repository-speed",
        "The cost of checking a repository",
        "Each of our times is the fastest of three runs of the whole command. In bold is its ratio to a process that "
        "runs `ast.parse` over every Python file of the repository. The baseline of `check` is ten commits back. The "
        "targets are 1.5 for `timers` and 4 for `check`, in under 1 GB. The repositories are in "
        "`benchmarks/labels/large.json`, and the speed was tuned on them.",
        table(("repository", "lines of Python", "`ast.parse`", "`timers`", "`check`", "bandit", "checkov"), rows),
        f"Ten copies of {chosen[0]['repo']} in one folder take `check` {ten.seconds:.1f} s and "
        f"{ten.megabytes:.0f} MB, which is **{ten.seconds / one.seconds:.1f}** times the time of one. "
        "The target is 12.",
    )


if __name__ == "__main__":
    main()
