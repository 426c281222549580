"""Formatting never changes what was said, wherever it is shown, and never takes long."""

import html
import io
import re

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from tareas.channels.content import markup
from tareas.channels.content.blocks import plain
from tareas.channels.content.message import Attachment, Content
from tareas.console.markdown import laid_out
from tareas.text.markdown import to_html, to_words, tokens_of
from tareas.web.pages.reading import markdown


def without_tags(source):
    return html.unescape(re.sub("<[^>]*>", " ", re.sub(r'<li [^>]*value="(\d+)"', r"\1. <li", str(source))))


def blocks(text, **more):
    return Content("", "", "info", output=text, format="markdown", **more).blocks()


def on_terminal(text):
    console = Console(file=io.StringIO(), width=60)
    console.print(laid_out(text, console, ""))
    return console.file.getvalue()


SHOWN = {
    "page": lambda text: without_tags(markdown(text)),
    "listing": to_words,
    "terminal": on_terminal,
    "chat": lambda text: plain(blocks(text)),
    "a service that reads Markdown": lambda text: without_tags(
        MarkdownIt().render(markup.DISCORD.write(blocks(text))).replace(markup.GAP, "")
    ),
}
AS_WRITTEN = [
    "pkg/__init__.py and __main__ and _id, type_",
    "/var/*/cache/*.tmp",
    "2*3*4 and 2**3**4 and (a+b)**2 + (c)**2",
    "*.log or app.* and **/*.py or src/** and *old*.txt",
    "count(*) and sum(*), find -name '*test*'",
    "*args and **kwargs, char* p",
    "**Pass *args**",
    "rm *.log *.tmp",
    "*/5 * * * *",
    "key=***, token=***.",
    "* * * * *",
    "* * * * * /bin/job",
    "* 9-17 * * 1-5",
    "+ added\n- removed",
    "Gone:\n- a\n\nNew:\n+ b",
    r"C:\Users\*.tmp \\server\share \d+\.\d+",
    "Write &lt; and &amp;",
    "[1]: https://example.com/a",
    "42.",
    "> 90% full\n>= 3",
    "Total\n=",
]


@pytest.mark.parametrize("place", SHOWN)
def test_marks_that_are_no_formatting_stay(place):
    for text in AS_WRITTEN:
        assert SHOWN[place](text).split() == text.split()


@pytest.mark.parametrize("place", SHOWN)
@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("| Command | Exit |\n|---|---|\n| `ps | wc` | 17 |", r"ps \| wc\s+17"),
        ("| a |\n|---|\n| one | surplus |", r"one\s+surplus"),
        ("3. third\n7. seventh", r"3\.?\s+third\s+7\.?\s+seventh"),
        ("* item\n* * * * *", r"item\s+\* \* \* \* \*"),
        ("```rm -rf build\n```", "rm -rf build"),
        ("|" + "name|" * 40 + "\n" + "|-" * 40 + "\n" + "|x" * 39 + "|last", "last"),
    ],
)
def test_no_cell_number_or_line_is_lost(place, text, kept):
    assert re.search(kept, SHOWN[place](text))


def test_formatting_that_is_meant_still_works():
    text = "**Done.** It is *really* (*so*) **/var**, ***both***, ~~old~~ 这是**重要**的"
    text += "\n\n---\n> said\n\n- a\n* b"
    tags = " ".join(re.findall(r"<(\w+)", to_html(text)))
    assert tags == "p strong em em strong em strong s strong hr blockquote p ul li ul li"


def test_emphasis_may_share_its_stars_with_bold_or_stand_beside_a_stray_star():
    assert to_html("***a** b* and **c *d*** take *args, **kwargs or ~~**e**~~") == (
        "<p><em><strong>a</strong> b</em> and <strong>c <em>d</em></strong> "
        "take *args, **kwargs or <s><strong>e</strong></s></p>\n"
    )


def test_slack_gets_its_marks_inside_code():
    assert (
        markup.SLACK.write(blocks("**Delete** *.tmp, __a__ and a_b")) == "*Delete* `*.tmp,` `__a__` and a_b"
    )


def test_a_link_or_image_that_names_an_attached_file_leads_to_it():
    text = (
        "![](./out/a%20b.png) [the data](sandbox:/tmp/r.csv) [other](other.csv) [web](https://e.test/r.csv)"
    )
    files = tuple(Attachment(name, 1, bytes) for name in ("a b.png", "r.csv"))
    assert plain(blocks(text, files=files, link="https://t.test/runs/1")) == (
        "a b.png (https://t.test/runs/1/files/a%20b.png) the data (https://t.test/runs/1/files/r.csv) "
        "[other](other.csv) web (https://e.test/r.csv)"
    )


@pytest.mark.parametrize("label", ["https://bank.test", "**bank**.test/login"])
def test_a_page_shows_the_target_of_a_link_that_names_another(label):
    assert "https://other.test" in without_tags(markdown(f"[{label}](https://other.test)"))
    honest = "[docs](https://a.test) [a.test](https://www.a.test/) <https://a.test> [r.csv](r.csv)"
    assert "(" not in without_tags(markdown(honest, {"r.csv": "/runs/1/files/r.csv"}))


@pytest.mark.parametrize(
    "text",
    [
        ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "|b\n" * 250 + "\n") * 10,
        ("|" + "a" * 60) * 50 + "\n" + "|-" * 50 + "\n" + ("|" * 50 + "b\n") * 100,
        "[a]: https://e.test/" + "x" * 9000 + "\n\n" + "[a] " * 2000,
    ],
    ids=["sparse", "padded", "references"],
)
def test_what_is_sent_does_not_outgrow_its_text(text):
    assert len(plain(blocks(text))) < 2 * len(text) and len(markdown(text)) < 15 * len(text)


@pytest.mark.parametrize(
    "text", ["> # a\nb\n" * 1000 + "end", "> " * 30 + "end", "a " * 50_000 + "end"], ids=len
)
def test_text_that_is_too_much_to_lay_out_is_shown_as_written(text):
    assert tokens_of(text) == [] and laid_out(text, Console(), "") is None
    assert plain(blocks(text)) == without_tags(markdown(text)).strip() == text
    assert to_words(text).split() == text.split()
