"""Prompts written for other schedulers ask for a marker where ours have `finish(nothing_to_report)`."""

from dataclasses import replace

from tareas.operations.runs.endings import Ending
from tareas.store.runs.runs import StoredRun
from tareas.task.engines import engine_of

_MARKERS = ("[SILENT]", "NO_REPLY")


def applied(ending: Ending, run: StoredRun) -> Ending:
    """A marker counts only if the prompt names it. Someone who sent a message always gets an answer."""
    if run.message or not engine_of(run.model).has_agent or not (ending.output or "").strip():
        return ending
    lines = [line.strip("*`. ").upper() for line in str(ending.output).strip().splitlines()]
    # "[SILENT] No changes" is silence, but "NO_REPLY from the server" is news.
    said = {lines[0], lines[-1], "".join(lines[0].partition("]")[:2])}
    if any(marker in run.prompt and marker in said for marker in _MARKERS):
        return replace(ending, quiet=True).remarking("Nothing to report.")
    return ending
