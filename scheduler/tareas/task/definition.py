"""What a person or an agent writes to describe a task."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tareas.errors import InputError
from tareas.schedules import MANUAL, Calendar
from tareas.task import chains, fields
from tareas.task.option_list import LongText, OptionList
from tareas.task.options import option, options_of, trimmed
from tareas.task.variables import masked
from tareas.text.validation_messages import faults_in

NAME_LIMIT = 200

# Every stored grant's scope holds these options in this order, at their defaults too.
_FIRST_GRANT_SCOPE = ("model", "workdir", "env", "queue", "tools", "sandbox")


def _name(value: str) -> str:
    value = value.strip()
    if len(value) > NAME_LIMIT:
        raise ValueError(f"has {len(value):,} characters; the limit is {NAME_LIMIT}.")
    return value


class Options(OptionList):
    """How a task runs. Each run keeps the copy that held when it was made."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _sandboxed_if_it_has_a_view(cls, values: object) -> object:
        if isinstance(values, dict) and trimmed(str(values.get("writes", "direct"))) != "direct":
            return {"sandbox": True} | values
        return values

    @field_validator("writes")
    @classmethod
    def _not_without_the_sandbox(cls, writes: str, others: ValidationInfo) -> str:
        if writes != "direct" and others.data.get("sandbox") is False:
            raise ValueError(f'"{writes}" needs the sandbox. Leave that on, or set writes to "direct" too.')
        return writes

    def calendar(self) -> Calendar:
        return Calendar(self.starts, self.ends, self.max_runs, self.skip_dates, self.holidays)

    def masked(self) -> Self:
        """As it may be shown."""
        return self.model_copy(update={"variables": masked(self.variables)}) if self.variables else self

    def stored_options(self) -> str:
        return json.dumps(self._chosen(OPTIONS), sort_keys=True)

    def _chosen(self, names: Iterable[str]) -> dict[str, Any]:
        chosen = self.model_dump(mode="json", include={*names}, exclude_defaults=True)
        # A cap that was set needs a price, which the default cap does not.
        if "max_daily_cost" in self.model_fields_set:
            chosen["max_daily_cost"] = self.max_daily_cost
        return chosen


class Definition(Options):
    name: Annotated[fields.Text, AfterValidator(_name)] = option(
        ..., "Short name for people.", None, agents="open"
    )
    schedule: fields.Text = option(
        ..., 'Five-field cron, a phrase such as "weekdays at 9am", or "manual".', None, agents="open"
    )
    prompt: LongText = option(..., "What the agent is to do.", None, agents="open")
    oneshot: bool = option(False, "Run once, then remove the task.", None, agents="open")
    # From an agent it is only a request.
    trusted: bool = option(
        False, "Run commands without asking for approval.", None, agents="open", guard="permits"
    )
    timezone: fields.Zone | None = option(None, "IANA time zone of the schedule.", None, agents="open")
    after: chains.Reference | None = option(
        None,
        "Name or id of a task to run after, with its result as input. It then needs no schedule.",
        "Timing",
        agents="open",
    )
    after_on: chains.AfterOn = option(
        "success", "Which runs of that task start this one.", "Timing", agents="open"
    )

    @model_validator(mode="before")
    @classmethod
    def _manual_if_it_follows(cls, values: object) -> object:
        return {"schedule": MANUAL} | values if isinstance(values, dict) and values.get("after") else values

    def written(self) -> dict[str, Any]:
        """The shortest input that gives this definition."""
        return {"name": self.name, "schedule": self.schedule, "prompt": self.prompt} | self._chosen(FIELDS)

    def digest(self) -> str:
        """Identifies everything but `trusted`, so that trust can be given to exactly this."""
        values = self.model_dump(mode="json", include={*FIELDS}, exclude_defaults=True)
        return _digest(values | {"trusted": None})


OPTIONS = options_of(Options)
# The task's own fields, such as its name, and then its options.
FIELDS = {name: field for name, field in options_of(Definition).items() if name not in OPTIONS} | OPTIONS


def define(values: Mapping[str, Any]) -> Definition:
    """Check what a caller wrote. None stands for the default."""
    try:
        return Definition.model_validate({key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        raise InputError(" ".join(faults_in(error, Definition))) from None


def grant_scope(prompt: str, options: Options) -> str:
    """Identifies the circumstances in which a grant was given. It holds only while they do."""
    # A later option counts only when it is set, so that grants from before it existed still hold.
    later = {
        name: getattr(options, name)
        for name, field in OPTIONS.items()
        if field.ends_grants and name not in _FIRST_GRANT_SCOPE and getattr(options, name) != field.default
    }
    return _digest([prompt, *(getattr(options, name) for name in _FIRST_GRANT_SCOPE), *filter(None, [later])])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
