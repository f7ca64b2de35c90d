"""Whether we read generated Compose projects as `docker compose config` does."""

import shutil
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

from benchmarks.common import ROOT, publish, table
from calibrate.text import percent
from tests.conformance.compose_projects import Project, compare

PROJECTS, FIRST_SEED = 1000, 2_000_000


def main() -> None:
    program = shutil.which("docker-compose", path=ROOT / ".tools/bin") or shutil.which("docker-compose")
    if not program:
        sys.exit("needs docker-compose, version 5: .ci/run installs it")
    results, invalid = [], 0
    for seed in count(FIRST_SEED):
        with tempfile.TemporaryDirectory() as folder:
            result = compare(program, Project(seed).write(Path(folder)))
        if result.verdict == "invalid":
            invalid += 1
            continue
        if result.verdict != "agrees":
            print(f"seed {seed}: {result.verdict}: {result.detail}", file=sys.stderr)
        results.append(result)
        if len(results) == PROJECTS:
            break
    verdicts = Counter(each.verdict for each in results)
    variables, in_doubt = sum(each.variables for each in results), sum(each.in_doubt for each in results)
    publish(
        "compose",
        "Compose projects, against the real tool",
        f"{PROJECTS:,} synthetic projects that Docker Compose 5 accepts; it rejected {invalid} more. Each has up to "
        "four files, with `include`, `extends`, anchors, `!reset`, `!override`, env files and nested references. "
        "Every variable and grace period of every service is compared with `docker compose config` in an empty "
        "shell. The reader was corrected on other seeds of the same generator. The targets are that none differs, "
        "and that at most 2% are refused.",
        table(("Agree", "Refused", "Differ"), [[verdicts[each] for each in ("agrees", "refused", "differs")]]),
        f"Of their {variables:,} variables, {percent(in_doubt / variables)} need one that no file sets, which the "
        "generator does on purpose. Compose then takes the shell's, or else none or a blank. We compute the same, "
        "and `check` refuses such a variable if it stands for a setting.",
    )


if __name__ == "__main__":
    main()
