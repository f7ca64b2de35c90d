"""What an agent's own record says. Its tool calls come as the events of a `SessionGuard`."""

from calibrate.supervision.events import Record


class Prompted(Record):
    """The agent took this text, `ago_s` before it was read, and began a turn."""

    text: str
    ago_s: float = 0.0


class ModelSpoke(Record):
    """The model gave output: text, thought or a call."""


class ModelFailed(Record):
    """An API error or a usage limit ended the turn, `midway` if the model had given output in it.

    `reason` is in our words, since a service's own message can quote a key.
    """

    reason: str
    midway: bool = False


class TurnOver(Record):
    interrupted: bool = False


class Transcript(Record):
    """One reading of the record of an agent that keeps one, whether or not it was `found`.

    `news` is what it has gained since the last reading. `past` is what it held of finished turns when it was first
    read. `busy` is the program's own word, if it gives one. `process` changes when the agent is started again.
    """

    found: bool = True
    news: tuple[Record, ...] = ()
    past: tuple[Record, ...] = ()
    busy: bool | None = None
    process: int = 0
    is_new_process: bool = False
