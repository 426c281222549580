"""A task's webhook. The secret has a page of its own, so that it is on screen only when asked for."""

import json
import shlex

from starlette.responses import Response

from tareas.errors import InputError
from tareas.operations import tasks
from tareas.operations.webhooks import managing
from tareas.web.pages.visit import Visit


def show(visit: Visit, *, status: int = 200, error: str | None = None) -> Response:
    task = tasks.get(visit.ctx, visit.id)
    webhook = managing.get(visit.ctx, task.id)
    curl = _curl(webhook) if webhook else None
    return visit.page("webhook.html", status, task=task, webhook=webhook, curl=curl, error=error)


def change(visit: Visit) -> Response:
    form, action = visit.form, visit.form.get("change")
    if action == "remove":
        return visit.redirect(f"/tasks/{managing.remove(visit.ctx, visit.id).task_id}")
    events = [name for name in form.get("events", "").split(",") if name.strip()]
    try:
        webhook = managing.make(
            visit.ctx,
            visit.id,
            rotate=action == "rotate",
            trust_input={"trust": True, "distrust": False}.get(action or ""),
            secret=form.get("secret", "") if action == "secret" else None,
            events=events if action == "events" else None,
            key=form.get("key"),
        )
    except InputError as error:
        return show(visit, status=400, error=str(error))
    return visit.redirect(f"/tasks/{webhook.task_id}/webhook")


def _curl(webhook: managing.Webhook) -> str:
    # A webhook that lists events ignores a delivery that names none.
    body = json.dumps({"type": webhook.events[0]}) if webhook.events else "the input"
    bearer = f"Authorization: Bearer {webhook.secret}"
    return shlex.join(["curl", webhook.url, "-H", bearer, "--data-binary", body])
