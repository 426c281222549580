"""Gives up root, runs a command in a sandbox without hosts and in one with, and prints both outputs."""

import json
import os
import pwd
import sys
from pathlib import Path

from tareas.text.masking import Mask
from tareas_workers.network.proxy import Proxy
from tareas_workers.sandbox.bubblewrap import check_sandbox
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import LocalLease, clock, environment, run


def main(command, host):
    if os.getuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.setgroups([])
        os.setgid(nobody.pw_gid)
        os.setuid(nobody.pw_uid)
    check_sandbox()
    home = Path.home()
    work = home / "work"
    options = {"env": environment([], os.environ), "timeout": 30, "lease": LocalLease(clock() + 60)}
    with Proxy((host,)) as proxy:
        sandboxes = [
            Sandbox((home / "token",), each, (home / "notes",), (work / ".git/hooks",), (work / ".git",))
            for each in (None, proxy)
        ]
        results = [run(command, workdir=work, mask=Mask([]), sandbox=each, **options) for each in sandboxes]
    print(json.dumps([result.output for result in results]))


if __name__ == "__main__":
    main(*sys.argv[1:])
