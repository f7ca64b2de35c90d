from dataclasses import FrozenInstanceError

import pytest

from calibrate.model.keys import DEFAULTS
from calibrate.supervision.conversations import Conversations
from calibrate.supervision.delivery import Sender
from calibrate.supervision.events import NEVER, Alert, Ignored, after
from calibrate.supervision.health import Health
from calibrate.supervision.outbox import Outbox
from calibrate.supervision.pane import Pane
from calibrate.supervision.session import SessionGuard
from calibrate.supervision.turn import TurnGuard
from calibrate.supervision.watchdog import Watchdog

COMPONENTS = [
    Conversations(),
    Sender(DEFAULTS.nats, "cto", "t", 0),
    Health(DEFAULTS.health, DEFAULTS.loops, 0),
    Outbox(["chat"]),
    Pane(DEFAULTS, 0),
    SessionGuard(DEFAULTS.session, DEFAULTS.progress, 0),
    TurnGuard(DEFAULTS.turn, DEFAULTS.progress, 0),
    Watchdog(DEFAULTS.gate, DEFAULTS.watchdog, 0),
]


@pytest.mark.parametrize("component", COMPONENTS, ids=lambda component: type(component).__name__)
def test_an_event_that_a_component_does_not_take_is_an_error(component):
    with pytest.raises(TypeError, match=f"{type(component).__name__} does not take Ignored"):
        component.handle(Ignored("a decision, not an event"), 0)


def test_a_record_cannot_change():
    with pytest.raises(FrozenInstanceError):
        Ignored("why").reason = "another"


def test_an_alert_names_its_subject_and_holds_no_escape():
    alert = Alert("idle", "quiet\x1b[2J", "critical").about("cto")
    assert (alert.key, alert.level) == ("cto: idle", "critical")
    assert alert.reason.startswith("cto: quiet")
    assert "\x1b" not in alert.reason


def test_a_limit_runs_out_only_if_it_is_on_and_has_started():
    assert [after(3, 10), after(None, 10), after(3, None)] == [13, NEVER, NEVER]
