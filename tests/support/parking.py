"""Parks a running run on commands, as the gate would."""

from tareas.operations.approvals.approval_requests import Request, ask_for_run
from tareas.operations.approvals.permits import Action, Permits
from tareas.store.approvals import approvals
from tareas.store.runs import steps
from tareas.store.tasks import tasks


def park(site, tx, run, commands, *, reason=None, step=1, workdir="/srv/app"):
    """Returns the first request. `commands` is one, or a list of those of one reply."""
    task = tasks.get(tx, run.task_id)
    actions = [Action("command", text) for text in ([commands] if isinstance(commands, str) else commands)]
    permits = Permits(tx, task, run)
    requests = [
        Request(step, n, action, permits.ruling_on(action), reason, workdir)
        for n, action in enumerate(actions, 1)
    ]
    ask_for_run(site.ctx, tx, task, run, requests, next(reversed(steps.of_run(tx, run.id)), None))
    return approvals.at(tx, run.id, step, 1)
