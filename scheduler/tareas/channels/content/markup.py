"""Writes blocks in a service's own markup, escaping whatever the text itself holds."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from tareas.channels.content.blocks import Block, Piece, Style

GAP = "\N{ZERO WIDTH SPACE}"
_HARD_SPACE = "\N{NO-BREAK SPACE}"
# The "@" of user@host is left alone, so that most commands can still be copied.
_MENTION = re.compile(
    r"@(?=everyone|here|channel|all|room)|(?<![a-z0-9])@(?=[\w&!*])|<(?=!|users/|at\b)", re.IGNORECASE
)
_MARKDOWN = re.compile(
    r"[\\*`~|\[\]<]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|(?<!\S)[#>]|^[-=](?=[-=#]|$)", re.MULTILINE
)
_LIST_MARKER = re.compile(r"^( *(?:[-+]|\d+[.)]))(?: |$)", re.MULTILINE)
_SLACK_MARK = re.compile(r"\*|.~|(?<![^\W_])_|_(?![^\W_])")


def without_mentions(text: str) -> str:
    return _MENTION.sub(rf"\g<0>{GAP}", text)


def fenced(text: str) -> str:
    return "```\n{}\n```".format(re.sub("`(?=`)", f"`{GAP}", text))


def escape_html(text: str) -> str:
    return html.escape(text, quote=False)


@dataclass(frozen=True)
class Markup:
    escape: Callable[[str], str]
    styles: Mapping[Style, str]
    code: Callable[[str], str]
    code_block: Callable[[str], str]
    link: Callable[[str, str], str]
    """Takes the escaped label, which is empty for a bare address, and the address."""
    line_break: str = "\n"
    paragraph: str = "{}\n\n"
    has_lists: bool = False
    """The service would renumber lines, and turn both "+" and "-" into bullets."""

    def write(self, blocks: Iterable[Block]) -> str:
        return "".join(self._block(block) for block in blocks if block.text.strip()).rstrip()

    def _block(self, block: Block) -> str:
        if block.code:
            return self.code_block(without_mentions(block.text.strip("\n"))) + "\n\n"
        text = "".join(map(self._piece, block.pieces())).strip()
        if self.has_lists:
            text = _LIST_MARKER.sub(
                lambda found: found[1] + (_HARD_SPACE if found[0][-1] == " " else GAP), text
            )
        return self.paragraph.format(text.replace("\n", self.line_break))

    def _piece(self, piece: Piece) -> str:
        before, words, after = piece.text.partition(piece.text.strip() or piece.text)
        text = (
            self.code(without_mentions(words))
            if "code" in piece.styles
            else self.escape(without_mentions(words))
        )
        if piece.url:
            # A service may look for mentions before it looks for links.
            url = _MENTION.sub("%40", piece.url)
            text = self.link("" if words == piece.url else text, url)
        for style, form in self.styles.items():
            text = form.format(text) if style in piece.styles else text
        return before + text + after


def _escape_markdown(text: str) -> str:
    # A "!" just before a link would make an image of it.
    return re.sub("!$", r"\\!", _MARKDOWN.sub(r"\\\g<0>", text))


def _code_span(text: str) -> str:
    return "`{}`".format(text.replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}"))


def _escape_slack(text: str) -> str:
    """Slack has no escape for its marks, but leaves them alone in code."""
    words = re.split(r"(\s+)", escape_html(text).replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}"))
    return "".join(f"`{word}`" if _SLACK_MARK.search(word) else word for word in words)


HTML = Markup(
    escape_html,
    {"italic": "<i>{}</i>", "bold": "<b>{}</b>", "strike": "<s>{}</s>"},
    lambda text: f"<code>{escape_html(text)}</code>",
    lambda text: f"<pre>{escape_html(text)}</pre>",
    lambda label, url: f'<a href="{html.escape(url)}">{label or escape_html(url)}</a>',
    line_break="<br>",
    paragraph="<p>{}</p>",
)
# Telegram's HTML has no paragraphs or line breaks.
TELEGRAM = replace(HTML, line_break="\n", paragraph="{}\n\n")
SLACK = Markup(
    _escape_slack,
    {"italic": "_{}_", "bold": "*{}*", "strike": "~{}~"},
    lambda text: _code_span(escape_html(text)),
    lambda text: fenced(escape_html(text)),
    lambda label, url: f"<{escape_html(url)}|{label}>" if label else f"<{escape_html(url)}>",
)
# An address in angle brackets gets no preview.
DISCORD = Markup(
    _escape_markdown,
    {"italic": "_{}_", "bold": "**{}**", "strike": "~~{}~~"},
    _code_span,
    fenced,
    lambda label, url: f"[{label}](<{url}>)" if label else f"<{url}>",
    has_lists=True,
)
