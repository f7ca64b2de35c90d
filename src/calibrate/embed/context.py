"""A turn's context, within a budget of time and size."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from calibrate.embed.builders import Builder, Outcome, run_in_threads, run_on_the_loop
from calibrate.embed.retry import Retry
from calibrate.supervision.context_budget import cut_to

_TIMEOUT_S = 1.2
_MAX_CHARS = 4000


@dataclass(frozen=True)
class GatheredContext:
    """Each field is by builder, in the order given.

    `left_out` has the reason: `timeout`, `stuck`, or `error: ` and the error's class. `cut` has a block's length before
    it was cut. `errors` has the exceptions, and stays out of the repr, as their messages may hold secrets.
    """

    blocks: Mapping[str, str]
    left_out: Mapping[str, str]
    cut: Mapping[str, int]
    errors: Mapping[str, BaseException] = field(repr=False, compare=False)

    @property
    def text(self) -> str:
        """The blocks, with an empty line between them."""
        return "\n\n".join(self.blocks.values())


async def gather_context(
    builders: Mapping[str, Builder], *, timeout: float = _TIMEOUT_S, max_chars: int | Mapping[str, int] = _MAX_CHARS
) -> GatheredContext:
    """Run the builders side by side, leave out any that fails or takes over `timeout` seconds, and cut each block.

    A builder takes no arguments, is plain or async, and returns text. None or blank text gives no block, and is no
    failure. `max_chars` is one size for all blocks, or sizes by name, with the default for the rest.
    """
    _check_builders(builders)
    sizes = _sizes(builders, max_chars)
    return _assemble(await run_on_the_loop(dict(builders), _limit(timeout)), sizes)


def gather_context_sync(
    builders: Mapping[str, Builder], *, timeout: float = _TIMEOUT_S, max_chars: int | Mapping[str, int] = _MAX_CHARS
) -> GatheredContext:
    """As `gather_context`, for code with no event loop. Each async builder gets a loop of its own."""
    _check_builders(builders)
    sizes = _sizes(builders, max_chars)
    return _assemble(run_in_threads(dict(builders), _limit(timeout)), sizes)


def _assemble(outcomes: Mapping[str, Outcome], sizes: Mapping[str, int]) -> GatheredContext:
    texts = {name: outcome.text for name, outcome in outcomes.items() if outcome.text.strip()}
    blocks = {name: cut_to(text, sizes[name]) for name, text in texts.items()}
    return GatheredContext(
        blocks=blocks,
        left_out={name: outcome.reason for name, outcome in outcomes.items() if outcome.reason},
        cut={name: len(text) for name, text in texts.items() if text != blocks[name]},
        errors={name: outcome.error for name, outcome in outcomes.items() if outcome.error is not None},
    )


def _check_builders(builders: object) -> None:
    if not isinstance(builders, Mapping):
        raise TypeError(f"builders is a mapping such as {{'memory': recall}}, and not {type(builders).__name__}")
    for name, builder in builders.items():
        if not isinstance(name, str):
            raise TypeError(f"the name of a builder is a str, and not {name!r}")
        if not callable(builder):
            raise TypeError(
                f"the builder {name!r} is a callable, and not {type(builder).__name__}; "
                "give the function itself, or put `lambda:` before the call"
            )


def _limit(timeout: object) -> Retry:
    if isinstance(timeout, bool) or not isinstance(timeout, int | float):
        raise TypeError(f"timeout is a number of seconds, and not {timeout!r}")
    if not 0 < timeout < inf:
        raise ValueError(f"timeout is finite seconds above 0, and not {timeout!r}")
    return Retry(timeout=timeout)


def _sizes(builders: Mapping[str, Builder], max_chars: int | Mapping[str, int]) -> dict[str, int]:
    if not isinstance(max_chars, Mapping):
        return dict.fromkeys(builders, _size("max_chars", max_chars))
    sizes = dict.fromkeys(builders, _MAX_CHARS)
    for name, size in max_chars.items():
        if name not in builders:
            raise ValueError(f"max_chars names {name!r}, which is not among the builders {list(builders)}")
        sizes[name] = _size(f"max_chars[{name!r}]", size)
    return sizes


def _size(argument: str, size: object) -> int:
    if isinstance(size, bool) or not isinstance(size, int):
        raise TypeError(f"{argument} is a whole number of characters, and not {size!r}")
    if size < 1:
        raise ValueError(f"{argument} is 1 or more, and not {size!r}")
    return size
