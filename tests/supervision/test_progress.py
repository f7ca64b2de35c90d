import hashlib
import uuid
from random import Random

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from calibrate.config import ProgressSettings
from calibrate.logs.calls import of_arguments, of_result
from calibrate.model.durations import spoken
from calibrate.supervision.progress import LONGEST_CYCLE, EndTurn, ProgressMonitor, Warn
from calibrate.supervision.rounds import Call, Round


def verdicts(calls, **settings):
    monitor = ProgressMonitor(ProgressSettings(**settings))
    return [
        monitor.observe(call if isinstance(call, Round) else Round((call,)), 300 * n) for n, call in enumerate(calls)
    ]


def worst(calls, **settings):
    found = verdicts(calls, **settings)
    return next((v.detector for v in found if isinstance(v, EndTurn)), "warn" if any(found) else "continue")


class Row:
    def __init__(self, number):
        self.number = number


CASES = {
    "a poll with new output": ([Call("status", "job", f"{n}% done") for n in range(20)], "continue"),
    "edits with fewer failures each time": (
        [call for n in range(5) for call in (Call("edit", n, "ok"), Call("test", "", f"{5 - n} failed", True))],
        "continue",
    ),
    "a countdown": ([Call("status", "job", f"{900 - n}s remaining") for n in range(20)], "continue"),
    "a position in time": (
        [Call("status", "", f"done through 2024-03-{n + 10}T00:00:00Z") for n in range(20)],
        "continue",
    ),
    "numbered tickets": ([Call("next", "", {"request_id": f"REQ-{n}"}) for n in range(20)], "continue"),
    "objects with no repr": ([Call("next", "", Row(n)) for n in range(20)], "continue"),
    "searches with a bare exit code": ([Call("grep", n, "Exit code 1", True) for n in range(8)], "continue"),
    "a pid inside JSON": (
        [Call("run", "", {"out": f"up\npid {n}", "time_ms": n}) for n in range(6)],
        "identical_repetition",
    ),
    "fifty reads": ([Call("read", n, "same licence text") for n in range(50)], "continue"),
    "ten parallel failures": ([Round(tuple(Call("get", n, "refused", True) for n in range(10)))], "continue"),
    "searches that match nothing": ([Call("grep", n, "", True) for n in range(8)], "continue"),
    "only a pid differs": ([Call("run", "", f"started, pid {1000 + n}") for n in range(6)], "identical_repetition"),
    "only a duration differs": ([Call("run", "", f"1 failed in 0.{n}1s") for n in range(6)], "identical_repetition"),
    "only a time differs": ([Call("run", "", f"2026-03-16T09:00:0{n}Z no") for n in range(6)], "identical_repetition"),
    "keys in another order": (
        [Call("run", {"a": 1, "b": 2}), Call("run", {"b": 2, "a": 1})] * 3,
        "identical_repetition",
    ),
    "other arguments, the same error": ([Call("get", n, "no route", True) for n in range(6)], "error_storm"),
    "ever new errors": ([Call("get", n, f"no file {n}", True) for n in range(11)], "error_storm"),
    "read, failed edit, failed test": (
        [Call("read", "f", "text"), Call("edit", "f", "no match", True), Call("test", "", "1 failed", True)] * 5,
        "no_progress",
    ),
    "do and undo": ([Call("edit", "a to b"), Call("edit", "b to a")] * 4, "oscillation"),
    "a failing test with only reads between": (
        [call for n in range(4) for call in (Call("test", "", "1 failed", True), Call("read", n, f"file {n}"))],
        "warn",
    ),
    "old steps in a new order": ([Call("read", n * step % 17) for step in (1, 3, 5) for n in range(17)], "no_progress"),
    "new words over old steps": ([Round((Call("read", n % 17),), f"idea {n}") for n in range(60)], "no_progress"),
}


@pytest.mark.parametrize("name", CASES)
def test_reported_cases(name):
    assert worst(CASES[name][0]) == CASES[name][1]


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][1] not in ("continue", "warn")])
def test_a_warning_comes_before_each_stop(name):
    assert isinstance(next(filter(None, verdicts(CASES[name][0]))), Warn)


def test_a_declared_poll_is_free_within_its_budget_and_then_warned():
    found = verdicts([Call("wait", "job", "pending")] * 12, polling_tools=("wait",))
    assert [type(verdict) for verdict in found[:4]] == [type(None)] * 3 + [Warn]
    assert isinstance(found[-1], EndTurn)


def test_a_sleep_between_declared_polls_is_part_of_the_wait():
    monitor = ProgressMonitor(ProgressSettings(polling_tools=("wait",)))
    rounds = [Round((Call("wait", "job", "pending"),)), Round((Call("sleep", 10),))] * 100
    stopped_at = next(5 * n for n, each in enumerate(rounds) if isinstance(monitor.observe(each, 5 * n), EndTurn))
    assert 600 < stopped_at < 700


class MonitorMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.monitor = ProgressMonitor(ProgressSettings(polling_tools=("wait",)))
        self.steps = 0

    def fresh(self, tool="work"):
        self.steps += 1
        return Call(tool, f"step {self.steps}", f"result {self.steps}")

    @rule(rounds=st.integers(1, 40), parallel=st.integers(1, 3), with_old=st.booleans())
    def productive_work_never_trips_it(self, rounds, parallel, with_old):
        for _ in range(rounds):
            calls = (*(self.fresh() for _ in range(parallel)), *[Call("test", "", "ok")] * with_old)
            assert self.monitor.observe(Round(calls), 0) is None

    @rule(shape=st.lists(st.integers(0, LONGEST_CYCLE), min_size=1, max_size=LONGEST_CYCLE), chatty=st.booleans())
    def any_cycle_trips_it(self, shape, chatty):
        calls = {place: self.fresh() for place in shape}
        rounds = [Round((calls[place],), f"try {self.fresh()}" * chatty) for place in shape * 5]
        assert any(isinstance(self.monitor.observe(each, 0), EndTurn) for each in rounds)

    @rule(polls=st.integers(1, 60))
    def a_declared_poll_does_not(self, polls):
        poll = Round((self.fresh("wait"),))
        assert [self.monitor.observe(poll, 0) for _ in range(polls)] == [None] * polls


TestMonitorMachine = MonitorMachine.TestCase
TestMonitorMachine.settings = hypothesis.settings(max_examples=25, stateful_step_count=20)


def first_of(kind, calls, **settings):
    return next((n, verdict) for n, verdict in enumerate(verdicts(calls, **settings), 1) if isinstance(verdict, kind))


def cycle(length, passes):
    return [Call("read", n) for n in range(length)] * passes


@pytest.mark.parametrize(
    ("calls", "warned", "stopped", "reason", "repeats"),
    [
        (cycle(1, 9), 4, 5, "the same result 5 times", 5),
        (cycle(2, 9), 6, 8, "ran 4 times", 6),
        ([Call("get", n, "no route", True) for n in range(9)], 5, 6, "6 rounds in a row failed", 6),
        ([Call("get", n, f"no file {n}", True) for n in range(20)], 10, 11, "failed for 11 rounds", 11),
        (cycle(17, 3), 24, 25, "8 rounds or more", 8),
        ([Round((Call("read", n % 17),), f"idea {n}") for n in range(60)], 38, 41, "8 rounds or more", 24),
        ([Round((Call("read", n % 17),), "again") for n in range(60)], 24, 25, "8 rounds or more", 8),
        ([Round((), "hello")] * 9, 4, 5, "the same result 5 times", 5),
    ],
)
def test_each_detector_warns_one_short_of_its_threshold_and_stops_at_it(calls, warned, stopped, reason, repeats):
    at, end = first_of(EndTurn, calls)
    assert (first_of(Warn, calls)[0], at, end.repeats) == (warned, stopped, repeats)
    assert reason in end.reason


def test_one_round_alone_is_never_warned():
    assert [type(each) for each in verdicts(cycle(1, 2), identical_repetition=2)] == [type(None), EndTurn]


def test_a_detector_that_is_off_says_nothing_and_one_round_repeated_is_no_cycle():
    assert not any(verdicts(cycle(1, 40), identical_repetition=None, no_progress=None))


@pytest.mark.parametrize(("length", "found"), [(12, "oscillation"), (13, "continue")])
def test_a_cycle_is_seen_up_to_twelve_rounds(length, found):
    assert worst(cycle(length, 6), no_progress=None) == found


@pytest.mark.parametrize(("length", "found"), [(512, "no_progress"), (513, "continue")])
def test_memory_is_bounded(length, found):
    assert worst(cycle(length, 2)) == found


def test_one_success_ends_every_streak():
    monitor = ProgressMonitor(ProgressSettings())
    assert set(monitor.streaks.values()) == {0}
    for call in [Call("get", 1, "no route", True)] * 3 + [Call("get", 2, "found")]:
        monitor.observe(Round((call,)), 0)
    assert monitor.streaks == {
        "identical_repetition": 1,
        "oscillation": 1,
        "same_error": 0,
        "error_storm": 0,
        "no_progress": 0,
    }


def test_the_third_same_failure_is_warned_once():
    calls = [call for n in range(5) for call in (Call("test", "", "1 failed", True), Call("read", n))]
    assert [n for n, verdict in enumerate(verdicts(calls), 1) if verdict] == [5]


def test_a_new_answer_gives_a_poll_its_whole_budget_again():
    monitor = ProgressMonitor(ProgressSettings(polling_tools=("wait",)))
    polls = [
        ("queued", 100),
        ("queued", 700),
        ("queued", 1000),
        ("running", 1100),
        ("running", 1700),
        ("running", 1701),
    ]
    found = {now: monitor.observe(Round((Call("wait", "job", answer),)), now) for answer, now in polls}
    assert [now for now, verdict in found.items() if verdict] == [1000, 1701]
    assert found[1000].reason.endswith(spoken(900))


def test_other_work_starts_the_budget_of_an_old_poll_afresh():
    monitor, poll = ProgressMonitor(ProgressSettings(polling_tools=("wait",))), Round((Call("wait"),))
    rounds = [(poll, 0), (Round((Call("edit"),)), 10), (poll, 5000), (poll, 5600), (poll, 5601)]
    assert [now for round, now in rounds if monitor.observe(round, now)] == [5601]


def token(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


def logged(call):
    """As a log or a stream gives it, and again as the store does."""
    return Call(call.tool, of_arguments(of_arguments(call.args)), of_result(of_result(call.result)), call.error)


PAGE = "<html><title>Just a moment</title> Ray {}</html>"
RUNNING = "Chunk ID: {}\nWall time: 5.0 seconds\nProcess running with session ID 7\nOutput:\n"
NEAR = {
    "a request id": (lambda n: Call("get", "x", {"ok": False, "requestId": token(n)[:20]}), 4, 5),
    "an id with a prefix": (lambda n: Call("get", "x", f"busy (req_{token(n)[:20]})"), 4, 5),
    "an id with no label": (lambda n: Call("get", "x", f"pending, ref {uuid.UUID(token(n)[:32])}"), 10, 20),
    "a throwaway word": (lambda n: Call("bash", {"cmd": f"make test # try-{n}"}, "1 of 9 is red"), 75, 150),
    "an error page": (lambda n: Call("fetch", f"/page/{n}", PAGE.format(token(n)[:16])), 9, 18),
    "an error as text": (lambda n: Call("search", f"word {n}", "Error: the index is offline"), 9, 18),
    "an error that keeps coming": (lambda n: Call("fix", n, "bad patch", True) if n % 3 else Call("read", n, n), 6, 9),
    "keys for a process": (lambda n: Call("write_stdin", {"chars": "y", "session_id": 7}, RUNNING.format(n)), 4, 5),
    "a process that is gone": (lambda n: Call("write_stdin", {"chars": ""}, "write_stdin failed: unknown id"), 4, 5),
}
HONEST = {
    "forty edits": [Call("edit", {"path": f"f{n}.py", "new": "x"}, "ok") for n in range(40)],
    **{
        f"a batch that answers {answer!r}": [Call("tag", {"id": n}, answer) for n in range(400)]
        for answer in ("ok", "", None, "Queued for delivery", {"error": None, "status": "ok"}, '{"errors":false}')
    },
    "a batch with no errors": [Call("tag", f"order {token(n)[:12]}", {"errors": []}) for n in range(400)],
    "a batch of commands": [Call("bash", {"command": f"rm old/{n}.log  # tidy"}) for n in range(400)],
    "a search with other hits": [Call("search", "news", [f"hit {n}", f"hit {n + 1}"]) for n in range(400)],
    "many different edits": [Call("edit", {"old": f"a{n} b", "new": f"c{n} d{n}"}, "ok") for n in range(400)],
    "searches with no match": [Call("grep", f"word {n}", "Error: no matches found") for n in range(20)],
    "a new thing for each call": [Call("create", f"user {n}", f"id {token(n)[:12]}") for n in range(40)],
    "a wait for a quiet process": [
        Call("write_stdin", '{"chars": "", "session_id": 7}', RUNNING.format(n)) for n in range(99)
    ],
}


def actions(calls):
    monitor = ProgressMonitor(ProgressSettings())
    return [type(monitor.observe(Round((call,)), 5 * n)) for n, call in enumerate(calls)]


@pytest.mark.parametrize("form", [lambda call: call, logged], ids=["as text", "as fingerprints"])
class TestNearRepeats:
    @pytest.mark.parametrize("name", NEAR)
    def test_a_loop_is_warned_of_and_then_stopped(self, name, form):
        make, warned, stopped = NEAR[name]
        found = actions(form(make(n)) for n in range(200))
        assert (found.index(Warn) + 1, found.index(EndTurn) + 1) == (warned, stopped)

    @pytest.mark.parametrize("name", HONEST)
    def test_honest_work_is_left_alone(self, name, form):
        assert set(actions(map(form, HONEST[name]))) == {type(None)}

    @pytest.mark.parametrize(
        "joined", [list, "\n".join, lambda hits: [{"rank": n, "url": h} for n, h in enumerate(hits)]]
    )
    def test_the_same_hits_in_another_order_are_warned_of_and_never_stopped(self, form, joined):
        hits = [f"https://a.invalid/{n}" for n in range(8)]
        found = actions(form(Call("search", "q", joined(Random(n).sample(hits, 8)))) for n in range(200))
        assert (found.index(Warn) + 1, found.count(Warn), EndTurn in found) == (10, 20, False)


def test_edits_between_which_one_test_keeps_failing_are_not_stopped():
    calls = [call for n in range(30) for call in (Call("edit", f"a{n} b{n}", "ok"), Call("test", "", "1 failed", True))]
    assert worst(calls) == "warn"


def test_a_near_repeat_is_off_with_its_threshold():
    assert worst(map(NEAR["an error page"][0], range(40)), same_error=None) == "continue"
