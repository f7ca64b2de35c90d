import pytest

from calibrate.supervision.cancel import Cancelled, CancelScope


def test_a_cancel_reaches_every_scope_below_and_none_above():
    top = CancelScope()
    middle = CancelScope(top)
    bottom = CancelScope(middle)
    middle.cancel("stopped")
    assert (top.reason, middle.reason, bottom.reason) == (None, "stopped", "stopped")


def test_a_scope_that_opens_after_the_cancel_is_cancelled():
    parent = CancelScope()
    parent.cancel("stopped")
    assert CancelScope(parent).reason == "stopped"


def test_the_first_reason_stands_and_the_callback_runs_once():
    calls = []
    scope = CancelScope(on_cancel=lambda: calls.append(scope.reason))
    scope.cancel("first")
    scope.cancel("second")
    assert (scope.reason, calls) == ("first", ["first"])


def test_check_raises_what_no_retry_would_catch():
    scope = CancelScope()
    scope.check()
    scope.cancel("stopped")
    with pytest.raises(Cancelled) as raised:
        scope.check()
    assert raised.value.reason == "stopped"
    assert not isinstance(raised.value, Exception)


def test_a_closed_scope_is_out_of_reach():
    parent = CancelScope()
    child = CancelScope(parent)
    child.close()
    parent.close()
    parent.cancel("stopped")
    assert child.reason is None
