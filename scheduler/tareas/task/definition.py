"""What a person or an agent writes to describe a task."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from tareas.errors import InputError
from tareas.task import fields
from tareas.text.validation_messages import faults_in

DEFAULT_QUEUE = "tareas"
NAME_LIMIT = 200
PROMPT_LIMIT = 256 * 1024

# A grant was given for a command in these circumstances, and holds only while they do.
_GRANT_SCOPE = ("model", "workdir", "env", "queue", "tools", "sandbox")


def _name(value: str) -> str:
    value = value.strip()
    if len(value) > NAME_LIMIT:
        raise ValueError(f"has {len(value):,} characters; the limit is {NAME_LIMIT}.")
    return value


def _within_prompt_limit(value: str) -> str:
    if (size := len(value.encode())) > PROMPT_LIMIT:
        raise ValueError(f"has {size:,} bytes; the limit is {PROMPT_LIMIT // 1024} KiB.")
    return value


LongText = Annotated[fields.Text, AfterValidator(_within_prompt_limit)]


class Options(BaseModel):
    """How a task runs. Each run keeps the copy that held when it was made."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    model: fields.ModelName | None = Field(None, description="Model for this task, or script.")
    fallback_models: fields.ModelNames | None = Field(
        None, description="Models to go on with, in order, when the model is down, unknown or out of credit."
    )
    workdir: fields.Folder | None = Field(None, description="Folder that commands run in.")
    env: fields.Variables = Field((), description="Names of the worker's variables that commands get.")
    queue: fields.Label = Field(DEFAULT_QUEUE, description="Queue whose workers run the task.")
    overlap: Literal["skip", "queue", "allow"] = Field(
        "skip", description="What a slot does while the last run is unfinished."
    )
    catch_up: fields.Duration | None = Field(None, description="Skip a slot that is later than this.")
    jitter: fields.Duration | None = Field(None, description="Start up to this much after each slot.")
    timeout: fields.Period = Field("1h", description="Longest working time of a run.")
    max_steps: fields.Count = Field(25, description="Most model calls in a run.")
    max_tokens: fields.Count = Field(500_000, description="Most tokens in a run.")
    max_daily_tokens: fields.Count = Field(2_000_000, description="Most tokens in a UTC day.")
    max_daily_cost: fields.Amount = Field(5.0, description="Most US dollars in a UTC day.")
    approval_timeout: fields.Period = Field("1d", description="How long a request waits for a person.")
    sandbox: bool = Field(False, description="Run commands under bubblewrap, with no network.")
    tools: fields.Labels = Field((), description="Further tools: scheduler, or configured MCP servers.")
    precheck: LongText | None = Field(None, description="Command run first: exit 0 goes on, 1 skips the run.")
    verify: LongText | None = Field(None, description="Command run last: a non-zero exit fails the run.")
    notify: fields.Labels | None = Field(None, description="Names of the channels that hear of the task.")
    notify_on: Literal["always", "failure"] = Field(
        "always", description="Send every result, or only trouble."
    )
    pause_after_failures: fields.Count | None = Field(
        None, description="Pause after so many failures in a row."
    )
    expect_success_every: fields.Period | None = Field(
        None, description="Alert when nothing has succeeded for this long."
    )

    def stored_options(self) -> str:
        chosen = self.model_dump(mode="json", include=_OPTION_NAMES, exclude_defaults=True)
        return json.dumps(chosen, sort_keys=True)


_OPTION_NAMES = set(Options.model_fields)


class Definition(Options):
    name: Annotated[fields.Text, AfterValidator(_name)] = Field(description="Short name for people.")
    schedule: fields.Text = Field(description='Five-field cron, or a phrase such as "weekdays at 9am".')
    prompt: LongText = Field(description="What the agent is to do.")
    oneshot: bool = Field(False, description="Run once, then remove the task.")
    trusted: bool = Field(False, description="Run commands without asking for approval.")
    timezone: fields.Zone | None = Field(None, description="IANA time zone of the schedule.")

    def written(self) -> dict[str, Any]:
        """The shortest input that gives this definition."""
        values = self.model_dump(mode="json", include=_DEFINITION_NAMES, exclude_defaults=True)
        return {"name": self.name, "schedule": self.schedule, "prompt": self.prompt} | values

    def digest(self) -> str:
        """Identifies everything but `trusted`, so that trust can be given to exactly this."""
        return _digest(self.written() | {"trusted": None})


_DEFINITION_NAMES = set(Definition.model_fields)


def define(values: Mapping[str, Any]) -> Definition:
    """Check what a caller wrote. None stands for the default."""
    try:
        return Definition.model_validate({key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        raise InputError(" ".join(faults_in(error, Definition))) from None


@lru_cache(maxsize=256)
def load_options(stored: str) -> Options:
    return Options.model_validate_json(stored)


def grant_scope(prompt: str, options: Options) -> str:
    # Left out at its default, so that grants from before the option existed still hold.
    added = [{"fallback_models": options.fallback_models}] if options.fallback_models is not None else []
    return _digest([prompt, *(getattr(options, name) for name in _GRANT_SCOPE), *added])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
