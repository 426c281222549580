"""Results, the history of runs, and one run."""

from typing import cast, get_args

from starlette.responses import Response

from tareas.errors import ConflictError, InputError
from tareas.operations import pending_approvals, replies, runs, tasks
from tareas.records import RunStatus
from tareas.web.pages.visit import PAGE_SIZE, Visit, status_of


def results(visit: Visit) -> Response:
    found = runs.results(visit.ctx, limit=PAGE_SIZE, cursor=visit.query("cursor"))
    return visit.page("results.html", runs=found)


def listing(visit: Visit) -> Response:
    status = cast(RunStatus | None, visit.query("status"))
    found = runs.listing(
        visit.ctx, limit=PAGE_SIZE, cursor=visit.query("cursor"), task=visit.query("task"), status=status
    )
    return visit.page("runs.html", runs=found, statuses=get_args(RunStatus))


def show(visit: Visit, *, status: int = 200, error: str | None = None) -> Response:
    run = runs.transcript(visit.ctx, visit.id)
    return visit.page(
        "run.html",
        status,
        run=run,
        error=error,
        obstacle=replies.obstacle(visit.ctx, run.id),
        task_exists=tasks.exists(visit.ctx, run.task_id),
        asked={(approval.step, approval.position): approval for approval in run.approvals},
        waiting=pending_approvals.waiting(visit.ctx, limit=5, task_id=run.task_id, run_id=run.id),
    )


def reply(visit: Visit) -> Response:
    try:
        run = replies.reply(visit.ctx, visit.id, visit.form.get("text", ""), key=visit.form.get("key"))
    except (InputError, ConflictError) as error:
        return show(visit, status=status_of(error), error=str(error))
    return visit.redirect(f"/runs/{run.id}")


def cancel(visit: Visit) -> Response:
    return visit.redirect(f"/runs/{runs.cancel(visit.ctx, visit.id).id}")
