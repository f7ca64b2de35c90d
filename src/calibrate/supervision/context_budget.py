"""The bounds on a turn's context: the size of a block, and the threads that a hanging builder may hold."""

CUT_MARKER = "\n[cut]"
MOST_ABANDONED = 32


def cut_to(text: str, max_chars: int) -> str:
    """The marker counts towards the size. It is dropped where it would leave no room for the text."""
    if len(text) <= max_chars:
        return text
    room = max_chars - len(CUT_MARKER)
    if room <= 0:
        return text[:max_chars]
    return text[:room] + CUT_MARKER


def is_stuck(abandoned: int) -> bool:
    """Whether a builder gets no further thread, when so many of its calls still run with nobody waiting for them."""
    return abandoned >= MOST_ABANDONED
