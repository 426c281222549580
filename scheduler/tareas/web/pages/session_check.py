"""Lets a request through to a page only with a session, and a form only from the pages themselves."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from tareas.errors import TareasError
from tareas.operations.context import Context
from tareas.web.access import ANONYMOUS, token_holder
from tareas.web.pages.sessions import Sessions
from tareas.web.pages.visit import Visit, status_of

View = Callable[[Visit], Response]

_WITH_PAGES = ("/approvals/", "/tasks/", "/runs/")
_FOREIGN = (
    "This form is out of date, or came from another site. Nothing was done. Reload the page and try again."
)


class SessionCheck:
    def __init__(self, ctx: Context, sessions: Sessions) -> None:
        self._ctx, self._sessions = ctx, sessions

    def endpoint(self, view: View, *, public: bool = False) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            body = await request.body() if request.method == "POST" else b""
            return await run_in_threadpool(self._answer, view, request, body, public)

        return answer

    def _answer(self, view: View, request: Request, body: bytes, public: bool) -> Response:
        session = self._sessions.of(request)
        form = dict(parse_qsl(body.decode(errors="replace")))
        ctx = self._ctx.acting_as(token_holder("web") if session else ANONYMOUS)
        visit = Visit(request, ctx, form, self._sessions.form_proof(session) if session else None)
        if not (session or public):
            return visit.redirect("/login", next=_page_behind(visit))
        if request.method == "POST":
            # Another port of the same host counts as the same site, so SameSite alone would not do.
            own = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
            if not (own and (public or self._sessions.proves(session or "", form.get("proof", "")))):
                return visit.failure(403, _FOREIGN)
        try:
            return view(visit)
        except TareasError as error:
            return visit.failure(status_of(error), str(error))


def _page_behind(visit: Visit) -> str | None:
    """Where to go after logging in. A form is never sent again, so that means the page which held it."""
    if visit.request.method == "POST":
        return "/".join(visit.path.split("/")[:3]) if visit.path.startswith(_WITH_PAGES) else None
    query = visit.request.url.query
    return None if visit.path == "/" else visit.path + (f"?{query}" if query else "")
