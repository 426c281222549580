"""The list of tasks, one task, and what can be done to it in one step."""

from starlette.responses import Response

from tareas.errors import ConflictError, InputError
from tareas.operations import tasks
from tareas.operations.approvals import granting, pending_approvals
from tareas.operations.runs import runs, spending, trials
from tareas.operations.tasks import forecast, notes
from tareas.operations.tasks.searching import REMOVED, is_removed
from tareas.operations.webhooks import managing
from tareas.task.engines import engine_of
from tareas.web.pages import charts, task_form
from tareas.web.pages.visit import PAGE_SIZE, Visit, status_of

STRIP = 12


def listing(visit: Visit) -> Response:
    ctx, search, cursor = visit.ctx, visit.query("q"), visit.query("cursor")
    if is_removed(visit.query("state")):
        removed = tasks.listing(ctx, limit=PAGE_SIZE, cursor=cursor, search=search, state=REMOVED)
        return visit.page("removed_tasks.html", tasks=removed, kept=ctx.settings.scheduler.history)
    found = tasks.overview(ctx, limit=PAGE_SIZE, cursor=cursor, search=search, state=visit.query("state"))
    narrowed = search or cursor or found.state
    return visit.page(
        "tasks.html",
        tasks=found,
        strip=STRIP,
        outcomes=runs.recent_outcomes(ctx, [task.id for task in found.items], each=STRIP),
        timeline=None if narrowed else forecast.timeline(ctx, limit=15, cell=charts.CELL, cells=charts.CELLS),
    )


def show(visit: Visit) -> Response:
    ctx = visit.ctx
    summary = tasks.summary(ctx, visit.id)
    task_id = summary.task.id
    return visit.page(
        "task.html",
        summary=summary,
        # The page's banner already says that no beat is running.
        warnings=summary.other_warnings_except("no_beat"),
        fields=task_form.filled(summary.task),
        note=notes.get(ctx, task_id),
        has_agent=engine_of(summary.task.model or ctx.settings.agent.model).has_agent,
        waiting=pending_approvals.waiting(ctx, limit=5, task_id=task_id),
        runs=runs.listing(ctx, limit=10, task=task_id),
        grants=granting.listing(ctx, limit=10, task=task_id),
        webhook_url=managing.url_of(ctx, task_id),
        spend=spending.spend(ctx, task_id),
        days=spending.daily(ctx, count=charts.DAYS, task_id=task_id),
    )


def edit_note(visit: Visit, *, status: int = 200, error: str | None = None) -> Response:
    task, note = tasks.get(visit.ctx, visit.id), notes.get(visit.ctx, visit.id)
    return visit.page("note.html", status, task=task, note=note, seen=notes.fingerprint(note), error=error)


def save_note(visit: Visit) -> Response:
    try:
        notes.replace(visit.ctx, visit.id, visit.form.get("text", ""), seen=visit.form.get("seen"))
    except (InputError, ConflictError) as error:
        return edit_note(visit, status=status_of(error), error=str(error))
    return visit.redirect(f"/tasks/{tasks.get(visit.ctx, visit.id).id}")


def pause(visit: Visit) -> Response:
    return visit.redirect(f"/tasks/{tasks.pause(visit.ctx, visit.id).id}")


def resume(visit: Visit) -> Response:
    return visit.redirect(f"/tasks/{tasks.resume(visit.ctx, visit.id).id}")


def run(visit: Visit) -> Response:
    return visit.redirect(f"/runs/{runs.start(visit.ctx, visit.id, key=visit.form.get('key')).id}")


def trial(visit: Visit) -> Response:
    return visit.redirect(f"/runs/{trials.start(visit.ctx, visit.id, {}, key=visit.form.get('key')).id}")


def confirm_delete(visit: Visit) -> Response:
    summary = tasks.summary(visit.ctx, visit.id)
    return visit.page(
        "delete.html", task=summary.task, file=summary.config_path, kept=visit.ctx.settings.scheduler.history
    )


def delete(visit: Visit) -> Response:
    tasks.delete(visit.ctx, visit.id)
    return visit.redirect("/tasks")


def undelete(visit: Visit) -> Response:
    return visit.redirect(f"/tasks/{tasks.undelete(visit.ctx, visit.id).task.id}")
