"""A page or feed as readable text, with limits on size, time and redirects."""

import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import httpx2

from tareas.task import hosts
from tareas.text import clip, visible
from tareas_workers.network.addresses import RefusedError
from tareas_workers.network.deadline import Deadline, ExpiredError
from tareas_workers.network.download import (
    MAX_BYTES,
    MAX_FILE_BYTES,
    Download,
    Message,
    Progress,
    download,
    tls_error_in,
)
from tareas_workers.network.media_types import media_type
from tareas_workers.network.readable_text import UnreadableError, is_pdf, readable_text
from tareas_workers.network.targets import FetchError, Target, redirected, target_of

__all__ = ["FetchError", "Page", "Target", "fetch", "target_of"]

MAX_SECS = 30
MAX_REDIRECTS = 5

_ERROR_BODY_LENGTH = 1000
_MAX_SIZE = f"{MAX_BYTES // 1_000_000} MB"


@dataclass
class Page:
    # The last URL that was tried.
    url: str
    text: str = ""
    ok: bool = False
    reached: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    unfollowed: Target | None = None
    # The body of a good answer that is not text, in case it is an image.
    file: bytes = b""
    # One for each request that was sent. None if no whole answer came.
    statuses: list[int | None] = field(default_factory=list)


def fetch(
    target: Target,
    message: Message,
    *,
    listed: Sequence[str],
    follow: Callable[[Target], Message | None],
    timeout: float,
    stopped: threading.Event,
) -> Page:
    """The caller has allowed the first request. `follow` gives what a redirect may be followed with.

    Call it from a thread that runs no event loop.
    """
    seconds = max(0, min(timeout, MAX_SECS))
    deadline = Deadline(seconds, stopped)
    page = Page(target.url)
    try:
        _follow(page, target, message, listed, follow, deadline)
    except ExpiredError:
        cause = "was stopped" if stopped.is_set() else f"timed out after {seconds:.3g} s"
        page.text = f"Fetching {page.url} {cause}."
    except UnreadableError as error:
        page.text = f"{page.url} could not be read: {error}."
    return page


def _follow(
    page: Page,
    target: Target,
    message: Message,
    listed: Sequence[str],
    follow: Callable[[Target], Message | None],
    deadline: Deadline,
) -> None:
    redirects = 0
    while answer := _request(page, target, message, listed, deadline):
        if message.method != "GET":
            # Never followed, so that what was allowed once is sent once.
            _show_status(page, answer, deadline)
            return
        if answer.location is None:
            _show(page, answer, deadline)
            return
        redirects += 1
        if redirects > MAX_REDIRECTS:
            page.text = f"Gave up after {MAX_REDIRECTS} redirects, at {page.url}."
            return
        try:
            target = redirected(target, answer.location)
        except FetchError as error:
            page.text = f"{page.url} redirects to a URL that was not followed. {error}"
            return
        if (further := follow(target)) is None:
            page.unfollowed = target
            page.text = f"{page.url} redirects to {target.url}, which was not followed."
            return
        message = further


def _request(
    page: Page, target: Target, message: Message, listed: Sequence[str], deadline: Deadline
) -> Download | None:
    host = hosts.entry_for(target.host, target.port)

    def note(progress: Progress) -> None:
        if progress == "sending":
            page.statuses.append(None)
        elif host not in page.reached:
            page.reached.append(host)

    page.url = target.url
    try:
        answer = deadline.run(partial(download, target, message, listed, note))
        page.statuses[-1] = answer.status
        return answer
    except RefusedError as error:
        page.text = page.refused[host] = str(error)
    except (OSError, httpx2.RequestError) as error:
        page.text = f"Could not fetch {target.url}: {_cause(error)}."
    return None


def _cause(error: BaseException) -> str:
    if isinstance(error, socket.gaierror):
        return f"the host's name could not be looked up ({error.strerror or error})"
    if isinstance(tls := tls_error_in(error), ssl.SSLCertVerificationError):
        return f"its certificate is not valid ({tls.verify_message.rstrip('.')})"
    if tls and tls.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return "the server does not speak https on that port, so the URL may need http://"
    if isinstance(error, httpx2.ConnectError):
        return f"the connection failed ({_detail(tls or _root_of(error))})"
    if isinstance(error, httpx2.DecodingError):
        return f"its compression cannot be read ({_detail(error)})"
    if isinstance(error, httpx2.RequestError):
        return f"the answer was broken or cut short ({_detail(error)})"
    return _detail(error)


def _root_of(error: BaseException) -> BaseException:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return error


def _detail(error: BaseException) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens on that port"
    return visible(clip(str(error).rstrip("."), 200)) or "the server closed the connection"


def _show_status(page: Page, answer: Download, deadline: Deadline) -> None:
    # First, since a write has worked even if its answer cannot be read.
    page.ok = httpx2.codes.is_success(answer.status) or answer.status == httpx2.codes.SEE_OTHER
    text = answer.location or readable_text(answer.body, answer.content_type, page.url, deadline) or ""
    status = f"{answer.status} {httpx2.codes.get_reason_phrase(answer.status)}".strip()
    text = clip(text, MAX_BYTES if page.ok else _ERROR_BODY_LENGTH)
    page.text = f"{page.url} answered HTTP {status}.\n\n{text}".strip()


def _show(page: Page, answer: Download, deadline: Deadline) -> None:
    if (answer.cut and is_pdf(answer.body)) or (answer.declared_size or 0) > MAX_FILE_BYTES:
        raise UnreadableError(f"it is larger than {MAX_FILE_BYTES // 1_000_000} MB")
    if not httpx2.codes.is_success(answer.status):
        _show_status(page, answer, deadline)
    elif (text := readable_text(answer.body, answer.content_type, page.url, deadline)) is None:
        kind = media_type(answer.content_type) or "binary data"
        size = f"{'over ' * answer.cut}{answer.declared_size or len(answer.body):,} bytes"
        page.text = f"{page.url} is {kind} ({size}), which cannot be read as text."
        page.file = b"" if answer.cut else answer.body
    else:
        page.ok = True
        page.text = text[:MAX_BYTES] if text.strip() else "[The page has no text.]"
        if answer.cut or len(text) > MAX_BYTES:
            page.text += f"\n\n[Cut here: the page is larger than {_MAX_SIZE}.]"
