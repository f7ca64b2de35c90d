"""How often `calibrate check --strict`, against a baseline, passes a harmful change or fails a harmless one."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.check_changes import HARMFUL, HARMLESS
from benchmarks.common import publish, share_of, table
from calibrate.evidence.scenarios import built_in_scenarios
from calibrate.model.keys import DEFAULTS, differences, key_named, value_of
from calibrate.model.sources import Sources, load_sources
from calibrate.sim.sweep import Sweep, executor_for
from calibrate.verdict.checker import Checker, Terms
from calibrate.verdict.verdict import verdict_on

GROUPS, EACH, SEED = 6, 25, 2
FIRST_SEED = 20_000
Change = tuple[str, str]


@dataclass(frozen=True)
class Judged:
    """`rules` are those of the errors against the baseline, with `--strict`."""

    fails_alone: bool
    rules: list[str]
    is_doubled: bool

    @property
    def fails(self) -> bool:
        return bool(self.rules)


def sources(text: str) -> Sources:
    with tempfile.TemporaryDirectory() as folder:
        if text.startswith("[own]"):
            (path := Path(folder, "prod.env")).write_text(text.removeprefix("[own]"))
        else:
            (path := Path(folder, "fleet.toml")).write_text(f'supervisor = "calibrate"\n{text}')
        return load_sources([path])


def is_doubled(old: Sources, new: Sources) -> bool:
    """The simple rule: fail whatever is switched, or is moved by over a factor of two."""
    before, after = (each.deployments[0].config.settings for each in (old, new))
    pairs = [(value_of(before, key), value) for key, value in differences(after, before).items()]
    pairs += [(float(was.value), float(now.value)) for was, now in zip(old.unread, new.unread, strict=True)]
    return any({type(was), type(now)} - {int, float} or not was / 2 <= now <= was * 2 for was, now in pairs)


def judge(seed: int, changes: Sequence[Change]) -> list[Judged]:
    built_in = built_in_scenarios()
    checker, judged = Checker(Sweep(first_seed=seed), built_in, Terms(strict=True)), []
    for old, new in (map(sources, change) for change in changes):
        errors = [finding for finding in verdict_on(checker, new, old).findings if finding.severity == "error"]
        rules = list(dict.fromkeys(finding.rule or finding.setting for finding in errors))
        judged.append(Judged(bool(rules) and not verdict_on(checker, new).passed, rules, is_doubled(old, new)))
    return judged


def harmless(random: Random) -> Change:
    lines = []
    for key in random.sample(list(HARMLESS), random.randint(1, 2)):
        value = value_of(DEFAULTS, key) * (1 + random.choice(HARMLESS[key]) * random.uniform(0.25, 0.5))
        is_whole = key_named(key).about.kind in ("count", "cap", "streak")
        lines.append(f"{key} = {round(value) if is_whole else round(value, 3)}")
    return "", "\n".join(lines)


def code(text: str) -> str:
    return ", ".join(f"`{line}`" for line in text.removeprefix("[own]").split("\n"))


def harmful_row(change: tuple[str, str, str], judged: Judged) -> tuple[str, ...]:
    old, new, harm = change
    verdict = f"fails: {', '.join(judged.rules)}" if judged.fails else "**passes**"
    return (
        code(new) + (f", from {code(old)}" if old else ""),
        harm,
        "fails" if judged.fails_alone else "passes",
        verdict,
    )


def main(first_seed: int = FIRST_SEED) -> None:
    random = Random(SEED)
    groups = [[harmless(random) for _ in range(EACH)] for _ in range(GROUPS)]
    halves = [[change[:2] for change in half] for half in (HARMFUL[::2], HARMFUL[1::2])]
    with executor_for() as executor:
        seeds = range(first_seed, first_seed + 1000 * (GROUPS + 2), 1000)
        even, odd, *by_group = (executor.map if executor else map)(judge, seeds, [*halves, *groups])
    bad = [each for pair in zip(even, odd, strict=True) for each in pair]
    good = [each for group in by_group for each in group]
    changes = [new for group in groups for _, new in group]
    rules = {
        "`check --strict`, against the baseline": "fails",
        "`check`, with no baseline": "fails_alone",
        "Fail any switch, and any move by over a factor of two": "is_doubled",
    }
    scores = [
        (rule, *(share_of([getattr(each, name) for each in judged]) for judged in (bad, good)))
        for rule, name in rules.items()
    ]
    failed = [(code(text), ", ".join(each.rules)) for text, each in zip(changes, good, strict=True) if each.fails]
    publish(
        "check",
        "How often is the check wrong?",
        table(("Rule", f"Fails of {len(bad)} harmful changes", f"Fails of {len(good)} harmless ones"), scores),
        "The goals are at least 93% and at most 5%. The simple rule is hard to beat on these lists, since they were "
        "made as large moves and small ones. It would also fail every large move that is right, such as the one that "
        "mends an incident, and it cannot say which value would do.",
        "## Method",
        "Both lists are model-written, in `benchmarks/check_changes.py`, and were fixed before they were first run. A "
        "harmless change moves one or two settings by 25 to 50% from the defaults. All run on the built-in workload, "
        f"on seeds from {first_seed:,} up.",
        "The scenarios, and the size from which a metric counts as worse, were tuned on seed 0 and on each setting at "
        "0.02, 0.5, 1.5 and 50 times its default. The harmless list was written after that, and leaves out moves that "
        "take a threshold to the edge of healthy work. So neither list is independent of the tuning, and the figures "
        "say more about coverage than about the changes that your team will make.",
        "## Harmless changes that failed",
        table(("Change", "Failed"), failed) if failed else "None.",
        "## Harmful changes",
        table(("Change", "Harm", "Alone", "Against the baseline"), list(map(harmful_row, HARMFUL, bad))),
    )


if __name__ == "__main__":
    main()
