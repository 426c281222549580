"""A grant in one line, for the commands that end or bring back several."""

from tareas.records import Grant
from tareas.text import quoted, short


def grant_line(grant: Grant) -> str:
    return f"Grant {short(grant.id)} of {quoted(grant.task_name)}: {grant.kind} {quoted(grant.command)}"
