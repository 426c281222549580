"""Lays out a message for one of Apprise's services: its markup, its size, and a plain fallback."""

import html
import json
import re
from dataclasses import dataclass
from typing import Any

from tareas.channels.apprise.plugins import service_of
from tareas.channels.content import markup
from tareas.channels.content.blocks import Block, Piece, bold, plain, utf16_length
from tareas.channels.content.links import leads_elsewhere
from tareas.channels.content.markup import GAP, escape_html, fenced, without_mentions
from tareas.channels.content.message import Content
from tareas.channels.content.splitting import CUT_MARK, MOST_PARTS, MessagePart, split
from tareas.text import prose
from tareas.text.markdown import to_html

# Apprise's plugins, by class.
_WEBHOOKS = {"JSON", "XML", "Form"}
_MAIL = {"Email", "Brevo", "Mailgun", "Office365", "Resend", "SES", "SMTP2Go", "SendGrid", "SparkPost"}
# These render Markdown whatever format they declare.
_FENCED = {"Discord", "Guilded", "Fluxer", "Slack", "Mattermost", "RocketChat", "Zulip", "Revolt"}
# The others get no markup: some, such as Mattermost, would show the picture that a link leads to, and
# ntfy's iPhone app shows Markdown as it was typed.
_MARKUPS = {
    "Discord": (markup.DISCORD, "text"),
    "Matrix": (markup.HTML, "html"),
    "Slack": (markup.SLACK, "markdown"),
    "Telegram": (markup.TELEGRAM, "html"),
}
# Slack breaks up a longer text by itself, in the middle of a code block if need be.
_LONGEST_BODIES = {"Slack": 3900}
# Services with less room, such as SMS, charge or ring for each message.
_LEAST_ROOM_TO_SPLIT = 1000
_MAIL_STYLE = (
    "<style>table{border-collapse:collapse}th,td{border:1px solid #ccc;padding:4px 8px}"
    "pre{overflow-x:auto}</style>"
)


@dataclass(frozen=True)
class Form:
    """One way to send one part."""

    title: str
    body: str
    format: str
    styled: bool = False
    plain_part: str = ""


def goes_whole(plugin: Any) -> bool:
    """Whether one message takes any length, and its files too."""
    return service_of(plugin) in _WEBHOOKS | _MAIL


def lay_out(plugin: Any, content: Content, most_parts: int = MOST_PARTS) -> list[list[Form]]:
    """Split a message into parts.

    Each part is a list of forms, to be tried in order until one is accepted.
    """
    service = service_of(plugin)
    # A mail reader would decode "=?" in a subject.
    title = re.sub(r"\s*[\n\t]\s*", " ", content.title).strip().replace("=?", f"={GAP}?")
    text = content.as_written() or title or "(no text)"
    if goes_whole(plugin):
        forms = [_literal(plugin, MessagePart(title, (Block(text),), content.link))]
        if service in _MAIL and content.format:
            text = plain([*content.blocks(), Block(content.link or "")])
            forms.insert(0, Form(forms[0].title, _mail(content), "html", styled=True, plain_part=text))
        return [forms]

    own_markup = service in _MARKUPS and _format(plugin, _MARKUPS[service][1]) == _MARKUPS[service][1]
    # Matrix's webhook modes each have a format of their own.
    styled = own_markup and content.format and not (service == "Matrix" and plugin.mode != "off")

    def forms_of(part: MessagePart) -> list[Form]:
        if styled:
            return [_styled(plugin, part), _literal(plugin, part, bare=True)]
        return [_literal(plugin, part)]

    def fits(part: MessagePart) -> bool:
        return all(_fits(plugin, form) for form in forms_of(part))

    whole = MessagePart(title, content.blocks() if content.format else (Block(text),), content.link)
    if plugin.body_maxlen >= _LEAST_ROOM_TO_SPLIT and plugin.body_max_line_count <= 0:
        return list(map(forms_of, split(whole, fits, most_parts, content.if_cut)))
    return list(map(forms_of, split(whole, fits, 1)))


def _format(plugin: Any, wanted: str) -> str:
    from apprise import NotifyFormat

    return str(plugin.resolve_format(NotifyFormat(wanted)).value)


def _has_title(plugin: Any) -> bool:
    return service_of(plugin) not in _FENCED and plugin.title_maxlen > 0


def _title(plugin: Any, title: str) -> str:
    if service_of(plugin) not in _WEBHOOKS | _MAIL | {"Ntfy"}:
        title = without_mentions(title)
    if utf16_length(title) <= plugin.title_maxlen:
        return title
    room = max(plugin.title_maxlen - len(CUT_MARK), 0)
    return title.encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore") + CUT_MARK


def _styled(plugin: Any, part: MessagePart) -> Form:
    written_as, body_format = _MARKUPS[service_of(plugin)]
    heading = [] if _has_title(plugin) else [bold(part.title)]
    link = [Block.of([Piece(part.link, url=part.link)])] if part.link else []
    title = "" if heading else _title(plugin, part.title)
    return Form(title, written_as.write([*heading, *part.blocks, *link]), body_format, styled=True)


def _literal(plugin: Any, part: MessagePart, *, bare: bool = False) -> Form:
    """Text that the service shows as it is. `bare` is for one that has refused its own markup."""
    from apprise import NotifyFormat
    from apprise.conversion import convert_between

    service, link = service_of(plugin), part.link
    title, text = _title(plugin, part.title), plain(part.blocks)
    if not _has_title(plugin):
        title, text = "", f"{part.title}\n\n{text}".strip("\n")
    if service not in _WEBHOOKS | _MAIL | {"Ntfy"}:
        text = without_mentions(text)
    body_format = _format(plugin, "markdown" if service == "Slack" else "text")
    if service in _FENCED:
        text = fenced(escape_html(text) if service == "Slack" else text)
    elif body_format == "html":
        text, link = (
            escape_html(text) if bare else f"<pre>{escape_html(text)}</pre>",
            link and html.escape(link),
        )
    elif body_format == "markdown":
        text = convert_between(NotifyFormat.TEXT, NotifyFormat.MARKDOWN, text)  # type: ignore[no-untyped-call]
    return Form(title, f"{text}\n\n{link}" if link else text, body_format)


def _mail(content: Content) -> str:
    def paragraphs(*texts: str) -> str:
        return "".join(
            "<p>{}</p>\n".format(escape_html(t).replace("\n", "<br>\n")) for t in texts if t.strip()
        )

    def unless_local(link: re.Match[str]) -> str:
        if leads_elsewhere(html.unescape(link[1])):
            return link[0]
        return f"<code>{link[1]}</code>" if link[1] == link[2] else f"{link[2]} (<code>{link[1]}</code>)"

    output = prose(to_html(content.output, content.file_addresses())) if content.format == "markdown" else ""
    output = re.sub(r'<a href="([^"]*)"[^>]*>(.*?)</a>', unless_local, output, flags=re.DOTALL)
    output = output or f"<pre>{escape_html(content.output)}</pre>\n"
    link = f'<p><a href="{(url := html.escape(content.link))}">{url}</a></p>' if content.link else ""
    body = paragraphs(content.text) + output + paragraphs(content.closing) + link
    return f"<html><head>{_MAIL_STYLE}</head><body>\n{body}</body></html>"


def _fits(plugin: Any, form: Form) -> bool:
    from apprise import NotifyFormat

    service, title = service_of(plugin), form.title
    longest = _LONGEST_BODIES.get(service, plugin.body_maxlen)
    if len(form.body) > longest:
        return False
    body = plugin.dialect_convert(form.body, NotifyFormat(form.format))
    # Past either size ntfy turns the message into an attachment.
    if service == "Ntfy" and (len(body.encode()) > 4000 or len(json.dumps(title + body)) > 7500):
        return False
    # An event has 65,536 bytes, for the text in two formats and for its encryption.
    if service == "Matrix" and len(json.dumps(body)) > 20_000:
        return False
    # Telegram ignores the styles after the hundredth.
    if service == "Telegram" and body.count("</") > 100:
        return False
    if 0 < plugin.body_max_line_count <= body.count("\n"):
        return False
    shared = utf16_length(title) + 2 if title and plugin.overflow_amalgamate_title else 0
    return bool(shared + utf16_length(body) <= longest)
