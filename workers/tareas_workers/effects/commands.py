"""Runs a run's commands: where, with what environment, and each at most once."""

import os
from collections.abc import Sequence
from contextlib import closing, nullcontext

from tareas.operations.approvals.permits import Action
from tareas.operations.context import RUN_VARIABLE, TASK_VARIABLE
from tareas.records import Step, StepKind, StepStatus
from tareas.schedules.zones import zone_named
from tareas.service.known_secrets import secrets_of_task
from tareas.store.runs.runs import RunTakenError
from tareas.text import clip
from tareas.text.masking import Mask
from tareas_workers import terminal
from tareas_workers.effects import gate, pushes
from tareas_workers.effects.given import Given
from tareas_workers.effects.live_output import LiveOutput
from tareas_workers.effects.watching import Recording
from tareas_workers.errors import TerminalError
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.runs.early_exits import failed
from tareas_workers.workspace.workspace import Workspace

PRECHECK = StepKey(0, 1)

_HOW_TO_DETACH = (
    "It was waiting for a background job. To leave a server running, "
    "start it outside the sandbox with `setsid -f COMMAND >LOG 2>&1`."
)
_STATUSES: dict[str, StepStatus] = {
    "exited": "done",
    "timeout": "timeout",
    "stopped": "interrupted",
    "lease": "interrupted",
}


class Commands:
    """Made before anything is asked or paid for, so that a run that cannot work fails at once."""

    def __init__(self, attempt: Attempt, mask: Mask) -> None:
        self._attempt, options, run = attempt, attempt.options, attempt.run
        if missing := [name for name in options.env if name not in os.environ]:
            raise failed(f"The task's env names {', '.join(missing)}, which its worker {run.worker} lacks.")
        self._env = self._environment(options.env)
        has_written = any(step.permit and step.kind != "tool" for step in attempt.steps.values())
        trusted = run.trusted and attempt.task.trusted
        self.workspace = Workspace(attempt.ctx, run, has_written=has_written, trusted=trusted)
        secrets = secrets_of_task(options) + [each.value for each in self.workspace.sandbox.keyring.secrets]
        self.mask = mask.plus(secrets) if secrets else mask
        self.given = Given(attempt, self.mask)

    def _environment(self, names: Sequence[str]) -> dict[str, str]:
        run = self._attempt.run
        env = terminal.environment(names, os.environ, zone_named(run.timezone).key)
        env |= {"TAREAS_EVENT": run.event} if run.event else {}
        return env | {RUN_VARIABLE: run.id, TASK_VARIABLE: run.task_id}

    def read_only_paths(self) -> tuple[str, ...]:
        is_trusted = self._attempt.run.trusted and self._attempt.task.trusted
        return () if is_trusted else self.workspace.read_only_paths()

    def proposal(
        self, place: StepKey, kind: StepKind, command: str, reason: str | None, *, needs_more: bool = False
    ) -> gate.Proposal:
        # Found again, since an earlier command may have swapped the folder for a link.
        folder = str(self.workspace.find_folder())
        action = Action("command", command, read_only_paths=self.read_only_paths(), needs_more=needs_more)
        return gate.Proposal(place, kind, action, reason, folder)

    def run(
        self,
        place: StepKey,
        kind: StepKind,
        command: str,
        reason: str | None = None,
        *,
        run_as: str | None = None,
    ) -> Step:
        """The step of one of the task's own commands once it is over, from the journal if it is there.

        `run_as` is the same command, written so that its exit status is true.
        """
        step = self._attempt.steps.get(place)
        if step is None:
            step = self._run(self.proposal(place, kind, command, reason), (), run_as, None, own=True)
        return self._in_time(step)

    def run_for_agent(
        self, proposal: gate.Proposal, later: Sequence[gate.Proposal], timeout_secs: float | None
    ) -> Step:
        """Passing `timeout_secs` ends only the command. Passing the run's timeout fails the run."""
        if timeout_secs is not None and timeout_secs >= self._attempt.seconds_left:
            timeout_secs = None
        step = self._run(proposal, later, None, timeout_secs, own=False)
        return step if timeout_secs else self._in_time(step)

    def _run(
        self,
        proposal: gate.Proposal,
        later: Sequence[gate.Proposal],
        run_as: str | None,
        timeout_secs: float | None,
        *,
        own: bool,
    ) -> Step:
        attempt = self._attempt
        proposal, push = pushes.prepared(attempt, self.workspace, self._env, self.mask, proposal)
        step = gate.admit(attempt, proposal, self.mask, later)
        if step.status != "started":
            return step
        if push and step.permit == "approval":
            with LiveOutput(attempt, step, self.mask) as live:
                result = push.send(timeout_secs or attempt.seconds_left, live.follow)
            status = _STATUSES[result.ending]
            return attempt.close(step, status, result.output, result.exit_code, secret_requests=live.requests)
        watched = step.kind == "precheck" and attempt.options.only_if_changed
        with closing(Recording(attempt, self.mask)) if watched else nullcontext() as recording:
            return self._start(step, run_as or proposal.action.text, timeout_secs, recording, own=own)

    def _in_time(self, step: Step) -> Step:
        if step.status == "timeout":
            timeout = self._attempt.options.timeout
            reason = f"It reached its timeout of {timeout} while running: {brief(step)}"
            raise failed(f"{reason}\n{_HOW_TO_DETACH}" if step.left_running else reason, printed(step))
        return step

    def _start(
        self, step: Step, command: str, timeout_secs: float | None, recording: Recording | None, *, own: bool
    ) -> Step:
        """Run the command.

        `own` is true for one of the task's own commands, whose output no agent will judge.
        """
        attempt, texts = self._attempt, self.given.for_commands()
        env = self._environment(()) if step.read_only else self._env
        try:
            with (
                LiveOutput(attempt, step, self.mask) as live,
                self.workspace.bounds(
                    env, texts, outside=step.outside_sandbox, own=own, keeps_nothing=step.read_only
                ) as bounds,
            ):
                if proxy := bounds.sandbox.proxy if bounds.sandbox else None:
                    live.follow(proxy.log)
                result = terminal.run(
                    command,
                    workdir=self.workspace.folder,
                    env=bounds.env,
                    timeout=attempt.seconds_left if timeout_secs is None else timeout_secs,
                    lease=attempt.lease,
                    mask=self.mask,
                    sandbox=bounds.sandbox,
                    prefix=bounds.prefix,
                    pipefail=own,
                    await_background=own,
                    notice_errors=step.kind == "precheck",
                    max_memory=bounds.max_memory,
                    max_processes=bounds.max_processes,
                    check_disk=bounds.check_disk,
                    on_output=live.notice,
                    on_bytes=recording.add if recording else None,
                )
        except (TerminalError, OSError) as error:
            attempt.close(step, "refused", self.mask(str(error)))
            raise failed(f"A command could not start: {error}.") from None
        if bounds.sandbox:
            result = self.workspace.sandbox.explained(command, bounds.sandbox, result, self.mask)
            result = pushes.explained(command, attempt.options.outside_sandbox, result)
        refused = [*proxy.refused] if proxy else []
        # A test suite may dial a closed port on purpose. A precheck would take it for a server that is down.
        if result.exit_code or step.kind == "precheck":
            refused += result.unanswered
        try:
            if recording and result.exit_code == 0:
                recording.store()
            step = attempt.close(
                step,
                _STATUSES[result.ending],
                result.output,
                result.exit_code,
                result.whole_output,
                left_running=result.left_running,
                limit_passed=result.limit,
                error=result.error,
                hosts_reached=tuple(map(self.mask, proxy.reached)) if proxy else (),
                hosts_refused=tuple(map(self.mask, refused)),
                secret_requests=live.requests,
            )
        except RunTakenError:
            live.store(result.output)
            raise
        # An agent could otherwise go on, and pass the limit a little further with each command.
        if fault := self.workspace.sandbox.fault:
            raise failed(f"A command {fault}: {brief(step)}", printed(step))
        return step


def brief(step: Step) -> str:
    return clip(step.text, 300)


def fault_in(step: Step) -> str | None:
    """What went wrong with a command, to follow a word such as "The command"."""
    if step.status == "denied":
        return f"was denied ({step.output}): {brief(step)}" if step.output else f"was denied: {brief(step)}"
    if step.status == "refused":
        return f"was not run. {step.output}"
    if step.status != "done":
        return f"was interrupted, and its outcome is unknown: {brief(step)}"
    if step.limit_passed:
        return f"was ended, since it {step.limit_passed}: {brief(step)}"
    if step.left_running and not step.exit_code:
        return f"left work in the background, which was cut short: {brief(step)}"
    return f"exited with status {step.exit_code}: {brief(step)}" if step.exit_code else None


def printed(step: Step) -> str:
    return "" if step.status in ("denied", "refused") else (step.output or "").rstrip()
