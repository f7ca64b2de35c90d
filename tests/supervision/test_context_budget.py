import pytest

from calibrate.supervision.context_budget import cut_to

TEXT = "abcdefghijkl"


@pytest.mark.parametrize(
    ("size", "block"), [(13, TEXT), (12, TEXT), (11, "abcde\n[cut]"), (7, "a\n[cut]"), (6, "abcdef"), (1, "a")]
)
def test_a_block_keeps_its_start_and_fits_with_its_marker(size, block):
    assert cut_to(TEXT, size) == block
