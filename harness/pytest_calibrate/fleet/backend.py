"""A simulated model service, as a test describes it."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from calibrate.errors import InputError
from calibrate.evidence.timers.named_logs import with_named_logs
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.settings import Settings
from calibrate.model.timers.timer import TimerTable
from calibrate.text import quoted
from pytest_calibrate.fleet.http import Other
from pytest_calibrate.fleet.job import Run
from pytest_calibrate.fleet.service import TIMER, Service
from pytest_calibrate.fleet.transport import Transport
from pytest_calibrate.fleet.workload import Replies, distribution_of, fault_of, reply_of
from pytest_calibrate.model.exchange import Reply, ToolUse


class Backend:
    """The keys are those of a timer's workload. `requests` counts what it has got, in all runs."""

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
        hosts: str | Sequence[str] = (),
        other: Other | None = None,
    ) -> None:
        if not all(isinstance(each, int | float) and each >= 0 for each in (hangs, errors)) or hangs + errors > 1:
            raise InputError(f"hangs and errors are shares that add up to at most 1, and not {hangs!r} and {errors!r}")
        if isinstance(faults, Mapping | str) or isinstance(replies, Mapping):
            raise InputError("faults and a script of replies are lists, also where they have only one entry")
        if workers is not None and workers < 1:
            raise InputError(f"workers is 1 or more, or None for no limit, and not {workers}")
        if other is not None and not callable(other):
            raise InputError(f"other is a function that gets a request and returns its answer, and not {quoted(other)}")
        self.hosts = [_host_and_port(host) for host in ([hosts] if isinstance(hosts, str) else hosts)]
        self.other = other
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
        self.is_injected = False
        self.replaced_by: Backend | None = None  # In an audit.
        try:
            self.tree = LoadedTree.declared(with_named_logs(Settings(timers={TIMER: self.timer})).timers)
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None

    @property
    def transport(self) -> Any:
        self.is_injected = True
        return Transport(self)

    def service_in(self, run: Run) -> Service:
        if self.replaced_by:
            return self.replaced_by.service_in(run)
        if self not in run.services:
            run.services[self] = Service(self, run)
        service: Service = run.services[self]
        return service


def backend_for(backends: Sequence[Backend], host: str, port: int) -> Backend | None:
    """The newest that names this host, or else the newest that names none."""
    for backend in reversed(backends):
        if (host, None) in backend.hosts or (host, port) in backend.hosts:
            return backend
    return next((each for each in reversed(backends) if not each.hosts), None)


def _host_and_port(given: str) -> tuple[str, int | None]:
    """A whole URL will do."""
    try:
        address = urlsplit(given if "//" in given else f"//{given}")
        if address.hostname and "*" not in address.hostname:
            return address.hostname.rstrip("."), address.port
    except (ValueError, TypeError):
        pass
    raise InputError(f'hosts: {quoted(given)} is not a name such as "api.anthropic.com" or "localhost:11434"')
