"""The built-in model `script`: lines that start with "$ " are run, and the others are reported."""

from collections.abc import Mapping

from tareas.importing.crontab_status import with_true_status
from tareas.operations.runs.endings import Ending
from tareas_workers.effects.commands import Commands, fault_in, printed
from tareas_workers.runs.attempt import StepKey
from tareas_workers.runs.early_exits import failed


def follow(prompt: str, variables: Mapping[str, str], commands: Commands) -> tuple[Ending, int]:
    """Returns the ending, and the number of the last step."""
    report: list[str] = []
    number, cron_job = 0, with_true_status(prompt, variables)
    for line in prompt.replace("\r\n", "\n").split("\n"):
        if not line.startswith("$ "):
            report.append(line)
        elif command := line[2:].strip():
            number += 1
            step = commands.run(StepKey(number, 1), "command", command, run_as=cron_job)
            report += filter(None, [printed(step)])
            if fault := fault_in(step):
                raise failed(f"The command {fault}", _joined(report))
    output = _joined(report)
    return Ending("succeeded", None if output else "Nothing to report.", output, quiet=not output), number


def _joined(report: list[str]) -> str | None:
    text = "\n".join(report).strip("\n")
    return text if text.strip() else None
