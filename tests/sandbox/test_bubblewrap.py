import os
import shlex
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tareas_workers.errors import TerminalError
from tareas_workers.sandbox.bubblewrap import check_sandbox
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import Result
from tests.terminal.processes import ends, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap: apt install bubblewrap")


@pytest.fixture
def host():
    """A folder outside /tmp, which the sandbox would hide whatever its rules."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        (folder / "home/work").mkdir(parents=True)
        for file in ("home/token", "config.toml", "tareas.db", "tareas.db-wal"):
            (folder / file).write_text("private")
        (folder / "notes").write_text("public")
        yield folder


@pytest.fixture
def options(host):
    hidden = (host / "home", host / "home/token", host / "config.toml", host / "tareas.db", host / "absent")
    return {"workdir": host / "home/work", "sandbox": Sandbox(hidden, readable=(host,))}


@pytest.fixture
def confined(sh, options):
    return lambda command, **more: sh(command, **options | more)


def python(code):
    return shlex.join([os.path.realpath(sys.executable), "-S", "-c", f"from socket import *; {code}"])


def test_working_folder_is_writable_and_readable_is_readable(confined, host):
    check_sandbox()
    assert confined(f"cat {host}/notes | tee copy; exit 3") == Result(3, "public", "exited")
    assert (host / "home/work/copy").read_text() == "public"


@pytest.mark.parametrize("target", ["notes", "new", "config.toml", "home/token", "home/config.toml"])
def test_nothing_else_is_writable(confined, host, target):
    before = {file: file.read_text() for file in host.rglob("*") if file.is_file()}
    assert confined(f"echo changed > {host}/{target}").exit_code != 0
    assert {file: file.read_text() for file in host.rglob("*") if file.is_file()} == before


def test_hidden_paths_cannot_be_read_even_through_a_link(confined, host):
    output = confined(f"ln -s ../token link; cat link ../token {host}/*; ls ..").output
    assert "public" in output
    assert "private" not in output
    assert output.endswith("\nwork\n")


def test_tmp_is_private(confined):
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        result = confined(f"test ! -e {file.name} && echo changed > {file.name}")
        assert (result.exit_code, result.output, file.read()) == (0, "", b"")


@pytest.mark.parametrize("kind", ["tcp", "unix", "abstract"])
def test_server_on_the_host_is_out_of_reach(sh, confined, host, kind):
    address = {"tcp": ("127.0.0.1", 0), "unix": f"{host}/socket", "abstract": f"\0{host}"}[kind]
    family = socket.AF_INET if kind == "tcp" else socket.AF_UNIX
    with socket.create_server(address, family=family) as server:
        connect = python(f"print('trying'); socket({family.name}).connect({server.getsockname()!r})")
        result = confined(connect)
        assert (result.exit_code, "trying\n" in result.output) == (1, True)
        assert sh(connect).exit_code == 0


def test_socket_pair_works_but_cannot_send_to_the_host(sh, confined, host):
    assert confined(python("socketpair()")).exit_code == 0
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(f"{host}/socket")
        send = python(f"socketpair(type=SOCK_DGRAM)[0].sendto(b'x', '{host}/socket')")
        assert "PermissionError" in confined(send).output
        assert sh(send).exit_code == 0


def test_only_the_systems_programs_are_shown(sh, host):
    look = (
        f"ls -d {host} /srv /opt /var/log /run /etc/shadow /etc/ssh /etc/environment /usr/bin/env /etc/passwd"
    )
    found = sh(f"{look} 2>/dev/null", sandbox=Sandbox(()), env={"PATH": os.defpath}).output.split()
    assert set(found) - {"/opt"} == {"/etc/passwd", "/usr/bin/env"}
    assert sh("find /etc -type f ! -perm -o=r ! -path /etc/hosts -size +0", sandbox=Sandbox(())).output == ""


def test_it_works_on_a_python_that_was_built_for_an_old_system(monkeypatch):
    for name in ("memfd_create", "pidfd_open"):
        monkeypatch.delattr(os, name, raising=False)
    assert check_sandbox() is None


def test_other_processes_are_hidden(confined):
    assert confined(f"kill -0 {os.getpid()} || test -e /proc/{os.getpid()}").exit_code == 1


def test_capabilities_are_dropped(confined):
    sets = confined("grep ^Cap /proc/self/status").output.splitlines()
    assert {int(line.split()[1], 16) for line in sets} == {0}


@pytest.mark.parametrize(("finish", "ending"), [("stop", "stopped"), ("exit", "exited")])
def test_no_process_outlives_the_command(start, options, lease, host, finish, ending):
    work = host / "home/work"
    daemon = "(env -i setsid /bin/sh -c 'touch up; sleep 60' &)"
    future = start(f"{daemon}; until [ -e go ]; do sleep 0.01; done", **options)
    wait_until((work / "up").exists)
    inside = [child for child in psutil.Process().children(recursive=True) if folder_of(child) == work]
    lease.stop() if finish == "stop" else (work / "go").touch()
    assert future.result().ending == ending
    assert len(inside) >= 3
    assert all(map(ends, inside))


def folder_of(process):
    try:
        return Path(process.cwd())
    except psutil.Error:
        return None


@pytest.mark.parametrize("folder", [".", "home"])
def test_working_folder_that_holds_a_hidden_path_is_refused(confined, host, folder):
    with pytest.raises(TerminalError, match="must hide"):
        confined("touch ran", workdir=host / folder)
    assert not (host / folder / "ran").exists()


@pytest.mark.parametrize("cause", ["not on the PATH", "no namespaces here"])
def test_unavailable_sandbox_never_falls_back(confined, host, tmp_path, monkeypatch, cause):
    if cause == "no namespaces here":
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho {cause} >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for attempt in (check_sandbox, lambda: confined("touch ran")):
        with pytest.raises(TerminalError, match=f"{cause}.*apt install bubblewrap"):
            attempt()
    assert not (host / "home/work/ran").exists()
