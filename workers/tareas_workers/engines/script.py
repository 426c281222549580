"""The built-in model `script`: lines that start with "$ " are run, and the others are reported."""

from collections.abc import Sequence

from tareas.importing.crontab_status import with_true_status
from tareas.operations.runs.endings import Ending
from tareas.records import Step
from tareas.store.runs import steps
from tareas_workers.effects.commands import Commands, fault_in, printed
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.runs.early_exits import failed
from tareas_workers.terminal.output import is_cut


def run(attempt: Attempt, commands: Commands, _: str | None, __: Sequence[str]) -> tuple[Ending, StepKey]:
    prompt, report = attempt.run.prompt, list[str]()
    number, cron_job = 0, with_true_status(prompt, attempt.options.variables)
    for line in prompt.replace("\r\n", "\n").split("\n"):
        if not line.startswith("$ "):
            report.append(line)
        elif command := line[2:].strip():
            number += 1
            step = commands.run(StepKey(number, 1), "command", command, run_as=cron_job)
            report += filter(None, [_printed_whole(attempt, step)])
            if fault := fault_in(step):
                raise failed(f"The command {fault}", _joined(report))
    output = _joined(report)
    ending = Ending("succeeded", None if output else "Nothing to report.", output, quiet=not output)
    return ending, StepKey(number, 1)


def _printed_whole(attempt: Attempt, step: Step) -> str:
    if not is_cut(step.output or ""):
        return printed(step)
    whole = attempt.read(lambda tx: steps.whole_output(tx, attempt.run.id, step.number, step.position))
    return printed(step.model_copy(update={"output": whole}))


def _joined(report: list[str]) -> str | None:
    text = "\n".join(report).strip("\n")
    return text if text.strip() else None
