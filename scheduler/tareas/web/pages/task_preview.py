"""What saving the editor's form would do."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tareas.errors import ConflictError, InputError
from tareas.operations.tasks import drafts
from tareas.operations.tasks.drafts import Outcome
from tareas.records import Task
from tareas.web.pages.task_form import GROUPS, Draft
from tareas.web.pages.visit import Visit

_TIMING = {"schedule", "timezone", *(option.name for option in GROUPS["Timing"])}


@dataclass(frozen=True)
class Preview:
    outcome: Outcome | None = None
    # Why there are no times to show.
    faults: list[str] = field(default_factory=list)
    # Every mistake, as it is shown beside its field.
    at_fields: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def beside(self, shown: Mapping[str, str]) -> "Preview":
        """For a form that shows these faults at their fields, so that none is shown twice."""
        return replace(self, faults=[]) if shown else self

    @property
    def ending(self) -> str:
        """Identifies the grants that the person is told will end."""
        outcome = self.outcome
        if not (outcome and outcome.ended):
            return ""
        return " ".join([str(outcome.ended), *(grant.id for grant in outcome.ended_grants)])


def id_for(key: str) -> str:
    """Of the task that the form with this key makes."""
    return str(uuid.UUID(bytes=hashlib.sha256(key.encode()).digest()[:16], version=4))


def preview_of(
    visit: Visit, task: Task | None, draft: Draft, key: str, wrong: Mapping[str, str] | None = None
) -> Preview:
    """`wrong` are faults that the caller has found."""
    ctx, zone = visit.ctx, visit.zone.key
    values = draft.changes(task, zone) if task else draft.values(zone)
    faults = (drafts.faults(ctx, values, task) if values else {}) | dict(wrong or {})
    found = Preview(at_fields={name: _at_field(name, fault, draft) for name, fault in faults.items()})
    sound = {name: value for name, value in values.items() if name not in faults}
    try:
        if task:
            outcome = drafts.rehearse_edit(ctx, task.id, sound)
        else:
            outcome = drafts.rehearse_new(ctx, drafts.STAND_INS | sound, id_for(key))
    except (InputError, ConflictError) as error:
        found = replace(found, faults=[str(error)])
    else:
        # The page's banner says that no beat is running, and the remarks stand with the times.
        warnings = [w for w in outcome.summary.other_warnings_except("no_beat") if w not in outcome.remarks]
        found = replace(found, outcome=outcome, warnings=warnings)
    if "schedule" in faults and not draft.texts["schedule"].strip():
        return replace(found, outcome=None, faults=[])
    if about_times := [fault for name, fault in faults.items() if name in _TIMING]:
        return replace(found, outcome=None, faults=about_times)
    return found


def _at_field(name: str, fault: str, draft: Draft) -> str:
    """The field's label already gives its name."""
    is_missing = name in drafts.STAND_INS and not draft.texts[name].strip()
    cause = "fill this in." if is_missing else fault.removeprefix(f"{name}: ")
    return cause[:1].upper() + cause[1:]
