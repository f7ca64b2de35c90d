"""What share of small, mechanical changes to the components the tests notice."""

import argparse
import ast
import os
import shutil
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from random import Random
from typing import Literal

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator, operator_names

from benchmarks.common import ROOT, publish, status_within, table
from calibrate.processes import cores
from calibrate.text import percent

# Tests are written against samples with other seeds, never against this one.
SEED = 7927
SIZE = 200
GOAL = 0.9

COMPONENTS = Path("src/calibrate/supervision")
PACKAGE_FOLDERS = ("src", "harness", "scenarios")
OWN_TESTS = ("tests/supervision", "tests/embed")
SCENARIOS = ("scenarios/",)

TIME_FACTOR = 5  # A run may take this many times as long as it does without a mutant.
UNMUTATED_LIMIT_S = 600
MEMORY_GB = 2
LIMITED_PYTEST = f"""
import resource, sys, pytest
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_GB} * 2**30,) * 2)
sys.exit(pytest.main())
"""
CANARY_STATUS = 97  # Not one of pytest's own.

Position = tuple[int, int]  # Line and column.
Span = tuple[Position, Position]
Change = tuple[Span, Callable[[], str]]  # Where it is, and how to get the changed file.
Outcome = Literal["failed", "timed out", "passed"]


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    function: str
    change: str
    code: str


@dataclass(frozen=True)
class Result:
    mutant: Mutant
    own: Outcome
    scenarios: Outcome

    @property
    def either(self) -> Outcome:
        return next(each for each in ("failed", "timed out", "passed") if each in (self.own, self.scenarios))


def span_of(node: ast.AST) -> Span:
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


def replacements(source: str) -> Iterator[Change]:
    """Those of every cosmic-ray operator that needs no configuration."""
    nodes = list(ast_nodes(get_ast(source)))
    for kind in map(get_operator, sorted(operator_names())):
        if kind.arguments():
            continue
        operator = kind()
        spans = [span for node in nodes for span in operator.mutation_positions(node)]
        for occurrence, span in enumerate(spans):
            yield span, partial(mutate_code, source, operator, occurrence)


def deletions(source: str) -> Iterator[Change]:
    """Our own operator. It uses `ast`, since the parser of cosmic-ray does not know `match`."""
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef):
            for span in map(span_of, deletable_in(function)):
                yield span, partial(with_pass_at, span, source)


def deletable_in(function: ast.FunctionDef) -> Iterator[ast.stmt]:
    """Without the statements whose loss would only crash: the first to set a name, and the closing `return`."""
    known = {argument.arg for argument in function.args.args}
    for statement in sorted((node for node in ast.walk(function) if isinstance(node, ast.stmt)), key=span_of):
        match statement:
            case ast.Assign() | ast.AnnAssign():
                names = names_set_by(statement, with_attributes=function.name == "__init__")
                if statement.value and names <= known:
                    yield statement
                known |= names
            case ast.Return() if statement is not function.body[-1]:
                yield statement
            case ast.Expr(ast.Call()) | ast.AugAssign() | ast.Delete() | ast.Raise() | ast.Break() | ast.Continue():
                yield statement


def names_set_by(statement: ast.stmt, with_attributes: bool) -> set[str]:
    kinds = (ast.Name, ast.Attribute) if with_attributes else ast.Name
    named = [node for node in ast.walk(statement) if isinstance(node, kinds)]
    return {ast.unparse(node) for node in named if isinstance(node.ctx, ast.Store)}


def with_pass_at(span: Span, source: str) -> str:
    (first, column), (last, _) = span
    lines = source.split("\n")
    lines[first - 1 : last] = [lines[first - 1][:column] + "pass"]
    return "\n".join(lines)


def annotations_in(tree: ast.AST) -> list[Span]:
    found = [getattr(node, field, None) for node in ast.walk(tree) for field in ("annotation", "returns")]
    return [span_of(annotation) for annotation in found if annotation]


def function_at(line: int, tree: ast.AST) -> str:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            first = min(each.lineno for each in [node, *node.decorator_list])
            if first <= line <= node.end_lineno:
                names.append(node.name)
    return ".".join(names) or "(module)"


def compiles(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            compile(code, "mutant", "exec")
    except SyntaxError:
        return False
    return True


def first_difference(source: str, code: str) -> tuple[int, str]:
    """The number of the first line that differs, and the change in words."""
    pairs = enumerate(zip(source.split("\n"), code.split("\n"), strict=False), 1)
    # A decorator is deleted together with the empty lines above it.
    line, old, new = next((line, old, new) for line, (old, new) in pairs if old and old != new)
    old, new = (" ".join(text.partition("  # ")[0].split()) for text in (old, new))
    was_removed = new == "pass" or (old.startswith("@") and not new.startswith(old.partition("(")[0]))
    return line, f"`{old}` is deleted" if was_removed else f"`{old}` becomes `{new}`"


def mutants_of(path: Path, random: Random) -> Iterator[Mutant]:
    """One for each site, so that a `+` with its eleven replacements weighs no more than a deleted statement."""
    source = path.read_text()
    tree = ast.parse(source)
    annotations = annotations_in(tree)
    sites = defaultdict(list)
    for span, mutate in [*replacements(source), *deletions(source)]:
        if not any(start <= span[0] < end for start, end in annotations):
            sites[span].append(mutate)
    for _, choices in sorted(sites.items()):
        random.shuffle(choices)
        codes = (mutate() for mutate in choices)
        if code := next((code for code in codes if code != source and compiles(code)), None):
            line, change = first_difference(source, code)
            yield Mutant(path.name, line, function_at(line, tree), change, code)


@contextmanager
def copy_of(project: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name in (*PACKAGE_FOLDERS, "tests"):
            shutil.copytree(project / name, Path(folder, name))
        shutil.copy(project / "pyproject.toml", folder)
        yield Path(folder)


def pytest_status(copy: Path, suite: Sequence[str], limit_s: float) -> int | None:
    """None if it ran out of time."""
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(str(copy / name) for name in PACKAGE_FOLDERS),
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",  # Each thread reserves memory that counts towards the limit.
        "MALLOC_ARENA_MAX": "1",
    }
    command = [sys.executable, "-c", LIMITED_PYTEST, *suite, "-x", "--tb=no", "-p", "no:cacheprovider"]
    return status_within(limit_s, command, cwd=copy, env=environment)


def time_limit(unmutated: Path, suite: Sequence[str]) -> float:
    """It also makes sure that the suite passes without a mutant, and that it would meet one."""
    command = f"`pytest {' '.join(suite)}`"
    start = time.perf_counter()
    if pytest_status(unmutated, suite, UNMUTATED_LIMIT_S) != 0:
        sys.exit(f"{command} does not pass on an unmutated copy, so every mutant would count as killed")
    limit_s = TIME_FACTOR * (time.perf_counter() - start)
    with copy_of(unmutated) as copy:
        (copy / COMPONENTS / "__init__.py").write_text(f"import os\nos._exit({CANARY_STATUS})\n")
        if pytest_status(copy, suite, limit_s) != CANARY_STATUS:
            sys.exit(f"{command} does not import the components from the copy, so it would meet no mutant")
    return limit_s


def outcome_of(mutant: Mutant, unmutated: Path, suite: Sequence[str], limit_s: float) -> Outcome:
    with copy_of(unmutated) as copy:
        (copy / COMPONENTS / mutant.file).write_text(mutant.code)
        status = pytest_status(copy, suite, limit_s)
    outcome = {0: "passed", None: "timed out"}.get(status, "failed")
    print(f"{suite[0]} {outcome}: {mutant.file}:{mutant.line} {mutant.change}", file=sys.stderr)
    return outcome


def outcomes_of(sample: Sequence[Mutant], unmutated: Path, suite: Sequence[str], workers: int) -> list[Outcome]:
    run = partial(outcome_of, unmutated=unmutated, suite=suite, limit_s=time_limit(unmutated, suite))
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(run, sample))


def killed(outcomes: Sequence[Outcome]) -> int:
    return len(outcomes) - outcomes.count("passed")


def table_by_suite(results: Sequence[Result]) -> str:
    suites = {
        "Scenarios alone": [result.scenarios for result in results],
        "Own tests alone": [result.own for result in results],
        "Either": [result.either for result in results],
    }
    rows = []
    for name, outcomes in suites.items():
        counts = [outcomes.count(each) for each in ("failed", "timed out", "passed")]
        rows.append((name, *counts, percent(killed(outcomes) / len(outcomes))))
    return table(("Tests", "Killed by a failure", "Killed by a timeout", "Survived", "Share killed"), rows)


def table_by_file(results: Sequence[Result], population: Sequence[Mutant]) -> str:
    rows = []
    for file in sorted({mutant.file for mutant in population}):
        sites = sum(mutant.file == file for mutant in population)
        here = [result for result in results if result.mutant.file == file]
        scenarios = killed([result.scenarios for result in here])
        own = killed([result.own for result in here])
        either = [result.either for result in here]
        rows.append((file, sites, len(here), scenarios, own, killed(either), either.count("timed out")))
    header = ("File", "Sites", "Sampled", "Killed by scenarios", "By own tests", "By either", "Only by a timeout")
    return table(header, rows)


def table_of_survivors(results: Sequence[Result]) -> str:
    survivors = [result.mutant for result in results if result.either == "passed"]
    rows = [(f"{each.file}:{each.line}", each.function, each.change.replace("|", r"\|")) for each in survivors]
    return table(("File", "Function", "Change"), rows) if rows else "No mutant survived."


def report(results: Sequence[Result], population: Sequence[Mutant], seed: int) -> float:
    """Write the page, and return the share that was killed."""
    share = killed([result.either for result in results]) / len(results)
    by_scenarios = killed([result.scenarios for result in results]) / len(results)
    publish(
        "mutation",
        "Mutation testing",
        f"The tests kill **{percent(share)}** of {len(results)} mutants of `{COMPONENTS}`, against a goal of "
        f"{percent(GOAL)}. `pytest scenarios/` alone kills **{percent(by_scenarios)}**.",
        table_by_suite(results),
        "The tests were written against the survivors of other samples from the same population, which overlap with "
        "this one. So the figure shows how closely the tests hold this code, and not what share of unknown bugs they "
        "would find.",
        "## Method",
        f"The mutants come from the operators of cosmic-ray {version('cosmic-ray')}, and from one of ours that deletes "
        f"a statement in a function. The population is {len(population):,} sites in the code. Each site gets one of "
        f"its mutants at random, and {len(results)} sites are sampled, both with seed {seed}.",
        "Left out are mutations of type annotations, those that do not compile, and deletions that would only crash: "
        "of the first statement to set a name, and of a function's closing `return`. Other mutants that crash stay "
        "in, such as a bit shift in place of a sum of times. So do those that change no behaviour, which no test can "
        "kill. Strings and regular expressions are not mutated.",
        f"Each mutant goes into a temporary copy of the project, where the own tests (`pytest {' '.join(OWN_TESTS)} "
        "-x`) and `pytest scenarios/ -x` both run. Each is first shown to pass on an unmutated copy, and to import "
        f"the components from the copy. A run gets {MEMORY_GB} GB of address space and {TIME_FACTOR} times its "
        "unmutated time. Running out of memory is a failure, and a timeout counts as killed.",
        "## By file",
        table_by_file(results, population),
        "## Survivors",
        table_of_survivors(results),
    )
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=SIZE, help="how many mutants to sample")
    parser.add_argument("--seed", type=int, default=SEED, help="take another one to look for missing tests")
    parser.add_argument("--workers", type=int, default=cores())
    parser.add_argument("--own-tests-only", action="store_true", help="skip the scenarios, and write no page")
    options = parser.parse_args()
    if options.size < 1 or options.workers < 1:
        parser.error("--size and --workers must be at least 1")

    random = Random(options.seed)
    with copy_of(ROOT) as unmutated:
        paths = sorted((unmutated / COMPONENTS).glob("*.py"))
        population = [mutant for path in paths for mutant in mutants_of(path, random)]
        sample = random.sample(population, min(options.size, len(population)))
        sample.sort(key=lambda mutant: (mutant.file, mutant.line))
        own = outcomes_of(sample, unmutated, OWN_TESTS, options.workers)
        if options.own_tests_only:
            print(f"The own tests kill {killed(own)} of {len(own)}, {own.count('timed out')} of them by a timeout.")
            return
        scenarios = outcomes_of(sample, unmutated, SCENARIOS, options.workers)
    share = report(list(map(Result, sample, own, scenarios)), population, options.seed)
    sys.exit(share < GOAL)


if __name__ == "__main__":
    main()
