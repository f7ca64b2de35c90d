"""The thorough way to watch an agent: as the daemon does, a `Pane` reads its screen and types each nudge into it."""

from dataclasses import replace
from functools import lru_cache

from calibrate.history.metrics.fleet import FleetMeter
from calibrate.model.settings import SessionSettings, Settings, WatchSettings
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import SimDriver, recorder
from calibrate.sim.parts.fleet.agent import Agent
from calibrate.sim.parts.fleet.terminal import HEIGHT, WIDTH, Terminal
from calibrate.sim.parts.fleet.transcript import AgentRecord
from calibrate.sim.parts.fleet.watcher import Watcher
from calibrate.supervision.events import Paused, Record
from calibrate.supervision.inbox import TaskArrived
from calibrate.supervision.nudges import HumanActive, Nudge
from calibrate.supervision.pane import Look, Looked, NotTyped, Pane
from calibrate.supervision.screen import Capture, Screen, read_screen
from calibrate.supervision.submission import ClearPrompt, Paste, PressEnter

LOOK_AFTER_S = 0.2  # From a change of the screen until the daemon sees it.
_WATCH = WatchSettings()  # A user's own patterns are for another screen than the one that is drawn here.
_SILENCE_IS_FINE = Settings(session=SessionSettings(idle_warning=None))  # These agents record no tool calls.
_REFUSED = NotTyped("the pane changed before the keys were sent")


@lru_cache(maxsize=4096)
def _read(capture: Capture) -> Screen:
    """An idle agent shows the same few screens over and over."""
    return read_screen(capture, _WATCH)


class ScreenWatcher(Watcher):
    def __init__(self, context: Context, agent: Agent, meter: FleetMeter, keeps_a_record: bool) -> None:
        super().__init__(context, agent, meter)
        self._record = AgentRecord(context, agent.name, self._look_soon) if keeps_a_record else None
        write = self._record.write if self._record else lambda event: None
        self._terminal = Terminal(context, agent, self._look_soon, self._touched, write)
        self._will_look = False
        self._look()

    def human_acts(self, event: HumanActive) -> None:
        """Whether it was a glance is for the `Pane` to work out."""
        self._touched()

    def human_submits(self, replies: bool) -> None:
        self._terminal.human_submits(replies)

    def pane_changed(self) -> None:
        self._terminal.follow_agent()
        self._look_soon()

    def boot(self) -> None:
        self._restart()
        if self._record:
            self._record.reopen()
        for task in self.stored:
            self._announce(task)
        self._look()

    def thaw(self, paused: Paused | None) -> None:
        self._driver.backlog.append(self._looked())
        self._driver.thaw(paused)
        self._measure_gate()

    def _start(self) -> None:
        context, engine = self._context, self._engine
        record = recorder(engine, self._agent.name) if engine.tracing else None
        settings = replace(_SILENCE_IS_FINE, gate=context.settings.gate, watchdog=context.settings.watchdog)
        pane = Pane(settings, context.daemon.now, record)
        self._fit_gate(pane.watchdog)
        self._driver = SimDriver(engine, pane, self._act, None, context.daemon.offset)

    def _announce(self, task: str) -> None:
        self._driver.send(TaskArrived(task, "do it", f"tasks/{task}.txt"))
        self._look_soon()

    def _touched(self) -> None:
        self._human_at = self._engine.now
        self._look_soon()

    def _look_soon(self) -> None:
        if not self._will_look:
            self._will_look = True
            self._engine.later(LOOK_AFTER_S, self._look)

    def _look(self, _: object = None) -> None:
        self._will_look = False
        if not self._driver.frozen:
            self._driver.send(self._looked())
            self._measure_gate()

    def _looked(self) -> Looked:
        ago_s = 0.0 if self._human_at is None else self._engine.now - self._human_at
        screen = _read(self._terminal.capture())
        transcript = self._record.read() if self._record and screen.state != "gone" else None
        return Looked(screen, WIDTH * HEIGHT, self._human_at, ago_s, transcript)

    def _act(self, decision: Record) -> None:
        match decision:
            case Look():
                self._driver.send(self._looked())
            case Nudge():
                self._meter.nudges += 1
            case Paste():
                self._report_keys(decision, self._terminal.paste(decision.text))
            case ClearPrompt():
                self._report_keys(decision, self._terminal.clear())
            case PressEnter():
                self._report_keys(decision, self._terminal.press_enter())
            case _:
                self._act_on_any(decision)

    def _report_keys(self, keys: Record, taken: bool) -> None:
        self._engine.trace(self._agent.name, keys)
        if not taken:
            self._driver.send(_REFUSED)
