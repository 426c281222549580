"""What a run keeps of its agent's session. Without it, the agent starts again from the journal's account."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel


class Bookmark(BaseModel):
    session: str = ""
    # How many of the run's turns the session surely holds, with their results.
    turns_known: int = 0
    # The turns, by index, that it may have forgotten. One repeat of each is answered from the journal.
    forgotten: list[int] = []
    # The session's cost that has been counted, if it has reported any.
    cost: float | None = None

    @classmethod
    def read(cls, file: Path) -> Self:
        with suppress(OSError, ValueError):
            return cls.model_validate_json(file.read_bytes())
        return cls()

    def write(self, file: Path) -> None:
        (draft := file.with_suffix(".new")).write_text(self.model_dump_json())
        draft.replace(file)
