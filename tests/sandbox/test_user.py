"""Bubblewrap builds a sandbox differently for root, who runs the other tests in CI."""

import json
import os
import pwd
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.origin import origin

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap: apt install bubblewrap")

PROGRAM = Path(__file__).resolve().with_name("ordinary_user.py")
OWN_SOCKET = (
    'from socket import *; server = create_server("/tmp/s", family=AF_UNIX); '
    'socket(AF_UNIX).connect("/tmp/s"); print("sockets")'
)
CLOSED_FOLDERS = """
import os, pathlib
from tareas.text.sizes import parse_size
from tareas_workers.workspace.disk_limit import DiskLimit
if os.getuid() == 0:
    os.setgid(65534)
    os.setuid(os.stat(".").st_uid)
limit = DiskLimit(parse_size("2MB"), pathlib.Path.cwd(), [])
os.system("for mode in 000 400; do mkdir $mode; head -c 1500K /dev/zero > $mode/a; chmod $mode $mode; done")
print(limit.check())
"""


def view_for_nobody():
    """Python and the project may lie in root's home, so the child gets mounts that show just those."""
    needed = sorted({Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), PROGRAM.parents[2]})
    covers, binds = {}, []
    for path in needed:
        if shut := [parent for parent in path.parents if not parent.stat().st_mode & stat.S_IXOTH]:
            covers[shut[-1]] = ["--tmpfs", shut[-1]]
            binds += ["--dir", path, "--ro-bind", path, path]
    return ["bwrap", "--dev-bind", "/", "/", *(word for pair in covers.values() for word in pair), *binds]


def test_sandbox_works_for_an_ordinary_user_with_and_without_hosts(tmp_path):
    (tmp_path / "page").write_text("page\n")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, origin(tmp_path) as web:
        home, uid = Path(name), os.getuid() or pwd.getpwnam("nobody").pw_uid
        (home / "work/.git/hooks").mkdir(parents=True)
        for file in ("key", "notes", "token"):
            (home / file).write_text(f"{file}\n")
        for path in [home, *home.rglob("*")]:
            os.chown(path, uid, -1)
        command = (
            f"exec 2>/dev/null; id -u; cat ~/key ~/notes ~/token; curl -s http://{web.entry}/page; "
            "touch made && echo work; touch ~/new && echo home; "
            "touch .git/hooks/new || mv .git old || echo safe; "
            "unshare --map-root-user echo nested; "
            f"{os.path.realpath(sys.executable)} -S -c '{OWN_SOCKET}'"
        )
        child = subprocess.run(
            [*(view_for_nobody() if os.getuid() == 0 else []), sys.executable, PROGRAM, command, web.entry],
            env={"PATH": f"{os.defpath}:{Path(sys.executable).resolve().parent}", "HOME": name},
            cwd="/",
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert child.returncode == 0, child.stderr
    without_hosts, with_hosts = map(str.split, json.loads(child.stdout))
    assert without_hosts == [str(uid), "notes", "work", "home", "safe", "nested", "sockets"]
    assert with_hosts == [str(uid), "notes", "page", "work", "home", "safe", "nested", "sockets"]


def test_the_disk_limit_counts_what_lies_in_a_closed_folder():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chown(name, os.getuid() or pwd.getpwnam("nobody").pw_uid, -1)
        child = subprocess.run(
            [*(view_for_nobody() if os.getuid() == 0 else []), sys.executable, "-c", CLOSED_FOLDERS],
            cwd=name,
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert child.stdout == "wrote more than the run's max_disk of 2MB\n", child.stderr
