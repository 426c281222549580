"""Creating and editing a task."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from starlette.responses import Response

from tareas.errors import ConflictError, InputError, NotFoundError
from tareas.operations import tasks
from tareas.operations.runs import trials
from tareas.operations.tasks import drafts
from tareas.records import Run, Task
from tareas.task.definition import Definition
from tareas.text import counted
from tareas.web.pages import task_form
from tareas.web.pages.task_form import Draft
from tareas.web.pages.task_preview import Preview, id_for, preview_of
from tareas.web.pages.visit import Visit

_CLASH = (
    "Someone changed this task while you were editing it, so nothing was saved. "
    "Their changes are marked below. Look at them, and save again."
)
_ENDS_GRANTS = "Nothing was saved yet: this edit ends the grants listed below. Save again to go ahead."
_GONE = (
    "The task has ended or was deleted while you were editing it. You can create it again from your draft."
)
_ALREADY_USED = "This form has already created a task. Press Create task again to make another."


def new(visit: Visit) -> Response:
    blank = Draft.of(None)
    return _form(visit, None, replace(blank, texts=blank.texts | {"timezone": visit.zone.key}))


def create(visit: Visit) -> Response:
    if visit.query("try"):
        return _trial(visit, None)
    draft, key = Draft.sent(visit.form), _key(visit)
    values = draft.values(visit.zone.key)
    try:
        made = tasks.create(visit.ctx, values, key=key, task_id=id_for(key))
    except InputError as error:
        return _refusal(visit, None, draft, values, error)
    except ConflictError:
        return _form(visit, None, draft, 409, _ALREADY_USED, key=secrets.token_hex())
    return _saved(visit, made.task.id)


def edit(visit: Visit) -> Response:
    try:
        task = _editable(visit)
    except NotFoundError as error:
        # The browser may still hold a draft, which the page's script then shows.
        return _form(visit, None, Draft.of(None), 404, _GONE, missing=str(error))
    return _form(visit, task, Draft.of(task))


def save(visit: Visit) -> Response:
    draft, zone = Draft.sent(visit.form), visit.zone.key

    def choose(stored: Definition) -> dict[str, Any]:
        if draft.clashes(stored, zone):
            raise ConflictError(_CLASH)
        return draft.changes(stored, zone)

    def accept(outcome: drafts.Outcome) -> None:
        if Preview(outcome).ending not in ("", visit.form.get("ending")):
            raise ConflictError(_ENDS_GRANTS)

    try:
        task_id = (task := _editable(visit)).id
        if visit.query("try"):
            return _trial(visit, task)
        try:
            request = [_key(visit), draft.texts, draft.shown]
            drafts.save_edit(visit.ctx, task_id, request=request, choose=choose, accept=accept)
        except (InputError, ConflictError) as error:
            task = tasks.get(visit.ctx, task_id)
            return _refusal(visit, task, draft, draft.changes(task, zone), error)
    except NotFoundError:
        return _form(visit, None, draft.as_new(), 404, _GONE)
    return _saved(visit, task_id)


def preview(visit: Visit) -> Response:
    """Of a whole form, or of the fields that the address names."""
    task = tasks.get(visit.ctx, task_id) if (task_id := visit.query("task")) else None
    draft = Draft.sent(visit.form)
    if not visit.form:
        stored = Draft.of(task)
        draft = replace(
            stored, texts={name: visit.query(name) or text for name, text in stored.texts.items()}
        )
    return visit.page("parts/preview.html", preview=preview_of(visit, task, draft, _key(visit)))


def _trial(visit: Visit, task: Task | None) -> Response:
    """The draft stays in the browser, and the trial's page leads back to it."""
    draft, zone = Draft.sent(visit.form), visit.zone.key
    values = draft.changes(task, zone) if task else draft.values(zone)
    key = f"{visit.query('try')} {draft.texts}"
    try:
        if task:
            run = trials.start(visit.ctx, task.id, values, key=key)
        else:
            run = trials.start_new(visit.ctx, values, key=key)
    except (InputError, ConflictError) as error:
        return _refusal(visit, task, draft, values, error)
    return visit.redirect(f"/runs/{run.id}")


def behind(visit: Visit, run: Run | None) -> str | None:
    """The path of the editor that a trial leads back to, if there is one."""
    if not (run and run.trial and visit.may("EDIT")):
        return None
    if not tasks.exists(visit.ctx, run.task_id):
        return "/tasks/new"
    return None if tasks.get(visit.ctx, run.task_id).source == "config" else f"/tasks/{run.task_id}/edit"


def _editable(visit: Visit) -> Task:
    drafts.refuse_if_fixed(visit.ctx, visit.id)
    return tasks.get(visit.ctx, visit.id)


def _key(visit: Visit) -> str:
    key = visit.form.get("key", "")
    return key if re.fullmatch("[0-9a-f]{64}", key) else secrets.token_hex()


def _saved(visit: Visit, task_id: str) -> Response:
    response = visit.redirect(f"/tasks/{task_id}")
    # Tells drafts.js that it can forget this form.
    response.set_cookie(f"tareas-saved-{_key(visit)}", "1", max_age=3600, samesite="lax")
    return response


def _refusal(
    visit: Visit,
    task: Task | None,
    draft: Draft,
    values: Mapping[str, Any],
    error: InputError | ConflictError,
) -> Response:
    faults = drafts.faults(visit.ctx, values, task)
    if isinstance(error, ConflictError):
        return _form(visit, task, draft, 409, str(error), faults=faults)
    message = f"Nothing was saved. Correct {counted(len(faults), 'field')}:" if faults else str(error)
    return _form(visit, task, draft, 400, message, faults=faults)


def _form(
    visit: Visit,
    task: Task | None,
    draft: Draft,
    status: int = 200,
    error: str | None = None,
    *,
    faults: Mapping[str, str] | None = None,
    key: str | None = None,
    missing: str | None = None,
) -> Response:
    key, theirs = key or _key(visit), {}
    if task:
        stored = task_form.filled(task)
        theirs = {name: stored[name] for name in draft.changed_by_others(task)}
        draft = draft.over(task)
    shown = preview_of(visit, task, draft, key)
    return visit.page(
        "editor.html",
        status,
        task=task,
        key=key,
        draft=draft,
        texts=draft.texts,
        error=error,
        faults={name: _at_field(name, fault, draft) for name, fault in (faults or {}).items()},
        theirs=theirs,
        missing=missing,
        groups=task_form.GROUPS,
        zones=_zones(),
        default_model=visit.ctx.settings.agent.model,
        # Faults are shown once, at their fields.
        preview=replace(shown, faults=[]) if faults else shown,
    )


def _at_field(name: str, fault: str, draft: Draft) -> str:
    """The fault as it is shown beside its field, whose label already gives the name."""
    is_missing = name in drafts.STAND_INS and not draft.texts[name].strip()
    cause = "fill this in." if is_missing else fault.removeprefix(f"{name}: ")
    return cause[:1].upper() + cause[1:]


@cache
def _zones() -> list[str]:
    return sorted(name for name in available_timezones() if "/" in name or name == "UTC")
