"""A reply as the journal keeps it. Parked runs outlive upgrades, so a change of shape needs a new version."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from tareas_workers.model import Call, Reply
from tareas_workers.runs.early_exits import failed

VERSION = 1


@dataclass(frozen=True)
class Preamble:
    """What the model is told besides the task's prompt. It is kept with the first reply."""

    instructions: str
    background: str


def dump(reply: Reply, preamble: Preamble | None) -> str:
    stored = {
        "version": VERSION,
        "calls": [[call.tool, call.arguments] for call in reply.calls],
        "tokens": [reply.input_tokens, reply.output_tokens],
        "cost": reply.cost,
        "cut_off": reply.cut_off,
        "native": reply.native,
        "opening": preamble and asdict(preamble),
    }
    return json.dumps(stored, separators=(",", ":"))


def load(text: str, said: str) -> Reply:
    stored = _parse(text)
    calls = tuple(Call(tool, arguments) for tool, arguments in stored["calls"])
    input_tokens, output_tokens = stored["tokens"]
    return Reply(
        said, calls, input_tokens, output_tokens, stored["cost"], stored["cut_off"], stored["native"]
    )


def preamble_in(text: str) -> Preamble:
    return Preamble(**_parse(text)["opening"])


def _parse(text: str) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(text)
        version = stored["version"]
    except (ValueError, KeyError, TypeError):
        raise failed("The run's journal is damaged, so it cannot be resumed.") from None
    if version != VERSION:
        raise failed(f"The run's journal has format {version}, from a newer Tareas. Upgrade this worker.")
    return stored
