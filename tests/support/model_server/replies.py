"""What the model is told to answer, whatever the wire format. Builders take `Scripted` fields as options."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Scripted:
    text: str = ""
    calls: tuple[tuple[str, str], ...] = ()
    """Each is a tool's name and its arguments as they go on the wire."""
    thinking: str = ""
    commentary: str = ""
    searches: tuple[str, ...] = ()
    cites: tuple[tuple[str, str], ...] = ()
    """The address and the title of each page that the text rests on."""
    cut_off: bool = False
    finish: str | None = None
    """The reason for ending, in place of the usual one."""
    call_id: str | None = None
    """Given to every call, as sloppy servers do."""
    tokens: tuple[int, int] = (10, 5)
    usage: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the usage, as they go on the wire."""
    status: int = 200
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    body: str | None = None
    dropped: bool = False
    delay: float = 0
    pace: float = 0
    """Seconds between the events of a Bedrock stream."""
    hold: threading.Event | None = None


def text(content: str, **options: Any) -> Scripted:
    return Scripted(text=content, **options)


def call(tool: str, arguments: Mapping[str, Any] | str = "{}", **options: Any) -> Scripted:
    encoded = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return Scripted(calls=((tool, encoded),), **options)


def terminal(*commands: str, reason: str | None = None, **options: Any) -> Scripted:
    why = {} if reason is None else {"reason": reason}
    calls = tuple(("terminal", json.dumps({"command": command, **why})) for command in commands)
    return Scripted(calls=calls, **options)


def error(
    status: int, message: str = "Scripted error", *, retry_after: float | str | None = None, **options: Any
) -> Scripted:
    if retry_after is not None:
        options["headers"] = {"retry-after": str(retry_after), **options.get("headers", {})}
    return Scripted(status=status, text=message, **options)


def drop(**options: Any) -> Scripted:
    return Scripted(dropped=True, **options)


def raw(body: str, **options: Any) -> Scripted:
    return Scripted(body=body, **options)
