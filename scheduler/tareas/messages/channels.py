"""Sends one message to one channel through Apprise, keeping the text inert and the URL secret."""

import bisect
import functools
import html
import json
import logging
import re
import smtplib
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any, Literal
from urllib.parse import unquote

from tareas.errors import TareasError
from tareas.text.masking import Mask

Level = Literal["info", "success", "warning", "failure"]

TIME_LIMIT_SECS = 30.0
CUT_MARK = "… [cut]"

# Apprise's plugins, by class. The first kind render Markdown whatever format they declare.
_FENCED = {"Discord", "Guilded", "Fluxer", "Slack", "Mattermost", "RocketChat", "Zulip", "Revolt"}
_WITHOUT_MENTIONS = {"JSON", "XML", "Form", "Email", "Ntfy"}

_INVISIBLE_GAP = "\N{ZERO WIDTH SPACE}"
# The "@" of user@host is left alone, so that most commands can still be copied.
_MENTION = re.compile(
    r"@(?=everyone|here|channel|all|room)|(?<![a-z0-9])@(?=[\w&!*])|<(?=!|users/|at\b)", re.IGNORECASE
)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_heard: ContextVar[list[str | BaseException]] = ContextVar("heard")


class DeliveryError(TareasError):
    """A channel did not accept a message."""


def fault_in(url: str) -> str | None:
    """Why Apprise cannot use `url`, in words that do not repeat it."""
    try:
        copy_context().run(_open, url)
    except DeliveryError as error:
        return str(error)
    return None


def send(url: str, *, title: str, body: str, level: Level, link: str | None = None) -> None:
    """Make one attempt, and raise DeliveryError unless the service accepted the message."""
    context = copy_context()
    plugin = context.run(_open, url)
    heard = context[_heard]
    heard.clear()
    accepted, abandoned = threading.Event(), threading.Event()
    pace = plugin.throttle

    def throttle(last_io: object = None, wait: float | None = None) -> None:
        # Plugins call this before each request, and with `wait` before a retry of their own.
        if wait or abandoned.is_set():
            raise DeliveryError("HTTP 429: the service limits how often it takes messages")
        pace(last_io)

    def attempt() -> None:
        try:
            if plugin.notify(notify_type=level, **_compose(plugin, title, body, link)):
                accepted.set()
        except Exception as error:
            heard.append(error)

    plugin.throttle = throttle
    # Socket timeouts bound neither a name lookup nor a server that answers a byte at a time.
    thread = threading.Thread(target=context.run, args=[attempt], name="delivery", daemon=True)
    thread.start()
    thread.join(TIME_LIMIT_SECS)
    if thread.is_alive():
        abandoned.set()
        raise DeliveryError(f"no answer within {TIME_LIMIT_SECS:g} seconds")
    if not accepted.is_set():
        raise DeliveryError(_cause(heard, url))


def _open(url: str) -> Any:
    from apprise import Apprise
    from apprise.plugins import url_to_dict

    _divert_logs()
    _heard.set([])
    try:
        settings = url_to_dict(url)  # type: ignore[no-untyped-call]
        if settings is None:
            raise ValueError("the service is unknown or a part is missing")
        # These would turn text back into markup, or one message into several.
        for option in ("format", "emojis", "overflow"):
            settings.pop(option, None)
        plugin = Apprise.instantiate({"cto": 10, "rto": 10, **settings}, suppress_exceptions=False)
        if plugin is None:
            raise ValueError("the service needs a package that is not installed")
    except Exception as error:
        # Apprise puts the offending value in brackets, and it may be too short for the mask.
        reason = _scrub(re.sub(r" ?\(.*\)", "", str(error)), url)
        if plain := re.match(r"\s*http(s?)://", url.lower()):
            reason += f". For a webhook of your own, write json{plain[1]}:// in place of http{plain[1]}://"
        raise DeliveryError(f"Apprise cannot use this URL: {reason}") from None
    return plugin


def _compose(plugin: Any, title: str, body: str, link: str | None) -> dict[str, Any]:
    """Arguments for the plugin's `notify`, with the text made literal and cut to fit."""
    from apprise import NotifyFormat

    service = type(plugin).__name__.removeprefix("Notify")
    # A mail reader would decode "=?" in a subject.
    title = _printable(" ".join(title.split())).replace("=?", f"={_INVISIBLE_GAP}?")
    text = _printable(body).rstrip()
    if service not in _WITHOUT_MENTIONS:
        title, text = (_MENTION.sub(rf"\g<0>{_INVISIBLE_GAP}", part) for part in (title, text))
    if service in _FENCED or plugin.title_maxlen <= 0:
        title, text = "", f"{title}\n\n{text}".strip()
    text = text or title or "(no text)"
    title = _cut(title, lambda kept: _length(kept) <= plugin.title_maxlen)
    wanted = NotifyFormat.MARKDOWN if service == "Slack" else NotifyFormat.TEXT
    body_format = plugin.resolve_format(wanted)

    def render(kept: str) -> str:
        return _literal(kept, link, "fenced" if service in _FENCED else body_format.value)

    def fits(kept: str) -> bool:
        return _fits(plugin, service, title, plugin.dialect_convert(render(kept), body_format))

    text = _cut(text[: plugin.body_maxlen + 1], fits)
    return {"title": title, "body": render(text), "body_format": body_format, "body_passthrough": False}


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def _literal(text: str, link: str | None, style: str) -> str:
    from apprise import NotifyFormat
    from apprise.conversion import convert_between

    if style == "fenced":
        text = "```\n{}\n```".format(re.sub("`(?=`)", f"`{_INVISIBLE_GAP}", text))
    elif style == "html":
        text, link = f"<pre>{html.escape(text, quote=False)}</pre>", link and html.escape(link)
    elif style == "markdown":
        text = convert_between(NotifyFormat.TEXT, NotifyFormat.MARKDOWN, text)  # type: ignore[no-untyped-call]
    return f"{text}\n\n{link}" if link else text


def _fits(plugin: Any, service: str, title: str, body: str) -> bool:
    # Past either size ntfy turns the message into an attachment.
    if service == "Ntfy" and (len(body.encode()) > 4000 or len(json.dumps(title + body)) > 7500):
        return False
    if 0 < plugin.body_max_line_count <= body.count("\n"):
        return False
    shared = _length(title) + 2 if title and plugin.overflow_amalgamate_title else 0
    return bool(shared + _length(body) <= plugin.body_maxlen)


def _length(text: str) -> int:
    # Most services count an emoji as two.
    return len(text.encode("utf-16-le")) // 2


def _cut(text: str, fits: Callable[[str], bool]) -> str:
    if not text or fits(text):
        return text
    too_long = bisect.bisect(range(len(text)), False, key=lambda end: not fits(text[:end] + CUT_MARK))
    return text[: max(too_long - 1, 0)] + CUT_MARK


@functools.cache
def _divert_logs() -> None:
    """Apprise says why it failed only in its log, where it and urllib3 also write URLs."""

    def keep_from_log(record: logging.LogRecord) -> bool:
        return _heard.get(None) is None

    def listen(record: logging.LogRecord) -> bool:
        heard = _heard.get(None)
        if heard is None:
            return record.levelno >= logging.getLogger().level
        if isinstance(error := sys.exception(), OSError):
            heard.append(error)
        elif record.levelno >= logging.WARNING:
            heard.append(record.getMessage())
        return False

    logging.getLogger("apprise").addFilter(listen)
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    for name in ("connection", "connectionpool", "poolmanager", "util.retry"):
        logging.getLogger(f"urllib3.{name}").addFilter(keep_from_log)


def _cause(heard: list[str | BaseException], url: str) -> str:
    for error in reversed(heard):
        if isinstance(error, BaseException):
            return _scrub(_describe(error), url)
    warning = str(heard[-1]) if heard else "the service did not accept the message"
    status = re.search(r"error=([3-5]\d\d)", warning)
    return (f"HTTP {status[1]}: " if status else "") + _scrub(warning, url)


def _describe(error: BaseException) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        error = smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
    if isinstance(error, smtplib.SMTPResponseException):
        reply = error.smtp_error
        return (
            f"SMTP {error.smtp_code}: {reply if isinstance(reply, str) else reply.decode(errors='replace')}"
        )
    # The wrappers that requests adds name the URL; the innermost error names the cause.
    if inner := error.__cause__ or error.__context__:
        return _describe(inner)
    return (error.strerror if isinstance(error, OSError) else None) or str(error) or type(error).__name__


def _scrub(text: str, url: str) -> str:
    # Any part may be the secret: for ntfy it is the topic, an ordinary word.
    parts = re.split(r"[/:@?&=#,\s]", url.split("://", 1)[-1])
    masked = Mask([url, *parts, *map(unquote, parts)])(_printable(text))
    return " ".join(masked.split())[:300]
