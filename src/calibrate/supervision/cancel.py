"""Cancellation that reaches every nested call."""

from collections.abc import Callable


class Cancelled(BaseException):
    """The work was stopped or preempted. Not an `Exception`, so that no retry or fallback takes it for a failure."""

    @property
    def reason(self) -> str:
        return str(self)


class CancelScope:
    """Cancelling a scope cancels all scopes under it, those opened afterwards too."""

    def __init__(self, parent: "CancelScope | None" = None, on_cancel: Callable[[], object] | None = None) -> None:
        self.reason: str | None = None
        self._parent = parent
        self._on_cancel = on_cancel
        self._children: dict[CancelScope, None] = {}
        if parent is not None:
            parent._children[self] = None
            self.reason = parent.reason

    def cancel(self, reason: str) -> None:
        if self.reason is not None:
            return
        self.reason = reason
        for child in list(self._children):
            child.cancel(reason)
        if self._on_cancel:
            self._on_cancel()

    def check(self) -> None:
        """Raise `Cancelled` if it is. Call this before anything that costs money."""
        if self.reason is not None:
            raise Cancelled(self.reason)

    def close(self) -> None:
        if self._parent is not None:
            self._parent._children.pop(self, None)
