"""Runs a run's commands: where, with what environment, and each at most once."""

import os
from functools import cache
from pathlib import Path

from tareas.operations.context import RUN_VARIABLE, TASK_VARIABLE
from tareas.records import Step, StepKind, StepStatus
from tareas.schedules.zones import zone_named
from tareas.task.agent_rules import root_of
from tareas.task.fields import SCRIPT_MODEL
from tareas.text import clip
from tareas.text.masking import Mask, may_be_secret
from tareas_workers import terminal
from tareas_workers.runs import gate
from tareas_workers.runs.attempt import Attempt, Place
from tareas_workers.runs.early_exits import failed

PRECHECK = Place(0, 1)

_STATUSES: dict[str, StepStatus] = {
    "exited": "done",
    "timeout": "timeout",
    "stopped": "interrupted",
    "lease": "interrupted",
}
_check_sandbox = cache(terminal.check_sandbox)


class Commands:
    """Made before anything is asked or paid for, so that a run that cannot work fails at once."""

    def __init__(self, attempt: Attempt, mask: Mask) -> None:
        self._attempt, options, run = attempt, attempt.options, attempt.run
        if missing := [name for name in options.env if name not in os.environ]:
            raise failed(f"The task's env names {', '.join(missing)}, which its worker {run.worker} lacks.")
        secrets = [os.environ[name] for name in options.env if may_be_secret(name, os.environ[name])]
        self.mask = mask.plus(secrets) if secrets else mask
        self._env = terminal.environment(options.env, os.environ, zone_named(run.timezone).key)
        self._env |= {RUN_VARIABLE: run.id, TASK_VARIABLE: run.task_id}
        self.workdir = self._find_workdir()
        self._sandbox = self._make_sandbox() if options.sandbox else None

    def run(
        self,
        place: Place,
        kind: StepKind,
        command: str,
        reason: str | None = None,
        *,
        timeout_secs: float | None = None,
        pipefail: bool = True,
    ) -> Step:
        """The command's step once it is over, from the journal if it is there.

        Passing `timeout_secs` ends only the command. Passing the run's timeout fails the run.
        """
        step = self._attempt.steps.get(place)
        if step is None:
            # Found again, since an earlier command may have swapped the folder for a link.
            proposal = gate.Proposal(place, kind, command, reason, str(self._find_workdir()))
            step = gate.admit(self._attempt, proposal, self.mask)
            if step.status == "started":
                if timeout_secs is not None and timeout_secs >= self._attempt.seconds_left:
                    timeout_secs = None
                step = self._start(step, command, timeout_secs, pipefail)
        if step.status == "timeout" and timeout_secs is None:
            timeout = self._attempt.options.timeout
            raise failed(f"It reached its timeout of {timeout} while running: {brief(step)}", printed(step))
        return step

    def _start(self, step: Step, command: str, timeout_secs: float | None, pipefail: bool) -> Step:
        attempt = self._attempt
        try:
            if not attempt.options.workdir:
                self.workdir.mkdir(mode=0o700, parents=True, exist_ok=True)
            result = terminal.run(
                command,
                workdir=self.workdir,
                env=self._env,
                timeout=attempt.seconds_left if timeout_secs is None else timeout_secs,
                lease=attempt.lease,
                mask=self.mask,
                sandbox=self._sandbox,
                pipefail=pipefail,
            )
        except (terminal.TerminalError, OSError) as error:
            attempt.close(step, "refused", self.mask(str(error)))
            raise failed(f"A command could not start: {error}.") from None
        # Only an agent can read it, and a frequent script would fill the database.
        whole = result.whole_output if attempt.run.model != SCRIPT_MODEL and step.kind != "verify" else None
        return attempt.close(
            step,
            _STATUSES[result.ending],
            result.output,
            result.exit_code,
            whole,
            left_running=result.left_running,
        )

    def _find_workdir(self) -> Path:
        run, chosen = self._attempt.run, self._attempt.options.workdir
        if chosen is None:
            return default_workdir(self._attempt)
        # Not made here: a typo or an unmounted disk would send the task's files to the wrong place.
        folder = Path(os.path.expanduser(chosen))  # noqa: PTH111
        if not os.path.isdir(folder):  # noqa: PTH112
            raise failed(f"The workdir {chosen} is not a folder on its worker {run.worker}. Create it there.")
        root = root_of(chosen, self._attempt.ctx.settings.scheduler.agents.workdirs)
        if root and not folder.resolve().is_relative_to(Path(root).expanduser().resolve()):
            raise failed(
                f"The workdir {chosen} is a link that leads out of {root}, the folder open to agents."
            )
        return folder

    def _make_sandbox(self) -> terminal.Sandbox:
        try:
            _check_sandbox()
        except terminal.TerminalError as error:
            raise failed(f"Nothing was run: {error}.") from None
        ctx = self._attempt.ctx
        files = [ctx.settings.config_path, *filter(None, [ctx.db.file])]
        return terminal.Sandbox((ctx.settings.home, *files))


def default_workdir(attempt: Attempt) -> Path:
    return attempt.ctx.settings.home / "work" / attempt.run.task_id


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
    return f"exited with status {step.exit_code}: {brief(step)}" if step.exit_code else None


def printed(step: Step) -> str:
    return "" if step.status in ("denied", "refused") else (step.output or "").rstrip()
