"""A reply as the journal keeps it. Parked runs outlive upgrades, so a change of shape needs a new version."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from tareas_workers.model import Call, Reply, Usage
from tareas_workers.runs.caps import Limit
from tareas_workers.runs.early_exits import failed

VERSION = 2


@dataclass(frozen=True)
class Preamble:
    """What the model is told besides the task's prompt. It is kept with the first reply."""

    instructions: str
    background: str
    read_only: bool = False
    """Whether the task had the read-only grant then, which adds to the tools."""
    lasting: int = 0
    """How many characters of the instructions are the same in the task's next run, if worth a cache."""
    holds_message: bool = False
    """The background ends with a person's reply, so there is no prompt to put before it."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Asked:
    """How the request for a reply was made. Version 1 did not keep it."""

    model: str | None = None
    size: int = 0
    """In bytes, to set beside the tokens that the server counted."""
    cuts: dict[int, int] = field(default_factory=dict)
    """The characters left of each result, by the number of its turn. 0 is the background."""
    window: int | None = None
    """The model's context window in tokens, once its server has told it or it has proved too small."""
    counts_only_the_new: bool = False
    limit: Limit | None = None
    """The limit for which this was the last call."""
    without_images: bool = False
    """The model has refused them."""


def dump(reply: Reply, asked: Asked, preamble: Preamble | None, given: Sequence[tuple[str, str]] = ()) -> str:
    stored = {
        "version": VERSION,
        "calls": [[call.tool, call.arguments] for call in reply.calls],
        "tokens": [reply.usage.input_tokens, reply.usage.output_tokens],
        "cost": reply.usage.cost,
        "cut_off": reply.cut_off,
        "native": reply.native,
        "searches": reply.searches,
        "opening": preamble and asdict(preamble),
        "given": given,
        "asked": asdict(asked),
    }
    return json.dumps(stored, separators=(",", ":"))


def load(text: str, said: str) -> tuple[Reply, Asked]:
    stored = _parse(text)
    calls = tuple(Call(tool, arguments) for tool, arguments in stored["calls"])
    usage = Usage(stored["tokens"][0], stored["tokens"][1], stored["cost"])
    asked = stored.get("asked", {})
    asked["cuts"] = {int(turn): length for turn, length in asked.get("cuts", {}).items()}
    asked["limit"] = asked.get("limit") and Limit(**asked["limit"])
    searches = tuple(stored.get("searches", ()))
    return Reply(said, calls, usage, stored["cut_off"], stored["native"], searches), Asked(**asked)


def preamble_in(text: str) -> Preamble:
    return Preamble(**_parse(text)["opening"])


def _parse(text: str) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(text)
        version = stored["version"]
    except (ValueError, KeyError, TypeError):
        raise failed("The run's journal is damaged, so it cannot be resumed.") from None
    if version not in (1, VERSION):
        raise failed(f"The run's journal has format {version}, from a newer Tareas. Upgrade this worker.")
    return stored
