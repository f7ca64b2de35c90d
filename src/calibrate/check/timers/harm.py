"""What a tree does to the workload's healthy jobs, found by replay: which timers harm them, and values that do not."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from math import ceil
from statistics import median

from calibrate.advice.timers.nesting import with_room
from calibrate.check.findings import Basis
from calibrate.check.timers.problem import Problem
from calibrate.evidence.timers.replay import Harm, Replays, Values, healthy, with_timer_values
from calibrate.history.metrics.timers import killed_by_a_rollout
from calibrate.model.durations import round_duration_above, spoken
from calibrate.model.timers.names import Names
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.text import counted, percent

_TRIES, _FULL = 4, 0.95
_SURELY_ENOUGH = 8  # Times the limit at which calls were cut off.
_OPENINGS = {"observed": "On your logs", "declared": "On the declared work"}


class Harms:
    """Of the jobs of one outermost timer."""

    def __init__(self, tree: Tree, root: str, replays: Replays, names: Names) -> None:
        self._tree, self._root, self._replays, self._names = tree, root, replays, names
        self._allowed = replays.workload.allowed
        self._timers = [name for name in tree.inside_out if root in tree.lineage(name)]
        self._basis: Basis = "observed" if replays.workload.is_observed(root) else "declared"

    def problems(self) -> list[Problem]:
        if not any(self._tree[name].takes for name in self._timers):
            return []
        found = [*self._on_healthy_jobs(), *self._at_a_rollout(), *self._of_workers()]
        return [*found, *self._in_doubt({problem.timer for problem in found})]

    def _needs(self, name: str) -> list[float]:
        return sorted(self._replays.needs(self._tree)[name])

    def _over(self, name: str) -> float:
        """The share of its healthy attempts that need all of its timeout."""
        timer, needs = self._tree[name], self._needs(name)
        if not (timer.timeout and needs) or timer.kind == "grace" or timer.is_kept_alive:
            return 0.0
        if timer.kind == "lease" and timer.most_attempts == 1:
            return 0.0
        return 1 - bisect_left(needs, timer.timeout) / len(needs)

    def _need(self, name: str) -> str:
        needs = self._needs(name)
        usual, high = median(needs), needs[int(0.99 * (len(needs) - 1))]
        what = "longest silence" if self._tree[name].kind == "idle" and self._tree[name].silence else "work"
        tail = f" and its p99 {spoken(high)}" if spoken(high) != spoken(usual) else ""
        return f"the median of its {what} is {spoken(usual)}{tail}"

    def _on_healthy_jobs(self) -> Iterator[Problem]:
        harm = self._replays.harm(self._tree, self._root)
        if not harm.is_too_much:
            return
        in_jobs = {name: self._over(name) * self._tree.calls_in_a_job(name) for name in self._timers}
        least = min(max(in_jobs.values()), self._allowed / len(self._timers))
        culprits = [name for name in self._timers if in_jobs[name] and in_jobs[name] >= least]
        problem = partial(Problem, rule="healthy_jobs", is_error=True, size=harm.share, workload=self._basis)
        remedy = cache(partial(self._remedy, culprits))
        opening = f"{_OPENINGS[self._basis]}, {self._said(harm)}."
        worst = max(self._timers, key=lambda name: in_jobs[name])
        lesser = (
            f"{_OPENINGS[self._basis]}, this is a lesser cause of harm to healthy jobs than "
            f"{self._names.current(timeout_key(worst))}."
        )
        for name in culprits:
            is_lesser = in_jobs[name] < min(in_jobs[worst], harm.share) / 2
            text = f"{lesser if is_lesser else opening} {self._cause(name)}"
            yield problem(timer=name, key=timeout_key(name), text=text, find_remedy=remedy)
        if not culprits:
            name = next((each for each in self._timers if self._tree[each].workers), self._root)
            key = f"timers.{name}.workers" if self._tree[name].workers else timeout_key(name)
            cause = f"{self._names.current(key)} keeps them waiting." if self._tree[name].workers else ""
            yield problem(timer=name, key=key, text=f"{opening} {cause}".strip(), find_remedy=remedy)

    def _cause(self, name: str) -> str:
        setting, calls = self._names.current(timeout_key(name)), self._tree.calls_in_a_job(name)
        does = "hands out again" if self._tree[name].kind == "lease" else "ends"
        each = f", and a job makes {round(calls, 1):g}" if calls > 1 else ""
        return f"{setting} {does} {percent(self._over(name))} of its calls{each}: {self._need(name)}."

    def _said(self, harm: Harm) -> str:
        shares = [(harm.cut_off, "are cut off"), (harm.duplicated, "run twice at once, or never end")]
        if not any(self._tree[name].workers for name in self._timers):
            shares[1] = (harm.duplicated, "run twice at once")
        (first, its_words), *others = [(share, words) for share, words in shares if share]
        text = f"{percent(first)} of healthy jobs {its_words}" + "".join(f" and {percent(s)} {w}" for s, w in others)
        if harm.share > self._allowed:
            return f"{text}, and objectives.max_cut_off allows {percent(self._allowed)}"
        return f"{text}, too near the {percent(self._allowed)} allowed for {harm.jobs:,} jobs to show that it is safe"

    def _remedy(self, culprits: Sequence[str]) -> Values:
        """Workers that are nearly always busy come first, since waits for them make every outer timer look short."""
        busy = {f"timers.{name}.workers": count for name in self._timers if (count := self._workers_needed(name))}
        if busy:
            tree = with_timer_values(self._tree, busy)
            more = Harms(tree, self._root, self._replays, self._names)
            if self._passes(busy):
                return busy
            return {**busy, **rest} if (rest := more._longer([n for n in culprits if more._over(n)])) else {}
        doubled = {f"timers.{n}.workers": 2 * count for n in self._timers if (count := self._tree[n].workers)}
        return self._longer(culprits) or (doubled if doubled and self._passes(doubled) else {})

    def _longer(self, culprits: Sequence[str]) -> Values:
        """Each try allows the culprits half the share of the last. Drawn jobs cannot tell a value near the line."""
        first_share = self._allowed if self._root in self._replays.workload.recorded else self._allowed / 3
        tried: list[Values] = []
        for number in range(_TRIES if culprits else 0):
            values = {}
            for name in culprits:
                needs = self._needs(name)
                share = first_share / 2**number / len(culprits) / max(self._tree.calls_in_a_job(name), 1)
                enough = needs[min(ceil((1 - share) * len(needs)), len(needs) - 1)]
                values[timeout_key(name)] = round_duration_above(max(enough, self._least_to_try(name)))
            change = with_room(self._tree, values, self._names, errors_only=True) or values
            if change not in tried and self._passes(change):
                return change
            tried.append(change)
        return {}

    def _least_to_try(self, name: str) -> float:
        """Where the log's calls were cut off, a little more would pass only on our guess of what they need."""
        logged = self._replays.workload.logged.get(name)
        return max(self._tree[name].timeout or 0, 1.99 * logged.cut_at if logged and self._is_censored(name) else 0)

    def _passes(self, change: Values) -> bool:
        return not self._replays.harm(with_timer_values(self._tree, change), self._root).is_too_much

    def _at_a_rollout(self) -> Iterator[Problem]:
        for name in self._timers:
            timer, key = self._tree[name], timeout_key(name)
            if timer.kind != "grace" or not timer.timeout:
                continue
            if (share := killed_by_a_rollout(self._needs(name), timer.timeout) or 0) > self._allowed:
                text = (
                    f"{_OPENINGS[self._basis]}, a rollout kills {percent(share)} of the healthy jobs that are running, "
                    f"and objectives.max_cut_off allows {percent(self._allowed)}. {self._names.current(key)} is all "
                    f"that they get, and {self._need(name)}."
                )
                remedy = partial(first_round_value, key, timer.timeout, partial(self._outlasts_a_rollout, name))
                yield Problem(
                    rule="rollout",
                    timer=name,
                    key=key,
                    text=text,
                    is_error=True,
                    size=share,
                    workload=self._basis,
                    find_remedy=remedy,
                )

    def _outlasts_a_rollout(self, name: str, grace_s: float) -> bool:
        return (killed_by_a_rollout(self._needs(name), grace_s) or 0) <= self._allowed

    def _load(self, name: str) -> float:
        """How many workers the healthy work alone keeps busy."""
        unlimited = {f"timers.{each}.timeout": None for each in self._timers}
        tally = self._replays.tallies(healthy(with_timer_values(self._tree, unlimited)))[name]
        return tally.busy_s / tally.span_s if tally.span_s else 0.0

    def _workers_needed(self, name: str) -> int | None:
        """If it has too few."""
        workers = self._tree[name].workers
        return ceil(self._load(name) / 0.7) if workers and self._load(name) > _FULL * workers else None

    def _of_workers(self) -> Iterator[Problem]:
        for name in self._timers:
            if needed := self._workers_needed(name):
                key = f"timers.{name}.workers"
                text = (
                    f"{_OPENINGS[self._basis]}, jobs pile up: their work keeps {self._load(name):.1f} workers busy, "
                    f"and there are {self._names.current(key)}. {needed:,} would be busy 70% of the time."
                )
                yield Problem(rule="too_few_workers", timer=name, key=key, text=text, workload=self._basis)

    def _is_censored(self, name: str) -> bool:
        logged = self._replays.workload.logged[name]
        return len(logged.slow) * max(self._tree.calls_in_a_job(name), 1) > self._allowed * len(logged.seconds)

    def _in_doubt(self, blamed: set[str]) -> Iterator[Problem]:
        """What the logs could not show. It is no new fault of the config, so it has a rule of its own."""
        workload = self._replays.workload
        for name in self._timers:
            timer, logged = self._tree[name], workload.logged.get(name)
            if not (logged and timer.timeout) or name in blamed or timer.is_kept_alive:
                continue
            jobs, longest = workload.sample_size(self._root), max(self._needs(name), default=0.0)
            if self._is_censored(name) and timer.timeout < _SURELY_ENOUGH * logged.cut_at:
                why = f"{counted(len(logged.slow), 'call')} were cut off at {spoken(logged.cut_at)}, so the log cannot"
            elif jobs < 3 / self._allowed and timer.timeout < 2 * longest:
                why = f"{counted(int(jobs), 'job')}, which need up to {spoken(longest)}, are too few to"
            else:
                continue
            text = f"{self._names.current(timeout_key(name))} may be too low: {why} show that it is long enough."
            yield Problem(rule="in_doubt", timer=name, key=timeout_key(name), text=text, workload="observed")


def first_round_value(key: str, above: float, passes: Callable[[float], bool]) -> Values:
    for _ in range(100):
        if passes(above := round_duration_above(above)):
            return {key: above}
    return {}
