"""Advice on the session deadline, overall and for each backend."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from calibrate.advice.backtest import hits_deadline
from calibrate.advice.limits.decide import SLACK, Limit, advise_limit
from calibrate.advice.result import Advice, Comparison, Look, Objection, Proof, Section, earlier_and_later
from calibrate.advice.sessions import by_backend, in_order
from calibrate.evidence.fit import FEWEST_TO_TELL, Fit, Sample, fit_limit
from calibrate.evidence.hangs import Runs, diagnose
from calibrate.evidence.samples import MIN_SAMPLES, round_up
from calibrate.evidence.survival import tolerable_share
from calibrate.history.metrics.metric import share
from calibrate.logs.tables import Session
from calibrate.logs.unlike_files import unlike_files
from calibrate.model.durations import spoken
from calibrate.model.keys import value_of, with_values
from calibrate.model.settings import Settings
from calibrate.text import counted, percent

OVERALL, BY_BACKEND = "session.deadline", "session.backend_deadlines"
# Under a deadline that is close to the slowest runs, the next log could not tell hangs from them.
CLEAR_OF_HANGS = 1.15
_SLOW_OR_HUNG = "the runs that met it look hung, but others finish just under it, so they may be slow"


def deadline_limit(key: str, settings: Settings) -> Limit:
    if settings.session.on_deadline == "kill":
        return Limit(key, "kills", written_while_off=True)
    return Limit(key, "flags", "a hang goes unreported for", written_while_off=True)


class _Backends:
    """The runs of each backend, diagnosed apart, so that those of one never change what is said of another.

    Files that name no backend and differ clearly count as backends too. Those `files` have no deadline of their own.
    """

    def __init__(self, sessions: Sequence[Session], allowed: float) -> None:
        self._allowed = allowed
        self._timed = all(session.timestamp for session in sessions)
        files = unlike_files(sessions)
        groups = by_backend([each for each in sessions if each.backend or not (files and each.file)])
        self.files = list(files)
        self.runs = {name: diagnose(its_own, allowed) for name, its_own in (groups | files).items()}
        self.fits = {name: self._fit_of(name) for name in self.runs}

    def _fit_of(self, name: str) -> Fit:
        runs = self.runs[name]
        healthy = runs.healthy
        sample = Sample(runs.seconds[healthy], runs.cut_off[healthy], "healthy run", self._timed, int(runs.hung.sum()))
        fit = fit_limit(sample, self._allowed, "take over")
        if fit.status == "measured" and fit.best and (runs.hung & runs.cut_off).any():
            fit = replace(fit, best=round_up(CLEAR_OF_HANGS * fit.best))
        return replace(fit, reason=f"{fit.reason} {_hangs_in(runs)}".strip())

    def is_in_doubt(self, name: str) -> bool:
        runs = self.runs[name]
        return runs.is_in_doubt and bool(runs.hung.mean() > self._allowed)

    def pooled(self, names: Collection[str]) -> Fit:
        """Of the part of each backend's runs that counts. A change in the mix of backends is no drift."""
        if len(names) == 1:
            return self.fits[next(iter(names))]
        samples = [self.fits[name].sample for name in names]
        values = np.concatenate([sample.values for sample in samples])
        cut_off = np.concatenate([sample.cut_off for sample in samples])
        set_aside = sum(sample.set_aside for sample in samples)
        fit = fit_limit(Sample(values, cut_off, "healthy run", set_aside=set_aside), self._allowed, "take over")
        if hung := [name or "(no backend)" for name in names if self.runs[name].hung.any()]:
            hangs = f"By backend, nothing suggests that a longer limit would help the hangs on {', '.join(hung)}."
            return replace(fit, reason=f"{fit.reason} {hangs}")
        return fit


def advise_deadlines(sessions: Sequence[Session], settings: Settings) -> Section:
    if not any(session.duration_s for session in sessions):
        return Section()
    backends = _Backends(in_order(sessions), settings.objectives.max_cut_off)
    names, have_their_own = list(backends.fits), settings.session.backend_deadlines
    overall = _overall(backends, [name for name in names if name not in have_their_own], settings)
    overall = _for_the_hardest_file(overall, backends, settings)
    named = [name for name in names if name and name not in backends.files]
    apart = [name for name in named if len(names) > 1 or name in have_their_own]
    each = {name: _for_backend(name, backends.fits[name], overall, settings) for name in apart}
    followers = [name for name in names if name not in have_their_own and not (name in each and each[name].to_write)]
    if overall.to_write and followers and (rest := backends.pooled(followers)).is_unsafe(overall.value):
        overall = replace(overall, value=rest.best or _twice_the_longest(rest))
    for fit in map(backends.fits.__getitem__, backends.files):
        if overall.to_write and fit.is_unsafe(overall.value, one_of_many=True):
            overall = replace(overall, value=fit.best or _twice_the_longest(fit))
    each = {name: _following(advice, overall) if name in followers else advice for name, advice in each.items()}
    if any(backends.is_in_doubt(name) for name in followers):
        overall = replace(overall, doubt=overall.doubt or _SLOW_OR_HUNG)
    for name in set(each).intersection(have_their_own):
        if backends.is_in_doubt(name):
            each[name] = replace(each[name], doubt=each[name].doubt or _SLOW_OR_HUNG)
    return Section([overall, *each.values()], list(_looks(backends)))


def _overall(backends: _Backends, names: Sequence[str], settings: Settings) -> Advice:
    """It is for the backends that have no deadline of their own, and for any that the log does not show."""
    limit = deadline_limit(OVERALL, settings)
    of_all = advise_limit(limit, backends.pooled(list(backends.fits)), settings)
    if len(names) == len(backends.fits):
        return of_all
    if names:
        advice = advise_limit(limit, backends.pooled(names), settings)
        if advice.best is not None:
            return replace(advice, ample=max(advice.ample or 0, of_all.ample or 0))
    if settings.session.deadline is None or of_all.best is None:
        return replace(of_all, to_write=False)
    reason = "Nearly all the runs in the log are on backends that have a deadline of their own."
    unused = Advice(key=OVERALL, status="insufficient", samples=0, reason=reason, best=of_all.best)
    return replace(unused, ample=of_all.ample, objection=lambda settings: None)


def _for_the_hardest_file(overall: Advice, backends: _Backends, settings: Settings) -> Advice:
    """One deadline serves them all, so it must suit each, and a complaint about any is one about it."""
    if not backends.files:
        return overall
    candidates = [_for_a_file(name, backends.fits[name], settings) for name in backends.files] + [overall]

    def objection(other: Settings) -> Objection | None:
        found = (each.objection(other) for each in candidates if each.objection)
        return max(filter(None, found), key=lambda each: each.size, default=None)

    failing = [each for each in candidates if each.objection and each.objection(settings)]
    hardest = max(failing or candidates, key=lambda each: (each.value or 0, each.best or 0))
    return replace(hardest, objection=objection, ample=max(each.ample or 0 for each in candidates) or None)


def _for_a_file(name: str, fit: Fit, settings: Settings) -> Advice:
    advice = advise_limit(deadline_limit(OVERALL, settings), fit, settings)
    if advice.best is None:
        advice = _from_a_few_runs(advice, fit, settings)
    its_objection = advice.objection

    def objection(other: Settings) -> Objection | None:
        found = its_objection(other) if its_objection else None
        return found and replace(found, text=f"{found.text} (in {name})")

    gain = f"in {name}, {advice.gain}" if advice.action == "change" else advice.gain
    reason = f"It goes by {name}, whose runs are unlike the others. {advice.reason}"
    return replace(advice, objection=objection, gain=gain, reason=reason)


def _for_backend(name: str, fit: Fit, overall: Advice, settings: Settings) -> Advice:
    """A backend gets an entry when the overall deadline, as it is about to be, does not suit it."""
    limit = deadline_limit(f"{BY_BACKEND}.{name}", settings)
    advice = advise_limit(limit, fit, settings)
    if advice.best is None and overall.objection:
        advice = _from_a_few_runs(advice, fit, settings)
    if name in settings.session.backend_deadlines:
        return advice
    advice = replace(advice, doubt="")  # That is said of the overall deadline.
    if not overall.to_write or (advice.action == "optional" and advice.to_write):
        return advice
    current, coming = settings.session.deadline, overall.value
    too_short = fit.is_unsafe(coming, one_of_many=True)
    too_long = fit.status == "measured" and coming > SLACK * (fit.best or 0)
    raised_for_others = current is not None and fit.best is not None and fit.best <= current < coming
    if not (too_short or too_long or raised_for_others):
        return replace(advice, to_write=False)
    if advice.action in ("change", "optional"):
        return replace(advice, to_write=True)
    if current is not None and not fit.is_unsafe(current):
        return replace(advice, action="keep", value=current, to_write=True)
    value = advice.best or _twice_the_longest(fit)
    gain = f"{OVERALL} would not suit its runs"
    return replace(advice, action="optional" if current is None else "change", value=value, gain=gain, to_write=True)


def _from_a_few_runs(facts: Advice, fit: Fit, settings: Settings) -> Advice:
    """They cannot show that a deadline is safe, but they can show that it is not."""

    def objection(other: Settings) -> Objection | None:
        deadline = value_of(other, facts.key)
        if not fit.is_unsafe(deadline, one_of_many=True):
            return None
        reached = f"{fit.sample.reaching(deadline)} of its {counted(len(fit.sample), 'healthy run')}"
        return Objection(f"is reached by {reached}", fit.sample.share_reaching(deadline))

    facts = replace(facts, objection=objection, doubt="its runs are too few to show that it is long enough")
    if (found := objection(settings)) is None:
        return facts
    value = _twice_the_longest(fit)
    facts = replace(facts, status="lower_bound", best=value, ample=SLACK * value)
    return facts.changed_to(value, f"today's deadline {found.text}", f"a hang lasts {spoken(value)}")


def _following(advice: Advice, overall: Advice) -> Advice:
    if overall.action != "change" or advice.value is None:
        return advice
    reason = f"{advice.reason} It follows {OVERALL}."
    return replace(advice, action="change", value=overall.value, gain=overall.gain, cost=overall.cost, reason=reason)


def _twice_the_longest(fit: Fit) -> float:
    return round_up(2 * float(fit.sample.values.max()))


def _hangs_in(runs: Runs) -> str:
    if not runs.hung.any():
        return ""
    hung = runs.seconds[runs.hung]
    return (
        f"{counted(len(hung), 'more run')} probably hung, for {spoken(float(hung.sum()))} in all: next to none finish "
        f"as late as {spoken(float(np.median(hung)))}, so nothing suggests that a longer limit would help them."
    )


def _looks(backends: _Backends) -> Iterator[Look]:
    for name, runs in backends.runs.items():
        subject = name or "runs"
        if hung := int(runs.hung.sum()):
            total, lost = int((~runs.left_out).sum()), spoken(float(runs.seconds[runs.hung].sum()))
            if runs.healthy.any():
                remedy = "try a longer limit once to be sure" if runs.is_in_doubt else "more time is unlikely to help"
                message = f"{percent(hung / total)} of runs hang ({lost} lost); {remedy}"
            else:
                message = f"all {counted(total, 'run')} were cut off: it hangs, or the limit is far too short"
            is_sure = total >= MIN_SAMPLES and hung >= FEWEST_TO_TELL
            yield Look("hangs", subject, message, hung / total, minor=not is_sure)
        if drift := backends.fits[name].drift:
            yield Look("drift", subject, drift)


def prove_deadlines(sessions: Sequence[Session], settings: Settings) -> Proof:
    earlier, later = earlier_and_later(in_order(sessions))
    section = advise_deadlines(earlier, settings)
    if all(advice.value is None for advice in section.advice) or not later:
        return Proof()
    values = section.values | {advice.key: advice.value for advice in section.advice if advice.to_write}
    configs = (settings, with_values(settings, values))
    finished, cut_off = _finished_and_cut_off(later, settings.objectives.max_cut_off)
    now, then = (share(sum(hits_deadline(run, each) for run in finished), len(finished)) for each in configs)
    tolerable = tolerable_share(settings.objectives.max_cut_off, len(finished))
    lines = [
        Comparison("finished runs that reach the deadline", "hit_share", now, then, tolerable),
        Comparison("a hang lasts, on average", "hang_s", *(_mean_deadline(later, each) for each in configs)),
    ]
    if unknown := cut_off / len(later):
        lines.append(Comparison("runs already cut off, whose need is unknown", "cut_share", unknown, unknown))
    return Proof(values, lines)


def _finished_and_cut_off(sessions: Sequence[Session], allowed: float) -> tuple[list[Session], int]:
    finished: list[Session] = []
    cut_off = 0
    for its_own in by_backend(sessions).values():
        runs = diagnose(its_own, allowed)
        finished += [its_own[place] for place in np.flatnonzero(runs.healthy & ~runs.cut_off)]
        cut_off += int(runs.cut_off.sum())
    return finished, cut_off


def _mean_deadline(sessions: Sequence[Session], settings: Settings) -> float | None:
    """None if some run has no deadline."""
    overall, their_own = value_of(settings, OVERALL), value_of(settings, BY_BACKEND)
    deadlines = [their_own.get(session.backend, overall) for session in sessions]
    return None if None in deadlines else float(np.mean(deadlines))
