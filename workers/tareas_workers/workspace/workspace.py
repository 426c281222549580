"""Turns a task's options into the sandbox, network and limits of one command."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tareas.operations.context import Context
from tareas.task.definition import Options
from tareas.text.sizes import parse_size
from tareas_workers.errors import TerminalError
from tareas_workers.git_guard import guard
from tareas_workers.network.proxy import Proxy
from tareas_workers.runs.early_exits import failed
from tareas_workers.sandbox.bubblewrap import Sandbox, check_sandbox

MOST_PROCESSES = 512

_check_sandbox = cache(check_sandbox)


@dataclass(frozen=True)
class Bounds:
    env: Mapping[str, str]
    sandbox: Sandbox | None
    max_memory: int | None
    max_processes: int | None


class Confinement:
    def __init__(self, ctx: Context, options: Options) -> None:
        self._options = options
        self._hidden = (ctx.settings.home, ctx.settings.config_path, *filter(None, [ctx.db.file]))
        if options.sandbox:
            try:
                _check_sandbox()
            except TerminalError as error:
                raise failed(f"Commands cannot run here: {error}.") from None

    @contextmanager
    def of(
        self, workdir: Path, env: Mapping[str, str], files: Mapping[str, Path], *, outside: bool, own: bool
    ) -> Iterator[Bounds]:
        """`files` go by the variables that name them. `outside`: a person has let it leave the sandbox."""
        options, env = self._options, {**env, **{name: str(path) for name, path in files.items()}}
        memory = parse_size(options.max_memory) if options.max_memory else None
        limits = memory, MOST_PROCESSES if memory or options.sandbox else None
        if outside or not options.sandbox:
            env = {**env, **options.variables}
            yield Bounds(guard.outside_environment(env, workdir) if outside else env, None, *limits)
            return
        read_only, pinned = guard.protected(workdir) if options.outside_sandbox else ((), ())
        readable = tuple(Path(os.path.expanduser(path)) for path in options.readable)  # noqa: PTH111
        with Proxy(options.hosts, break_off=own) if options.hosts else nullcontext() as proxy:
            sandbox = Sandbox(
                self._hidden,
                proxy=proxy,
                readable=readable,
                read_only=read_only,
                pinned=pinned,
                given=(*files.values(),),
                variables=options.variables,
            )
            yield Bounds(env, sandbox, *limits)
