"""Opens and calls Apprise's plugins, within a time limit and without letting the URL into any text."""

import functools
import hashlib
import logging
import re
import smtplib
import sys
import threading
from contextvars import ContextVar, copy_context
from typing import Any, Literal
from urllib.parse import unquote

from tareas.errors import TareasError
from tareas.text import prose
from tareas.text.masking import Mask

_heard: ContextVar[list[str | BaseException]] = ContextVar("heard")
_calling: ContextVar[Any] = ContextVar("calling")


Fault = Literal["rejected", "unauthorised", "rate limited", "no answer"]
# "rejected": the service understood the request, and will never take it as it is.
_HTTP_FAULTS: dict[int, Fault] = {**dict.fromkeys((400, 413, 415, 422), "rejected"), 401: "unauthorised"}
_SMTP_REJECTIONS = (523, 534, 550, 552, 554)


class DeliveryError(TareasError):
    """A channel did not accept a message. `fault` is set where it changes what the sender does next."""

    def __init__(self, message: str, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.fault = fault


def service_of(plugin: Any) -> str:
    return type(plugin).__name__.removeprefix("Notify")


def open_plugin(url: str) -> Any:
    return copy_context().run(_open, url)


def track_recipients(plugin: Any, marks: dict[str, str], prefix: str) -> None:
    """Plugins ask these methods who already has a message, but Apprise itself forgets after one call."""

    def mark_of(key: object) -> str:
        # A recipient can be a secret, such as a topic.
        return prefix + hashlib.sha256(repr(key).encode()).hexdigest()[:16]

    def mark_delivered(key: object, per_message: bool = False) -> None:
        # Apprise passes a plain `object()` to mean the whole call. It differs at each attempt, so it is not
        # stored.
        if type(key) is not object:
            marks.setdefault(mark_of(key), "")

    def remember(key: object, value: object, per_message: bool = False) -> None:
        if isinstance(value, str):
            marks[mark_of(("kept", key))] = value

    plugin.is_delivered = lambda key, per_message=False: mark_of(key) in marks
    plugin.recall = lambda key, default=None, per_message=False: marks.get(mark_of(("kept", key)), default)
    plugin.mark_delivered, plugin.remember = mark_delivered, remember


def notify(plugin: Any, url: str, time_limit: float, **arguments: Any) -> None:
    """Make one attempt, and raise DeliveryError unless the service accepted the message."""
    heard: list[str | BaseException] = []
    accepted, abandoned = threading.Event(), threading.Event()

    def throttle(last_io: object = None, wait: float | None = None) -> None:
        # Plugins call this before each request, and with `wait` before a retry of their own.
        if wait or abandoned.is_set():
            raise DeliveryError("HTTP 429: the service limits how often it takes messages", "rate limited")
        type(plugin).throttle(plugin, last_io)

    def attempt() -> None:
        _heard.set(heard)
        _calling.set(plugin)
        try:
            if plugin.notify(**arguments, body_passthrough=False):
                accepted.set()
        except Exception as error:
            heard.append(error)

    if service_of(plugin) == "Email":
        _address_mail_singly()
        _take_plain_part_as_given()
    plugin.throttle = throttle
    # Socket timeouts bound neither a name lookup nor a server that answers a byte at a time.
    thread = threading.Thread(target=attempt, name="delivery", daemon=True)
    thread.start()
    thread.join(time_limit)
    if thread.is_alive():
        abandoned.set()
        raise DeliveryError(f"no answer within {time_limit:g} seconds", "no answer")
    if not accepted.is_set():
        raise _failure(heard, url)


@functools.cache
def _address_mail_singly() -> None:
    """Apprise counts a mail as unsent if one cc or bcc is refused, and the others would get it again."""
    from apprise.plugins.email.smtp import AppriseSMTPController

    controller: Any = AppriseSMTPController
    to_all = controller.sendmail

    def sendmail(self: Any, sender: str, recipients: list[str], message: str) -> bool:
        if (plugin := _calling.get(None)) is None:
            return bool(to_all(self, sender, recipients, message))
        keys = {recipient: ("envelope", recipient) for recipient in recipients}
        for recipient, key in keys.items():
            if not plugin.is_delivered(key) and to_all(self, sender, [recipient], message):
                plugin.mark_delivered(key)
        return all(map(plugin.is_delivered, keys.values()))

    controller.sendmail = sendmail


@functools.cache
def _take_plain_part_as_given() -> None:
    """Apprise makes a mail's plain part from its HTML, and loses the links and the columns."""
    from apprise.plugins.email import base

    module: Any = base
    convert = module.convert_between
    module.convert_between = lambda *how: getattr(_calling.get(None), "plain_part", None) or convert(*how)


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


def _failure(heard: list[str | BaseException], url: str) -> DeliveryError:
    for error in reversed(heard):
        if isinstance(error, BaseException):
            text, fault = _describe(error)
            return DeliveryError(_scrub(text, url), fault)
    warnings = [str(warning) for warning in heard] or ["the service did not accept the message"]
    # A plugin may follow the service's answer with a vaguer warning of its own.
    warning = next((text for text in reversed(warnings) if "error=" in text), warnings[-1])
    if status := re.search(r"error=([3-5]\d\d)", warning):
        return DeliveryError(f"HTTP {status[1]}: {_scrub(warning, url)}", _HTTP_FAULTS.get(int(status[1])))
    return DeliveryError(_scrub(warning, url))


def _describe(error: BaseException) -> tuple[str, Fault | None]:
    if isinstance(error, DeliveryError):
        return str(error), error.fault
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        error = smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
    if isinstance(error, smtplib.SMTPResponseException):
        code, reply = error.smtp_code, error.smtp_error
        text = reply if isinstance(reply, str) else reply.decode(errors="replace")
        return f"SMTP {code}: {text}", "rejected" if code in _SMTP_REJECTIONS else None
    # The wrappers that requests adds name the URL; the innermost error names the cause.
    if inner := error.__cause__ or error.__context__:
        return _describe(inner)
    system_text = error.strerror if isinstance(error, OSError) else None
    return system_text or str(error) or type(error).__name__, None


def _scrub(text: str, url: str) -> str:
    # Any part may be the secret: for ntfy it is the topic, an ordinary word.
    parts = re.split(r"[/:@?&=#,\s]", url.split("://", 1)[-1])
    masked = Mask([url, *parts, *map(unquote, parts)])(prose(text))
    return " ".join(masked.split())[:300]
