"""What a chat service must do. Nothing here or in `services/` knows of tasks, people or the database."""

import os
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from tareas.channels.content.blocks import Block as Block
from tareas.errors import TareasError


class ChatError(TareasError):
    """Its text names the cause and the remedy, holds no secret, and stays the same while the cause does."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RefusedError(ChatError):
    """The service will never take this message or file as it is."""


@dataclass(frozen=True)
class Button:
    label: str
    """Up to 60 characters."""
    data: str
    """Up to 64 letters, digits and colons, which a press must bring back. It is a secret."""


@dataclass(frozen=True)
class Post:
    title: str
    """May be empty."""
    blocks: tuple[Block, ...] = ()
    buttons: tuple[tuple[Button, ...], ...] = ()
    """In rows."""
    link: str | None = None
    form: Literal["literal", "styled", "bare"] = field(default="literal", repr=False)
    """A result is `styled`. `bare` has no formatting at all, for a service that has refused another form."""
    urgent: bool = field(default=False, repr=False)
    """A run waits for the answer, so it should wake a phone."""


@dataclass(frozen=True)
class ChatLocation:
    chat: str
    message: str | None = None
    thread: str | None = None
    """What `Said.replies_to` will be for a reply to this message."""


@dataclass(frozen=True)
class Press:
    sender: str | None
    """The person's own id, never the chat's. None where the service has no senders."""
    data: str


@dataclass(frozen=True)
class Said:
    """A message to the bot: a private one, one that mentions it, or a reply. Bots' messages are left out."""

    id: str
    """The same each time that the service delivers this message."""
    sender: str
    text: str
    """As it was typed, without the bot's mention."""
    place: ChatLocation
    replies_to: str | None = None
    addressed: bool = True
    """False for a reply in a thread that may not be the bot's."""
    at: float | None = field(default=None, compare=False)
    """When it was written, in seconds since 1970."""


class Inbox(Protocol):
    """Each method commits before it returns. If one raises, the event is not confirmed, and `listen` ends."""

    def cursor(self) -> str | None:
        """What `advance` was last given, by any process."""

    def advance(self, cursor: str) -> None: ...

    def connected(self) -> None:
        """Call it whenever the service has shown that receiving works. It is cheap."""

    def pressed(self, press: Press) -> str:
        """Returns a line of up to 200 characters, for the person who pressed."""

    def said(self, said: Said) -> Post | None:
        """Returns what to answer at once, if anything. That answer may be lost."""


class Service(ABC):
    """`send` and `edit` are called by one thread at a time, while another may be in `listen`."""

    has_senders: ClassVar[bool] = True
    keeps_files: ClassVar[bool] = True
    """Whether a file can be opened for as long as a button can be pressed."""
    most_buttons: ClassVar[int]

    @abstractmethod
    def fits(self, post: Post) -> bool:
        """Whether it can be sent whole, as one message."""

    def spare_messages(self) -> int | None:
        """How many more messages results may use today. None if there is no known limit."""
        return None

    @abstractmethod
    def send(self, post: Post, to: ChatLocation | None = None) -> ChatLocation:
        """To the channel's own chat, or to that of `to`, and as a reply if it names a message."""

    @abstractmethod
    def send_file(self, name: str, data: bytes, to: ChatLocation | None = None) -> ChatLocation | None:
        """Returns its message, if a reply can name that."""

    @abstractmethod
    def edit(self, place: ChatLocation, post: Post) -> None:
        """Replaces text and buttons. A message that is unchanged or deleted is no error."""

    @abstractmethod
    def listen(self, inbox: Inbox, stop: threading.Event) -> None:
        """Returns within a second of `stop`. After a ChatError, the caller waits and calls it again."""

    @abstractmethod
    def check(self) -> None:
        """Raises ChatError if receiving cannot work. It must not disturb a process that is listening."""


def _variable(value: object, info: ValidationInfo) -> str:
    # The value is not repeated, since it may be the token itself.
    if isinstance(value, str) and value.isascii() and value.isidentifier():
        return value
    key = str(info.field_name).removesuffix("_env")
    raise ValueError(f"expected the name of a variable. The token itself goes in {key}.")


Variable = Annotated[str, BeforeValidator(_variable)]


class ChannelTable(BaseModel, ABC):
    """A two-way channel's table in the config file. Reading it loads no client, and needs no secret."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: str

    @property
    @abstractmethod
    def own_chat(self) -> str:
        """As `ChatLocation.chat` names it."""

    @abstractmethod
    def receiver(self) -> str:
        """Equal for channels that get the same events, which then share a listener. It may be secret."""

    @abstractmethod
    def secrets(self) -> list[str]:
        """Those that this process has, to be masked. Never raises."""

    @abstractmethod
    def open(self) -> Service:
        """Makes no request."""


def secret(key: str, value: str | None, variable: str | None) -> str:
    """The value of `key`, or of the variable that `key`_env names."""
    if found := (value or os.environ.get(variable or "", "")).strip():
        return found
    raise ChatError(f"{key}_env names a variable that is not set here.")
