"""The supervisor's process: it can be paused or restarted, and its wall clock can step."""

from typing import Protocol

from calibrate.history.facts import SupervisorState
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.kernel.faults import Faults
from calibrate.sim.schema import Fault
from calibrate.supervision.clock import Clock, pause
from calibrate.supervision.events import Paused


class Resident(Protocol):
    """Something that runs in the supervisor's process. Only what it keeps in its own store survives a `boot`."""

    def boot(self) -> None: ...

    def freeze(self) -> None: ...

    def thaw(self, paused: Paused | None) -> None: ...


class Daemon:
    def __init__(self, engine: Engine, faults: Faults) -> None:
        self.running = True
        self.is_dead = False  # It is neither while it is paused.
        self.offset = 0.0
        self.wall_offset = 0.0
        self._engine, self._faults = engine, faults
        self._residents: list[Resident] = []
        self._stopped_at = 0.0
        faults.watch(["supervisor_restart", "supervisor_pause"], self._changed)
        faults.watch(["clock_step"], self._stepped)

    @property
    def now(self) -> float:
        return self._engine.now + self.offset

    def add(self, resident: Resident) -> None:
        self._residents.append(resident)

    def _stepped(self, fault: Fault, began: bool) -> None:
        if began:
            self._faults.fired(fault.kind)
            self.wall_offset -= fault.back

    def _changed(self, fault: Fault, began: bool) -> None:
        if began:
            self._faults.fired(fault.kind)
            self.is_dead |= fault.kind == "supervisor_restart"
            self._engine.note("supervisor", SupervisorState("down" if self.is_dead else "paused"))
            if self.running:
                self.running, self._stopped_at = False, self._engine.now
                for resident in self._residents:
                    resident.freeze()
        elif not (self._faults.find("supervisor_restart") or self._faults.find("supervisor_pause")):
            self._resume()

    def _resume(self) -> None:
        now, killed = self._engine.now, self.is_dead
        self.running, self.is_dead = True, False
        self._engine.note("supervisor", SupervisorState("running"))
        if killed:
            self.offset = Clock(now + self.wall_offset, now, not_before=self._stopped_at + self.offset).offset
        for resident in self._residents:
            if killed:
                resident.boot()
            else:
                resident.thaw(pause(now, self._stopped_at))
