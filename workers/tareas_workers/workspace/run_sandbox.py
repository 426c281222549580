"""The sandbox as it lasts for a run: its /tmp and home, its proxy, its disk limit and the git guard."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from tareas.operations.context import Context
from tareas.task.definition import Options
from tareas.text import clip
from tareas.text.masking import Mask
from tareas.text.sizes import parse_size
from tareas_workers.git_guard import guard, identity
from tareas_workers.git_guard.recorded import Recorded
from tareas_workers.network.proxy import Proxy
from tareas_workers.sandbox.missing import hidden_paths
from tareas_workers.sandbox.mounts import refuse_if_exposing
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import Result
from tareas_workers.workspace.disk_limit import DiskLimit

DEFAULT_MAX_DISK = "10GB"
# Commands inherit these, and are lost without what they name.
_PATH_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "TZDIR")


def default_max_memory() -> int:
    """Half of the machine's, in whole megabytes."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**21 * 2**20


class RunSandbox:
    def __init__(self, ctx: Context, options: Options, folder: Path, run_folder: Path) -> None:
        self._options, self._folder, self._run_folder = options, folder, run_folder
        self.hidden = (ctx.settings.home, ctx.settings.config_path, *filter(None, [ctx.db.file]))
        self._proxy = Proxy(options.hosts) if options.hosts else None
        self._git = Recorded(run_folder)
        self._undone: list[str] = []
        self._left_for_git: str | None = None
        self._disk: DiskLimit | None = None

    def undo_for_git(self) -> None:
        """After each command, and after a worker was killed during one."""
        undone = self._git.undo()
        self._undone += undone.paths
        if undone.failed:
            left = clip(", ".join(undone.failed), 500)
            self._left_for_git = f"left {left} for git to run, which could not be undone. Remove it"

    def check_disk(self) -> str | None:
        return self._disk.check() if self._disk else None

    @property
    def fault(self) -> str | None:
        """Why the run cannot go on, to follow "A command"."""
        return self._left_for_git or (self._disk.exceeded if self._disk else None)

    def keeping_nothing(
        self, env: Mapping[str, str], given: Sequence[Path], folder_mount: tuple[str, ...] = ()
    ) -> Sandbox:
        folder = str(self._folder.resolve())
        return replace(self._plain(env, given), folder_mount=folder_mount or ("--ro-bind", folder, folder))

    @contextmanager
    def for_command(
        self, env: Mapping[str, str], given: Sequence[Path], *, own: bool, folder_mount: tuple[str, ...] = ()
    ) -> Iterator[Sandbox]:
        """With a `folder_mount` the command cannot write the real folder, so git needs no guard there."""
        folder, options = self._folder.resolve(), self._options
        tmp, home = self._run_folder / "tmp", self._run_folder / "home"
        sandbox = replace(
            self._plain(env, given), proxy=self._proxy, tmp=tmp, home=home, folder_mount=folder_mount
        )
        written = [] if folder_mount else [folder, *filter(None, [sandbox.repository])]
        # A folder that is refused is not measured first.
        refuse_if_exposing(sandbox, folder)
        if not home.exists():
            self._run_folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            tmp.mkdir(parents=True, exist_ok=True)
            home.mkdir()
            identity.copy_to(home, folder)
        limit = parse_size(options.max_disk or DEFAULT_MAX_DISK)
        self._disk = self._disk or DiskLimit(limit, self._run_folder, written)
        self._disk.begin_command()
        with ExitStack() as stack:
            if self._proxy:
                self._proxy.break_off = own
                stack.enter_context(self._proxy)
            if written:
                read_only, pinned = guard.protected(folder, nested=bool(options.outside_sandbox))
                sandbox = replace(sandbox, read_only=read_only, pinned=pinned)
                self._git.survey(written)
                stack.callback(self.undo_for_git)
            yield sandbox

    def explained(self, command: str, sandbox: Sandbox, result: Result, mask: Mask) -> Result:
        """`result`, with what the sandbox hid from the command and what was undone after it."""
        folder, notes = self._folder.resolve(), []
        named = f"{command}\n{result.output}" if result.exit_code else command
        if hidden := ", ".join(hidden_paths(named, sandbox, folder)):
            notes.append(f"The sandbox hides {hidden}. The task's option readable opens a path.")
            result = replace(result, error=f"named {hidden}, which the sandbox hides until readable lists it")
        if undone := clip(", ".join(dict.fromkeys(self._undone)), 1000):
            notes.append(f"The sandbox undid the change to {undone}, since git would run it outside.")
            self._undone = []
        if sandbox.tmp and not result.limit:
            result = replace(result, limit=self.check_disk())
        told = mask("".join(f"[{note}]\n" for note in notes))
        gap = "\n" if told and result.output and not result.output.endswith("\n") else ""
        return replace(result, output=f"{result.output}{gap}{told}")

    def _plain(self, env: Mapping[str, str], given: Sequence[Path]) -> Sandbox:
        readable = [*self._options.readable, *filter(None, map(env.get, _PATH_VARIABLES))]
        return Sandbox(
            self.hidden,
            readable=tuple(Path(os.path.expanduser(path)) for path in readable),  # noqa: PTH111
            given=tuple(given),
            variables=self._options.variables,
            repository=guard.repository_of_worktree(self._folder.resolve()),
        )
