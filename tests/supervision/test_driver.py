import pytest

from calibrate.supervision.driver import Driver
from calibrate.supervision.events import TICK, Ignored, Restored


class Echo:
    """Decides twice on each event, and saves whatever the test puts in `state`."""

    wake_at = 10

    def __init__(self):
        self.heard, self.state = [], {}

    def handle(self, event, now):
        self.heard.append((event, now))
        return [Ignored(f"{len(self.heard)}a"), Ignored(f"{len(self.heard)}b")]

    def saved(self):
        return dict(self.state)


def saving_driver():
    writes = []
    return Driver(Echo(), lambda decision: None, save=lambda key, value: writes.append((key, value))), writes


def test_an_event_from_inside_an_act_waits_for_the_decisions_before_it():
    done = []

    def act(decision):
        done.append(decision.reason)
        if decision.reason == "1a":
            driver.tell(TICK, 0)

    driver = Driver(Echo(), act)
    driver.tell(TICK, 0)
    assert done == ["1a", "1b", "2a", "2b"]


def test_an_event_is_recorded_and_saved_before_anything_is_done():
    steps, echo = [], Echo()
    echo.state["key"] = 1
    driver = Driver(
        echo,
        act=lambda decision: steps.append("act"),
        record=lambda event, decisions, now: steps.append((event, len(decisions), now)),
        save=lambda key, value: steps.append("save"),
    )
    driver.tell(TICK, 5)
    assert steps == [(TICK, 2, 5), "save", "act", "act"]


def test_it_still_works_after_an_act_has_failed():
    driver = Driver(echo := Echo(), lambda decision: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            driver.tell(TICK, 0)
    assert len(echo.heard) == 2


def test_a_tick_comes_only_when_it_is_due():
    driver = Driver(echo := Echo(), lambda decision: None)
    for now in (9, 10, 11):
        driver.tick_if_due(now)
    assert echo.heard == [(TICK, 10), (TICK, 11)]


def test_only_changes_are_saved_and_a_key_that_went_is_dropped():
    driver, writes = saving_driver()
    for state in ({"a": [1], "b": [5]}, {"a": [1], "b": [2]}, {"b": [2]}):
        driver.component.state = state
        driver.tell(TICK, 0)
    assert writes == [("a", [1]), ("b", [5]), ("b", [2]), ("a", None)]


def test_what_was_restored_is_not_written_back_and_what_the_component_refused_is_dropped():
    driver, writes = saving_driver()
    driver.component.state = {"kept": 1}
    driver.restore({"kept": 1, "stale": 2}, 7)
    assert driver.component.heard == [(Restored({"kept": 1, "stale": 2}), 7)]
    assert writes == [("stale", None)]
