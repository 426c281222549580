"""`ask`: puts a question to a person, and parks the run until they answer."""

from tareas.operations.approvals.permits import Action
from tareas.records import Step
from tareas.store.schema.columns import UNSTORABLE
from tareas_workers.effects import gate
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema

_LONGEST_QUESTION = 2000
_MOST_CHOICES = 10
_LONGEST_CHOICE = 60


def _ask(use: Use) -> Step:
    question, choices = use.arguments.get("question"), use.arguments.get("choices") or []
    if not isinstance(question, str) or not 0 < len(question.strip()) <= _LONGEST_QUESTION:
        raise BadCallError(f"question must be text of up to {_LONGEST_QUESTION} characters.")
    texts = [" ".join(str(choice).split()) for choice in choices] if isinstance(choices, list) else [""]
    if len(texts) > _MOST_CHOICES or not all(
        0 < len(t) <= _LONGEST_CHOICE and not UNSTORABLE.search(t) for t in texts
    ):
        raise BadCallError(
            f"choices must list up to {_MOST_CHOICES} texts of up to {_LONGEST_CHOICE} characters."
        )
    action = Action("question", question.strip(), choices=tuple(dict.fromkeys(texts)))
    return gate.admit(use.attempt, gate.Proposal(use.place, "question", action), use.commands.mask)


ASK = BuiltIn(
    "ask",
    "Ask the task's owner a question, and wait for the answer, which can take hours. Call it by itself. "
    "An answer does not approve any command.",
    schema(
        ["question"],
        question={"type": "string", "description": "It must stand alone: they have not seen this run."},
        choices={"type": "array", "items": {"type": "string"}, "description": "Short answers to pick from."},
    ),
    _ask,
    optional=True,
)
