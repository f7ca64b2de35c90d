"""The errors that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input or usage. The message gives the file, the place and the cause, and commands exit 2."""


class NotALog(InputError):
    """The file is no log of a known kind. In a folder, it is passed over."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A clause that names the nearest known word, to end an error message with."""
    nearest = get_close_matches(name, sorted(known), n=1, cutoff=0)
    return f"; the nearest known one is {nearest[0]}" if nearest else ""
