"""Stands in for systemctl, loginctl and launchctl, since a test must not change the machine's services.

As a program, it starts and stops what a unit or an agent's file describes, with only that file's variables.
"""

import os
import plistlib
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil


class ServiceManager:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name in ("systemctl", "loginctl", "launchctl"):
            command = shlex.join([sys.executable, "-P", __file__, str(folder), name])
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _stop(self.folder)

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def refuse(self, program, message):
        (self.folder / f"{program}.refuses").write_text(message)


def read_unit(path):
    """Its command and its variables."""
    lines = [line.replace("%%", "%").partition("=") for line in path.read_text().splitlines()]
    [command] = (shlex.split(value) for key, _, value in lines if key == "ExecStart")
    return command, dict(
        shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment"
    )


def _start(folder, command, variables):
    with (folder / "log").open("ab") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        env = {"HOME": str(Path.home()), **variables}
        process = subprocess.Popen(command, env=env, cwd=Path.home(), start_new_session=True, **streams)
    (folder / "pid").write_text(str(process.pid))


def _stop(folder):
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        process = psutil.Process(int((folder / "pid").read_text()))
        (folder / "pid").unlink()
        process.terminate()
        while process.status() != psutil.STATUS_ZOMBIE:
            psutil.wait_procs([process], timeout=0.05)


def _main(folder, *words):
    with (folder / "calls").open("a") as calls:
        print(*words, file=calls)
    if (refusal := folder / f"{words[0]}.refuses").exists():
        sys.exit(refusal.read_text())
    match words:
        case ["systemctl", "--user", "enable", "--now", unit]:
            _start(folder, *read_unit(Path.home() / ".config/systemd/user" / unit))
        case ["launchctl", "bootstrap", _, file]:
            job = plistlib.loads(Path(file).read_bytes())
            _start(folder, job["ProgramArguments"], job["EnvironmentVariables"])
        case ["systemctl", "--user", "stop" | "disable", *_] | ["launchctl", "bootout", _]:
            _stop(folder)
        case ["launchctl", "print", target] if target != f"gui/{os.getuid()}":
            sys.exit(0 if (folder / "pid").exists() else 113)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), *sys.argv[2:])
