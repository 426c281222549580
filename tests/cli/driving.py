"""Drives the command line, and puts runs into the states that a worker would leave them in."""

import json
import os
import pty
import re
import select
import subprocess
from dataclasses import dataclass
from datetime import timedelta

from tareas.cli import main
from tareas.operations.runs import endings
from tareas.records import Step
from tareas.store.ledger import daily_totals
from tareas.store.runs import runs, steps
from tests.support.parking import park
from tests.support.servers import wait_for
from tests.support.site import BIN

_STYLE = re.compile(r"\x1b\[[0-9;]*m")


@dataclass
class Result:
    status: int
    out: str
    err: str


class Cli:
    def __init__(self, site, capsys, monkeypatch):
        self.site, self._capsys, self._monkeypatch = site, capsys, monkeypatch

    def __call__(self, *arguments):
        status = main([str(argument) for argument in arguments])
        return Result(status, *self._capsys.readouterr())

    def out(self, *arguments):
        result = self(*arguments)
        assert result.status == 0, result.err
        return result.out

    def json(self, *arguments):
        return json.loads(self.out(*arguments, "--json"))

    def refusal(self, *arguments, status=2):
        """The one line that it says."""
        result = self(*arguments)
        assert (result.status, result.out, result.err.count("\n")) == (status, "", 1), result
        return result.err

    def screen(self, *arguments, columns=80):
        """The lines that a terminal would show."""
        with self._monkeypatch.context() as patch:
            patch.setenv("TTY_COMPATIBLE", "1")
            patch.setenv("COLUMNS", str(columns))
            return _STYLE.sub("", self.out(*arguments)).splitlines()


class Terminal:
    """A real `tareas` process on a pseudo-terminal."""

    def __init__(self, site, *arguments):
        self.master, self.slave = pty.openpty()
        env = site.env | {"TERM": "xterm", "COLUMNS": "80"}
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = subprocess.Popen([BIN / "tareas", *arguments], env=env, **ends)
        self._unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def press(self, keys):
        os.write(self.master, keys.encode())

    def read_until(self, words):
        def shown():
            while select.select([self.master], [], [], 0)[0]:
                self._unread += os.read(self.master, 65536)
            return words.encode() in self._unread

        wait_for(shown, what=f"{words!r} on the terminal")
        seen, _, self._unread = self._unread.partition(words.encode())
        return _STYLE.sub("", seen.decode() + words).replace("\r\n", "\n")


def _take(tx, run_id):
    task, run = runs.lock(tx, run_id)
    return task, runs.move(tx, run, "running", started_at=tx.now, lease_until=tx.now + timedelta(hours=1))


def ask(site, task, command, *, reason=None, earlier=None):
    """Start a run and park it on a command. `earlier` is a command that it has run, and its output."""
    run_id = site.scheduler.run(task.id).id
    with site.ctx.db.write() as tx:
        _, run = _take(tx, run_id)
        if earlier:
            times = {"started_at": tx.now, "finished_at": tx.now}
            done = {"status": "done", "text": earlier[0], "output": earlier[1], "exit_code": 0}
            step = Step(number=1, position=1, kind="command", reason=None, permit="approval", **done, **times)
            steps.add(tx, run, step)
        return park(site, tx, run, command, reason=reason, step=2)


def finish(site, task, status="succeeded", *, tokens=0, cost=0.0, **ending):
    run_id = site.scheduler.run(task.id).id
    site.sql(
        "UPDATE runs SET tokens = :tokens, cost = :cost WHERE id = :id", tokens=tokens, cost=cost, id=run_id
    )
    with site.ctx.db.write() as tx:
        stored, run = _take(tx, run_id)
        daily_totals.add(tx, task.id, tokens=tokens, cost=cost or 0.0, unpriced=int(cost is None))
        return endings.finish(site.ctx, tx, stored, run, endings.Ending(status, **ending)).public()
