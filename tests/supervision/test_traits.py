import pytest

from calibrate.supervision.traits import argument_traits, arguments_of, result_of, result_traits

WORDS = ["run", "the", "tests", "of", "one", "module", "again", "now"]


def changed(*places):
    return " ".join("other" if place in places else word for place, word in enumerate(WORDS))


@pytest.mark.parametrize(
    ("first", "second", "is_near"),
    [
        (changed(), changed(), True),
        (changed(), changed(5), True),
        (changed(0), changed(), True),
        (changed(), changed(1, 2), False),
        (changed(), changed(0, 3), False),
        ("cat a", "cat b", True),
        ("a", "b", False),
        ("cat a", "cat", False),
        ("cat", "cat a", False),
        ("x " * 1000, "x " * 1000, True),
        ("x " * 1000 + "y", "x " * 1000 + "y", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_arguments_are_near_if_one_word_of_several_differs(first, second, is_near):
    assert arguments_of(first).is_within_a_word_of(arguments_of(second)) == is_near


def test_traits_stay_as_they_are_stored():
    """A store holds them in place of the text, and they are compared with those of new calls."""
    assert argument_traits(changed()) == "be69-11c3-7c29-906d"
    assert result_traits("Error: job 1a2b3c4d5e is lost") == "9b30aeef!"


@pytest.mark.parametrize(
    ("text", "sends_keys"), [('{"chars": "y"}', True), ('{"chars": ""}', False), ("count the chars", False)]
)
def test_keys_for_a_process(text, sends_keys):
    assert arguments_of(text).sends_keys == sends_keys


def test_a_fingerprint_with_no_traits_is_near_nothing():
    fingerprint = "#" + "0a" * 8
    assert (arguments_of(fingerprint), result_of(fingerprint)) == (((), False), ("", False))


@pytest.mark.parametrize(
    ("text", "looks_failed"),
    [
        ("HTTP 503", True),
        ("Error: no matches found", False),
        ("x " * 145 + "rate limit", True),
        ("x " * 145 + " rate limit", False),
    ],
    ids=["a status", "an empty search", "at the end of the head", "beyond it"],
)
def test_only_the_head_of_a_result_makes_it_an_error(text, looks_failed):
    assert result_of(text).looks_failed == looks_failed


@pytest.mark.parametrize(("start", "longest"), [("job", 600), ("Error: job", 20_000)])
def test_only_a_short_result_or_an_error_page_is_compared_without_its_ids(start, longest):
    def shape(id, length):
        return result_of(f"{start} {id} ".ljust(length, ".")).shape

    assert shape("1a2b3c4d", longest) == shape("9f8e7d6c", longest) != shape("9f8e7d6c", longest - 1)
    assert shape("1a2b3c4d", longest + 1) == shape("12345678", longest) == ""
