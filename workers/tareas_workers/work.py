"""Takes an attempt through precheck, model and verify, and stores what came of it."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from tareas.build import Build
from tareas.config import idle_guards
from tareas.errors import UnavailableError
from tareas.operations.definitions import pausing
from tareas.operations.runs import kept_outputs
from tareas.operations.runs.endings import Ending
from tareas.records.permits import request_line
from tareas.service.logs import Event
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs, snapshots, steps
from tareas.store.runs.runs import RunTakenError, StoredRun
from tareas.store.tasks.tasks import StoredTask
from tareas.task.engines import engine_of
from tareas.task.stored_options import read_options
from tareas.text import clip, counted
from tareas.text.masking import Mask
from tareas_workers import engines
from tareas_workers.effects import handed_on, waits, watching
from tareas_workers.effects.commands import PRECHECK, Commands, brief, fault_in, printed
from tareas_workers.effects.writes import Writes
from tareas_workers.engines import silence
from tareas_workers.runs import wait_queues
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.runs.early_exits import Ended, Parked, Postponed, failed
from tareas_workers.runs.slots import Share, Slots
from tareas_workers.terminal import clock
from tareas_workers.workspace import sweep
from tareas_workers.workspace.workspace import default_folder

log = logging.getLogger(__name__)

OUTPUT_LIMIT = 300_000
REPLACED = "Tareas was upgraded on disk, so this worker takes no runs until it is restarted."
_HOW_TO_SKIP = (
    "To skip on purpose, exit with 1 and no error: nothing on standard error, "
    "and no status above 1 in a pipeline."
)


def work(attempt: Attempt, mask: Mask, slots: Slots, build: Build | None = None) -> str:
    """Returns the status that the run was left in."""
    name, writes = attempt.run.task_name, Writes(attempt)
    try:
        try:
            _await_slot(attempt, slots)
            ending = writes.finish(_ending(attempt, mask, writes, build))
        except Parked:
            log.info("%s: waiting for approval", name)
            return "waiting"
        except Postponed as postponed:
            _postpone(attempt, postponed)
            log.info("%s: %s", name, postponed.reason)
            return "queued"
        _tidy_up(attempt)
    except RunTakenError:
        log.info("%s: dropped here, since the run was cancelled or handed on", name)
        return "cancelled or handed on"
    except UnavailableError as error:
        log.error("%s: left for another worker to resume. %s", name, error)
        return "left for another worker"
    log.info(
        "%s: %s%s",
        name,
        ending.status,
        f". {ending.reason}" if ending.reason else "",
        extra={"event": Event.RUN_ENDED},
    )
    return ending.status


def _await_slot(attempt: Attempt, slots: Slots) -> None:
    if not slots.is_held:
        run, began = attempt.run, clock()
        passed = slots.wait(Share.of(run.queue, run.model, run.task_id))
        attempt.excuse(clock() - began)
        if passed:
            raise Postponed(passed.reason, wait_queue=passed.wait_queue)


def _ending(attempt: Attempt, mask: Mask, writes: Writes, build: Build | None) -> Ending:
    try:
        commands = Commands(attempt, mask.plus(attempt.secrets) if attempt.secrets else mask)
        mask = commands.mask
        ending = _run(attempt, commands, writes)
    except Ended as ended:
        ending = ended.ending
    except (Parked, Postponed, RunTakenError, UnavailableError):
        raise
    except Exception as error:
        # Old and new modules have met. The journal lets a restarted worker go on from here.
        if build and build.look():
            raise Postponed("It waits for a worker that has been restarted since the upgrade.") from error
        log.exception("%s: a fault in Tareas", attempt.run.task_name)
        ending = Ending("failed", f"A fault in Tareas ended the run: {type(error).__name__}: {error}")
    if count := sum(bool(step.left_running) for step in attempt.steps.values()):
        ending = ending.remarking(
            f"{counted(count, 'command')} left processes in the background, which were ended."
        )
    # An agent is told so itself. A script would otherwise seem to have saved what it wrote.
    own = (
        s
        for s in attempt.steps.values()
        if s.kind not in ("command", "tool") or not engine_of(attempt.run.model).has_agent
    )
    if count := sum(step.read_only for step in own):
        ending = ending.remarking(
            f"{counted(count, 'command')} ran under the read-only grant, and so changed nothing."
        )
    if refused := sorted({host for step in attempt.steps.values() for host in step.hosts_refused}):
        ending = ending.remarking(f"Refused to reach {clip(', '.join(refused), 300)}.")
    requests = (request for step in attempt.steps.values() for request in step.secret_requests)
    if refused := [*dict.fromkeys(f"{each.method} {each.url}" for each in requests if each.refusal)]:
        ending = ending.remarking(f"Refused to send {clip(', '.join(refused), 300)}.")
    if caution := kept_outputs.caution(attempt.steps.values()):
        ending = ending.remarking(caution)
    ending = waits.excused(attempt, ending)
    reason = ending.reason and clip(mask(ending.reason), 2000)
    return replace(ending, reason=reason, output=ending.output and clip(mask(ending.output), OUTPUT_LIMIT))


def _run(attempt: Attempt, commands: Commands, writes: Writes) -> Ending:
    run, options = attempt.run, attempt.options
    if obstacle := read_options(run.options_json).obstacle:
        raise failed(f"The task {obstacle}")
    if run.model is None:
        raise failed(
            'No model is set. Set TAREAS_MODEL or [agent] model, or give the task the model "script".'
        )
    # Only a worker is sure of its model.
    # A run that has begun may finish, unless its next line would go astray.
    idle = idle_guards.faults(
        attempt.ctx.settings,
        options,
        "" if run.message else run.prompt,
        trusted=run.trusted,
        default_model=run.model,
    )
    if idle and (run.attempt == 1 or "prompt" in idle):
        raise failed(" ".join(idle.values()))
    if run.message:
        if not engine_of(run.model).takes_replies:
            raise failed("There is no model to answer with. Set TAREAS_MODEL or [agent] model.")
        # The task's precheck and verify are not for an answer to a person.
        return _until_accepted(attempt, commands, writes, None, None)
    if run.recheck:
        waits.skip_unless_worth_checking(attempt)
    found = _precheck(attempt, commands, options.precheck) if options.precheck else None
    if options.only_if_changed:
        _compare(attempt, commands)
    if run.recheck:
        return Ending("skipped", "The precheck still finds something to do.")
    return _until_accepted(attempt, commands, writes, found, options.verify)


def _until_accepted(
    attempt: Attempt, commands: Commands, writes: Writes, found: str | None, verify: str | None
) -> Ending:
    """Does the work, and goes on with it each time that a person sends its changes back."""
    objections: list[str] = []
    while True:
        ending, (number, position) = engines.run(attempt, commands, found, objections)
        if ending.status != "succeeded":
            return ending
        ending = silence.applied(ending, attempt.run)
        if verify:
            # After a review, the next number may be needed for the agent's next reply.
            key = (
                StepKey(number, position + 1)
                if attempt.options.writes == "review"
                else StepKey(number + 1, 1)
            )
            _verify(commands, key, verify, ending)
        verdict = writes.judge(commands, ending, StepKey(number, position + 2))
        if isinstance(verdict, Ending):
            return verdict
        objections.append(verdict)


def _verify(commands: Commands, key: StepKey, command: str, ending: Ending) -> None:
    step = commands.run(key, "verify", command, "The task's verify command.")
    if fault := fault_in(step):
        raise failed(f"The verify command {fault}", "\n\n".join(filter(None, [printed(step), ending.output])))


def _precheck(attempt: Attempt, commands: Commands, command: str) -> str:
    step = commands.run(PRECHECK, "precheck", command, "The task's precheck.")
    if step.hosts_refused:
        hosts = clip(", ".join(step.hosts_refused), 300)
        raise failed(f"The precheck was kept from {hosts}. Add it to the task's hosts.", printed(step))
    if request := next((each for each in step.secret_requests if each.refusal), None):
        raise failed(f"The precheck could not do its work. {request_line(request)}", printed(step))
    if step.status == "done" and step.exit_code == 1:
        if step.error:
            raise failed(
                f"The precheck {step.error}, and exited with status 1: {brief(step)}\n{_HOW_TO_SKIP}",
                printed(step),
            )
        if handed_on.receive(attempt):
            return ""
        if attempt.options.only_if_changed and not attempt.run.trial:
            watching.saw_nothing(attempt)
        reason = "The precheck found nothing to do (exit status 1)."
        raise Ended(Ending("skipped", reason, printed(step) or None, cause="precheck"))
    if fault := fault_in(step):
        raise failed(f"The precheck {fault}", printed(step))
    handed_on.receive(attempt)
    return printed(step)


def _compare(attempt: Attempt, commands: Commands) -> None:
    found = None
    if attempt.steps[PRECHECK].exit_code == 0:
        found = attempt.read(lambda tx: snapshots.comparison(tx, attempt.run.id))
    if found is None or handed_on.received(attempt):
        found = handed_on.added_to(attempt, found)
    commands.given.comparison = found
    if found.verdict == "unchanged":
        reason = "Nothing has changed: the precheck printed the same as at the last success."
        raise Ended(Ending("skipped", reason, cause="precheck"))


def _postpone(attempt: Attempt, why: Postponed) -> None:
    def requeue(tx: Transaction, task: StoredTask, run: StoredRun) -> None:
        steps.interrupt(tx, run.id)
        # A delay counts against the timeout, which is what bounds a long outage.
        worked = run.worked_secs + (why.delay_secs if why.is_work else 0)
        counts = {"retries": run.retries + why.after_failure, "worked_secs": worked}
        run = runs.move(tx, run, "running", **counts)
        if why.wait_queue:
            wait_queues.join(tx, run, why.wait_queue, why.reason)
        else:
            runs.move(
                tx, run, "queued", reason=why.reason, ready_at=tx.now + timedelta(seconds=why.delay_secs)
            )
        if task.paused_at:
            pausing.stop_queued(tx, task)

    attempt.write(requeue)


def _tidy_up(attempt: Attempt) -> None:
    sweep.clear_away(attempt.ctx.settings.home, attempt.run.id)
    if attempt.task.oneshot and attempt.options.overlap != "allow":
        # Only if it is empty: what a task made is its user's.
        with suppress(OSError):
            default_folder(attempt.ctx.settings.home, attempt.run.task_id).rmdir()
