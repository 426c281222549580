"""Shows results and approval requests as they come."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from tareas.console.output import quote, quote_markdown
from tareas.errors import NotFoundError, TareasError
from tareas.operations.approvals import pending_approvals, request_details
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.context import Context
from tareas.operations.runs import runs
from tareas.records import Approval, Run
from tareas.supervisor.screen import Screen
from tareas.text import clip, short, visible

_PACE_SECS = 0.5
_MOST = 50
# A run's end is timed before it commits, so it can appear after one that ended later.
_LOOK_BACK = timedelta(seconds=30)
_LONGEST_RESULT = 4000
_COLOURS = {"succeeded": "green", "failed": "red"}

ShowRequest = Callable[[request_details.RequestDetails], None]


class ActivityPrinter:
    """Has a thread of its own, so that a slow database never delays a restart or Ctrl-C."""

    def __init__(self, ctx: Context, screen: Screen, tareas: str, show_request: ShowRequest) -> None:
        self._ctx, self._screen, self._tareas = ctx, screen, tareas
        self._print_details = show_request
        self._since = datetime.now(UTC)
        self._runs_shown: set[str] = set()
        self._requests_shown: set[str] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self.after_request: Callable[[Approval], None] = self.tell_how_to_answer
        self.after_result: Callable[[Run], None] = lambda run: None

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Takes one last look, for the runs that ended as the worker drained."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(2)

    def tell_how_to_answer(self, approval: Approval) -> None:
        self._screen.line("\nAnswer on the web page, or in another terminal:")
        for way in dict.fromkeys([kind_of(approval).how_to_answer(), f"deny {short(approval.id)}", "review"]):
            self._screen.line(f"  {self._tareas} {way}")
        self._screen.line()

    def _follow(self) -> None:
        failing = last = False
        while not last:
            last = self._stopping.wait(_PACE_SECS)
            self._screen.use_zone(self._ctx.settings.timezone)
            try:
                self._show_results()
                self._show_requests()
                failing = False
            except (TareasError, ValueError) as error:
                if not failing:
                    self._screen.warn(f"Results are not shown for now. {error}")
                failing = True

    def _show_results(self) -> None:
        latest = runs.finished_since(self._ctx, self._since, limit=_MOST)
        new = [run for run in latest if run.id not in self._runs_shown]
        if len(new) == _MOST:
            self._screen.say("Runs are ending too fast to show them all. See `tareas runs`.")
        for run in new:
            with self._screen.block():
                self._show_result(run)
                self.after_result(run)
        self._runs_shown = {run.id for run in latest}
        if latest and latest[-1].finished_at:
            self._since = max(self._since, latest[-1].finished_at - _LOOK_BACK)

    def _show_result(self, run: Run) -> None:
        news = run.status + (", nothing to report" if run.quiet else "") + (" (late)" if run.late else "")
        told = "" if run.quiet else "\n".join(part.strip("\n") for part in (run.reason, run.output) if part)
        told = clip(told, _LONGEST_RESULT)
        if self._screen.as_json:
            self._screen.say(f"{run.task_name}: {news}", run_id=run.id, result=told)
            return
        colour = _COLOURS.get(run.status, "yellow")
        title = (visible(run.task_name), "bold")
        self._screen.line(
            (self._screen.stamp("result"), "dim"),
            title,
            ": ",
            (news, colour),
            (f"  run {short(run.id)}", "dim"),
        )
        if told:
            (quote_markdown if run.tokens and run.status == "succeeded" else quote)(told)

    def _show_requests(self) -> None:
        pending = pending_approvals.newest(self._ctx, limit=_MOST)
        for approval in sorted(pending, key=lambda approval: approval.created_at):
            if approval.id not in self._requests_shown:
                self._show_request(approval)
        self._requests_shown = {approval.id for approval in pending}

    def _show_request(self, approval: Approval) -> None:
        if self._screen.as_json:
            fields = {"run_id": approval.run_id, "approval_id": approval.id, "command": approval.command}
            self._screen.say(f"{approval.task_name}: approval needed", "warning", **fields)
            return
        try:
            request = request_details.find(self._ctx, approval.id)
        except NotFoundError:
            return
        # The first of those that were made at once shows them all.
        if next((a.id for a in request.batch if a.status == "pending"), approval.id) != approval.id:
            return
        with self._screen.block():
            self._screen.line()
            self._print_details(request)
            self.after_request(approval)
