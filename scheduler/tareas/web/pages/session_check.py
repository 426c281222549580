"""Lets a request through to a page only with a session and its role, and a form only from the pages."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from tareas.errors import TareasError, UnavailableError
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.web.access import unavailable_to_stranger
from tareas.web.pages.refusals import database_down, page_of_form
from tareas.web.pages.sessions import Sessions
from tareas.web.pages.visit import Visit, status_of

View = Callable[[Visit], Response]

_FOREIGN = (
    "This form is out of date, or came from another site. Nothing was done. Reload the page and try again."
)


class SessionCheck:
    def __init__(self, ctx: Context, sessions: Sessions) -> None:
        self._ctx, self._sessions = ctx, sessions

    def endpoint(self, view: View, needs: Permission | None) -> Callable[[Request], Awaitable[Response]]:
        """A view that needs no permission is open to strangers too."""

        async def answer(request: Request) -> Response:
            try:
                body = await request.body() if request.method == "POST" else b""
            except ClientDisconnect:
                return Response(status_code=400)
            return await run_in_threadpool(self._answer, view, needs, request, body)

        return answer

    def _answer(self, view: View, needs: Permission | None, request: Request, body: bytes) -> Response:
        visit = Visit(request, self._ctx, dict(parse_qsl(body.decode(errors="replace"))), None)
        try:
            if session := self._sessions.of(request):
                visit = replace(visit, ctx=self._ctx.acting_as(session.actor), proof=session.proof)
            elif needs:
                return visit.redirect("/login", next=_page_behind(visit))
            proven = not needs or (session and session.proves(visit.form.get("proof", "")))
            if request.method == "POST" and not (visit.from_own_site and proven):
                if _left_by_an_earlier_login(visit):
                    return visit.page("resend.html", 403)
                return visit.failure(403, _FOREIGN)
            if needs:
                visit.ctx.require(needs)
            return view(visit)
        except UnavailableError as error:
            return database_down(visit, str(error if visit.proof else unavailable_to_stranger(error)))
        except TareasError as error:
            return visit.failure(status_of(error), str(error))


def _left_by_an_earlier_login(visit: Visit) -> bool:
    """Whether this is our own form from before the present login.

    The browser's headers must say so explicitly.
    """
    headers = visit.request.headers
    if site := headers.get("sec-fetch-site"):
        ours = site == "same-origin"
    else:
        # Browsers leave that header out over plain HTTP, except on loopback.
        ours = headers.get("origin") == f"{visit.request.url.scheme}://{headers.get('host')}"
    return ours and "proof" in visit.form


def _page_behind(visit: Visit) -> str | None:
    """Where to go after logging in. A form is never sent again, so that means the page which held it."""
    if visit.request.method == "POST":
        return page_of_form(visit.path)
    query = visit.request.url.query
    return None if visit.path == "/" else visit.path + (f"?{query}" if query else "")
