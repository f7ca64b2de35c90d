"""The timers' part of `calibrate suggest`: the advice, what to look at, and the proof."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from calibrate.advice.result import Advice, Comparison, Look, Proof, Section, earlier_and_later
from calibrate.advice.timers.advise import advise_tree, changes_in
from calibrate.drafts.draft import draft_from_calls
from calibrate.evidence.survival import tolerable_share
from calibrate.evidence.timers.observed import with_calls
from calibrate.evidence.timers.replay import Replays, with_timer_values
from calibrate.evidence.timers.workload import TimerWorkload, timer_workload
from calibrate.history.metrics.timers import timer_metrics
from calibrate.logs.tables import Logs
from calibrate.model.durations import exact, spoken
from calibrate.model.loader import Config
from calibrate.model.timers.names import Names
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.text import counted, percent

_MOSTLY = 0.8


def advise_timers(config: Config, logs: Logs, seed: int = 0) -> tuple[Section, Proof]:
    workload = timer_workload(config, logs)
    advice = _advice_on(workload, config, seed)
    return Section(advice, list(_looks(workload, advice))), _proof(workload, config, seed)


def advise_a_draft(config: Config, logs: Logs, seed: int = 0) -> tuple[Section, Proof, str]:
    """Nothing is known of the real values, so each fitted one is optional, and none is written."""
    draft = draft_from_calls(logs.calls)
    section, proof = advise_timers(draft.as_config(config), logs, seed)
    advice = []
    for each in section.advice:
        if each.key.endswith(".timeout") and each.best:
            value = each.value if each.action in ("change", "optional") and each.value > each.best else each.best
            reason = "fitted to the log" if each.status == "measured" else "at least; the log is too short for more"
            draft.guess(each.key.split(".")[1], "timeout", exact(value), reason)
            gain, cost = f"a hang lasts at most {spoken(value)}", "in the drafted tree below"
            advice.append(replace(each, action="optional", value=value, gain=gain, cost=cost, to_write=False))
        elif each.key.endswith(".timeout"):
            advice.append(each)
    # The draft's present values are a preset's, and not the user's.
    proof = replace(proof, lines=[replace(line, current=None) for line in proof.lines])
    return replace(section, advice=advice), proof, draft.as_toml()


def _advice_on(workload: TimerWorkload, config: Config, seed: int) -> list[Advice]:
    return advise_tree(workload.put_on(workload.tree), Replays(workload, seed), Names(config))


def _looks(workload: TimerWorkload, advice: list[Advice]) -> Iterator[Look]:
    values = {each.key: each.value for each in advice}
    for name, needs in workload.logged.items():
        if needs.hangs:
            share = needs.hangs / needs.attempts
            message = f"{percent(share)} of its attempts hang ({needs.hangs:,}), and a longer limit will not help"
            if needs.hidden:
                message += (
                    f"; {needs.hidden:,} are hidden inside calls that succeeded after a timeout of "
                    f"{spoken(needs.hidden_timeout)}"
                )
            yield Look("hangs", name, message, share)
        limit = values.get(timeout_key(name))
        if limit and not workload.tree.children(name):
            slowest = sorted(needs.seconds, key=needs.seconds.__getitem__)[-max(len(needs.seconds) // 100, 10) :]
            ((slow_name, count),) = Counter(call.name for call in slowest).most_common(1)
            its_share = sum(call.name == slow_name for call in needs.seconds) / len(needs.seconds)
            if count >= _MOSTLY * len(slowest) and its_share < 1 / 3:
                message = f"{slow_name} makes its slowest calls and only {percent(its_share)} of all; give it a timer"
                yield Look("mixed", name, f"{message} of its own")
    if workload.loops:
        message = f"{counted(workload.loops, 'job')} loop, and raise no limit; `calibrate backtest` lists them"
        yield Look("loops", "loops", message)


def _proof(workload: TimerWorkload, config: Config, seed: int) -> Proof:
    """A log with no times is taken in its order. Each job is on one side, with all its calls."""
    jobs = sorted((call for call in workload.calls if not call.parent), key=lambda call: call.timestamp or 0)
    early_jobs = set(earlier_and_later(jobs)[0])
    declared = timer_workload(config, None)
    earlier = with_calls(declared, [call for call in workload.calls if call.job in early_jobs])
    later = with_calls(declared, [call for call in workload.calls if call.job not in early_jobs])
    roots = [root for root in workload.tree.roots if root in earlier.jobs_seen and root in later.jobs_seen]
    if not roots:
        return Proof()
    values = changes_in(_advice_on(earlier, config, seed))
    current = later.put_on(later.tree)
    trees, replays = (current, with_timer_values(current, values)), Replays(later, seed)
    return Proof(values, [line for root in roots for line in _compared(root, trees, replays)])


def _compared(root: str, trees: tuple[Tree, Tree], replays: Replays) -> Iterator[Comparison]:
    workload = replays.workload
    before, after = (replays.harm(tree, root).share for tree in trees)
    tolerable = tolerable_share(workload.allowed, workload.jobs_seen[root])
    yield Comparison(f"healthy jobs of {root} that are cut off or repeated", "harmed_share", before, after, tolerable)
    old, new = (timer_metrics(replays.tallies(tree, repeats=True), ()) for tree in trees)
    for what, metric in (("jobs of {} that fail", "failed_share"), ("mean time of a job of {}", "time_mean_s")):
        yield Comparison(what.format(root), metric, old[f"{metric}:{root}"], new[f"{metric}:{root}"])
