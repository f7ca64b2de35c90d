"""A simulated model service, as a test describes it."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from calibrate.errors import InputError
from calibrate.evidence.timers.named_logs import with_named_logs
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.settings import Settings
from calibrate.model.timers.timer import TimerTable
from calibrate.sim.parts.timers.work import Draws
from pytest_calibrate.fleet.job import Job
from pytest_calibrate.fleet.service import TIMER, Service
from pytest_calibrate.fleet.transport import Transport
from pytest_calibrate.fleet.workload import Replies, distribution_of, fault_of, reply_of
from pytest_calibrate.model.exchange import Reply, ToolUse


class Backend:
    """The keys are those of a timer's workload. `requests` counts what its `transport` has got, in all runs."""

    def __init__(
        self,
        *,
        takes: object = "1s",
        silence: object = None,
        hangs: float = 0.0,
        errors: float = 0.0,
        redraw: bool = False,
        match: str | Sequence[str] = (),
        workers: int | None = None,
        faults: Sequence[Mapping[str, Any]] = (),
        replies: Replies | None = None,
    ) -> None:
        if not all(isinstance(each, int | float) and each >= 0 for each in (hangs, errors)) or hangs + errors > 1:
            raise InputError(f"hangs and errors are shares that add up to at most 1, and not {hangs!r} and {errors!r}")
        if isinstance(faults, Mapping | str) or isinstance(replies, Mapping):
            raise InputError("faults and a script of replies are lists, also where they have only one entry")
        if workers is not None and workers < 1:
            raise InputError(f"workers is 1 or more, or None for no limit, and not {workers}")
        self.timer = TimerTable(
            takes=distribution_of("takes", takes),
            silence=None if silence is None else distribution_of("silence", silence),
            hangs=hangs,
            errors=errors,
            redraw=redraw,
            match=(match,) if isinstance(match, str) else tuple(match),
            workers=workers,
        )
        self.faults = [fault_of(table) for table in faults]
        script = [replies] if isinstance(replies, str | Reply | ToolUse) else replies or ()
        self.replies = script if callable(script) else [reply_of(said) for said in script]
        self.requests = 0
        self.transport: Any = Transport(self._service_for)
        try:
            self._tree = LoadedTree.declared(with_named_logs(Settings(timers={TIMER: self.timer})).timers)
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None

    def _service_for(self, job: Job) -> Service:
        self.requests += 1
        services = job.run.services
        if self not in services:
            name = f"{job.run.seed}/{len(services)}"
            services[self] = Service(self, Draws(self._tree, Random(f"{name}/work")), Random(f"{name}/faults"))
        service: Service = services[self]
        return service
