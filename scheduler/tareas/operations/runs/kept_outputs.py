"""A precheck may use up what it prints, so its output is kept until a real run has had its turn with it."""

from collections.abc import Iterable

from tareas.records import Step
from tareas.rules.looking import only_looks
from tareas.store.engine.database import Transaction
from tareas.store.runs import kept_outputs, runs, steps
from tareas.store.runs.runs import StoredRun
from tareas.task.engines import engine_of
from tareas.text import counted, short
from tareas.text.times import moment

KEPT = "What its precheck printed is kept for a later run, which will ask before it acts."

_OWN = (0, 1)
# Between the run's own precheck and its first reply, past the places of a verify and a review.
_FIRST_POSITION = 10
# What does not fit in one run waits for the next.
_MOST_OUTPUTS, _MOST_CHARACTERS = 200, 60_000


def holds_items(step: Step) -> bool:
    """Whether it is a precheck that printed something which it may have marked as seen."""
    found = step.kind == "precheck" and step.exit_code == 0 and (step.output or "").strip()
    return bool(found) and not only_looks(step.text)


def is_handed_on(step: Step) -> bool:
    return step.kind == "precheck" and (step.number, step.position) != _OWN


def caution(journal: Iterable[Step]) -> str | None:
    """What a person must know of a run that was given kept outputs."""
    prechecks = [step for step in journal if step.kind == "precheck"]
    if not (copies := [*filter(is_handed_on, prechecks)]):
        return None
    parts = ["This run has earlier precheck output, which may be out of date or already dealt with."]
    parts.append(copies[0].reason or "")
    if len(copies) > 1:
        parts.append(f"It has {counted(len(copies) - 1, 'later output')} too.")
    if any(step.exit_code for step in prechecks):
        parts.append("Its own precheck found nothing to do.")
    return " ".join(parts)


def settle(tx: Transaction, run: StoredRun, status: str, *, replaced: bool, found_nothing: bool) -> bool:
    """For a run that is about to end with `status`. Returns whether its own output is kept."""
    if not (run.options.precheck and run.attempt) or run.message:
        return False
    denied = kept_outputs.still_denied_in(tx, run) if status in ("skipped", "failed") else None
    if run.trial:
        unused = not found_nothing and _leaves_work(run, status)
    elif unused := bool(replaced or denied or (status == "skipped" and not found_nothing)):
        kept_outputs.take_back(tx, run, denied)
    else:
        kept_outputs.drop_lent(tx, run)
    if unused and (own := steps.at(tx, run.id, *_OWN)) and holds_items(own):
        kept_outputs.keep(tx, run, own, denied)
        return True
    return False


def _leaves_work(trial: StoredRun, status: str) -> bool:
    # A plain script reads no output. It would only repeat the trial's commands, perhaps on a healthy server.
    return status != "succeeded" or engine_of(trial.model).has_agent or trial.options.only_if_changed


def on_offer(tx: Transaction, run: StoredRun) -> bool:
    return bool(kept_outputs.open_to(tx, run, 1) or _of_retried(tx, run))


def hand_on(tx: Transaction, run: StoredRun) -> list[Step]:
    """Copies kept outputs into the run's journal, and returns the copies. A trial leaves them kept."""
    journal = steps.of_run(tx, run.id)
    # A commit can succeed although its answer was lost, and is then repeated.
    if copies := [*filter(is_handed_on, journal)]:
        return copies
    seen = {_whole(tx, run.id, step) for step in journal if step.exit_code == 0}

    def copy(source_id: str, step: Step) -> None:
        if (whole := _whole(tx, source_id, step)) not in seen:
            seen.add(whole)
            copies.append(_copy(tx, run, source_id, step, _FIRST_POSITION + len(copies), whole))

    for step in _of_retried(tx, run):
        copy(run.cause_run_id or "", step)
    taken = []
    for source_id in kept_outputs.open_to(tx, run, _MOST_OUTPUTS):
        if sum(len(each.output or "") for each in copies) >= _MOST_CHARACTERS:
            break
        if own := steps.at(tx, source_id, *_OWN):
            copy(source_id, own)
        taken.append(source_id)
    if not run.trial:
        kept_outputs.lend(tx, taken, run)
    return copies


def _of_retried(tx: Transaction, run: StoredRun) -> list[Step]:
    """A run that failed may be half done, so only a person's retry gets its items again."""
    old = runs.get(tx, run.cause_run_id) if run.cause == "retry" and run.cause_run_id else None
    if old is None or old.status not in ("failed", "cancelled"):
        return []
    return [*filter(holds_items, steps.of_run(tx, old.id))]


def _whole(tx: Transaction, run_id: str, step: Step) -> str:
    return steps.whole_output(tx, run_id, step.number, step.position) or ""


def _copy(tx: Transaction, run: StoredRun, source_id: str, step: Step, position: int, whole: str) -> Step:
    """With no permit and no hosts, since this run did not run it."""
    reason = step.reason
    if not is_handed_on(step):
        source = runs.get(tx, source_id)
        noun = "trial" if source and source.trial else "run"
        reason = f"Kept from {noun} {short(source_id)}, {moment(step.started_at, run.timezone)}."
    same = step.model_dump(
        include={"kind", "status", "text", "output", "exit_code", "started_at", "finished_at"}
    )
    copy = Step.model_construct(number=0, position=position, reason=reason, permit=None, **same)
    steps.add(tx, run, copy)
    if whole != copy.output:
        steps.close(tx, run.id, copy, whole)
    return copy
