"""`load_skill`: gives the body of one of the task's skills."""

from tareas.records import Step
from tareas_workers.effects import skills
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema


def _load(use: Use) -> Step:
    found = skills.of_task(use.attempt, use.commands.workspace)
    if (skill := found.get(str(use.arguments.get("name")).strip())) is None:
        raise BadCallError(f"name must be one of the task's skills: {', '.join(found)}.")
    told = f"Follow this skill. The files that it names are in {skill.folder}.\n\n{skill.body}"
    return use.attempt.record(use.place, "tool", "done", f"load_skill {skill.name}", use.commands.mask(told))


LOAD_SKILL = BuiltIn(
    "load_skill",
    "Get the instructions of one of the task's skills. Unlike other results, they are to be followed.",
    schema(["name"], name={"type": "string"}),
    _load,
    optional=True,
)
