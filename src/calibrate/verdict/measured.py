"""The ways whose work is known, from logs or from a declared workload. Each is replayed as a declared tree is."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from glob import escape
from itertools import filterfalse
from typing import TYPE_CHECKING, NamedTuple

from calibrate.advice.result import Look, Section
from calibrate.discovery.found import Found
from calibrate.discovery.ways import Map, Way
from calibrate.errors import InputError
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.evidence.timers.call_ways import ANY_MODEL, patterns_of_clients
from calibrate.evidence.timers.evidence import ON_ITS_WAY, SeriesUse
from calibrate.evidence.timers.gathering import evidence_on
from calibrate.evidence.timers.replay import Done, Replays
from calibrate.evidence.timers.series_ways import Part, SeriesMatcher, stands_for
from calibrate.model.loader import Config
from calibrate.model.timer_problems import problems
from calibrate.model.timers.timer import Load, TimerTable
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding
from calibrate.rules.timers.doubts import doubt
from calibrate.rules.ways.words import about, timer_at, worst_of
from calibrate.text import counted, some_of
from calibrate.verdict.counterparts import counterparts
from calibrate.verdict.scales import Scales
from calibrate.verdict.timer_advice import advise_timers
from calibrate.verdict.timers import TreeJudge

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs

_REPLAYED = ("healthy_jobs", "rollout", "no_room", "too_short", "in_doubt", "too_few_workers", "omitted")
_REPLAYED_KEYS = ("timeout", "retries", "attempts")
_SHORTEST_TIMEOUT_S = 0.01
_IF_THEY_ARE_ITS_CALLS = "These may be another client's calls. For a new value, name them with `match` in fleet.toml."


class Measurements:
    def __init__(self, base: Config, found: Map, logs: "Logs | None", seed: int = 0) -> None:
        self._base, self._logs, self._seed = base, logs, seed
        self._matcher = SeriesMatcher(found, logs.series if logs else ())
        self._patterns = patterns_of_clients(found, logs.calls_for_timers() if logs else ())
        self._judges: dict[Hashable, TreeJudge] = {}
        self._done: Done = {}

    def with_known_work(self, found: Map, *, may_lack: bool = False) -> Map:
        """Marks the timers that are measured. Logs that match none are an error, unless the map `may_lack` them."""
        found = self._matcher.with_ways_of_requests(found)
        if self._logs and not may_lack and not self._parts(found):
            raise InputError(_nothing_matches(self._logs))
        return replace(found, ways=[replace(way, measured=self._measured_on(way, found)) for way in found.ways])

    def _measured_on(self, way: Way, found: Map) -> frozenset[str]:
        """A series that leaves a doubt takes the place of nothing that is known without it."""
        names: set[str] = set()
        for part in self._parts_of(way, found):
            case = self._judge(part).case
            is_its_own = any(stands_for(way, each, by) for each, by in part.series.items())
            if not part.series:
                names.update(each.name for each in way.timers)
            elif shown := {
                name for name in case.needs if case.is_too_short(name) or (is_its_own and _fits(case, name))
            }:
                names |= shown | {name for name in case.tree if is_its_own and case.tree[name].timeout is None}
        return frozenset(names)

    def _parts_of(self, way: Way, found: Map) -> list[Part]:
        """Those whose work is known."""
        if not way.timers:
            return []
        own = Part(way, self._matcher.of_its_work(way))
        is_declared = any(each.load.takes for each in way.timers) and not way.reference
        can_match_a_call = way.work.kind == "model" or any(each.load.match for each in way.timers)
        parts = [own] if is_declared or own.series or (self._logs and can_match_a_call) else []
        parts += self._matcher.of_its_requests(way, found)
        return [part for part in parts if self._judge(part).case.needs]

    def _parts(self, found: Map) -> list[Part]:
        """Parts with the same timers and series replay alike, so one stands for them all."""
        parts = (part for way in found.ways for part in self._parts_of(way, found))
        return list({(part.way.timers, tuple(part.series)): part for part in parts}.values())

    def series_uses(self, found: Map) -> list[SeriesUse]:
        """A series bears on each timer of its part, but for a client of which nothing is known."""
        uses = []
        for part in self._parts(found):
            timers = [each for each in part.way.timers if "timeout" not in each.unknown] or part.way.timers
            first = part.proxy or timers[0]
            for use in self._judge(part).case.evidence.series:
                uses.append(replace(use, timer=first.name, by=part.series[use.series]))
                uses += [replace(use, timer=each.name, by=ON_ITS_WAY) for each in timers if each is not first]
        return uses

    def findings(self, found: Map) -> Iterator[Finding]:
        by_cause: dict[tuple[str, str], list[Finding]] = {}
        for part in self._parts(found):
            judge, is_a_guess = self._judge(part), self._is_a_guess(part)
            for finding in judge.search.at_first if is_a_guess else judge.findings():
                if finding.rule in _REPLAYED and finding.severity != "note":
                    placed = _placed(finding, part.way, found)
                    if is_a_guess:
                        placed = replace(placed, severity="warning", mends=(), way_out=_IF_THEY_ARE_ITS_CALLS)
                    by_cause.setdefault(placed.identity, []).append(placed)
        for findings in by_cause.values():
            yield from worst_of(findings)

    def advice(self, found: Map) -> "Fitted":
        """A timeout falls only if the work on all of its ways is known."""
        needs: dict[Found, float] = {}
        looks: list[Look] = []
        for part in filterfalse(self._is_a_guess, self._parts(found)):
            section = advise_timers(
                self._config(part), self._logs_of(part), self._seed, prove=False, done=self._done
            ).section
            looks += [each for each in section.looks if each.kind in ("hangs", "coarse")]
            for timer, needed_s in _needs_on(part, section).items():
                needs[timer] = max(needed_s, needs.get(timer, needed_s))
        values = {}
        for timer, needed_s in needs.items():
            present_s = timer.timer.timeout or 0
            if needed_s > present_s or (needed_s < present_s and not found.unmeasured(timer)):
                values[timer.name] = needed_s
        return Fitted(values, list({each.message: each for each in looks}.values()))

    def _is_a_guess(self, part: Part) -> bool:
        """Unless single calls are logged too, or its work is declared."""
        return part.is_a_guess and bool(self._judge(part).case.evidence.series_work)

    def _logs_of(self, part: Part) -> "Logs | None":
        if self._logs and part.way.work.kind == "request":
            return replace(self._logs, series=list(part.series), calls=(), sessions=(), tool_calls=())
        return self._logs and replace(self._logs, series=list(part.series))

    def _judge(self, part: Part) -> TreeJudge:
        config = self._config(part)
        key = (config.settings, tuple(config.sources), tuple(part.series))
        if key not in self._judges:
            replays = Replays(evidence_on(config, self._logs_of(part)), self._seed, self._done)
            case = Case.each_of(config, replays)[0]
            self._judges[key] = TreeJudge(case, Scales())
        return self._judges[key]

    def _config(self, part: Part) -> Config:
        """The config that would declare this part's timers."""
        timers = [each for each in part.way.timers if not each.left_out]
        tables = {}
        outer = None
        for timer in reversed(timers):
            tables[timer.name] = _table(timer, outer, part, self._patterns.get(timer.name, ANY_MODEL))
            outer = timer.name
        for name, _, cause in problems(tables):
            raise InputError(f"{self._base.timer_places.get(name, name)}: timers.{name}: {cause}")
        sources = {
            timer.key(key): timer.place_of(key).of(timer.label_of(key))
            for timer in timers
            for key in timer.written
            if key in _REPLAYED_KEYS
        }
        places = {timer.name: timer.limit.place for timer in timers}
        settings = replace(self._base.settings, timers=tables, supervisor="own")
        return Config(settings, sources, {}, self._base.plan, places)


class Fitted(NamedTuple):
    """The timeouts that fit the work, by the names of their timers."""

    values: Mapping[str, float]
    looks: Sequence[Look] = ()


def _nothing_matches(logs: "Logs") -> str:
    by_name = Counter(call.name for call in logs.calls_for_timers())
    groups = [(each.calls, each.noun, each.name) for each in logs.series]
    groups += [(count, "call", name or "unknown name") for name, count in by_name.items()]
    if not groups:
        return "the logs have no calls with a duration, so they say nothing of these timers"
    groups.sort(key=lambda group: -group[0])
    named = some_of([f"{counted(count, noun)} of {name}" for count, noun, name in groups], 2)
    if groups[0][0] < MIN_SAMPLES:
        return f"a timer needs {MIN_SAMPLES} calls, and the logs have {named}"
    return f"no timer matches the {named}; pick one from `calibrate timers`, and give it `match` in fleet.toml"


def _fits(case: Case, name: str) -> bool:
    """Also for the series that were too small to be judged."""
    limit_s = case.tree[name].runs_out_after
    floors = [each.floor_s for each in case.evidence.series_work.values() if not each.silences]
    return not doubt(case, name) and max(floors, default=0) <= 2 * limit_s


def _needs_on(part: Part, section: Section) -> dict[Found, float]:
    """A limit around requests is never lowered: it may also guard routes, hosts and sockets that were not measured."""
    changes = {each.key: each.value for each in section.advice if each.to_write and each.action != "optional"}
    needs = {}
    for timer in part.way.timers:
        if _is_in_force(timer) and (present_s := timer.timer.timeout):
            needed_s = changes.get(timer.key()) or present_s
            needs[timer] = max(needed_s, present_s) if part.way.work.kind == "request" else needed_s
    return needs


def as_logged(found: Map, deployed: Map) -> Map:
    """The timeouts of the baseline were in force when the logs were written, unless a correction says not."""
    changed = {}
    for timer, was in counterparts(found, deployed).items():
        if not timer.load.logged_under:
            load = replace(timer.load, logged_under=was.timer.timeout)
            changed[timer] = replace(timer, load=load)
    return found.with_timers(changed)


def _placed(finding: Finding, way: Way, found: Map) -> Finding:
    """A replay's finding, with the places and the certainty of the timers that were found."""
    timer = timer_at(finding.setting, found)
    others = [timer_at(key, found) for key in finding.involves] or way.timers[:1]
    placed = about(timer, others, way.link(None, timer), text=finding.text, severity=finding.severity)
    return replace(
        finding,
        source=placed.source,
        places=placed.places,
        severity=placed.severity,
        is_likely=placed.is_likely,
        subject="",
    )


def _is_in_force(timer: Found) -> bool:
    return not timer.limit.ignored and "timeout" not in timer.unknown


def _timeout_in_force(timer: Found) -> float | None:
    if timer.timer.timeout is None or not _is_in_force(timer):
        return None
    return max(timer.timer.timeout - timer.asleep_s, _SHORTEST_TIMEOUT_S)


def _table(timer: Found, inside: str | None, part: Part, of_its_calls: tuple[str, ...]) -> TimerTable:
    policy = replace(timer.timer, inside=inside, timeout=_timeout_in_force(timer))
    way, load, names = part.way, timer.load, tuple(escape(each.name) for each in part.series)
    if way.work.kind == "request" and way.answer:
        is_first = timer is way.timers[0]
        streams = way.answer.streams if is_first or timer.is_an_idle_proxy else None
        policy = replace(policy, streams=streams if timer.timer.streams is None else timer.timer.streams)
        load = Load(match=names if is_first else (), logged_under=load.logged_under)
    elif timer is way.timers[0]:
        is_known = way.work.streams or (part.series and way.work.is_certain)
        policy = replace(policy, streams=way.work.streams if is_known else None)
        if way.work.kind == "model" and not load.match:
            load = replace(load, match=(*of_its_calls, *names))
    elif timer.is_an_idle_proxy and way.answer:
        policy = replace(policy, streams=way.answer.streams)
    return TimerTable(**vars(policy), **vars(load))
