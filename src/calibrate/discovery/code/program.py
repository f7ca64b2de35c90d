"""All the timers in a repository's Python, and the paths from each call of a model and each job outwards."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from calibrate.discovery.code import celery, workers
from calibrate.discovery.code.matching import Match, matches_in
from calibrate.discovery.code.paths import Path, Paths
from calibrate.discovery.code.requests import work_of
from calibrate.discovery.code.shapes import matches_by_shape
from calibrate.discovery.code.timers import timers_of
from calibrate.discovery.distinct import Timers
from calibrate.discovery.found import Found
from calibrate.discovery.packages import Packages
from calibrate.discovery.running.processes import Process
from calibrate.discovery.ways import SHOWN, Answer, Way, Work
from calibrate.model.timers.presets.preset import Role
from calibrate.sources.python.code import Code
from calibrate.sources.python.evaluation import Evaluator
from calibrate.sources.python.module import Scope
from calibrate.sources.traced import Traced
from calibrate.sources.variables import Environment

WITHIN_A_JOB = 3  # So many calls away from a job, any request or deadline counts as on its way.
MOST_COMBINATIONS = 8
_ASKS_FOR_OTHER_THINGS = re.compile(r"\.(embeddings|audio|images|moderations)\.|\.embed(_content)?\(|\.models\.list")
_ASKS_FOR_TEXT = re.compile(r"\.completions|\.responses\.")
Choices = list[list[Found]]  # For each value that a match may have, its timers from the inside out.


@dataclass(frozen=True)
class Trace:
    """Some work with one path outwards. `first` are the matches at the work itself."""

    work: Work
    first: Sequence[Match]
    path: Path

    @property
    def file(self) -> str:
        """Where its path ends."""
        return self.path.scope.module.name

    @property
    def is_in_a_script(self) -> bool:
        return "__main__" in self.path.scope.module.text

    @property
    def answer(self) -> Answer | None:
        """With no handler on its path, a request may still wait for it."""
        if self.path.job or self.path.is_detached:
            return None
        return replace(self.path.answer or Answer(), route=self.path.route or "")

    @property
    def likeness(self) -> Hashable:
        """The same for two that give the same ways."""
        path = self.path
        around = tuple((match, link.is_shown) for match, link in path.around)
        end = path.scope.module if path.answer or path.job else path.scope
        return self.work, *self.first, around, path.link.is_shown, end, path.answer, path.route, path.is_detached


class Program:
    def __init__(self, code: Code, packages: Packages, kept: Timers) -> None:
        self._code = code
        self._packages = packages
        self._kept = kept
        self.reader = Evaluator.following_calls(code)
        self.matches = list(matches_in(self.reader))
        self.matches += matches_by_shape(self.reader, {each.node for each in self.matches})
        self.beside: list[Found] = []  # Timers that no match stands for.
        self._celery = celery.Settings(code)
        self._readers: dict[int, tuple[Evaluator, Environment]] = {}  # It holds on to what its key is the id of.
        self._readers_by_content: dict[Hashable, Evaluator] = {frozenset(): self.reader}
        self._variables_of: dict[Match, set[str]] = {}
        self._timers: dict[tuple[Match, Evaluator], list[Found]] = {}
        self._chosen: dict[Hashable, Choices] = {}

    def traces(self, entries: Collection[Scope]) -> Iterator[Trace]:
        """`entries` are functions that a platform calls."""
        calls, wrappers = self._by_call()
        paths = Paths(self.reader, wrappers, entries)
        jobs = self._jobs(wrappers, paths)
        for job in jobs:
            scope = workers.decorated_by(job[0].mention) or job[0].mention.scope
            yield Trace(Work("job", scope.names, job[0].mention.place), (), Path(scope, scopes=(scope,)).inside(job))
        used = {match.sites[0].call for match in self.matches if match.is_used and match.is_a_client}
        deadlines = [each for each in wrappers.values() if each[0].product in ("asyncio", "future")]
        for first in (*calls, *(each for each in deadlines if each[0].mention.call)):
            if first[0].is_used or first[0].node not in used:
                with self._code.folder.reading(first[0].mention.scope.module.name):
                    yield from self._traces_from(first, paths, has_jobs=bool(jobs or entries))
        by_helpers = list(paths.made_by_helpers.values())
        in_helpers = {each.node for each in by_helpers}
        self.matches = [each for each in self.matches if each.node not in in_helpers and self._is_listed(each, used)]
        self.matches += by_helpers

    def _by_call(self) -> tuple[list[list[Match]], dict[ast.AST, list[Match]]]:
        """The matches of each client's call, and by its node those of each thing that is around other code."""
        calls: dict[object, list[Match]] = defaultdict(list)
        wrappers: dict[ast.AST, list[Match]] = {}
        for match in self.matches:
            if match.is_a_client:
                calls[match.node, match.product, match.sites[0].call].append(match)
            elif not any(each.spelling is match.spelling for each in wrappers.get(match.node, ())):
                wrappers.setdefault(match.node, []).append(match)
        return list(calls.values()), wrappers

    def _jobs(self, wrappers: dict[ast.AST, list[Match]], paths: Paths) -> list[list[Match]]:
        """It also tells the paths which functions they run."""
        jobs = [each for each in wrappers.values() if each[0].is_a_job]
        for function, match in workers.of_arq(self.reader):
            paths.of_workers[function] = [[match]]
            if match not in self.matches:
                self.matches.append(match)
                jobs.append([match])
        for job in jobs:
            for function in workers.functions_of(job[0], self.reader):
                paths.of_workers.setdefault(function, []).append(job)
        return jobs

    def _traces_from(self, matches: list[Match], paths: Paths, has_jobs: bool) -> Iterator[Trace]:
        match = matches[0]
        first = list({id(each.spelling): each for each in reversed(matches)}.values())
        if work := match.is_a_client and work_of(match, self.reader):
            if match.is_used or not _is_only_for_other_things(match):
                yield from (Trace(work, first, path) for path in paths.outwards(match.mention))
        elif has_jobs and match.is_used and match.spelling.role is not Role.MODEL:
            work = Work("job", match.mention.scope.names, match.mention.place)
            for path in paths.outwards(match.mention if match.is_a_client else match.mention.outer, WITHIN_A_JOB):
                around = tuple(each for each in path.around if each[0] not in first)
                if path.job and all(link.is_shown for _, link in around):
                    yield Trace(work, first, replace(path, around=around))

    def _is_listed(self, match: Match, used: Collection[ast.AST]) -> bool:
        """A client that is used is listed at its calls. One of boto3 may be for any service, so it needs a value."""
        if match.is_used or match.node in used:
            return match.is_used
        if match.product == "boto3" and match.library.path.endswith("client"):
            return any(each.written for each in self.timers(match, {}))
        return True

    def reader_for(self, environment: Environment) -> Evaluator:
        if id(environment) not in self._readers:
            self._readers[id(environment)] = self._shared_reader(environment, environment), environment
        return self._readers[id(environment)][0]

    def _shared_reader(self, environment: Environment, names: Iterable[str]) -> Evaluator:
        """Containers that agree on these variables have the same one."""
        given = {name: environment[name] for name in names if name in environment}
        content = frozenset((name, each.value, each.source) for name, each in given.items())
        if content not in self._readers_by_content:
            self._readers_by_content[content] = Evaluator(self._code, environment, self.reader.callers)
        return self._readers_by_content[content]

    def timers(self, match: Match, environment: Environment) -> list[Found]:
        if match not in self._variables_of:
            self.reader.variables_read = set()
            self._timers[match, self.reader] = timers_of(match, self.reader, self._packages)
            self._variables_of[match] = self.reader.variables_read
        reader = self._shared_reader(environment, self._variables_of[match])
        if (match, reader) not in self._timers:
            self._timers[match, reader] = timers_of(match, reader, self._packages)
        if match.spelling.role is Role.CONSUMER:
            return self._of_a_consumer(match, self._timers[match, reader], environment)
        return self._timers[match, reader]

    def _of_a_consumer(self, match: Match, own: list[Found], environment: Environment) -> list[Found]:
        """A subscription with no values has those of the consumer that the code adds."""
        added = [each for each in self.matches if each.library.path.endswith(".add_consumer")]
        if added and match not in added and not any(each.written for each in own):
            own = self.timers(added[0], environment)
        if "in_progress" not in match.mention.scope.module.text:
            return own
        return [replace(each, limit=replace(each.limit, ignored="the code extends it as it works")) for each in own]

    def ways(self, trace: Trace, environment: Environment, process: Process | None) -> list[Way]:
        """One for each combination of the values that its timers may have."""
        path = trace.path
        ways = [Way(trace.work, answer=trace.answer, functions=frozenset(each.name for each in path.scopes))]
        for match, link in (*((each, SHOWN) for each in trace.first), *path.around):
            choices = self._choices(match, environment, process)
            ways = [way.inside(timers, link) for way in ways for timers in choices][:MOST_COMBINATIONS]
        return [way.through(path.link) for way in ways]

    def _choices(self, match: Match, environment: Environment, process: Process | None) -> Choices:
        flag = pool = None
        if process and match.is_a_celery_task:
            flag = process.flag("--soft-time-limit" if celery.is_soft(match) else "--time-limit")
            pool = process.flag("-P", "--pool")
        key = (match, self.reader_for(environment), flag, pool)
        if key not in self._chosen:
            if match.is_a_celery_task:
                choices = self._of_a_celery_task(match, environment, flag, pool)
            else:
                choices = [[each] for each in self.timers(match, environment)]
            self._chosen[key] = [list(map(self._kept.keep, timers)) for timers in choices] or [[]]
        return self._chosen[key]

    def _of_a_celery_task(
        self, task: Match, environment: Environment, flag: Traced | None, pool: Traced | None
    ) -> Choices:
        """`flag` is its worker's own limit."""
        timers, reader = self.timers(task, environment), self.reader_for(environment)
        outer = []
        if not celery.is_soft(task):
            lease, is_around = self._celery.lease_of(task, reader)
            if lease:
                self.beside.append(lease)
                outer = [lease] if is_around else []
        shared = filter(None, (self._celery.with_shared_limit(each, task, reader, flag) for each in timers))
        return [[self._celery.in_its_pool(each, task, reader, pool), *outer] for each in shared]


def _is_only_for_other_things(client: Match) -> bool:
    """Its file asks only for embeddings, speech or a list of models."""
    text = client.mention.scope.module.text
    return bool(_ASKS_FOR_OTHER_THINGS.search(text)) and not _ASKS_FOR_TEXT.search(text)
