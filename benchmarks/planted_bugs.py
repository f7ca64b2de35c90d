"""Which scenarios catch each planted bug, when all of `pytest scenarios/` runs."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import publish, table
from calibrate.processes import cores
from tests.planted.bugs import BUGS, Bug, failing_with


def catchers(bug: Bug) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        return failing_with(bug, Path(folder))


def main() -> None:
    with ThreadPoolExecutor(cores()) as pool:
        caught = list(pool.map(catchers, BUGS))
    publish(
        "planted-bugs",
        "Planted bugs",
        f"`pytest scenarios/` catches **{sum(map(bool, caught))} of {len(BUGS)}** bugs, each planted alone in a copy "
        "of a production component; its short chaos search alone catches "
        f"{sum('chaos' in names for names in caught)}. The bugs were written with the scenarios in view, so this "
        "shows that each scenario can fail, and not what share of unknown bugs they would find.",
        table(
            ("Bug", "Component", "Caught by"),
            [(bug.what, bug.module, ", ".join(names)) for bug, names in zip(BUGS, caught, strict=True)],
        ),
    )
    sys.exit(not all(caught))


if __name__ == "__main__":
    main()
