"""Approvals and grants."""

from starlette.responses import Response

from tareas.errors import ConflictError, InputError, NotFoundError
from tareas.operations.approvals import approvals, granting, pending_approvals, request_details
from tareas.operations.health.status import absences
from tareas.operations.runs import reports, runs
from tareas.web.pages import editor
from tareas.web.pages.visit import PAGE_SIZE, Visit, status_of


def listing(visit: Visit) -> Response:
    return visit.page("approvals.html", waiting=pending_approvals.waiting(visit.ctx, limit=20))


def show(visit: Visit, *, status: int = 200, error: str | None = None) -> Response:
    """With the requests that were made at once with it, its run, and what that asks for now."""
    own = request_details.find(visit.ctx, visit.id)
    run = runs.transcript(visit.ctx, own.approval.run_id) if own.approval.run_id else None
    pending = [approval for approval in run.approvals if approval.status == "pending"] if run else []
    shown = dict.fromkeys(approval.id for approval in (*own.batch, *pending))
    return visit.page(
        "approval.html",
        status,
        details=[request_details.find(visit.ctx, approval_id) for approval_id in shown],
        run=run,
        report=reports.report_in(run) if run else None,
        missing=absences(visit.ctx, run.id) if run and not run.finished else [],
        draft_path=editor.behind(visit, run),
        error=error,
    )


def decide(visit: Visit) -> Response:
    form = visit.form
    decision = "answer" if "choice" in form else form.get("decision", "")
    try:
        _refuse_to_drop_text(visit, decision)
        if decision == "undo":
            approval = granting.undo(visit.ctx, visit.id)
        elif decision == "deny_for":
            approval = approvals.deny(
                visit.ctx, visit.id, form.get("reason"), lasting=form.get("lasting", "")
            )
        else:
            text = form.get("rules", "") if decision == "rules" else form.get("reason") or _answer(visit)
            approval = approvals.choose(visit.ctx, visit.id, decision, text).approval
    except ConflictError as error:
        return show(visit, status=409, error=str(error))
    except InputError as error:
        return show(visit, status=status_of(error), error=str(error))
    # Not back to a list, where the next command's button would slide under a second tap.
    return visit.redirect(f"/approvals/{approval.id}")


def _refuse_to_drop_text(visit: Visit, decision: str) -> None:
    """Words such as "only on staging" beside Approve would look like a condition, and bind nothing."""
    form = visit.form
    has_words = form.get("reason", "").strip() or form.get("text", "").strip()
    if has_words and decision not in ("deny", "deny_for", "answer"):
        raise InputError(
            "Nothing was done, since the agent would not get what you typed. "
            "Deny to send it those words, or clear them and press again."
        )
    if decision not in ("rules", "deny", "deny_for") and (rules := form.get("rules", "").split()):
        suggested = " ".join(request_details.find(visit.ctx, visit.id).approval.suggested_rules)
        if rules != suggested.split():
            raise InputError(
                "Nothing was done, since the rules that you typed would be lost. "
                "Press Grant these rules, or clear them and press again."
            )


def _answer(visit: Visit) -> str:
    typed = visit.form.get("text", "")
    if "choice" not in visit.form:
        return typed
    # A button sends its number, since the page spells out a choice's hidden characters.
    for number, choice in enumerate(request_details.find(visit.ctx, visit.id).approval.choices):
        if str(number) == visit.form["choice"]:
            return f"{choice}\n{typed}"
    raise InputError("That is not one of the question's choices.")


def grants(visit: Visit) -> Response:
    if revoked := visit.query("revoked"):
        event = None if revoked == "earlier" else granting.last_revoked(visit.ctx, revoked)
        return visit.page("revoked.html", event=event)
    found = granting.listing(
        visit.ctx, limit=PAGE_SIZE, cursor=visit.query("cursor"), task=visit.query("task")
    )
    return visit.page("grants.html", grants=found)


def revoke(visit: Visit) -> Response:
    """It leads to a page that can be reloaded, and that has no other grant's button for a second tap."""
    try:
        return visit.redirect("/grants", revoked=granting.revoke(visit.ctx, visit.id).task_id)
    except NotFoundError:
        return visit.redirect("/grants", revoked="earlier")
