"""Results, the history of runs, one run, and spend."""

import re
from datetime import UTC, datetime
from typing import cast, get_args

from starlette.responses import Response

from tareas.errors import ConflictError, InputError
from tareas.operations import tasks
from tareas.operations.approvals import pending_approvals
from tareas.operations.health.status import absences
from tareas.operations.runs import diffs, full_log, inbox, replies, reports, retries, runs, spending
from tareas.operations.runs.searches import search_for
from tareas.records import RunStatus
from tareas.text import quoted, short
from tareas.web.downloads import download
from tareas.web.pages import editor
from tareas.web.pages.visit import PAGE_SIZE, Visit, status_of


def results(visit: Visit) -> Response:
    unread = inbox.count_unread(visit.ctx)
    counts = {"unread": unread, "more_unread": unread == inbox.MOST_COUNTED}
    try:
        wanted = search_for(visit.query("q"), visit.query("since"), visit.query("until"), visit.zone)
        found = inbox.results(
            visit.ctx,
            wanted,
            limit=PAGE_SIZE,
            cursor=visit.query("cursor"),
            task=visit.query("task"),
            only_unread=bool(visit.query("unread")),
        )
    except InputError as error:
        return visit.page("results.html", status_of(error), reports=None, error=str(error), **counts)
    return visit.page("results.html", reports=found, sought=wanted.words, error=None, **counts)


def mark_all_read(visit: Visit) -> Response:
    try:
        newest = datetime.fromisoformat(visit.form.get("newest", "")).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError("The form does not say which results it showed. Reload the page.") from None
    inbox.mark_all_read(visit.ctx, newest)
    return visit.redirect("/results")


def spend(visit: Visit) -> Response:
    days = visit.query("days") or "30"
    if not re.fullmatch(r"[0-9]{1,9}", days):
        raise InputError(f"days: expected a whole number, got {quoted(days)}.")
    until, cursor = visit.query("until"), visit.query("cursor")
    found = spending.by_task(visit.ctx, days=int(days), until=until, limit=PAGE_SIZE, cursor=cursor)
    return visit.page("spend.html", statement=found, days=int(days), most_days=spending.MOST_DAYS)


def file(visit: Visit) -> Response:
    name = visit.request.path_params["name"]
    return download(name, runs.file(visit.ctx, visit.id, name))


def in_full(visit: Visit) -> Response:
    return visit.page("full_log.html", run=full_log.transcript(visit.ctx, visit.id, full=True))


def patch(visit: Visit) -> Response:
    diff = diffs.get(visit.ctx, visit.id, visit.query("digest"))
    return download(f"run-{short(visit.id)}.patch", diff.patch.encode())


def listing(visit: Visit) -> Response:
    status = cast(RunStatus | None, visit.query("status"))
    found = runs.listing(
        visit.ctx, limit=PAGE_SIZE, cursor=visit.query("cursor"), task=visit.query("task"), status=status
    )
    return visit.page("runs.html", runs=found, statuses=get_args(RunStatus))


def show(visit: Visit, *, status: int = 200, error: str | None = None) -> Response:
    run = runs.transcript(visit.ctx, visit.id)
    thread = inbox.read_conversation(visit.ctx, run.id)
    last = thread.turns[-1].run
    asking = last if run.finished else run
    return visit.page(
        "run.html",
        status,
        run=run,
        thread=thread,
        report=reports.report_in(run),
        cost=reports.cost_of(run),
        missing=[] if run.finished else absences(visit.ctx, run.id),
        diff=diffs.find(visit.ctx, run.id),
        error=error,
        draft_path=editor.behind(visit, run),
        obstacle=replies.obstacle(visit.ctx, last.id),
        may_retry=retries.is_possible(visit.ctx, run.id),
        outdated=run.finished and retries.is_outdated(visit.ctx, run.id),
        task_exists=tasks.exists(visit.ctx, run.task_id),
        asked={(approval.step, approval.position): approval for approval in run.approvals},
        places={(step.number, step.position) for step in run.steps},
        waiting=pending_approvals.waiting(visit.ctx, limit=5, task_id=asking.task_id, run_id=asking.id),
    )


def reply(visit: Visit) -> Response:
    text = visit.form.get("text", "")
    # Back and a reload make a new form, so the key is what was said, by whom, and to which run.
    key = f"page reply\0{visit.ctx.actor.name}\0{visit.id}\0{text.strip()}"
    try:
        run = replies.reply(visit.ctx, visit.id, text, key=key)
    except (InputError, ConflictError) as error:
        return show(visit, status=status_of(error), error=str(error))
    return visit.redirect(f"/runs/{run.id}#turn-{run.id}")


def retry(visit: Visit) -> Response:
    return visit.redirect(f"/runs/{retries.retry(visit.ctx, visit.id, key=visit.form.get('key')).id}")


def cancel(visit: Visit) -> Response:
    return visit.redirect(f"/runs/{runs.cancel(visit.ctx, visit.id).id}")
