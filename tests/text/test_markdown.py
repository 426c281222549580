"""Prose is shown as written, and Markdown is laid out without letting anything through."""

import re

import pytest

from tareas.text import one_line, prose
from tareas.text.markdown import to_words
from tareas.web.pages.reading import markdown

FAMILY = "\U0001f468\u200d\U0001f469\u200d\U0001f467"
SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    "text", ["12\xa0GB", FAMILY, SCOTLAND, "日本\u3000語", "می\u200cخواهم", "1\ufe0f\u20e3"]
)
def test_what_people_write_is_left_alone(text):
    assert (prose(text), one_line(text)) == (text, text)


def test_only_what_could_deceive_is_spelled_out():
    assert prose("\x1b[1;31mred\x1b(B\x1b[m\r\n1%\r2%") == "red\n1%\n2%"
    assert prose("a\u202eb\x1b[2J\x08\U000e0041") == r"a\u202eb\x1b[2J\x08\U000e0041"
    assert one_line("Back\u200bup\nApproved") == r"Back\u200bup\nApproved"


def test_only_links_to_the_web_and_to_mail_survive():
    html = markdown(
        "<script>x</script> <a href=x> [a](javascript:x) [b](/logout) "
        "![c](https://example.com/c.png) &#x202e;\n\n"
        "See https://example.com/a_(b)?c=1&d=2. `https://example.com/code`\n\n| n |\n|--:|\n| 1 |"
    )
    assert re.findall(r'href="(.*?)"', html) == [
        "https://example.com/c.png",
        "https://example.com/a_(b)?c=1&amp;d=2",
    ]
    assert not re.search("<img|<script|style=|\u202e", html) and '<td class="right">1</td>' in html
    assert to_words("# Disks\n\n- **two** are\n  [full](https://example.com)") == "Disks two are full"
