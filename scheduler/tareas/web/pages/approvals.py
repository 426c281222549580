"""Approvals and grants."""

from starlette.responses import Response

from tareas.errors import ConflictError, InputError
from tareas.operations import approvals, pending_approvals
from tareas.web.pages.visit import PAGE_SIZE, Visit


def listing(visit: Visit) -> Response:
    return visit.page("approvals.html", waiting=pending_approvals.waiting(visit.ctx, limit=20))


def show(visit: Visit, *, status: int = 200, error: str | None = None) -> Response:
    return visit.page("approval.html", status, briefing=approvals.briefing(visit.ctx, visit.id), error=error)


def decide(visit: Visit) -> Response:
    decision = visit.form.get("decision")
    try:
        if decision == "deny":
            approval = approvals.deny(visit.ctx, visit.id, visit.form.get("reason"))
        elif decision in ("approve", "always"):
            approval = approvals.approve(visit.ctx, visit.id, always=decision == "always")
        else:
            raise InputError("Choose approve, always or deny.")
    except ConflictError as error:
        return show(visit, status=409, error=str(error))
    # Not back to a list, where the next command's button would slide under a second tap.
    return visit.redirect(f"/approvals/{approval.id}")


def grants(visit: Visit) -> Response:
    found = approvals.grant_listing(
        visit.ctx, limit=PAGE_SIZE, cursor=visit.query("cursor"), task=visit.query("task")
    )
    return visit.page("grants.html", grants=found)


def revoke(visit: Visit) -> Response:
    return visit.page("revoked.html", grant=approvals.revoke(visit.ctx, visit.id))
