from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from calibrate.supervision.conversations import (
    ACTIVE_STATES,
    AbortTurn,
    Awaited,
    CancelRun,
    ClientLeft,
    Conversations,
    Discard,
    RunChanged,
    Stop,
    TurnOver,
    TurnWanted,
)
from calibrate.supervision.events import TICK, Ignored
from calibrate.supervision.lease import BACKGROUND, OPERATOR, Granted, Lease, Preempted, Queued
from tests.support import of

CONVERSATIONS = st.sampled_from("xyz")
PRIORITIES = st.sampled_from([BACKGROUND, OPERATOR])


class LeaseMachine(RuleBasedStateMachine):
    """The model knows only what the lease has told each asker."""

    def __init__(self):
        super().__init__()
        self.lease, self.priorities, self.holders, self.waiting = Lease("agent"), {}, set(), []

    def follow(self, decisions):
        for decision in decisions:
            if isinstance(decision, Preempted):
                assert self.priorities[decision.holder] == BACKGROUND
                self.holders.remove(decision.holder)
            elif isinstance(decision, Granted):
                assert decision.holder == max(self.waiting, key=self.priorities.get)
                self.waiting.remove(decision.holder)
                self.holders.add(decision.holder)

    @rule(priority=PRIORITIES)
    def acquire(self, priority):
        self.priorities[name := str(len(self.priorities))] = priority
        self.waiting.append(name)
        self.follow(self.lease.acquire(name, priority))

    @precondition(lambda self: self.priorities)
    @rule(data=st.data())
    def release_perhaps_late_or_twice(self, data):
        name = data.draw(st.sampled_from(list(self.priorities)))
        self.holders.discard(name)
        self.waiting = [each for each in self.waiting if each != name]
        self.follow(self.lease.release(name))

    @invariant()
    def there_is_one_holder_whenever_anyone_wants_it_and_nobody_waits_on_a_lesser(self):
        assert len(self.holders) == bool(self.holders or self.waiting)
        assert all(self.priorities[w] <= self.priorities[h] for w in self.waiting for h in self.holders)


class StopMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root, self.count = Conversations(), 0
        self.alive, self.running, self.turns, self.stopped = {}, set(), {}, set()

    def tell(self, event):
        """The names of what the event ended, other than by preemption."""
        decisions = self.root.handle(event, 0)
        ended = {d.turn for d in of(AbortTurn | Discard, decisions)} | {d.run for d in of(CancelRun, decisions)}
        assert all(self.alive[granted.holder] not in self.stopped for granted in of(Granted, decisions))
        self.running |= {granted.holder for granted in of(Granted, decisions)}
        for name in ended | {lost.holder for lost in of(Preempted, decisions)}:
            del self.alive[name]
            self.running.discard(name)
        return ended

    def name(self):
        self.count += 1
        return str(self.count)

    @rule(agent=st.sampled_from("ab"), conversation=st.none() | CONVERSATIONS, priority=PRIORITIES, human=st.booleans())
    def message(self, agent, conversation, priority, human):
        self.alive[name := self.name()] = conversation
        self.turns[name] = agent
        self.stopped -= {conversation} if human else set()
        ended = self.tell(TurnWanted(name, agent, conversation, priority, human))
        assert ended == ({name} if conversation in self.stopped else set())

    @precondition(lambda self: self.turns)
    @rule(data=st.data())
    def turn_over_perhaps_late(self, data):
        self.alive.pop(name := data.draw(st.sampled_from(list(self.turns))), None)
        self.running.discard(name)
        assert self.tell(TurnOver(name)) == set()

    @rule(
        conversation=CONVERSATIONS,
        state=st.sampled_from([*sorted(ACTIVE_STATES), "COMPLETED"]),
        scheduled=st.booleans(),
    )
    def workflow(self, conversation, state, scheduled):
        self.alive[name := self.name()] = conversation if state != "COMPLETED" and not scheduled else None
        doomed = self.alive[name] in self.stopped
        assert self.tell(RunChanged(name, state, conversation, scheduled)) == ({name} if doomed else set())

    @rule(conversation=CONVERSATIONS)
    def stop(self, conversation):
        inside = {name for name, owner in self.alive.items() if owner == conversation}
        self.stopped.add(conversation)
        assert self.tell(Stop(conversation)) == inside

    @rule(conversation=CONVERSATIONS)
    def close_the_tab(self, conversation):
        assert self.tell(ClientLeft(conversation)) == set()

    @invariant()
    def one_turn_runs_on_each_agent_and_something_runs_while_anything_waits(self):
        assert len({self.turns[name] for name in self.running}) == len(self.running)
        assert bool(self.running) == bool(self.alive.keys() & self.turns.keys())


TestLeaseMachine = LeaseMachine.TestCase
TestStopMachine = StopMachine.TestCase


def granted(decisions):
    return [each.holder for each in of(Granted, decisions)]


def test_the_turns_of_a_conversation_run_one_by_one_even_on_other_agents():
    root = Conversations()
    assert granted(root.handle(TurnWanted("1", "a", "x"), 0)) == ["1"]
    assert root.handle(TurnWanted("2", "b", "x"), 0) == [Queued("2", "its conversation is busy with 1")]
    root.handle(TurnWanted("3", "c", "x"), 0)
    assert root.handle(TurnOver("3"), 0) == []
    assert granted(root.handle(TurnOver("1"), 0)) == ["2"]
    assert root.handle(TurnOver("2"), 0) + root.handle(TICK, 0) == []


def test_a_stop_aborts_only_the_turn_that_runs():
    root = Conversations()
    for turn in [("1", "a", "x"), ("2", "a", "x"), ("3", "a", "y"), ("0", "a", "z")]:
        root.handle(TurnWanted(*turn), 0)
    assert [type(decision) for decision in root.handle(Stop("y"), 0) + root.handle(Stop("z"), 0)] == [Discard] * 2
    assert [type(decision) for decision in root.handle(Stop("x"), 0)] == [AbortTurn, Discard]


def test_by_default_a_turn_is_the_human_s_and_takes_the_agent_from_background_work():
    root = Conversations()
    root.handle(Stop("x"), 0)
    root.handle(TurnWanted("chore", "a", None, BACKGROUND), 0)
    assert [type(decision) for decision in root.handle(TurnWanted("1", "a", "x"), 0)] == [Preempted, Granted]
    assert [type(decision) for decision in root.handle(TurnOver("chore"), 0)] == [Ignored]


def test_a_run_that_has_ended_is_not_cancelled():
    root = Conversations()
    for run, state in [("1", "running"), ("2", "running"), ("1", "completed")]:
        root.handle(RunChanged(run, state, "x"), 0)
    assert [cancel.run for cancel in root.handle(Stop("x"), 0)] == ["2"]


def cycle_among(*waits):
    """The turns of each deadlock. `outer` runs on the agent `a`, and `other` on `b`."""
    root = Conversations()
    root.handle(TurnWanted("outer", "a", "x"), 0), root.handle(TurnWanted("other", "b", "y"), 0)
    found = []
    for outer, inner in waits:
        root.handle(inner, 0)
        found += root.handle(Awaited(turn=inner.turn, outer=outer), 0)
    return [[turn.turn for turn in deadlock.cycle] for deadlock in found]


def test_two_turns_that_each_await_the_agent_of_the_other_are_a_deadlock():
    first, second = ("outer", TurnWanted("1", "b", None)), ("other", TurnWanted("2", "a", None))
    assert cycle_among(first) == []
    assert cycle_among(first, second) == [["2", "outer", "1", "other"]]


def test_a_turn_on_a_free_agent_still_waits_for_its_conversation():
    assert cycle_among(("outer", TurnWanted("1", "c", "y"))) == []
    assert cycle_among(("outer", TurnWanted("1", "c", "x"))) == [["1", "outer"]]
