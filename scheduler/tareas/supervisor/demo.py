"""`tareas up --demo`: a throwaway installation, and a tour of one task."""

import os
import shutil
import sys
import tempfile
import termios
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import tomli_w

from tareas.config import Settings, load_settings
from tareas.console.key_press import read_key
from tareas.errors import TareasError
from tareas.operations import tasks
from tareas.operations.approvals import approvals
from tareas.operations.context import Context
from tareas.records import Approval, Run
from tareas.supervisor import banner, ports
from tareas.supervisor.activity_printer import ActivityPrinter
from tareas.supervisor.screen import Screen
from tareas.task.engines import engine_of, script

# These lead to the real installation.
_LEFT_OUT = ("TAREAS_CONFIG", "TAREAS_DATABASE_URL", "TAREAS_REDIS_URL", "TAREAS_PUBLIC_URL")
_SCRIPT = "Space on this machine's disk:\n$ df -h ."
_PROMPT = "Check with one terminal command how much disk space is free here, and answer in one sentence."


@contextmanager
def throwaway(real: Settings, screen: Screen) -> Iterator[tuple[Settings, list[str]]]:
    """Settings for a new home, and the variables that had to be cleared.

    Only the model, its budget, the zone, the ports and whether Flower runs come from the real config.
    """
    tables: dict[str, dict[str, object]] = {
        "scheduler": {"timezone": real.timezone},
        "agent": real.agent.model_dump(exclude_unset=True) | {"model": real.agent.model or script.MODEL},
        "web": {"port": _port(real, "web", screen)},
        "flower": {"port": _port(real, "flower", screen)} if real.flower.enabled else {"enabled": False},
    }
    home = Path(tempfile.mkdtemp(prefix="tareas-demo-"))
    try:
        (home / "config.toml").write_text(tomli_w.dumps(tables), encoding="utf-8")
        cleared = [name for name in _LEFT_OUT if os.environ.pop(name, None)]
        os.environ["TAREAS_HOME"] = str(home)
        yield load_settings(), cleared
    finally:
        shutil.rmtree(home, ignore_errors=True)


def _port(real: Settings, server: ports.Server, screen: Screen) -> int:
    table = ports.table_of(real, server)
    if "port" in table.model_fields_set:
        return table.port
    try:
        return ports.bind("127.0.0.1", table.port)
    except OSError:
        port = ports.bind("127.0.0.1", 0)
        screen.say(f"Port {table.port} is already in use, so the demo takes {port}.")
        return port


class Tour:
    def __init__(self, ctx: Context, screen: Screen, activity: ActivityPrinter, tareas: str) -> None:
        self._ctx, self._screen, self._activity, self._tareas = ctx, screen, activity, tareas
        self._asked: Approval | None = None
        self._terminal = termios.tcgetattr(sys.stdin) if _has_keyboard() and not screen.as_json else None
        prompt = _PROMPT if engine_of(ctx.settings.agent.model).has_agent else _SCRIPT
        self._task = tasks.create(ctx, {"name": "Disk check", "schedule": "in 3s", "prompt": prompt}).task

    def start(self) -> None:
        if self._screen.as_json:
            return
        self._screen.line(
            ("Demo: ", "bold"),
            f'"{self._task.name}" is due in 3 seconds. It is untrusted, so it must ask before any command.\n',
        )
        self._activity.after_result = self._conclude
        if self._terminal:
            self._activity.after_request = self._ask
            threading.Thread(target=self._take_answers, daemon=True).start()

    def close(self) -> None:
        # The thread that reads keys never returns, so it cannot put the terminal back itself.
        if self._terminal:
            with suppress(termios.error):
                termios.tcsetattr(sys.stdin, termios.TCSANOW, self._terminal)

    def _ask(self, approval: Approval) -> None:
        # Only the sample task's requests are answered by a key, so that a key press never approves a real
        # one.
        if approval.task_id != self._task.id:
            self._activity.tell_how_to_answer(approval)
            return
        self._asked = approval
        self._screen.line(
            "\nPress ", ("y", "bold green"), " to approve, or ", ("n", "bold red"), " to deny.\n"
        )

    def _take_answers(self) -> None:
        with suppress(OSError, termios.error):
            while key := read_key("yn"):
                approval, self._asked = self._asked, None
                if approval:
                    self._decide(approval, approved=key == "y")
        self._activity.after_request = self._activity.tell_how_to_answer
        if self._asked:
            self._activity.tell_how_to_answer(self._asked)

    def _decide(self, approval: Approval, *, approved: bool) -> None:
        try:
            if approved:
                approvals.approve(self._ctx, approval.id, together=True)
            else:
                approvals.deny(self._ctx, approval.id)
        except TareasError as error:
            self._screen.warn(str(error))
        else:
            self._screen.say("You approved it." if approved else "You denied it.")

    def _conclude(self, run: Run) -> None:
        if run.task_id != self._task.id:
            return
        self._asked = None
        screen, settings = self._screen, self._ctx.settings
        screen.line(
            "\n", ("That was one run.", "bold"), " Read it on the web page, or add a task of your own:"
        )
        screen.line(f"  {banner.example(self._tareas, settings)}")
        if not engine_of(settings.agent.model).has_agent:
            screen.line(
                "For an AI agent, set TAREAS_MODEL (such as anthropic:NAME or ollama:NAME) and any key."
            )
        screen.line("Ctrl-C ends the demo. Without --demo (or with `make up`), your tasks are kept.\n")


def _has_keyboard() -> bool:
    # A background job that reads its terminal is suspended.
    try:
        return sys.stdin is not None and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return False
