"""The repository that a push starts from: the run's commits, and the person's settings."""

import os
import stat
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path

from tareas.changes.versions import Version
from tareas.rules.pushes import LonePush
from tareas.text import quoted
from tareas_workers.git_guard import config
from tareas_workers.git_guard.config import Setting
from tareas_workers.git_guard.keys import is_inert
from tareas_workers.sandbox.links import passes_through
from tareas_workers.workspace.push.arguments import PushError
from tareas_workers.workspace.view.git import fields, git, refs_in
from tareas_workers.workspace.view.repository import Repository
from tareas_workers.workspace.workspace import Workspace

_HOW_TO_CONNECT = ("core.sshcommand", "core.askpass", "credential.", "http.", "ssh.", "url.")


class Source:
    def __init__(
        self, workspace: Workspace, push: LonePush, env: Mapping[str, str], *, outside: bool
    ) -> None:
        self.view, self._env = workspace.view, env
        folder = start = workspace.real_folder
        for word in push.folders:
            start /= os.path.expanduser(word.text) if word.from_home else word.text  # noqa: PTH111
        self._real_git = partial(git, env=env)
        self._read = self.view.git if self.view else self._real_git
        asked = ("--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-object-format")
        if len(found := fields(self._read(start, "rev-parse", *asked, may_fail=True), "\n")) != 3:
            raise PushError(f"{start} is not in a git repository.")
        self.top, self._common_dir, self.object_format = Path(found[0]), Path(found[1]), found[2]
        # Where a sandboxed command may have written. Tareas's home holds each run's /tmp.
        self._writable = (folder, workspace.run_folder.parents[1]) if outside else ()
        holds_folder = folder.is_relative_to(self.top)
        if outside and not (holds_folder or self.top.is_relative_to(folder)):
            raise PushError(f"The repository {self.top} is not in the working folder.")
        if self.view:
            is_persons = self.top.resolve() == self.top and os.path.lexists(self.top / ".git")
        else:
            is_persons = not outside or holds_folder or not os.path.lexists(folder / ".git")
        # None for a repository that the run made. A view keeps the run's settings out of this one.
        self.repository: Repository | None = None
        if is_persons:
            listed = self._real_git(
                self.top, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"
            )
            self.repository = Repository(
                self.top, self.top, *(Path(line).resolve() for line in fields(listed, "\n"))
            )
            self._common_dir = self.repository.common_dir
        elif not self._common_dir.is_relative_to(folder):
            raise PushError(f"The repository {self._common_dir} is not in the working folder.")

    def git(self, *arguments: str) -> str:
        """As the run sees the repository. Empty if it fails."""
        return os.fsdecode(self._read(self.top, *arguments, may_fail=True)).strip()

    def copies_of(self, name: str) -> list[Path]:
        """A file or folder of git's: the run's copy in its view, and then the real one."""
        real = self._common_dir / name
        upper = self.view.upper_of(real) if self.view else None
        return [path for path in (upper if upper and upper.resolve() == upper else None, real) if path]

    def shallow_commits(self) -> bytes:
        found = next((Version.read(file) for file in self.copies_of("shallow") if file.exists()), None)
        return found.content or b"" if found and stat.S_ISREG(found.mode) else b""

    @cached_property
    def _settings(self) -> list[Setting]:
        return config.of_repository(self.top, self._env) if self.repository else []

    def setting(self, *keys: str) -> str | None:
        """That of the first key that has one."""
        values = {setting.key: setting.value for setting in self._settings}
        return next(filter(None, map(values.get, keys)), None)

    def how_to_connect(self) -> list[tuple[str, str]]:
        """What holds only in this repository, such as a second account's key."""
        everywhere = config.of_user(self._env)
        own = (setting for setting in self._settings if setting not in everywhere)
        return [(key, value) for _, key, value in own if key.startswith(_HOW_TO_CONNECT)]

    def is_remote(self, name: str) -> bool:
        return self.setting(f"remote.{name}.pushurl", f"remote.{name}.url") is not None

    def address_of(self, remote: str) -> str:
        if self.is_remote(remote):
            listed = self._real_git(self.top, "remote", "get-url", "--push", "--all", "--", remote)
            address, *others = fields(listed, "\n")
            if others:
                raise PushError(f"The remote {quoted(remote)} has several addresses. Push to one of them.")
        elif {":", "/"} & {*remote} and is_inert("remote.given.url", remote):
            address = remote
        elif self.repository:
            raise PushError(f"The person's repository has no remote {quoted(remote)}.")
        else:
            raise PushError("A remote's name counts only in the person's own repository. Give its address.")
        is_path = ":" not in address.partition("/")[0]
        return os.path.normpath(self.top / os.path.expanduser(address)) if is_path else address  # noqa: PTH111

    def refuse_if_writable(self, address: str) -> None:
        """A repository on this machine runs its own hooks when it receives a push."""
        if address.startswith(("/", "file:")):
            path = address.removeprefix("file://")
            places = (Path(path + ending) for ending in ("", ".git", "/.git", ".git/.git"))
            if self._writable and (
                "%" in path or any(passes_through(each, top) for each in places for top in self._writable)
            ):
                raise PushError(f"The remote {address} is in a place that the sandbox can write.")

    def last_seen_on(self, remote: str) -> dict[str, str]:
        """The remote's branches, as of the last fetch. They are checked before anything is sent."""
        if not self.is_remote(remote):
            return {}
        prefix = f"refs/remotes/{remote}/"
        asked = (self.top, "for-each-ref", "--format=%(refname) %(objectname)", prefix)
        persons, runs = (refs_in(read(*asked)) for read in (self._real_git, self._read))
        # What the run has fetched is on the remote too, but only the person's says where a branch is.
        return runs | {f"refs/heads/{name.removeprefix(prefix)}": tip for name, tip in persons.items()}
