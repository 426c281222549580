"""A message as it is handed to a channel, and how much of it has arrived."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tareas.channels.content.blocks import Block
from tareas.channels.content.markdown_blocks import blocks_of
from tareas.records.delivery import Level, OutputFormat
from tareas.text.markdown import file_addresses

# How long a channel is given to take a file.
UPLOAD_SECS = 120.0


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    read: Callable[[], bytes | None]
    """None once its run has been pruned."""


@dataclass(frozen=True)
class Content:
    """All of its text is masked, and has been through `prose`."""

    title: str
    text: str
    level: Level
    link: str | None = None
    output: str = ""
    """What a run reported. It follows `text`."""
    format: OutputFormat | None = None
    closing: str = ""
    if_cut: str = ""
    files: tuple[Attachment, ...] = ()
    is_request: bool = False
    is_result: bool = False

    def as_written(self) -> str:
        return "\n\n".join(filter(str.strip, (self.text, self.output, self.closing))).rstrip()

    def file_addresses(self) -> dict[str, str]:
        """A message that has files links to their run."""
        return file_addresses(self.link, (file.name for file in self.files)) if self.link else {}

    def blocks(self) -> tuple[Block, ...]:
        output = blocks_of(self.output, self.file_addresses()) if self.format == "markdown" else None
        output = output or [Block(self.output, code=self.format == "columns")]
        return tuple(
            block for block in (Block(self.text), *output, Block(self.closing)) if block.text.strip()
        )


@dataclass
class Progress:
    """Which parts and files have reached which recipients, so that another attempt repeats none."""

    marks: dict[str, str] = field(default_factory=dict)
    save: Callable[[], None] = lambda: None
    """Called before each of several parts, and each file. It raises if another sender has taken over."""

    def refuse(self, name: str, cause: str) -> None:
        self.marks[f"refused {name}"] = f"{name} was not sent: {cause}"

    def is_refused(self, name: str) -> bool:
        return f"refused {name}" in self.marks

    @property
    def refusals(self) -> str:
        return " ".join(text for key, text in self.marks.items() if key.startswith("refused "))
