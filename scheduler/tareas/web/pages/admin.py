"""The pages for people and the audit trail."""

from starlette.responses import Response

from tareas.errors import ConflictError, InputError, NotFoundError
from tareas.operations.approvals import approvals
from tareas.operations.people import people
from tareas.operations.people.people import SavedPerson
from tareas.web.pages.visit import PAGE_SIZE, Visit, status_of


def audit_trail(visit: Visit) -> Response:
    task, cursor = visit.query("task"), visit.query("cursor")
    events = approvals.audit_trail(visit.ctx, limit=PAGE_SIZE, cursor=cursor, task=task)
    return visit.page("admin/audit.html", events=events)


def list_people(visit: Visit, *, status: int = 200, error: str | None = None) -> Response:
    return visit.page("admin/people.html", status, people=people.listing(visit.ctx), error=error)


def add_person(visit: Visit) -> Response:
    name, role = visit.form.get("name", ""), visit.form.get("role", "")
    try:
        added = people.add(
            visit.ctx, name, role, telegram=_typed(visit, "telegram"), slack=_typed(visit, "slack")
        )
    except (InputError, ConflictError) as error:
        return list_people(visit, status=status_of(error), error=str(error))
    return _token(visit, added)


def change_person(visit: Visit) -> Response:
    ctx, action = visit.ctx, visit.form.get("change")
    # Only what was changed in the form, so that an old tab cannot give back a role that was taken away.
    changes = {
        key: _typed(visit, key)
        for key in ("role", "telegram", "slack")
        if _typed(visit, key) != _typed(visit, f"shown-{key}")
    }
    try:
        if action == "token":
            return _token(visit, people.edit(ctx, visit.id, {}, new_token=True))
        if action == "remove":
            people.remove(ctx, visit.id)
        elif changes:
            people.edit(ctx, visit.id, changes)
    except (InputError, ConflictError, NotFoundError) as error:
        return list_people(visit, status=status_of(error), error=str(error))
    gave_up_admin = visit.id == ctx.actor.name and "role" in changes
    return visit.redirect("/" if gave_up_admin else "/people")


def _token(visit: Visit, person: SavedPerson) -> Response:
    """The answer to the form itself, since a token is not stored and must never be in an address."""
    return visit.page("admin/token.html", person=person, address=visit.ctx.settings.web_url)


def _typed(visit: Visit, key: str) -> str | None:
    return visit.form.get(key, "").strip() or None
