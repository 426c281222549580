from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from tareas.operations import tasks
from tareas.operations.approvals import trying_commands
from tareas.operations.permissions import Permission
from tareas.operations.runs import runs, trials
from tareas.operations.tasks import notes
from tareas.records import Note, Page, Run, Task, Verdict
from tareas.task.definition import Definition
from tareas.web.api.inputs import Body, Ctx, Cursor, Key, Limit, StrictBody, TaskId, checked, needs, takes

router = APIRouter(prefix="/api/tasks", tags=["tasks"])

_EXAMPLE = {"name": "Disk check", "schedule": "weekdays at 9am", "prompt": "Report disks over 80% full"}


class SavedTask(Task):
    warnings: list[str] = Field(description="What may keep the task from running as meant.")


class Start(StrictBody):
    input: str | None = Field(None, description="Data for the run's model and commands.")


class Trial(Start):
    changes: dict[str, Any] = Field({}, description="As for an edit. They are not saved.")


class NewNote(StrictBody):
    text: str = Field(description="An empty one removes the note.")


def _saved(summary: tasks.Summary) -> SavedTask:
    return SavedTask.model_construct(**vars(summary.task), warnings=summary.warnings)


def _new() -> dict[str, Any]:
    schema = Definition.model_json_schema()
    for name, field in schema["properties"].items():
        if name not in schema["required"] and "anyOf" not in field:
            shape = {
                key: field.pop(key) for key in list(field) if key not in ("title", "description", "default")
            }
            field["anyOf"] = [shape, {"type": "null"}]
    return schema | {"examples": [_EXAMPLE]}


def _changes() -> dict[str, Any]:
    schema = _new()
    del schema["required"]
    # A generated client would send the defaults, and reset what it did not mean to.
    for field in schema["properties"].values():
        field.pop("default", None)
    return schema | {"title": "Changes", "minProperties": 1, "examples": [{"schedule": "daily at 8am"}]}


@router.get("")
def list_tasks(
    ctx: Ctx,
    search: Annotated[
        str | None,
        Query(
            description="Only tasks whose name holds each of these words, whatever their case and accents."
        ),
    ] = None,
    state: Annotated[
        str | None,
        Query(description="failing, blocked, overdue, paused, removed, or attention for any trouble."),
    ] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Task]:
    """Lists tasks, oldest first. Of removed tasks, the last to be removed comes first."""
    return tasks.listing(ctx, limit=limit, cursor=cursor, search=search, state=state)


@router.post("", status_code=201, openapi_extra=takes(_new()))
def create_task(ctx: Ctx, body: Body, response: Response, key: Key = None) -> SavedTask:
    """Creates a task, and returns it with its `warnings`."""
    summary = tasks.create(ctx, body, key=key)
    response.headers["Location"] = f"/api/tasks/{summary.task.id}"
    return _saved(summary)


@router.get("/{id}")
def get_task(ctx: Ctx, id: TaskId) -> Task:
    """Returns the task."""
    return tasks.get(ctx, id)


@router.patch("/{id}", openapi_extra=takes(_changes()))
def edit_task(ctx: Ctx, id: TaskId, body: Body) -> SavedTask:
    """Changes only the fields that are sent. null puts an option back to its default."""
    return _saved(tasks.edit(ctx, id, body))


@router.delete("/{id}")
def delete_task(ctx: Ctx, id: TaskId) -> Task:
    """Deletes the task, and cancels its unfinished runs."""
    return tasks.delete(ctx, id)


@router.post("/{id}/undelete")
def undelete_task(ctx: Ctx, id: TaskId) -> SavedTask:
    """Brings back a removed task, with its id, pause, webhook and memory."""
    return _saved(tasks.undelete(ctx, id))


@router.get("/{id}/permits")
def try_command(
    ctx: Ctx, id: TaskId, command: Annotated[str, Query(description="The whole command.")]
) -> Verdict:
    """Whether the command would run or ask, and why. Nothing is run."""
    return trying_commands.verdict(ctx, id, command)


@router.get("/{id}/note")
def get_note(ctx: Ctx, id: TaskId) -> Note:
    """What the task's agent reads in each run."""
    return notes.get(ctx, id)


@router.put(
    "/{id}/note", dependencies=[needs(Permission.EDIT_NOTE)], openapi_extra=takes(NewNote.model_json_schema())
)
def set_note(ctx: Ctx, id: TaskId, body: Body) -> Note:
    """Replaces the note."""
    return notes.replace(ctx, id, checked(NewNote, body).text)


@router.post("/{id}/pause")
def pause_task(ctx: Ctx, id: TaskId) -> Task:
    """Stops the task from firing."""
    return tasks.pause(ctx, id)


@router.post("/{id}/resume")
def resume_task(ctx: Ctx, id: TaskId) -> Task:
    """Resumes the task, counting from now."""
    return tasks.resume(ctx, id)


@router.post(
    "/{id}/run",
    status_code=202,
    dependencies=[needs(Permission.OPERATE)],
    openapi_extra=takes(Start.model_json_schema(), required=False),
)
def run_task(ctx: Ctx, id: TaskId, body: Body, response: Response, key: Key = None) -> Run:
    """Queues an extra run, and returns at once."""
    run = runs.start(ctx, id, text=checked(Start, body).input, key=key)
    response.headers["Location"] = f"/api/runs/{run.id}"
    return run


@router.post(
    "/{id}/try",
    status_code=202,
    dependencies=[needs(Permission.TRY)],
    openapi_extra=takes(Trial.model_json_schema(), required=False),
)
def try_task(ctx: Ctx, id: TaskId, body: Body, response: Response, key: Key = None) -> Run:
    """Queues a run whose commands are real, but which tells no channel and remembers nothing."""
    trial = checked(Trial, body)
    run = trials.start(ctx, id, trial.changes, text=trial.input, key=key)
    response.headers["Location"] = f"/api/runs/{run.id}"
    return run
