"""A run's output, taken apart for reading."""

from collections.abc import Iterable
from dataclasses import dataclass

from tareas.records import Run, Step, StepKind, Transcript
from tareas.task.engines import engine_of

NOTHING_RUN = "Nothing was run by the agent."


@dataclass(frozen=True)
class Report:
    run: Run
    # A model's Markdown, or else a script's plain text.
    words: str
    is_markdown: bool
    # The output of the command that ended the run, which is stored in front of the words.
    printed: str = ""
    printed_by: StepKind | None = None
    # By whoever asked for it.
    unread: bool = False


def report_of(run: Run, model: str | None, last_step: Step | None) -> Report:
    output, is_markdown = run.output or "", engine_of(model).writes_markdown
    if last_step and run.status != "succeeded" and (is_markdown or last_step.kind != "command"):
        printed = (last_step.output or "").rstrip()
        if printed and f"{output}\n\n".startswith(f"{printed}\n\n"):
            return Report(run, output[len(printed) + 2 :], is_markdown, printed, last_step.kind)
    return Report(run, output, is_markdown)


def report_in(run: Transcript) -> Report:
    return report_of(run, run.model, run.steps[-1] if run.steps else None)


def ran_nothing(journal: Iterable[Step]) -> bool:
    """Whether an agent's result rests on its words alone."""
    ran = (step for step in journal if step.permit and step.kind not in ("precheck", "verify", "question"))
    return not any(ran)


def cost_of(run: Transcript) -> tuple[float | None, int]:
    """What is known of its cost, and how many calls that leaves out."""
    if run.cost is not None:
        return run.cost, 0
    costs = [step.cost for step in run.steps if step.model]
    return sum(filter(None, costs)), max(costs.count(None), 1)
