"""Creating and editing a task."""

import re
import secrets
from collections import Counter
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
from tareas.text import short
from tareas.web.pages import task_form
from tareas.web.pages.task_form import Draft
from tareas.web.pages.task_preview import Preview, id_for, preview_of
from tareas.web.pages.visit import Visit, status_of

_CLASH = (
    "Someone changed this task while you were editing it, so nothing was saved. "
    "Their changes are marked below. Look at them, and save again."
)
_ENDS_GRANTS = "Nothing was saved yet: this edit ends the grants listed below. Save again to go ahead."
_GONE = (
    "The task has ended or was deleted while you were editing it. You can create it again from your draft."
)
_ALREADY_USED = "This form has already created a task. Press Create task again to make another."
_LONGEST_LIST = 200


def new(visit: Visit) -> Response:
    blank = Draft.of(None)
    return _form(visit, None, replace(blank, texts=blank.texts | {"timezone": visit.zone.key}))


def opened_with(visit: Visit, draft: Draft) -> Response:
    """The whole form, for a task that was begun in a recipe."""
    return _form(
        visit, None, replace(draft, texts=draft.texts | {"timezone": visit.zone.key}), from_recipe=True
    )


def create(visit: Visit) -> Response:
    draft = Draft.sent(visit.form)
    try:
        return create_or_try(visit, draft)
    except InputError as error:
        return _refusal(visit, None, draft, error)
    except ConflictError as error:
        return _form(visit, None, draft, 409, str(error), key=secrets.token_hex())


def create_or_try(visit: Visit, draft: Draft) -> Response:
    if visit.query("try"):
        return _trial(visit, None, draft)
    key = key_of(visit)
    try:
        made = tasks.create(visit.ctx, draft.values(visit.zone.key), key=key, task_id=id_for(key))
    except ConflictError:
        raise ConflictError(_ALREADY_USED) from None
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
        try:
            if visit.query("try"):
                return _trial(visit, task, draft)
            request = [key_of(visit), draft.texts, draft.shown]
            drafts.save_edit(visit.ctx, task_id, request=request, choose=choose, accept=accept)
        except (InputError, ConflictError) as error:
            task = tasks.get(visit.ctx, task_id)
            return _refusal(visit, task, draft, error)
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
    return visit.page("editor/preview.html", preview=preview_of(visit, task, draft, key_of(visit)))


def _trial(visit: Visit, task: Task | None, draft: Draft) -> Response:
    """The draft stays in the browser, and the trial's page leads back to it."""
    zone, key = visit.zone.key, f"{visit.query('try')} {draft.texts}"
    if task:
        run = trials.start(visit.ctx, task.id, draft.changes(task, zone), key=key)
    else:
        run = trials.start_new(visit.ctx, draft.values(zone), key=key)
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


def key_of(visit: Visit) -> str:
    key = visit.form.get("key", "")
    return key if re.fullmatch("[0-9a-f]{64}", key) else secrets.token_hex()


def _saved(visit: Visit, task_id: str) -> Response:
    response = visit.redirect(f"/tasks/{task_id}")
    # Tells drafts.js that it can forget this form.
    response.set_cookie(f"tareas-saved-{key_of(visit)}", "1", max_age=3600, samesite="lax")
    return response


def _refusal(visit: Visit, task: Task | None, draft: Draft, error: InputError | ConflictError) -> Response:
    return _form(visit, task, draft, status_of(error), str(error), refused=True)


def _form(
    visit: Visit,
    task: Task | None,
    draft: Draft,
    status: int = 200,
    error: str | None = None,
    *,
    refused: bool = False,
    from_recipe: bool = False,
    key: str | None = None,
    missing: str | None = None,
) -> Response:
    key, theirs = key or key_of(visit), {}
    if task:
        stored = task_form.filled(task)
        theirs = {name: stored[name] for name in draft.changed_by_others(task)}
        draft = draft.over(task)
    shown = preview_of(visit, task, draft, key)
    faults = shown.at_fields if refused else {}
    return visit.page(
        "editor/editor.html",
        status,
        task=task,
        key=key,
        draft=draft,
        texts=draft.texts,
        error=None if faults and status == 400 else error,
        faults=faults,
        from_recipe=from_recipe,
        firsts=_tasks_to_follow(visit, task, draft.texts["after"]),
        theirs=theirs,
        missing=missing,
        groups=task_form.GROUPS,
        zones=_zones(),
        default_model=visit.ctx.settings.agent.model,
        preview=shown.beside(faults),
    )


def _tasks_to_follow(visit: Visit, task: Task | None, chosen: str) -> dict[str, str] | None:
    """The list for After, from each value to its label. None if there are too many, and it must be typed."""
    found = tasks.listing(visit.ctx, limit=_LONGEST_LIST)
    if found.next_cursor:
        return None
    names, listed = Counter(each.name for each in found.items), {}
    for each in sorted(found.items, key=lambda each: each.name.casefold()):
        if not (task and each.id == task.id):
            # The form holds the present choice as a name. Any other needs its id, since names can repeat.
            value = task.after if task and task.after and each.id == task.after_id else each.id
            listed[value] = f"{each.name} ({short(each.id)})" if names[each.name] > 1 else each.name
    is_gone = task and chosen == task.after
    return listed if chosen in (*listed, "") else {chosen: f"{chosen} (gone)" if is_gone else chosen} | listed


@cache
def _zones() -> list[str]:
    return sorted(name for name in available_timezones() if "/" in name or name == "UTC")
