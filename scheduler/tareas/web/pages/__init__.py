"""The web page."""

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.web.access import Access
from tareas.web.pages import (
    admin,
    approvals,
    editor,
    installation,
    recipe_form,
    refusals,
    runs,
    tasks,
    webhooks,
)
from tareas.web.pages.login import Login
from tareas.web.pages.rendering import STATIC
from tareas.web.pages.session_check import SessionCheck, View
from tareas.web.pages.sessions import Sessions
from tareas.web.pages.visit import Visit

# Each names the least that its visitor must be allowed. An operation may ask for more.
PAGES: dict[str, tuple[View, Permission]] = {
    "/": (installation.home, Permission.SEE_ALL_TASKS),
    "/health": (installation.health, Permission.SEE_ALL_TASKS),
    "/people": (admin.list_people, Permission.MANAGE_PEOPLE),
    "/audit": (admin.audit_trail, Permission.SEE_AUDIT_TRAIL),
    "/approvals": (approvals.listing, Permission.SEE_APPROVALS),
    "/approvals/{id}": (approvals.show, Permission.SEE_APPROVALS),
    "/grants": (approvals.grants, Permission.SEE_GRANTS),
    "/tasks": (tasks.listing, Permission.SEE_ALL_TASKS),
    "/recipes": (recipe_form.listing, Permission.EDIT),
    "/recipes/{id}": (recipe_form.show, Permission.EDIT),
    "/tasks/new": (editor.new, Permission.EDIT),
    "/tasks/preview": (editor.preview, Permission.EDIT),
    "/tasks/{id}": (tasks.show, Permission.SEE_ALL_TASKS),
    "/tasks/{id}/edit": (editor.edit, Permission.EDIT),
    "/tasks/{id}/delete": (tasks.confirm_delete, Permission.EDIT),
    "/tasks/{id}/note": (tasks.edit_note, Permission.EDIT_NOTE),
    "/tasks/{id}/webhook": (webhooks.show, Permission.MANAGE_WEBHOOKS),
    "/results": (runs.results, Permission.SEE_ALL_RESULTS),
    "/runs": (runs.listing, Permission.SEE_ALL_RESULTS),
    "/runs/{id}": (runs.show, Permission.SEE_ALL_RESULTS),
    "/runs/{id}/full": (runs.in_full, Permission.SEE_ALL_RESULTS),
    "/runs/{id}/diff": (runs.patch, Permission.SEE_ALL_RESULTS),
    "/runs/{id}/files/{name}": (runs.file, Permission.SEE_ALL_RESULTS),
    "/spend": (runs.spend, Permission.SEE_SPEND),
}
FORMS: dict[str, tuple[View, Permission]] = {
    "/approvals/{id}": (approvals.decide, Permission.DENY),
    "/people": (admin.add_person, Permission.MANAGE_PEOPLE),
    "/people/{id}": (admin.change_person, Permission.MANAGE_PEOPLE),
    "/grants/{id}/revoke": (approvals.revoke, Permission.REVOKE),
    "/recipes/{id}": (recipe_form.send, Permission.EDIT),
    "/tasks/new": (editor.create, Permission.EDIT),
    "/tasks/preview": (editor.preview, Permission.EDIT),
    "/tasks/{id}/edit": (editor.save, Permission.EDIT),
    "/tasks/{id}/note": (tasks.save_note, Permission.EDIT_NOTE),
    "/tasks/{id}/pause": (tasks.pause, Permission.OPERATE),
    "/tasks/{id}/resume": (tasks.resume, Permission.OPERATE),
    "/tasks/{id}/run": (tasks.run, Permission.OPERATE),
    "/tasks/{id}/try": (tasks.trial, Permission.TRY),
    "/tasks/{id}/delete": (tasks.delete, Permission.EDIT),
    "/tasks/{id}/undelete": (tasks.undelete, Permission.UNDELETE),
    "/tasks/{id}/webhook": (webhooks.change, Permission.MANAGE_WEBHOOKS),
    "/results": (runs.mark_all_read, Permission.SEE_ALL_RESULTS),
    "/runs/{id}": (runs.reply, Permission.REPLY),
    "/runs/{id}/retry": (runs.retry, Permission.RETRY),
    "/runs/{id}/cancel": (runs.cancel, Permission.OPERATE),
}


def add_pages(app: FastAPI, ctx: Context, access: Access) -> None:
    sessions = Sessions(ctx, access.token)
    check, login = SessionCheck(ctx, sessions), Login(access, sessions)

    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_route("/login", check.endpoint(login.enter, None), ["GET", "POST"], include_in_schema=False)
    for method, views in (("GET", PAGES), ("POST", FORMS | {"/logout": (login.leave, Permission.SEE_TASKS)})):
        for path, (view, needs) in views.items():
            app.add_route(path, check.endpoint(view, needs), [method], include_in_schema=False)

    @app.exception_handler(404)
    async def no_such_page(request: Request, _: Exception) -> Response:
        return await check.endpoint(refusals.not_found, None)(request)

    @app.exception_handler(405)
    async def wrong_method(request: Request, _: Exception) -> Response:
        return await check.endpoint(refusals.wrong_method, None)(request)

    @app.exception_handler(413)
    async def too_large(request: Request, _: Exception) -> Response:
        return refusals.too_large(Visit(request, ctx, {}, None))
