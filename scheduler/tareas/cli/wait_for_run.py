"""Stays with a run until it ends, and says what holds it up."""

import time
from collections.abc import Callable

from tareas.console.output import err, quote, remark, warn
from tareas.errors import UnavailableError
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.context import Context
from tareas.operations.health import status
from tareas.operations.runs import full_log
from tareas.records import Approval, Transcript
from tareas.text import short

_POLL_SECS = 0.2


def wait_for_end(
    ctx: Context,
    run_id: str,
    watch: Callable[[Transcript], None] | None = None,
    *,
    full: bool = False,
    decide: Callable[[Approval], None] | None = None,
    leave: Callable[[], None] | None = None,
) -> Transcript:
    """`decide` is given each request once. Without it, they are only announced. `leave` answers Ctrl-C."""
    announced: set[str] = set()
    hindrances: list[str] = []
    try:
        while True:
            try:
                run = full_log.transcript(ctx, run_id, full=full)
                if watch:
                    watch(run)
                if run.finished:
                    return run
                for approval in run.approvals:
                    if approval.status == "pending" and approval.id not in announced:
                        announced.add(approval.id)
                        (decide or _announce)(approval)
                present = status.absences(ctx, run_id)
                present += [run.reason] if run.status == "queued" and run.reason else []
            except UnavailableError as error:
                # The run outlives an outage, so giving up would report a failure that did not happen.
                present = [f"{error} (still waiting)"]
            warn(*(hindrance for hindrance in present if hindrance not in hindrances))
            hindrances = present
            time.sleep(_POLL_SECS)
    except KeyboardInterrupt:
        if leave:
            leave()
        else:
            remark(f"Stopped waiting. The run goes on; to end it: tareas cancel {short(run_id)}")
        raise


def _announce(approval: Approval) -> None:
    remark(f"Waiting for {kind_of(approval).awaited_before_text}:")
    quote(approval.command, "bold", exact=True, console=err)
    if approval.digest:
        remark(f"Read the diff with `tareas diff {short(approval.run_id or '')}`.")
    ways = dict.fromkeys([kind_of(approval).how_to_answer(), "review"])
    remark(f"Answer elsewhere with {' or '.join(f'`tareas {way}`' for way in ways)}.")
