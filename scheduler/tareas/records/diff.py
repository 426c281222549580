"""What a run changes in its folder, or would push."""

from typing import Literal

from pydantic import Field, computed_field

from tareas.records.base import Record

DiffStatus = Literal["proposed", "applied", "not_applied", "unknown"]


class Commit(Record):
    id: str
    author: str
    subject: str
    notices: tuple[str, ...] = Field(
        (), description="What is easy to miss, such as that it predates the run."
    )


class ChangedFile(Record):
    path: str
    action: Literal["added", "changed", "deleted"]
    committed: bool = Field(description="It is changed by the commits, and not in the folder itself.")
    added: int = Field(description="Lines.")
    removed: int
    notices: tuple[str, ...] = Field(description="What is easy to miss, such as a mode or a link.")
    patch: str = Field(description="Its part of the whole patch.")
    too_large: bool = Field(description="It is left out of the patch.")
    masked: bool = Field(description="A secret in it is masked, so the patch is not exact.")


class Diff(Record):
    digest: str = Field(description="The SHA-256 of the exact change. An approval covers only this.")
    files: tuple[ChangedFile, ...]
    commits: tuple[Commit, ...] = ()
    branch: str | None = Field(None, description="Where the commits go.")
    remote: str | None = Field(None, description="Only for a push.")
    status: DiffStatus = "proposed"
    problem: str | None = Field(None, description="Why it could not be applied or pushed.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def patch(self) -> str:
        """A unified diff, as `git apply` takes it."""
        return "".join(file.patch for file in self.files)
