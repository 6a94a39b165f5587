import pytest

from seedsight.errors import InputError
from seedsight.trays.layout import Layout, parse_layout


@pytest.mark.parametrize(
    "text", ["8x16", " 8 X 16\r\n", "8*16", "8\u00d716", "\uff18x\uff11\uff16", "8 by 16", "8\u044516"]
)
def test_a_layout_is_read_however_it_was_typed(text):
    assert parse_layout(text) == Layout(8, 16)


@pytest.mark.parametrize("text", ["", "128", "8x", "8x16x2", "-8x16", "0x16", "8.5x16", "8x1000"])
def test_a_bad_layout_is_refused(text):
    with pytest.raises(InputError, match="layout"):
        parse_layout(text)


def test_a_layout_matches_either_way_round():
    assert Layout(8, 16).matches(16, 8)
    assert not Layout(8, 16).matches(4, 32)
