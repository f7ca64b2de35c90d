"""The agents of one cell of a world, each with its human, on one bus."""

from calibrate.history.meters import FleetMeter
from calibrate.history.metrics import Metrics
from calibrate.sim.kernel.context import Stage
from calibrate.sim.parts.fleet.agent import Agent
from calibrate.sim.parts.fleet.bus import Bus
from calibrate.sim.parts.fleet.delivery import PASSWORD
from calibrate.sim.parts.fleet.human import Human
from calibrate.sim.scenario.schema import Fault, World


class Fleet:
    def __init__(self, stage: Stage, world: World, names: list[str], meter: FleetMeter) -> None:
        self._faults = stage.faults
        self._bus = Bus(stage.engine, PASSWORD)
        self._agents = [Agent(stage, world, self._bus, meter, name) for name in names]
        for agent in self._agents:
            Human(stage, world, meter, agent)
        stage.faults.watch(["nats_down"], self._outage)

    def close(self) -> Metrics:
        for agent in self._agents:
            agent.close()
        return {}  # The meter serves every cell.

    def _outage(self, fault: Fault, began: bool) -> None:
        if began:
            self._faults.fired(fault.kind)
            self._bus.crash()
        elif not self._faults.find("nats_down"):
            self._bus.up = True
            for agent in self._agents:
                agent.courier.pull()
