"""One entry of `[channels]`."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainValidator, ValidationInfo

from tareas.channels.chat.interface import ChannelTable
from tareas.channels.services import read_table
from tareas.config import references
from tareas.task import fields
from tareas.text.ntfy_topics import refuse_open_url


@dataclass(frozen=True)
class UnsetChannel:
    """It names a variable that this process lacks. That matters only to a process that sends."""

    cause: str


def _channel(value: object, info: ValidationInfo) -> str | ChannelTable | UnsetChannel:
    """A URL is one-way, and a table two-way. The context of the validation is the process's variables."""
    try:
        value = references.expand(value, info.context or {})
    except references.UnsetError as error:
        return UnsetChannel(str(error))
    if isinstance(value, dict):
        return read_table(value)
    if not isinstance(value, str):
        raise ValueError("expected a URL, or a table with a kind.")
    refuse_open_url(value)
    return fields.checked_text(value)


Channel = Annotated[str | ChannelTable | UnsetChannel, PlainValidator(_channel)]
