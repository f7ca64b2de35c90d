"""Where the real deployment may differ from the files that were given, in a way that bears on a setting."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from calibrate.errors import InputError
from calibrate.sources.container import Container, Doubt
from calibrate.sources.origin import Origin
from calibrate.sources.variables import Environment
from calibrate.text import listed


@dataclass(frozen=True)
class Caveat:
    """One that is not `serious` is how the files are meant to work, and is only noted."""

    source: Origin
    message: str
    serious: bool
    variables: frozenset[str] = frozenset()  # Those whose real value may come from somewhere else.
    is_an_error: bool = False  # The value that was judged is not the one that is deployed.


def of_manifests(doubts: Sequence[Doubt], ours: Collection[str]) -> Iterator[Caveat]:
    for doubt in dict.fromkeys(doubts):
        if doubt.variables is None:
            yield Caveat(doubt.source, doubt.message, serious=True)
        elif affected := sorted(name for name in doubt.variables if name in ours):
            yield Caveat(doubt.source, f"{doubt.message} That bears on {listed(affected)}.", True, frozenset(affected))
        else:
            yield Caveat(doubt.source, f"{doubt.message} That bears on no setting.", serious=False)


def of_what_is_unseen(container: Container, ours: Collection[str], may_be_passed_over: bool) -> Iterator[Caveat]:
    """A missing ConfigMap is refused, unless its container seems to be a sidecar of one that is judged."""
    for each in container.unseen:
        what = f"{container.name} takes the {each.kind} {each.name}, which was not given"
        if each.kind == "ConfigMap" and not each.optional:
            if not may_be_passed_over:
                raise InputError(
                    f"{each.source}: the ConfigMap {each.name} is in none of the files given; add its file"
                )
            yield Caveat(each.source, f"{what}, so that container was not judged.", serious=True)
        elif overridden := sorted(name for name in each.overrides if name in ours):
            message = f"{what}. If it exists and sets {listed(overridden)}, that wins over the value that was judged."
            yield Caveat(each.source, message, serious=each.kind != "env file")
        elif not may_be_passed_over or each.kind == "Secret":
            yield Caveat(each.source, f"{what}, so whatever it sets was not judged.", serious=False)


def of_overrides(container: Container, environment: Environment, ours: Collection[str]) -> Iterator[Caveat]:
    """`environment` has the env files laid over the container's own variables. One with a `$` may await `envsubst`."""
    for name, own in container.environment.items():
        if name in ours and environment[name].value != own.value and own.value is not None and not own.unresolved:
            message = f"This {name} was judged, as it comes later among the sources than the one at {own.source}."
            message += f" No env file overrides that in {container.name}."
            yield Caveat(environment[name].source, message, True, frozenset([name]), "$" not in own.value)


def of_defaults(environment: Environment, ours: Collection[str]) -> Iterator[Caveat]:
    for name, variable in environment.items():
        if name in ours and variable.if_unset:
            message = f"{name} was judged with {listed(variable.if_unset)} unset."
            yield Caveat(
                variable.source,
                f"{message} If your shell or --env-file sets it, list an env file with that value.",
                False,
            )
