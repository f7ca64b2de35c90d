import pytest

from calibrate.supervision.colours import rows_of


def style(codes):
    return f"\x1b[{codes}m"


SOLID = {
    "no codes": ("ab", "ab"),
    "dim, then a reset": (f"{style(2)}a{style(0)}b", " b"),
    "a reset with no code": (f"{style(2)}a{style('')}b", " b"),
    "the end of dim": (f"{style(2)}a{style(22)}b", " b"),
    "grey, then another colour": (f"{style(90)}a{style(31)}b", " b"),
    "grey, then a bright colour": (f"{style(90)}a{style(97)}b", " b"),
    "grey, then a reset": (f"{style(90)}a{style(0)}b", " b"),
    "grey outlasts bold": (f"{style(90)}a{style(1)}b", "  "),
    "dim among other codes": (f"a{style('1;2;4')}b", "a "),
    "a colour by number": (f"{style('38;5;2')}a{style('48;2;2;2;2')}b", "ab"),
    "a cursor on a hint": (f"{style(7)}a{style('27;2')}b", "  "),
    "a cursor, with codes that draw nothing after it": (f"{style(7)}a{style(0)}{style(2)}b", "  "),
    "a cursor on typed text": (f"{style(7)}a{style(0)}b", "ab"),
    "a letter after the cursor ended": (f"{style(7)}{style(27)}a{style(2)}b", "a "),
    "a letter after a reset": (f"{style(7)}{style(0)}a{style(2)}b", "a "),
    "a link": ("\x1b]8;;file:///x\x07a\x1b]8;;\x1b\\b", "ab"),
    "a change of character set": ("\x0ea\x0fb", "ab"),
}


@pytest.mark.parametrize("name", SOLID)
def test_only_a_hint_is_blanked(name):
    text, solid = SOLID[name]
    assert rows_of(text) == (["ab"], [solid])


def test_a_cursor_blanks_its_own_letter_and_no_other():
    assert rows_of(f"> x{style(7)}T{style('0;2')}ry")[1] == ["> x   "]


def test_a_selection_before_a_hint_is_not_a_cursor():
    assert rows_of(f"{style(7)}ab{style('0;2')}c")[1] == ["ab "]


def test_blanking_keeps_the_rows():
    assert rows_of(f"a{style(7)}\n{style('0;2')}b\nc") == (["a", "b", "c"], ["a", " ", " "])
