"""The web page."""

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from tareas.operations.context import Context
from tareas.web.access import Access
from tareas.web.pages import approvals, editor, installation, runs, tasks
from tareas.web.pages.login import Login
from tareas.web.pages.rendering import STATIC
from tareas.web.pages.session_check import SessionCheck, View
from tareas.web.pages.sessions import Sessions
from tareas.web.pages.visit import Visit

PAGES: dict[str, View] = {
    "/": installation.home,
    "/health": installation.health,
    "/approvals": approvals.listing,
    "/approvals/{id}": approvals.show,
    "/grants": approvals.grants,
    "/tasks": tasks.listing,
    "/tasks/new": editor.new,
    "/tasks/preview": editor.preview,
    "/tasks/{id}": tasks.show,
    "/tasks/{id}/edit": editor.edit,
    "/tasks/{id}/delete": tasks.confirm_delete,
    "/results": runs.results,
    "/runs": runs.listing,
    "/runs/{id}": runs.show,
}
FORMS: dict[str, View] = {
    "/approvals/{id}": approvals.decide,
    "/grants/{id}/revoke": approvals.revoke,
    "/tasks/new": editor.create,
    "/tasks/{id}/edit": editor.save,
    "/tasks/{id}/pause": tasks.pause,
    "/tasks/{id}/resume": tasks.resume,
    "/tasks/{id}/run": tasks.run,
    "/tasks/{id}/delete": tasks.delete,
    "/runs/{id}/cancel": runs.cancel,
}


def add_pages(app: FastAPI, ctx: Context, access: Access) -> None:
    sessions = Sessions(ctx.settings, access.token)
    check, login = SessionCheck(ctx, sessions), Login(access, sessions)

    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_route(
        "/login", check.endpoint(login.enter, public=True), ["GET", "POST"], include_in_schema=False
    )
    for method, views in (("GET", PAGES), ("POST", FORMS | {"/logout": login.leave})):
        for path, view in views.items():
            app.add_route(path, check.endpoint(view), [method], include_in_schema=False)

    @app.exception_handler(404)
    async def no_such_page(request: Request, _: Exception) -> Response:
        return await check.endpoint(_not_found, public=True)(request)


def _not_found(visit: Visit) -> Response:
    return visit.failure(404, "There is no page at this address.")
