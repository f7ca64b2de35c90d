"""Turning a team's logs, and the distributions that it declares, into the demands that judge its settings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from calibrate.advice.gate.advise import GateEvidence, advise_gate
from calibrate.advice.gate.scenarios import observed_scenarios
from calibrate.advice.limits.deadlines import deadline_limit
from calibrate.advice.limits.decide import Limit, advise_limit
from calibrate.advice.limits.turns import IDLE_WARNING, STREAM_TIMEOUT, TOOL_CAP, TURN_DEADLINE, in_rounds
from calibrate.advice.result import Advice
from calibrate.advice.suggest import Advised, advise
from calibrate.advice.workload import Demand, Workload
from calibrate.errors import InputError
from calibrate.evidence.coverage import judged_keys
from calibrate.evidence.fit import Sample, fit_limit
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.logs.checkins import Checkins
from calibrate.logs.reader import read_logs
from calibrate.logs.tables import Logs
from calibrate.model.distributions import Distribution, Observed
from calibrate.model.keys import key_named, keys_in
from calibrate.model.loader import Config
from calibrate.model.settings import Settings
from calibrate.text import counted, listed

DRAWS, CHECKIN_DRAWS, MOST_ROUNDS = 20_000, 5000, 300
_TURN_LIMITS = {limit.key: limit for limit in (IDLE_WARNING, STREAM_TIMEOUT, TURN_DEADLINE, TOOL_CAP)}


def user_workload(config: Config, logs: Logs | None, advised: Advised | None = None) -> Workload:
    """`advised` is the advice on these logs, if the caller has it already."""
    settings, wanted = config.credited, judged_keys(config)
    demands: dict[str, Demand] = {}
    evidence, thin = None, []
    if logs is not None:
        advised = advised or advise(logs, settings)
        _refuse_thin(advised, logs, config)
        demands = {advice.key: Demand(advice, "observed") for advice in advised.advice if advice.objection}
        evidence = advised.gate.evidence
        thin = [advice.key for advice in advised.advice if advice.status == "insufficient"]
    for name, entry in config.plan.workload.items():
        keys = [key.name for key in keys_in(settings) if key.about.workload == name and key.name not in demands]
        if not keys:
            continue
        if name == "checkins":
            checkins = read_logs([entry.value]).checkins if isinstance(entry.value, Path) else _drawn(entry.value)
            section = advise_gate(checkins, settings)
            found, evidence = section.advice, section.evidence
        else:
            found = list(_declared_limits(name, keys, config))
        if not any(advice.objection for advice in found):
            raise InputError(f"{entry.source}: workload.{name} gives too little to judge by. {_why(found)}".strip())
        demands = {advice.key: Demand(advice, "declared") for advice in found if advice.objection} | demands

    demands |= _turns_within_runs(demands, settings)
    demands = {
        key: demand for key, demand in demands.items() if key in wanted or key_named(key).about.fallback in wanted
    }
    lacks = listed([key for key in thin if key in wanted and key not in demands])
    return _with_checkins(Workload(demands, lacks=lacks), evidence, settings)


def _why(advice: list[Advice]) -> str:
    return advice[0].reason if advice else "Its log holds nothing of that kind."


def _refuse_thin(suggestion: Advised, logs: Logs, config: Config) -> None:
    if config.plan.workload or (config.settings.timers and (logs.calls or logs.series)):
        return
    if any(advice.samples >= MIN_SAMPLES for advice in suggestion.advice):
        return
    gaps = len(logs.checkins.attended(config.settings.gate.count_glances))
    timed = sum(bool(session.duration_s) for session in logs.sessions)
    if timed < MIN_SAMPLES:
        turns = max((advice.samples for advice in suggestion.advice if advice.key in _TURN_LIMITS), default=0)
        has = f"{counted(gaps, 'gap')} between check-ins, {counted(timed, 'session')} with durations"
        has += f" and {counted(turns, 'healthy turn')}"
        raise InputError(f"the logs are too thin to judge by: they hold {has}, and one must reach {MIN_SAMPLES}")


def _with_checkins(workload: Workload, evidence: GateEvidence | None, settings: Settings) -> Workload:
    if evidence is None or "gate.timeout" not in workload.demands:
        return workload
    scenarios = observed_scenarios(evidence.attended, settings)
    gaps = scenarios[0].world.checkins
    assert isinstance(gaps, Observed)
    return replace(workload, scenarios=scenarios, gaps=gaps)


def _turns_within_runs(demands: Mapping[str, Demand], settings: Settings) -> dict[str, Demand]:
    """No turn outlasts its run. So where only runs are known, they clear a turn's deadline that would do for them."""
    runs, deadline = demands.get("session.deadline"), settings.turn.deadline
    if "turn.deadline" in demands or runs is None or deadline is None or deadline < (runs.advice.best or np.inf):
        return {}
    advice = Advice(key="turn.deadline", status="measured", samples=runs.advice.samples, reason=runs.advice.reason)
    return {"turn.deadline": Demand(replace(advice, ample=runs.advice.ample), runs.basis)}


def _draws(distribution: Distribution, count: int, stream: str) -> list[float]:
    draw = distribution.sampler(Random(stream))
    return [draw() for _ in range(count)]


def _drawn(gaps: Distribution) -> Checkins:
    times = np.cumsum(_draws(gaps, CHECKIN_DRAWS, "checkins"))
    return Checkins(times, np.zeros(len(times), np.int32), np.zeros(len(times), bool), ["agent"])


def _declared_limits(name: str, keys: list[str], config: Config) -> Iterator[Advice]:
    settings, declared = config.credited, config.plan.workload[name].value
    if isinstance(declared, Path):
        yield from (advice for advice in advise(read_logs([declared]), settings).advice if advice.key in keys)
        return
    fit = fit_limit(_sample(name, config), settings.objectives.max_cut_off, "need over")
    for key in keys:
        limit: Limit = _TURN_LIMITS.get(key) or deadline_limit(key, settings)
        yield advise_limit(limit, fit, settings)


def _sample(name: str, config: Config) -> Sample:
    declared = {key: entry.value for key, entry in config.plan.workload.items() if not isinstance(entry.value, Path)}
    if name == "silence" and "rounds" in declared:  # A turn is cut off by the longest of its silences.
        silence = declared[name].sampler(Random(name))
        rounds = [min(max(round(count), 1), MOST_ROUNDS) for count in _draws(declared["rounds"], DRAWS // 4, "rounds")]
        return Sample.complete([max(silence() for _ in range(count)) for count in rounds], "healthy turn")
    values = _draws(declared[name], DRAWS, name)
    if name == "rounds":
        return Sample.complete([max(round(value), 1) for value in values], "healthy turn", say=in_rounds)
    return Sample.complete(values, "healthy run" if name == "run" else "healthy turn")
