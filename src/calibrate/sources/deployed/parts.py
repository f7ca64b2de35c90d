"""What all platforms have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from calibrate.sources.container import Container
from calibrate.sources.origin import Origin
from calibrate.sources.shell import Words
from calibrate.sources.traced import Traced
from calibrate.sources.variables import Environment, Variable


@dataclass(frozen=True, eq=False)
class Limit:
    """A timer as a file has it. `values` are those that are written, by the keys of a timer.

    `names` lead to it from the repository's top. `label` is what its timeout is called, and `place` where that would
    be added. `line` is the line to add there, with `{}` for the number.
    """

    product: str
    names: tuple[str, ...]
    place: Origin
    label: str
    line: str = ""
    values: Mapping[str, Traced] = field(default_factory=dict)
    unit_s: float = 1.0  # What a bare number counts.
    defaults: Mapping[str, object] = field(default_factory=dict)  # Those that are not its product's.
    ignored: str = ""  # Why its timeout limits nothing.
    also_at: tuple[Origin, ...] = ()  # Other lines that have a part in it.
    chosen_at: tuple[Origin, ...] = ()  # Where the pool or the class of worker is chosen that makes it so.
    way_out: str = ""  # What to do about that, where the user would not expect it.
    refused: str = ""  # Why the product does not take what is written.


@dataclass(eq=False)
class Service:
    """A container, a function or a unit. `deployment` is the file or folder that it is deployed from.

    `hosts` and `ports` are what a proxy calls it. By their paths inside it, `mounts` has the repository's files.
    `limits` are the platform's own, from the inside out. `code` is the folder with its source, where the file says so.
    """

    name: str
    deployment: str
    place: Origin
    environment: Environment = field(default_factory=dict)
    entrypoint: Words | None = None
    command: Words | None = None
    image: str = ""
    dockerfile: str | None = None
    stage: str = ""
    code: str | None = None
    handler: str = ""  # What a function calls, as in `app.handler`.
    container: Container | None = None
    hosts: set[str] = field(default_factory=set)
    ports: set[str] = field(default_factory=set)
    mounts: dict[str, str] = field(default_factory=dict)
    configs: Mapping[str, Variable] = field(default_factory=dict)  # The files that ConfigMaps give it.
    limits: Sequence[Limit] = ()


@dataclass(eq=False)
class Route:
    """A way to some services through a proxy or a queue. `link` is the line that names them.

    `path` is what it takes: as a prefix, or by nginx's `modifier`. Where it takes the place of that prefix,
    `passed_as` is what the service sees. Routes of one `server` compete for a request.
    """

    limits: Sequence[Limit]
    link: Origin
    targets: Sequence[Service] = ()
    path: str = ""
    modifier: str = ""
    passed_as: str | None = None
    is_rewritten: bool = False
    service: str = ""  # The Service of Kubernetes that it names.
    server: object = None
    owner: Service | None = None
    is_certain: bool = True
    is_a_queue: bool = False
    is_open: bool = False  # What it leads to is unknown, so it may lead to any code.


@dataclass
class Deployed:
    """`idle` limits are on no route."""

    services: list[Service] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    idle: list[Limit] = field(default_factory=list)

    def add(self, other: "Deployed") -> None:
        self.services += other.services
        self.routes += other.routes
        self.idle += other.idle


def names_of(file: str, *inner: str) -> tuple[str, ...]:
    return *file.split("/"), *filter(None, inner)
