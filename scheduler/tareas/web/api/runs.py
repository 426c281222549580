from typing import Annotated

from fastapi import APIRouter, Query, Response

from tareas.operations.permissions import Permission
from tareas.operations.runs import diffs, full_log, replies, retries, runs
from tareas.operations.runs.searches import search_for
from tareas.records import Diff, Page, Run, RunStatus, Transcript
from tareas.schedules import zone_named
from tareas.web.api.inputs import (
    Body,
    Ctx,
    Cursor,
    Id,
    Key,
    Limit,
    Message,
    TaskFilter,
    checked,
    needs,
    takes,
)
from tareas.web.downloads import download

router = APIRouter(prefix="/api/runs", tags=["runs"])

_Words = Annotated[str | None, Query(description="Only results that have all of these words.")]
_When = Annotated[
    str | None,
    Query(
        description='When it ended, such as "2030-07-01T09:00:00Z", "yesterday" or "7d". A day counts whole.'
    ),
]


@router.get("")
def list_runs(
    ctx: Ctx,
    task: TaskFilter = None,
    status: RunStatus | None = None,
    search: _Words = None,
    since: _When = None,
    until: _When = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Run]:
    """Lists or searches runs, newest first."""
    wanted = search_for(search, since, until, zone_named(ctx.settings.timezone))
    return runs.listing(ctx, limit=limit, cursor=cursor, task=task, status=status, wanted=wanted)


@router.get("/{id}")
def get_run(ctx: Ctx, id: Id, full: bool = False) -> Transcript:
    """The run with its steps, approvals and deliveries. `full` adds `given`, and whole outputs."""
    return full_log.transcript(ctx, id, full=full)


@router.get(
    "/{id}/files/{name}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}, "image/*": {}}}},
)
def download_file(ctx: Ctx, id: Id, name: str) -> Response:
    """One of the run's `files`, as a download."""
    return download(name, runs.file(ctx, id, name))


@router.get("/{id}/diff")
def get_diff(ctx: Ctx, id: Id) -> Diff:
    """What the run asks to apply or push, or else its latest change. `git apply` takes its `patch`."""
    return diffs.get(ctx, id)


@router.post("/{id}/cancel")
def cancel_run(ctx: Ctx, id: Id) -> Run:
    """Cancels the run, and ends its command."""
    return runs.cancel(ctx, id)


@router.post("/{id}/retry", status_code=202)
def retry_run(ctx: Ctx, id: Id, response: Response, key: Key = None) -> Run:
    """Queues a new run of this one's definition and input, and returns at once."""
    run = retries.retry(ctx, id, key=key)
    response.headers["Location"] = f"/api/runs/{run.id}"
    return run


@router.post(
    "/{id}/reply",
    status_code=202,
    dependencies=[needs(Permission.REPLY)],
    openapi_extra=takes(Message.model_json_schema()),
)
def reply_to_run(ctx: Ctx, id: Id, body: Body, response: Response, key: Key = None) -> Run:
    """Queues a run that continues this one's conversation, and returns at once."""
    run = replies.reply(ctx, id, checked(Message, body).text, key=key)
    response.headers["Location"] = f"/api/runs/{run.id}"
    return run
