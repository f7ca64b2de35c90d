import numpy as np

from calibrate.supervision.rounds import as_text, masked


class Plain:
    def __init__(self):
        self.number = 1


class Described(Plain):
    def __repr__(self):
        return "described"


def test_text_stays_as_it_is_and_keys_are_sorted():
    assert (as_text('a "b"'), as_text({"b": 1, "a": 2})) == ('a "b"', '{"a": 2, "b": 1}')


def test_a_value_that_json_cannot_hold_still_has_a_text():
    cycle = []
    cycle.append(cycle)
    assert (as_text({(1, 2): 3}), as_text(cycle)) == ("{(1, 2): 3}", "[[...]]")


def test_contents_that_a_repr_would_hide_are_shown():
    assert as_text(np.arange(2000)) == as_text(list(range(2000)))
    assert (as_text(Plain()), as_text(Described())) == ('{"number": 1}', '"described"')
    assert "object" in as_text(object())


def test_what_changes_by_itself_is_masked_and_progress_is_not():
    assert masked("PID 4242 ended, 30s left") == "~ ended, 30s left"


def test_only_a_bare_exit_code_of_one_says_nothing():
    assert [masked(text) for text in ("Exit code 1", "Exit code 2", "Denied")] == ["", "Exit code 2", "Denied"]
