"""What the JSON files of OpenClaw and Hermes have in common."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from tareas.errors import InputError
from tareas.importing.jobs import Destination, Job, NoEquivalentError, Reading, refuse_too_many
from tareas.task.definition import NAME_LIMIT
from tareas.text import quoted
from tareas.text.validation_messages import faults_in, in_one_message

OWN_SERVER = (
    "its model is on a server of its own, and its prompt would go to another. "
    "Give the workers that server's address, and create the task by hand."
)
_OWN_SERVERS = re.compile(r"custom(:.*)?|local|lm-?studio|vllm|sglang|litellm|llama[.-]?cpp")
_SAME_PROVIDERS = (
    *("anthropic", "openai", "ollama", "openrouter", "deepseek"),
    *("google", "bedrock", "groq", "mistral", "cohere", "huggingface"),
)
_OTHER_NAMES = {"gemini": "google", "amazon-bedrock": "bedrock"}
_MOST_KEYS_NAMED = 20


class JsonObject(BaseModel):
    """An object of the file. A key that it does not declare is reported."""

    model_config = ConfigDict(
        extra="allow", defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given

    def unread(self, bookkeeping: Collection[str] = ()) -> list[str]:
        return [key for key, value in (self.model_extra or {}).items() if value and key not in bookkeeping]


Shape = TypeVar("Shape", bound=JsonObject)


def read_jobs(text: str, shape: type[Shape], fill: Callable[[Job, Shape], None]) -> Reading:
    if not text.strip():
        raise InputError("it is empty. Check the command or the file that it came from.")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}.") from None
    entries = document.get("jobs") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise InputError('expected {"jobs": [...]}, or a list of jobs.')
    refuse_too_many(len(entries))
    reading = Reading()
    if isinstance(document, dict) and document.get("hasMore"):
        reading.warnings.append("it is one page of a longer list. The other jobs are not in it.")
    for number, entry in enumerate(entries, start=1):
        name = entry.get("name") if isinstance(entry, dict) else None
        job = Job(f"job {quoted(name or number)}")
        try:
            given = shape.model_validate(entry)
            job.identity = entry.get("id") or [
                entry.get(k) for k in ("name", "schedule", "prompt", "payload")
            ]
            job.values["name"] = _name(job, str(name or "").strip() or f"Job {entry.get('id') or number}")
            fill(job, given)
        except NoEquivalentError as error:
            job.left_out = str(error)
        except ValidationError as error:
            reading.faults.append(f"{job.label}: {in_one_message(faults_in(error, shape))}")
            continue
        except (InputError, OverflowError) as error:
            reading.faults.append(f"{job.label}: {error}")
            continue
        reading.jobs.append(job)
    return reading


def _name(job: Job, name: str) -> str:
    if len(name) > NAME_LIMIT:
        job.losses.append(f"its name is cut to {NAME_LIMIT} characters.")
    return name[:NAME_LIMIT]


def needed(value: Any, key: str) -> Any:
    if value is None:
        raise InputError(f"{key} is missing.")
    return value


def report_unread(job: Job, keys: list[str]) -> None:
    job.losses += [f"{quoted(key)} does not carry over." for key in keys[:_MOST_KEYS_NAMED]]
    if keys[_MOST_KEYS_NAMED:]:
        job.losses.append(f"nor do {len(keys) - _MOST_KEYS_NAMED:,} more keys.")


def model_name(job: Job, written: str, provider: str | None = None) -> str | None:
    """From "provider/name", or a name and its provider."""
    provider = (provider or written.partition("/")[0]).strip().lower()
    # OpenRouter has a model of its own called "openrouter/auto".
    name = written if written == "openrouter/auto" else written.removeprefix(f"{provider}/")
    refuse_own_server(provider)
    if (ours := _OTHER_NAMES.get(provider, provider)) in _SAME_PROVIDERS and name != provider:
        # People write "claude-sonnet-4.6", which Anthropic knows only as "claude-sonnet-4-6".
        return f"{ours}:{name.replace('.', '-') if ours == 'anthropic' else name}"
    job.losses.append(f'the model {quoted(written)} does not carry over. Name it as "provider:name".')
    return None


def refuse_own_server(provider: str) -> None:
    if _OWN_SERVERS.fullmatch(provider.strip().lower()):
        raise NoEquivalentError(OWN_SERVER)


def deliver(job: Job, targets: list[str], to: Destination, *, names_a_chat: bool) -> None:
    """A target is a service's name, which may also be that of a channel."""
    if known := [target for target in targets if target in to.channels]:
        job.values["notify"] = known
    going = f"Messages go to the channel {', '.join(map(quoted, known or ['default']))}."
    # "last" and "origin" mean wherever the person is, and so does the channel "default".
    if lost := [target for target in targets if target not in (*known, "last", "origin")]:
        job.losses.append(f"no channel is named {', '.join(map(quoted, lost[:5]))}. {going}")
    elif names_a_chat:
        job.losses.append(f"the chat that it names does not carry over. {going}")
