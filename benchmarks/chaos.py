"""A long chaos search on the defaults."""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from pytest_calibrate.states import STATES

from benchmarks.common import ROOT, publish, table
from calibrate.sim.parts.catalog import FAULTS

EXAMPLES = 20_000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--chaos-examples={EXAMPLES}", "-n", "auto", f"--junitxml={(junit := Path(folder, 'junit.xml'))}"]
        subprocess.run([sys.executable, "-m", "pytest", "scenarios/test_chaos.py", "-q", *options], cwd=ROOT)
        results = ElementTree.parse(junit)
    counts: Counter[str] = Counter()
    for each in results.iter("property"):
        if each.attrib["name"] != "calibrate_config":
            counts[each.attrib["name"]] += int(each.attrib["value"])
    tests, failures = (
        len(results.findall(".//testcase")),
        len(results.findall(".//failure") + results.findall(".//error")),
    )
    publish(
        "chaos",
        "A chaos campaign on the defaults",
        f"{counts['examples']:,} synthetic worlds in {tests} seeded searches, each held to every invariant: "
        f"**{failures} of the searches failed**. The tables count the worlds in which each fault had an effect, and "
        "in which each state came about.",
        table(("Fault", "Worlds"), [(kind, f"{counts[kind]:,}") for kind in FAULTS]),
        table(("State", "Worlds"), [(state, f"{counts[state]:,}") for state in STATES]),
    )
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
