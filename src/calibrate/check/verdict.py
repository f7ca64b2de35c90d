"""The verdict on a whole list of sources: each container's judgement, and what holds for them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from calibrate.check.checker import Checker, Judgement
from calibrate.check.findings import RULES, TIMER_RULES, Basis, Finding, Severity
from calibrate.check.unjudged import NotJudged, unjudged_timers
from calibrate.check.yardsticks import changed_yardsticks
from calibrate.errors import InputError, did_you_mean
from calibrate.model.deployment import Deployment, Sources
from calibrate.model.keys import find_key
from calibrate.sources.origin import BASELINE

_FROM_CHECKINS = ("your_checkins", "your_checkins_nats_dead")


@dataclass(frozen=True)
class Verdict:
    """`general` findings are of no single container."""

    sources: Sources
    judgements: Sequence[Judgement]
    general: Sequence[Finding]
    unjudged: Sequence[NotJudged]

    @property
    def findings(self) -> list[tuple[str, Finding]]:
        """Each with the name of its container."""
        named = [(each.deployment.name, finding) for each in self.judgements for finding in each.findings]
        return named + [("", finding) for finding in self.general]

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for _, finding in self.findings)

    @property
    def basis(self) -> Basis:
        used = {basis for judgement in self.judgements for basis in judgement.bases.values()}
        return "observed" if "observed" in used else "declared" if used else "built-in"


def verdict_on(checker: Checker, sources: Sources, baseline: Sources | str | None = None) -> Verdict:
    """A `baseline` that could not be read is given as the reason."""
    if isinstance(baseline, str):
        verdict = verdict_on(checker, sources)
        message = f"Nothing was compared, as the baseline cannot be read: {baseline}."
        return replace(verdict, general=[Finding("warning", BASELINE, "supervisor", message), *verdict.general])
    pairs = [(each, _counterpart(each, sources, baseline)) for each in sources.deployments]
    judgements = [checker.judge(*pair) for pair in pairs]
    if not any(judgement.trials or judgement.timers for judgement in judgements):
        raise InputError(
            "no setting of a gate, watchdog, health check, turn, session or timer is given, "
            "so there is nothing to check"
        )
    unjudged = [each for judgement in judgements for each in judgement.unjudged]
    unjudged += unjudged_timers(sources.unread, baseline.unread if baseline else None)
    unjudged = list(dict.fromkeys(unjudged))

    severity: Severity = "error" if checker.terms.strict else "warning"
    general = [_unjudged_change(each, severity) for each in unjudged if each.differs]
    general = [each for each in general if each.rule not in sources.plan.waive]
    if baseline:
        for source, name, what in changed_yardsticks(sources.deployments[0].config, baseline.deployments[0].config):
            message = f"{name} {what}, so this config is judged by another standard than its baseline was."
            general.append(Finding(severity, source, name, message))
        for name in [new.name for new, old in pairs if old is None]:
            message = f"The baseline has no container {name}, so that one is judged without a comparison."
            general.append(Finding("note", BASELINE, "supervisor", message))
    general += _caveats(sources)
    general += _idle_waivers(checker, sources, unjudged)
    return Verdict(sources, judgements, general, unjudged)


def _caveats(sources: Sources) -> Iterator[Finding]:
    waiver = sources.plan.waive.get("unseen")
    for each in sources.caveats:
        message = f"{each.message} Waived: {waiver.value}" if waiver and each.serious else each.message
        severity: Severity = "note"
        if each.serious and not waiver:
            severity = "error" if each.is_an_error else "warning"
        yield Finding(severity, each.source, "sources", message, "unseen")


def _counterpart(deployment: Deployment, sources: Sources, baseline: Sources | None) -> Deployment | None:
    olds = baseline.deployments if baseline else ()
    if len(olds) == 1 and all(each.name != olds[0].name for each in sources.deployments):  # It was renamed, or split.
        return olds[0]
    return next((each for each in olds if each.name == deployment.name), None)


def _unjudged_change(each: NotJudged, severity: Severity) -> Finding:
    if each.value is None:
        what = f"was {each.was} and is gone"
    else:
        what = f"is new, at {each.value}" if each.was is None else f"goes from {each.was} to {each.value}"
    return Finding(
        severity, each.source, each.name, f"{each.name} {what}, and is not judged: {each.reason}.", each.name
    )


def _idle_waivers(checker: Checker, sources: Sources, unjudged: Sequence[NotJudged]) -> Iterator[Finding]:
    scenarios = [scenario.name for scenario in (*checker.built_in, *checker.terms.extra)]
    known = [*scenarios, *_FROM_CHECKINS, *RULES, *TIMER_RULES, *(each.name for each in unjudged)]
    known += [name for name, binding in sources.in_toml.bindings.items() if binding.timer]
    for name, waiver in sources.plan.waive.items():
        if name not in known and find_key(name) is None:
            message = (
                f"This waives nothing, as no scenario or rule of this check has that name{did_you_mean(name, known)}."
            )
            yield Finding("warning", waiver.source, f"waive.{name}", message)
