"""Finding the password for the bus."""

from collections.abc import Mapping, Sequence


class MissingPassword(LookupError):
    """None of the variables holds a password. The message names them."""


def password_variable(names: Sequence[str], environment: Mapping[str, str]) -> str:
    """The first of the names that is set and not empty. Only the name is returned, so the result is safe to print."""
    for name in names:
        if environment.get(name):
            return name
    raise MissingPassword(f"no password: tried {', '.join(names)}, and none is set")
