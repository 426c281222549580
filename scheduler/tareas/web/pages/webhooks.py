"""A task's webhook. The secret has a page of its own, so that it is on screen only when asked for."""

from starlette.responses import Response

from tareas.operations import tasks
from tareas.operations.webhooks import managing
from tareas.web.pages.visit import Visit


def show(visit: Visit) -> Response:
    task = tasks.get(visit.ctx, visit.id)
    return visit.page("webhook.html", task=task, webhook=managing.get(visit.ctx, task.id))


def change(visit: Visit) -> Response:
    action = visit.form.get("change")
    if action == "remove":
        return visit.redirect(f"/tasks/{managing.remove(visit.ctx, visit.id).task_id}")
    trust_input = {"trust": True, "distrust": False}.get(action or "")
    webhook = managing.make(
        visit.ctx, visit.id, rotate=action == "rotate", trust_input=trust_input, key=visit.form.get("key")
    )
    return visit.redirect(f"/tasks/{webhook.task_id}/webhook")
