"""Gathering the evidence on a config's timers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from calibrate.errors import InputError
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.evidence.timers.evidence import Evidence
from calibrate.evidence.timers.named_logs import with_named_logs
from calibrate.model.distributions import Distribution, Observed
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.loader import Config
from calibrate.model.settings import Settings

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs

_WAITS = 5000


def declared_tree(settings: Settings) -> LoadedTree:
    return LoadedTree.declared(with_named_logs(settings).timers)


def evidence_on(config: Config, logs: "Logs | None", deployed: Settings | None = None) -> Evidence:
    """The timeouts of what is `deployed` now were in force when the logs were written, unless the config says not."""
    tree = declared_tree(config.settings)
    earlier = deployed.timers if deployed else {}
    unsaid = [name for name in tree if name in earlier and not tree.loads[name].logged_under]
    tree = tree.with_loads({name: {"logged_under": earlier[name].timeout} for name in unsaid})
    evidence = Evidence(tree, config.settings.objectives, _gap(config))
    if checkins := config.plan.workload.get("checkins"):
        evidence = _with_human(evidence, _declared_gaps(checkins.value), replaces=False)
    if logs is None:
        return evidence
    from calibrate.evidence.timers.observed import with_logs  # NumPy is slow to import.

    evidence = _with_human(evidence, logs.checkins.attended().gaps.tolist(), replaces=True)
    return with_logs(evidence, logs, config.settings.progress)


def _gap(config: Config) -> Distribution | None:
    entry = config.plan.workload.get("jobs")
    if entry is None or not isinstance(entry.value, Path):
        return entry.value if entry else None
    from calibrate.logs.reader import read_logs

    gaps = read_logs([entry.value]).gaps_between_jobs()
    if not any(gaps):
        raise InputError(f"{entry.source}: workload.jobs: {entry.value} holds no calls or sessions with timestamps")
    return Observed(values=tuple(gaps))


def _declared_gaps(declared: Distribution | Path) -> list[float]:
    if isinstance(declared, Path):
        from calibrate.logs.reader import read_logs

        return list(read_logs([declared]).checkins.attended().gaps.tolist())
    draw = declared.sampler(Random(0))
    return [draw() for _ in range(_WAITS)]


def _with_human(evidence: Evidence, gaps: Sequence[float], replaces: bool) -> Evidence:
    """A request for approval comes at a random moment, so more often in a long gap, and waits for the next check-in."""
    tree = evidence.tree
    approvals = [name for name in tree.innermost() if tree[name].quirks.waits_for_a_human]
    approvals = [name for name in approvals if replaces or tree.loads[name].takes is None]
    if not approvals or len(gaps) < MIN_SAMPLES or not any(gaps):
        return evidence
    random = Random(0)
    waits = Observed(values=tuple(gap * random.random() for gap in random.choices(gaps, gaps, k=_WAITS)))
    return replace(evidence, tree=tree.with_loads({name: {"takes": waits} for name in approvals}))
