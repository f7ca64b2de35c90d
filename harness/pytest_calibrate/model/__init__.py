"""The wire protocols of model services, for the backends that stand in for one. Nothing here does any I/O."""

from pytest_calibrate.model.chat import Chat
from pytest_calibrate.model.exchange import Wire
from pytest_calibrate.model.messages import Messages
from pytest_calibrate.model.responses import Responses

_WIRES: dict[str, Wire] = {"/chat/completions": Chat(), "/messages": Messages(), "/responses": Responses()}


def wire_for(path: str) -> Wire | None:
    return next((wire for ending, wire in _WIRES.items() if path.rstrip("/").endswith(ending)), None)
