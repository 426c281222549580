import threading

import pytest

from tareas_workers.network.deadline import Deadline, ExpiredError
from tareas_workers.network.readable_text import UnreadableError, readable_text
from tests.support.pdfs import pdf

PAGE = """<!doctype html>
<html><head><meta charset="utf-8"><title>Café news</title>
<style>p { color: red }</style><script>document.write("<p>no</p>")</script></head>
<body><h1>Prices</h1><!-- no -->
<p>Now <del>9 €</del> <b>7</b>&nbsp;€,
see <a href="../list?a=1&amp;b=2"> the list </a>or <a href="javascript:go()">this</a>.<a href="/x"></a>
<ul><li>One<ol start="3"><li><p>Three<li>Four</ol><li><img alt="Two" src="2.png"></ul>
<table><tr><th>Name<th>Size<th>Note
<tr><td rowspan=2>a|b<td><td><p>x</p><p>y</p>
<tr><td>2<td>z
<tr><td colspan=2>all<td>end</table>
<pre>if a:
    <b>b</b>()</pre>
</body></html>
"""
PAGE_TEXT = r"""Café news

# Prices

Now ~~9 €~~ 7 €, see [the list](https://site.test/list?a=1&b=2) or this.

- One

  3. Three

  4. Four

- (image: Two)

| Name | Size | Note |
| --- | --- | --- |
| a\|b |  | x y |
|  | 2 | z |
| all | | end |

```
if a:
    b()
```"""
RSS = """<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0" xmlns:media="http://search.yahoo.com/mrss/"><channel>
<title>Café news</title><image><title>Logo</title></image>
<item><media:title>Photo</media:title><title>Q&A&nbsp;on Vec&lt;T&gt;</title><link>/1?a=1&copy=2</link>
<pubDate>Mon, 05 Jan 2026 09:00:00 GMT</pubDate>
<description><![CDATA[<p>See <a href="/more">more</a> &amp; more</p>]]></description></item>
<item><guid>https://site.test/2</guid><description>&lt;b&gt;Año&lt;/b&gt;</description></item>
</channel></rss>
"""
RSS_TEXT = """# Café news

## Q&A on Vec<T>
Date: Mon, 05 Jan 2026 09:00:00 GMT
Link: https://site.test/1?a=1&copy=2
See [more](https://site.test/more) & more

## (no title)
Link: https://site.test/2
Año"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/blog/"><title>News</title>
<entry><source><title>Other</title></source><title type="html">&lt;b>One&lt;/b></title>
<link rel="edit" href="edit"/><link href="1"/><updated>2026-01-05</updated>
<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>First</p></div></content></entry></feed>"""
RDF = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><title>News</title></channel>
<item><title>One</title><link>/blog/1</link><dc:date>2026-01-05</dc:date><description>First</description></item>
</rdf:RDF>"""


def read(body, content_type="text/html", seconds=30):
    body = body.encode() if isinstance(body, str) else body
    return readable_text(body, content_type, "https://site.test/a/b", Deadline(seconds, threading.Event()))


def test_page_keeps_its_structure_and_drops_scripts_and_styles():
    assert read(PAGE) == read(PAGE, "") == read(PAGE.replace("\n", "\r\n")) == PAGE_TEXT


def test_links_follow_the_base():
    assert read('<base href="//cdn.test/x/"><a href="y">Y</a>') == "[Y](https://cdn.test/x/y)"


def test_text_after_the_end_of_the_page_is_kept():
    assert read("<html><body><p>One</p></body></html><p>Two") == "One\n\nTwo"


@pytest.mark.parametrize("content_type", ["application/rss+xml", "text/xml", "text/html", ""])
def test_feed_is_a_list_of_entries_under_any_type(content_type):
    assert read(RSS, content_type) == RSS_TEXT


@pytest.mark.parametrize("feed", [ATOM, RDF], ids=["atom", "rdf"])
def test_other_kinds_of_feed_read_alike(feed):
    assert (
        read(feed, "text/xml") == "# News\n\n## One\nDate: 2026-01-05\nLink: https://site.test/blog/1\nFirst"
    )


def test_feed_that_is_cut_short_keeps_its_first_entries_and_says_so():
    text = read(RSS[: RSS.index("<guid>")], "text/xml")
    assert "## Q&A" in text
    assert "parts may be missing" in text


@pytest.mark.parametrize("fault", ["a<br>b", "a < b", "a\x0bb", "a&#0;b", "a</p>b", "<x:y>a</x:y>"])
def test_fault_in_one_entry_loses_no_other(fault):
    items = [f"<item><title>R&amp;D</title><description>{d}</description></item>" for d in (fault, "Last")]
    text = read(f"<rss><channel>{''.join(items)}</channel></rss>", "text/xml")
    assert text.count("## R&D") == 2
    assert "Last" in text
    assert ("parts may be missing" in text) == (fault not in ("a < b", "a\x0bb"))


@pytest.mark.parametrize(
    ("content_type", "text"),
    [
        ("application/problem+json", '{"a":  "<b>ñ</b>"}'),
        ("text/html", '{"a": "<b and c>"}'),
        ("text/csv", "a;b\r\n1;2\r\n"),
        ("Text/Plain", "<p>  as it is\n"),
        ("application/xml", "<urlset><url>a</url></urlset>"),
        ("application/octet-stream", "a log\n"),
    ],
)
def test_other_text_passes_as_it_is(content_type, text):
    assert read(text, content_type) == text


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>Привет".encode("koi8-r"), "text/html; charset=KOI8-R"),
        ('<meta charset="windows-1251"><p>Привет'.encode("cp1251"), "text/html"),
        ('<meta charset="windows-1251"><p>Привет'.encode(), "text/html; charset=utf-8"),
        ('<?xml version="1.0" encoding="koi8-r"?><feed><title>Привет</title></feed>'.encode("koi8-r"), ""),
        ("Привет".encode("utf-16"), "text/plain"),
        ("<p>Привет".encode(), "text/html; charset=punycode"),
    ],
)
def test_charset_comes_from_the_header_or_the_markup(body, content_type):
    assert "Привет" in read(body, content_type)


def test_entities_neither_expand_nor_read_files(tmp_path):
    (secret := tmp_path / "secret").write_text("sesame")
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    prolog = f'<!DOCTYPE rss [<!ENTITY e0 "ha">{levels}<!ENTITY file SYSTEM "{secret.as_uri()}">]>'
    feed = f"{prolog}<rss><channel><item><title>&e9; &file;</title></item></channel></rss>"
    assert read(feed, "text/xml").endswith("## &e9; &file;")


def test_deep_nesting_loses_no_text():
    assert read("<div><ul><li>" * 3000 + "deep").lstrip("- ") == "deep"


def test_links_to_a_long_base_cannot_fill_the_memory():
    assert len(read(f'<base href="/{"a" * 3900}/">' + "<a href=b>c</a>" * 3000)) < 5_010_000


def test_slow_markup_ends_at_the_deadline():
    with pytest.raises(ExpiredError):
        read("<b>" * 500_000 + "</i>" * 500_000, seconds=0.05)


def test_what_is_hidden_is_left_out():
    page = """<p><span hidden>Sold out</span> <b style="color: red; DISPLAY: none">Gone</b>
    <svg hidden aria-label="Never"></svg><input type=hidden value=token><span aria-hidden=true>In</span> stock
    <dialog>Sign up</dialog>"""
    assert read(page) == "In stock"


def test_icons_and_controls_are_read_by_their_labels():
    cells = [
        '<svg aria-label="Yes"><path d="M0"/></svg>',
        "<svg><title>No</title></svg>",
        '<i class="fa fa-check" title="Yes"></i>',
        '<span role=img aria-label="No">\uf00d</span>',
        '<span title="A hint">Words</span>',
        "<input type=checkbox checked>",
        '<input type=submit value="Sold out">',
    ]
    row = read(f"<table><tr><td>{'<td>'.join(cells)}</table>").splitlines()[0]
    said = ["(image: Yes)", "(image: No)", "(image: Yes)", "(image: No)", "Words", "[x]", "Sold out"]
    assert [cell.strip(" \uf00d") for cell in row.strip("|").split("|")] == said


def test_text_is_not_changed_by_the_markup():
    assert read("<p>pkg/__init__.py: 2*3 &lt;b&gt; 10<sup>2</sup>") == "pkg/__init__.py: 2*3 <b> 10^2"


@pytest.mark.parametrize("menu", ["nav", "div"])
def test_the_content_comes_before_the_menus_and_no_link_is_lost(menu):
    links = "".join(f'<li><a href="/{n}">Section {n}</a>' for n in range(300))
    text = read(f"<title>Shop</title><{menu}><ul>{links}</ul></{menu}><p>Closed today<h1>Kettle</h1>In stock")
    assert text.startswith("Shop\n\nClosed today\n\n# Kettle\n\nIn stock\n\n[Menus]\n\n- [Section 0](")
    assert text.count("](https://site.test/") == 300


def test_a_page_that_is_only_a_script_says_so():
    shell = "<body><noscript>{}</noscript><div id=root>Loading…</div><script src=a.js></script>"
    assert "Scripts are not run" in read(shell.format("You need to enable JavaScript to run this app. " * 3))
    assert "Scripts are not run" not in read(f"<p>{'The kettle is in stock. ' * 5}<script src=a.js></script>")


def test_a_feed_keeps_whole_texts_and_files():
    feed = """<rss xmlns:content="http://purl.org/rss/1.0/modules/content/"><channel><title>Talks</title>
    <item><title>One</title><description>The long story begins […]</description>
    <content:encoded><![CDATA[<p>The long story begins here.</p>]]></content:encoded>
    <enclosure url="/1.mp3" type="audio/mpeg" length="1200"/></item>
    <item><title>Two</title><description>A teaser</description><content:encoded>Else</content:encoded></item>
    </channel></rss>"""
    assert read(feed, "text/xml").split("\n## ")[1:] == [
        "One\nFile: https://site.test/1.mp3 (audio/mpeg, 1200 bytes)\nThe long story begins here.\n",
        "Two\nA teaser\n\nElse",
    ]


@pytest.mark.parametrize("content_type", ["application/pdf", "application/octet-stream", "text/html"])
def test_a_pdf_is_read_page_by_page(content_type):
    assert read(pdf("Rent: 900", "Due: May"), content_type) == (
        "[Page 1 of 2]\nRent: 900\n\n[Page 2 of 2]\nDue: May"
    )


@pytest.mark.parametrize(("text", "password", "cause"), [("", None, "a scan"), ("Rent", "x", "a password")])
def test_a_pdf_that_cannot_be_read_says_why(text, password, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(pdf(text, password=password), "application/pdf")
