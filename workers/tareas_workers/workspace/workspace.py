"""A run's working folder, sandbox, proxy and limits."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from tareas.config import outside_agents
from tareas.operations.context import Context
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.agent_rules import root_of
from tareas.task.engines import engine_of
from tareas.text.sizes import parse_size
from tareas_workers.errors import TerminalError
from tareas_workers.git_guard import guard
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import failed
from tareas_workers.sandbox.bubblewrap import check_sandbox
from tareas_workers.sandbox.links import passes_through
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.workspace import folder_files, run_folders
from tareas_workers.workspace.given_files import given_files, sweep
from tareas_workers.workspace.run_sandbox import RunSandbox, default_max_memory
from tareas_workers.workspace.view.opening import open_view
from tareas_workers.workspace.view.outside import environment_outside, prefix_outside
from tareas_workers.workspace.view.view import View

Variables = Mapping[str, str]
MOST_PROCESSES = 512
_check_sandbox = cache(check_sandbox)


class Bounds(NamedTuple):
    env: Mapping[str, str]
    sandbox: Sandbox | None
    max_memory: int | None
    max_processes: int | None
    # A program, with its arguments, under which the whole command line is started.
    prefix: tuple[str, ...] = ()
    check_disk: Callable[[], str | None] | None = None


class Workspace:
    def __init__(self, ctx: Context, run: StoredRun, *, has_written: bool, trusted: bool = False) -> None:
        self._sees_everything = trusted and not run.options.sandbox
        self._ctx, self._run, self._options, self._home = ctx, run, run.options, ctx.settings.home
        self.is_sandboxed = run.options.sandbox
        self.folder = self.find_folder()
        # Resolve the real path now, before any command can replace the folder with a link.
        own = self.folder.parent.resolve() / self.folder.name
        self.real_folder = self.folder.resolve() if run.options.workdir else own
        self.run_folder = run_folders.of(self._home, run.id)
        self.sandbox = RunSandbox(ctx, run.options, self.folder, self.run_folder)
        if run.options.sandbox:
            try:
                _check_sandbox()
            except TerminalError as error:
                raise failed(f"Commands cannot run here: {error}.") from None
            self._refuse_if_it_could_rewrite_a_prompt()
        if run.crashes:
            sweep(self._home)
            self.sandbox.undo_for_git()
        self.view: View | None = None
        if run.options.writes != "direct":
            self.view = open_view(ctx, run, self.real_folder, self.sandbox.hidden, has_written=has_written)

    def _refuse_if_it_could_rewrite_a_prompt(self) -> None:
        """A prompt file is part of the config, which no sandboxed command may change unseen."""
        prompts = () if self._options.writes in ("review", "none") else self._ctx.settings.prompt_files
        if path := next((path for path in prompts if passes_through(path, self.real_folder)), None):
            raise failed(
                f"Its commands could rewrite the prompt_file {path} from inside the sandbox. "
                'Move that file out of the workdir, or set writes to "review" or "none".'
            )

    @property
    def never_read(self) -> list[Path]:
        """What Tareas itself reads for no agent, wherever it lies."""
        file = self._ctx.db.file
        database = [Path(f"{file}{end}") for end in ("-wal", "-shm", "-journal") if file]
        return [*self.sandbox.hidden, *database, *map(Path, ("/proc", "/sys", "/dev"))]

    def read_unasked(self, path: Path, most: int, *, also: Sequence[Path] = ()) -> bytes:
        """Up to `most` bytes of a file that the agent is given with no command. Raises UnreadableFileError.

        A link may lead only to what the task's sandbox would show, or to one of the files in `also`.
        """
        real = Path(os.path.realpath(path))
        root = real if real in also else self.sandbox.root_showing(real)
        if root is None and not self._sees_everything:
            raise folder_files.UnreadableFileError(
                f"It leads to {real}, which is not in the task's workdir, skills or readable paths."
            )
        return folder_files.read(root or Path("/"), str(real), hidden=self.never_read, most=most).content

    def find_folder(self) -> Path:
        run, chosen = self._run, self._options.workdir
        if chosen is None:
            return default_folder(self._home, run.task_id)
        # Not made here: a typo or an unmounted disk would send the task's files to the wrong place.
        folder = Path(os.path.expanduser(chosen))  # noqa: PTH111
        if not os.path.isdir(folder):  # noqa: PTH112
            raise failed(f"The workdir {chosen} is not a folder on its worker {run.worker}. Create it there.")
        root = root_of(chosen, self._ctx.settings.scheduler.agents.workdirs)
        if root and not folder.resolve().is_relative_to(Path(root).expanduser().resolve()):
            raise failed(
                f"The workdir {chosen} is a link that leads out of {root}, the folder open to agents."
            )
        return folder

    def read_only_paths(self) -> tuple[str, ...]:
        """What a command would see under the read-only grant. Empty if that is not on offer here."""
        if not (self._options.workdir or self._options.readable) or not self._has_sandbox:
            return ()
        try:
            return self.sandbox.seen_paths()
        except TerminalError:
            return ()

    @cached_property
    def _has_sandbox(self) -> bool:
        try:
            _check_sandbox()
        except TerminalError:
            return False
        return True

    @contextmanager
    def bounds(
        self, env: Variables, texts: Variables, *, outside: bool, own: bool, keeps_nothing: bool = False
    ) -> Iterator[Bounds]:
        """For one command. `texts` become files, named by variables. `outside`: it may leave the sandbox."""
        options, view = self._options, self.view
        sandboxed = options.sandbox or keeps_nothing
        memory = parse_size(options.max_memory) if options.max_memory else None
        if sandboxed and not outside:
            memory = memory or default_max_memory()
        limits = memory, MOST_PROCESSES if memory or sandboxed else None
        if not options.workdir:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            files = stack.enter_context(given_files(self._home, texts))
            env = {**env, **{name: str(path) for name, path in files.items()}}
            if sandboxed:
                stack.enter_context(run_folders.in_use(self.run_folder))
            if view:
                stack.callback(view.originals.keep)
            if view and outside:
                env = environment_outside(view, {**env, **options.variables})
                prefix = prefix_outside((*view.mounts, *self._covers()), view.folder, view.store)
                yield Bounds(env | view.git_trace.outside, None, *limits, prefix=prefix)
                return
            if outside or not sandboxed:
                env = {**env, **options.variables}
                env = guard.outside_environment(env, self.folder) if outside else env
                covers = self._covers()
                prefix = covers and prefix_outside(covers, self.folder, self.run_folder)
                yield Bounds(env, None, *limits, prefix=prefix)
                return
            given = [*files.values()]
            if keeps_nothing:
                mounts = view.read_only_mounts if view else ()
                sandbox = self.sandbox.keeping_nothing(env, given, mounts, own=own)
            else:
                mounts = (*view.mounts, *view.git_trace.mount) if view else ()
                env = {**env, **view.git_trace.in_sandbox} if view else env
                sandbox = stack.enter_context(
                    self.sandbox.for_command(env, given, own=own, folder_mount=mounts)
                )
            yield Bounds(env, sandbox, *limits, check_disk=self.sandbox.check_disk)

    def _covers(self) -> tuple[str, ...]:
        """Mounts that keep every login of an outside agent from its own commands, also with no sandbox."""
        homes = outside_agents.homes(self._ctx.settings) if engine_of(self._run.model).is_outside else []
        found = sorted({str(home) for home in homes if home.is_dir()})
        # Read-only, since a write there would seem to work and be lost.
        return tuple(
            part for option in ("--tmpfs", "--remount-ro") for home in found for part in (option, home)
        )


def default_folder(home: Path, task_id: str) -> Path:
    return home / "work" / task_id


def note_folder(attempt: Attempt) -> None:
    """Later runs come to this host for as long as the task's default folder holds files here."""
    run, host = attempt.run, None
    with suppress(OSError):
        host = run.host if any(default_folder(attempt.ctx.settings.home, run.task_id).iterdir()) else None

    def differs(task: StoredTask) -> bool:
        # A run that was under way when the queue was changed must not bring the task back.
        return task.host != host and task.host in (None, run.host) and task.options.queue == run.queue

    if differs(attempt.task):
        attempt.write(lambda tx, task, _: tasks.change(tx, task.id, host=host) if differs(task) else None)
