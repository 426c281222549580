import pytest

from tareas.text import visible


@pytest.mark.parametrize("char", "\x1b\r\x7f\x9b\xa0\u202e\u200b\u3164\ufe0f\U000e0101\U000e0041")
def test_a_character_that_hides_or_moves_text_is_spelled_out(char):
    assert visible(f"rm a{char}b", lines=True) == f"rm a{char.encode('unicode_escape').decode()}b"


def test_ordinary_text_in_any_script_is_left_alone():
    assert visible("Revisión 日本 \u26a0\ufe0f") == "Revisión 日本 \u26a0\ufe0f"
