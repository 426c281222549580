"""Sends a message to a one-way channel through Apprise: each part and file once, to each recipient."""

import mimetypes
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tareas.channels.apprise import layouts, ntfy_access, plugins
from tareas.channels.apprise.layouts import Form
from tareas.channels.apprise.plugins import DeliveryError as DeliveryError
from tareas.channels.apprise.plugins import service_of
from tareas.channels.content import quota
from tareas.channels.content.message import UPLOAD_SECS, Attachment, Content, Progress
from tareas.records import Level
from tareas.text import prose

TIME_LIMIT_SECS = 30.0
# Encoded, this stays under the 25 MB that most mail servers take.
MOST_BYTES_IN_ONE_MESSAGE = 15 * 1024**2

# After one of these, the remaining parts and files would fail too.
_ENDS_THE_ATTEMPT = ("unauthorised", "rate limited", "no answer")
_SUPPRESS_EMBEDS = 1 << 2


class RejectedError(DeliveryError):
    """The channel works, but will not take this message, or not for one of its recipients."""


def fault_in(url: str) -> str | None:
    """Why Apprise cannot use `url`, in words that do not repeat it."""
    try:
        plugins.open_plugin(url)
    except DeliveryError as error:
        return str(error)
    return None


def send(url: str, *, title: str, body: str, level: Level, link: str | None = None) -> None:
    OneWayChannel(url).send(Content(prose(title), prose(body), level, link), Progress())


class OneWayChannel:
    def __init__(self, url: str) -> None:
        self._url = url
        self._turn = threading.Lock()
        # Matrix limits logins, so its plugin is kept, and the session with it.
        self._logged_in: Any = None

    def send(self, content: Content, progress: Progress) -> None:
        """Make one attempt, and raise DeliveryError unless every recipient now has all of it."""
        with self._turn:
            plugin = self._logged_in or _adapted(plugins.open_plugin(self._url))
            self._logged_in = plugin if service_of(plugin) == "Matrix" else None
            if service_of(plugin) == "Ntfy":
                ntfy_access.require_protected_topics(plugin)
                ntfy_access.set_priority(plugin, content)
            try:
                _Attempt(plugin, self._url, content, progress).run()
            except DeliveryError as error:
                if error.fault in ("unauthorised", "no answer"):
                    self._logged_in = None
                if error.fault == "rejected" or _reached_only_some(progress):
                    raise RejectedError(str(error)) from None
                raise


def _reached_only_some(progress: Progress) -> bool:
    """Whether some part reached a few of its recipients but not all.

    A part that reached everyone has the mark "part 0". Each recipient who has it has "part 0: DIGEST".
    """
    marks = progress.marks.copy()
    parts = (mark.partition(": ")[0] for mark in marks if mark.startswith("part "))
    return any(part not in marks for part in parts)


class _Attempt:
    def __init__(self, plugin: Any, url: str, content: Content, progress: Progress) -> None:
        self._plugin, self._url, self._content, self._progress = plugin, url, content, progress
        self._failure: DeliveryError | None = None

    def run(self) -> None:
        parts = layouts.lay_out(self._plugin, self._content)
        spare = partial(ntfy_access.spare_messages, self._plugin)
        if service_of(self._plugin) == "Ntfy" and quota.must_cut(
            self._content, len(parts), spare, self._progress
        ):
            parts = layouts.lay_out(self._plugin, self._content, most_parts=1)
        files = [file for file in self._content.files if _takes_files(self._plugin)]
        if layouts.goes_whole(self._plugin):
            self._send_whole(parts[0], files)
        else:
            for number, forms in enumerate(parts):
                self._send_part(f"part {number}", forms, save=len(parts) > 1)
            for file in files:
                self._send_file(file)
        if self._failure:
            raise self._failure

    def _send_whole(self, forms: list[Form], files: list[Attachment]) -> None:
        room, taken = MOST_BYTES_IN_ONE_MESSAGE, []
        for file in files:
            if file.size <= room:
                room -= file.size
                taken.append(file)
            else:
                self._progress.refuse(file.name, "the message has no room for it.")
        if not taken:
            return self._send("part 0", forms)
        self._progress.save()
        try:
            self._send("part 0", forms[:1], taken)
        except DeliveryError as error:
            if error.fault != "rejected":
                raise
            self._send("part 0", forms)
            for file in taken:
                self._progress.refuse(file.name, str(error))

    def _send_part(self, name: str, forms: list[Form], *, save: bool) -> None:
        if name in self._progress.marks:
            return
        if save:
            self._progress.save()
        try:
            self._send(name, forms)
        except DeliveryError as error:
            # One dead recipient must not keep the later parts from the others.
            reached_some = any(mark.startswith(f"{name}: ") for mark in self._progress.marks)
            if error.fault in _ENDS_THE_ATTEMPT or not reached_some:
                raise
            self._failure = error

    def _send_file(self, file: Attachment) -> None:
        name = f"file {file.name}"
        if name in self._progress.marks or self._progress.is_refused(file.name):
            return
        self._progress.save()
        [[caption]] = layouts.lay_out(self._plugin, Content("", prose(file.name)[:100], self._content.level))
        try:
            self._send(name, [caption], [file])
        except DeliveryError as error:
            if self._failure is None and error.fault == "rejected":
                self._progress.refuse(file.name, str(error))
            elif error.fault in _ENDS_THE_ATTEMPT:
                raise
            else:
                self._failure = self._failure or error

    def _send(self, name: str, forms: Sequence[Form], files: Sequence[Attachment] = ()) -> None:
        plugins.track_recipients(self._plugin, self._progress.marks, f"{name}: ")
        for form in forms:
            try:
                self._notify(form, files)
                break
            except DeliveryError as error:
                if form is forms[-1] or error.fault != "rejected":
                    raise
        self._progress.marks[name] = ""

    def _notify(self, form: Form, files: Sequence[Attachment]) -> None:
        from apprise import NotifyFormat

        plugin = self._plugin
        plugin.plain_part = form.plain_part
        if service_of(plugin) == "Matrix" and plugin.access_token == plugin.password:
            # Clearing the token makes the plugin take a new transaction id. The server ignores a message
            # under an old one.
            plugin.access_token = None
        with _on_disk(files) as attached:
            plugins.notify(
                plugin,
                self._url,
                UPLOAD_SECS if files else TIME_LIMIT_SECS,
                title=form.title,
                body=form.body,
                body_format=plugin.resolve_format(NotifyFormat(form.format)),
                notify_type=self._content.level,
                attach=attached,
            )


def _takes_files(plugin: Any) -> bool:
    if service_of(plugin) in ("Slack", "Mattermost"):
        return bool(plugin.mode == "bot")
    return bool(plugin.attachment_support)


@contextmanager
def _on_disk(files: Sequence[Attachment]) -> Iterator[Any]:
    """Several plugins can only read a file by its path."""
    if not files:
        yield None
        return
    from apprise import AppriseAttachment
    from apprise.attachment.file import AttachFile

    attached: Any = AppriseAttachment()
    with tempfile.TemporaryDirectory(prefix="tareas-") as folder:
        for number, file in enumerate(files):
            if (data := file.read()) is not None:
                (path := Path(folder, str(number))).write_bytes(data)
                kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
                attached.add(AttachFile(str(path), name=file.name, mimetype=kind))  # type: ignore[no-untyped-call]
        yield attached or None


def _adapted(plugin: Any) -> Any:
    service = service_of(plugin)
    if service == "Discord":
        plugin.flags = (plugin.flags or 0) | _SUPPRESS_EMBEDS
    if service == "Slack":
        # What it is given is already in Slack's markup. Apprise's conversion would show every backslash.
        plugin.dialect_convert = lambda body, *_: body
        post = plugin._send
        plugin._send = lambda url, payload, **more: post(url, _with_text(payload), **more)
    return plugin


def _with_text(payload: dict[str, Any]) -> dict[str, Any]:
    """A phone's notification shows only a Slack message's own `text`, and Apprise fills an attachment's."""
    if not payload.get("attachments"):
        return payload
    attachment = payload["attachments"][0]
    rest = payload | {"unfurl_links": False, "unfurl_media": False}
    if "text" in attachment:
        return {key: value for key, value in rest.items() if key != "attachments"} | {
            "text": attachment["text"]
        }
    texts = (block.get("text") for block in attachment.get("blocks", ()))
    first = next((text["text"] for text in texts if isinstance(text, dict)), "Tareas")
    return rest | {"text": first.strip("`\n").partition("\n")[0]}
