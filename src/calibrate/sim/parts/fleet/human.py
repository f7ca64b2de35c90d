"""The human at one agent's terminal, who glances, holds conversations, and looks in more when nothing moves."""

from calibrate.history.metrics.fleet import FleetMeter
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.engine import Steps
from calibrate.sim.parts.fleet.agent import Agent
from calibrate.sim.parts.fleet.watcher import Watcher
from calibrate.sim.schema import ConversationHabit, Fault, World
from calibrate.supervision.nudges import HumanActive

_GLANCE, _TYPING = HumanActive(glance=True), HumanActive(glance=False)


class Human:
    """The first check-in is at time 0. The gap to the next one runs from the end of a conversation."""

    def __init__(self, context: Context, world: World, meter: FleetMeter, agent: Agent, watcher: Watcher) -> None:
        self._watcher = watcher
        self._engine, self._faults, self._meter, self._agent = context.engine, context.faults, meter, agent
        self._habit, self._anxiety, self._conversation_gap = world.conversations, world.anxiety, world.conversation_gap
        self._event = _GLANCE if world.checkin_kind == "glance" else _TYPING
        self._gap = world.checkins.sampler(context.engine.stream(f"{agent.name}/checkins"))
        if self._habit:
            self._talk = context.engine.stream(f"{agent.name}/conversations")
            self._pause = self._habit.pause.sampler(self._talk)
        context.faults.watch(["human_hovering"], self._hovering)
        self._engine.later(0, self._check_in)

    def _check_in(self, _: object) -> None:
        if not (self._faults.active and self._faults.hit("human_absent", self._agent.name)):
            self._meter.checkins += 1
            self._watcher.human_acts(self._event)
            if self._habit and self._talk.random() < self._habit.share:
                self._engine.process(self._converse(self._habit))
                return
        self._leave()

    def _leave(self) -> None:
        gap = self._gap()
        if self._anxiety and self._agent.waiting and not self._agent.working:
            oldest = next(iter(self._agent.waiting.values()))
            if self._engine.now - oldest.created_at > self._anxiety.after:
                gap *= self._anxiety.factor
        if self._conversation_gap:
            self._be_in_conversation(gap <= self._conversation_gap)
        self._engine.later(gap, self._check_in)

    def _be_in_conversation(self, talking: bool) -> None:
        if talking and not self._agent.in_conversation:
            self._meter.conversations += 1
            self._agent.interrupted = False
        self._agent.in_conversation = talking

    def _converse(self, habit: ConversationHabit) -> Steps:
        self._be_in_conversation(True)
        for message in range(habit.messages):
            if message:
                yield self._engine.later(self._pause())
            self._agent.typing = True
            self._watcher.pane_changed()
            self._watcher.human_acts(_TYPING)
            yield self._engine.later(habit.typing)
            self._watcher.human_acts(_TYPING)
            self._agent.typing = False
            self._watcher.human_submits(habit.replies)
        self._be_in_conversation(False)
        self._leave()

    def _hovering(self, fault: Fault, began: bool) -> None:
        if began and fault.target in ("", self._agent.name):
            self._faults.fired(fault.kind)
            self._engine.process(self._hover(fault))

    def _hover(self, fault: Fault) -> Steps:
        while self._engine.now < fault.ends_at:
            self._meter.checkins += 1
            self._watcher.human_acts(_GLANCE)
            yield self._engine.later(fault.every)
