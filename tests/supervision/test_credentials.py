import pytest

from calibrate.config import NatsSettings
from calibrate.supervision.credentials import MissingPassword, password_variable

NAMES = NatsSettings().password_env


def test_the_password_is_the_first_that_is_set_and_not_empty():
    assert password_variable(NAMES, {"NATS_PASS": "", "NATS_PASSWORD": "x"}) == "NATS_PASSWORD"
    assert password_variable(NAMES, {"NATS_PASS": "y", "NATS_PASSWORD": "x"}) == "NATS_PASS"
    with pytest.raises(MissingPassword, match="NATS_PASS, NATS_PASSWORD"):
        password_variable(NAMES, {})
