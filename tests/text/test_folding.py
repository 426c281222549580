import pytest

from tareas.text.folding import folded


@pytest.mark.parametrize("marks", [1, 60])
def test_a_text_folds_alike_with_few_different_marks_and_with_many(marks):
    accents = "".join(chr(0x300 + n) for n in range(marks - 1))
    assert folded(f"\u201cŒu{accents}vre\u201d Łó\u200bdź 🚀") == '"oeuvre" lodz 🚀'
