"""The sandbox as it lasts for a run: its /tmp and home, its proxy, its disk limit and the git guard."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from stat import S_ISREG

from tareas.config import outside_agents, secrets
from tareas.operations.context import Context
from tareas.task.definition import Options
from tareas.task.variables import likely_secrets
from tareas.text import clip
from tareas.text.masking import Mask
from tareas.text.sizes import parse_size
from tareas_workers.git_guard import guard, identity
from tareas_workers.git_guard.recorded import Recorded
from tareas_workers.network.proxy import Proxy
from tareas_workers.sandbox import named_pipes
from tareas_workers.sandbox.links import passes_through
from tareas_workers.sandbox.missing import hidden_paths
from tareas_workers.sandbox.mounts import Mounts, refuse_if_exposing
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import Result
from tareas_workers.terminal.watchdog_client import watchdog_client
from tareas_workers.workspace import run_secrets, skill_folders
from tareas_workers.workspace.disk_limit import DiskLimit

DEFAULT_MAX_DISK = "10GB"
# Commands inherit these, and are lost without what they name.
PATH_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "TZDIR")


def default_max_memory() -> int:
    """Half of the machine's, in whole megabytes."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**21 * 2**20


def _holds_data(top: Path) -> bool:
    """What is mounted in the home leaves only empty files and folders there."""
    files = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    with suppress(OSError):
        found = map(os.lstat, chain([top], () if top.is_symlink() else files))
        return any(S_ISREG(each.st_mode) and each.st_size for each in found)
    return False


class RunSandbox:
    def __init__(self, ctx: Context, options: Options, folder: Path, run_folder: Path) -> None:
        self._options, self._folder, self._run_folder = options, folder, run_folder
        self._ctx = ctx
        self.keyring = run_secrets.keyring_for(ctx.settings, options)
        self._proxy = Proxy(options.hosts, self.keyring) if options.hosts else None
        self._home = ctx.settings.home
        self._git = Recorded(run_folder)
        self._undone: list[str] = []
        # Go keeps its cache in ~/go, where other programs use a hidden name.
        self._told_of_home = {"go"}
        self._left_for_git: str | None = None
        self._disk: DiskLimit | None = None
        self._pipes_in = cache(named_pipes.found_in)
        self._disks: dict[Path, DiskLimit] = {}

    @cached_property
    def hidden(self) -> tuple[Path, ...]:
        """Worked out on first use, since it takes many system calls and most runs have no sandbox."""
        settings = self._ctx.settings
        own = (settings.home, settings.config_path, *filter(None, [self._ctx.db.file]))
        return (*own, *secrets.files(settings), *outside_agents.homes(settings))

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

    def seen_paths(self) -> tuple[str, ...]:
        """The real paths that it shows besides the system's. Raises TerminalError if it cannot be made."""
        sandbox, folder = self._plain({}, ()), self._folder.resolve()
        refuse_if_exposing(sandbox, folder)
        paths = (folder, *filter(None, [sandbox.repository]), *sandbox.readable, *sandbox.given)
        return tuple(dict.fromkeys(map(os.path.realpath, paths)))

    def root_showing(self, real: Path) -> Path | None:
        """The working folder, readable path or skill in which a sandbox would show that file."""
        sandbox, folder = self._plain({}, ()), self._folder.resolve()
        readable = [path.resolve() for path in sandbox.readable if not passes_through(path, folder)]
        roots = [root for root in (folder, *sandbox.given, *readable) if real.is_relative_to(root)]
        return roots[0] if roots and Mounts(sandbox, folder).shows(real) else None

    def keeping_nothing(
        self, env: Mapping[str, str], given: Sequence[Path], view_mount: tuple[str, ...] = (), *, own: bool
    ) -> Sandbox:
        """It has no network and no secret, and can write only a /tmp and a home that go with the run.

        Those are not the run's other ones, where a command with more rights would run what it left.
        The task's `own` commands were not told so, and must fail where they try to save a file in the home.
        """
        folder, variables = str(self._folder.resolve()), self._options.variables
        secret = likely_secrets(variables)
        variables = {name: value for name, value in variables.items() if name not in secret}
        sandbox = self._plain(env, given)
        sandbox = replace(
            sandbox,
            folder_mount=view_mount or ("--ro-bind", folder, folder),
            # A view has pipes of its own, which lead nowhere.
            pipes=self._pipes(sandbox, of_folder=not view_mount),
            variables={"XDG_CACHE_HOME": "/tmp/.cache", **variables},
            home_is_writable=not own,
        )
        return self._with_own_folders(sandbox, self._run_folder / "read-only", [])

    @contextmanager
    def for_command(
        self, env: Mapping[str, str], given: Sequence[Path], *, own: bool, folder_mount: tuple[str, ...] = ()
    ) -> Iterator[Sandbox]:
        """With a `folder_mount` the command cannot write the real folder, so git needs no guard there."""
        folder, options = self._folder.resolve(), self._options
        sandbox = replace(self._plain(env, given), proxy=self._proxy, folder_mount=folder_mount)
        sandbox = replace(sandbox, pipes=self._pipes(sandbox, of_folder=False))
        written = [] if folder_mount else [folder, *filter(None, [sandbox.repository])]
        sandbox = self._with_secrets(self._with_own_folders(sandbox, self._run_folder, written))
        with ExitStack() as stack:
            if self._proxy:
                self._proxy.break_off = own
                stack.enter_context(self._proxy)
            if written:
                read_only, pinned = guard.protected(folder, nested=bool(options.outside_sandbox))
                sandbox = replace(sandbox, read_only=read_only, pinned=pinned)
                self._git.survey(written)
                stack.enter_context(watchdog_client.if_killed(self._git.program))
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
        if saved := clip(", ".join(self._new_in(sandbox.home)), 300):
            notes.append(
                f"{saved} is not kept: the sandbox's home goes with the run. Use the working folder."
            )
        if sandbox.tmp and not result.limit:
            result = replace(result, limit=self.check_disk())
        told = mask("".join(f"[{note}]\n" for note in notes))
        gap = "\n" if told and result.output and not result.output.endswith("\n") else ""
        return replace(result, output=f"{result.output}{gap}{told}")

    def _new_in(self, home: Path | None) -> list[str]:
        """`tar czf ~/backup.tgz .` works in a sandbox, and must not be taken for a backup."""
        names = {path.name for path in home.glob("[!.]*") if _holds_data(path)} if home else set()
        new, self._told_of_home = names - self._told_of_home, names | self._told_of_home
        return [f"~/{name}" for name in sorted(new)]

    def _pipes(self, sandbox: Sandbox, *, of_folder: bool) -> tuple[str, ...]:
        """Those under `readable`, with or without those of the working folder."""
        folders = [self._folder.resolve(), *filter(None, [sandbox.repository])]
        tops = [*folders, *sandbox.readable] if of_folder else sandbox.readable
        found = self._pipes_in(tuple(dict.fromkeys(map(os.path.realpath, tops))))
        return tuple(pipe for pipe in found if of_folder or not any(map(Path(pipe).is_relative_to, folders)))

    def _with_own_folders(self, sandbox: Sandbox, parent: Path, written: Sequence[Path]) -> Sandbox:
        """Gives it a /tmp and a home in `parent`, and begins to measure those and `written`."""
        folder, tmp, home = self._folder.resolve(), parent / "tmp", parent / "home"
        # A folder that is refused is not measured first.
        refuse_if_exposing(sandbox, folder)
        if not home.exists():
            self._run_folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            tmp.mkdir(parents=True, exist_ok=True)
            home.mkdir()
            identity.copy_to(home, folder)
        if parent not in self._disks:
            limit = parse_size(self._options.max_disk or DEFAULT_MAX_DISK)
            self._disks[parent] = DiskLimit(limit, self._run_folder, written)
        self._disk = self._disks[parent]
        self._disk.begin_command()
        return replace(sandbox, tmp=tmp, home=home)

    def _with_secrets(self, sandbox: Sandbox) -> Sandbox:
        if not (self._proxy and self.keyring.secrets):
            return sandbox
        trust = self._run_folder.resolve() / "authorities.pem"
        run_secrets.write_trust(trust, self._proxy.authority.certificate)
        variables = run_secrets.variables(self.keyring, trust, self._options.variables)
        return replace(sandbox, given=(*sandbox.given, trust), variables=variables)

    def _plain(self, env: Mapping[str, str], given: Sequence[Path]) -> Sandbox:
        readable = [*self._options.readable, *filter(None, map(env.get, PATH_VARIABLES))]
        for skill in skill_folders.outside(self._options, self._folder.resolve()):
            # A skill beside the config file is often in Tareas's home, where `readable` opens nothing.
            holds_hidden = any(path.resolve().is_relative_to(skill) for path in self.hidden)
            if skill.is_relative_to(self._home.resolve()) and not holds_hidden:
                given = [*given, skill]
            else:
                readable.append(str(skill))
        return Sandbox(
            self.hidden,
            readable=tuple(Path(os.path.expanduser(path)) for path in readable),  # noqa: PTH111
            given=tuple(given),
            variables=self._options.variables,
            repository=guard.repository_of_worktree(self._folder.resolve()),
        )
