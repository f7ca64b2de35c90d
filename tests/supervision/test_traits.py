import pytest

from calibrate.supervision.traits import argument_traits, arguments_of, result_of, result_traits


def traits(text):
    return result_of(text, text)


def test_traits_stay_as_they_are_stored():
    """A store holds them in place of the text."""
    assert argument_traits("make test # again") == argument_traits("make  test") == "be16da9a"
    assert result_traits(*["Error: job 1a2b3c4d5e is lost"] * 2) == "9b30aeef!"


@pytest.mark.parametrize(
    ("text", "sends_keys"), [('{"chars": "y"}', True), ('{"chars": ""}', False), ("count the chars", False)]
)
def test_keys_for_a_process(text, sends_keys):
    assert arguments_of(text).sends_keys == sends_keys


def test_a_fingerprint_with_no_traits_is_like_itself_alone():
    fingerprint = "#" + "0a" * 8
    assert arguments_of(fingerprint) == (fingerprint, False)
    assert traits(fingerprint) == (fingerprint, fingerprint, False)


def test_only_short_arguments_are_searched_for_throwaways():
    def cores(length):
        return {arguments_of(f"make # {n} ".ljust(length, ".")).core for n in (1, 2)}

    assert (len(cores(2000)), len(cores(2001))) == (1, 2)


@pytest.mark.parametrize(("start", "longest"), [("job", 600), ("Error: job", 20_000)])
def test_only_a_short_result_or_a_failure_is_compared_without_its_ids(start, longest):
    def shape(id, length):
        return traits(f"{start} {id} ".ljust(length, ".")).shape

    assert shape("1a2b3c4d", longest) == shape("9f8e7d6c", longest) != shape("9f8e7d6c", longest - 1)
    assert shape("1a2b3c4d", longest + 1) != shape("9f8e7d6c", longest + 1)


def test_the_words_of_a_result_have_no_order():
    assert traits('["a.py", "b.py"]').words == traits('["b.py", "a.py"]').words != traits('["a.py", "c.py"]').words
