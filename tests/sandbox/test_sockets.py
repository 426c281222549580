import os
import shlex
import shutil
import socket
import sys
from pathlib import Path

import psutil
import pytest

from tareas_workers.sandbox import sockets
from tareas_workers.sandbox.sandbox import Sandbox
from tests.terminal.processes import wait_until

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap: apt install bubblewrap")

PYTHON = os.path.realpath(sys.executable)
SANDBOX = Sandbox((), readable=(Path(sys.base_prefix),))


def python(code):
    return shlex.join([PYTHON, "-S", "-c", f"import os\nfrom socket import *\n{code}"])


@pytest.mark.parametrize("address", ["/tmp/own", "own", "\0own"])
def test_its_own_socket_is_reached(sh, address):
    code = f"""server = create_server({address!r}, family=AF_UNIX)
(client := socket(AF_UNIX)).connect({address!r}); client.send(b"hello")
print(server.accept()[0].recv(9))"""
    assert sh(python(code), sandbox=SANDBOX).output == "b'hello'\n"


def test_pythons_process_pools_work(sh, tmp_path):
    (tmp_path / "pools.py").write_text("""import multiprocessing
if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    with context.Pool(2) as pool, context.Manager() as manager:
        print(manager.list(pool.map(abs, [-1, -2])))
""")
    assert sh(f"{PYTHON} -S pools.py", sandbox=SANDBOX).output == "[1, 2]\n"


@pytest.mark.parametrize("address", ["later", "link", "/proc/self/cwd/later"])
def test_server_that_takes_a_sockets_place_during_the_command_is_not_reached(start, tmp_path, address):
    code = f"""own = create_server("later", family=AF_UNIX)
os.symlink(os.path.abspath("later"), "link"); os.remove("later"); os.mkfifo("go"); open("go").read()
print(bool(socket(AF_UNIX).connect_ex({address!r})))"""
    future = start(python(code), sandbox=SANDBOX)
    wait_until((tmp_path / "go").exists)
    with socket.create_server(str(tmp_path / "later"), family=socket.AF_UNIX) as server:
        (tmp_path / "go").write_text("")
        assert future.result().output == "True\n"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_nothing_stays_open_in_the_worker(sh):
    sh("true", sandbox=SANDBOX)
    before = psutil.Process().num_fds()
    code = "for n in range(200): create_server(f'/tmp/{n}', family=AF_UNIX).close()"
    assert sh(python(code), sandbox=SANDBOX).exit_code == 0
    wait_until(lambda: psutil.Process().num_fds() <= before)


def test_where_they_cannot_be_watched_there_are_none(sh, monkeypatch):
    monkeypatch.setattr(sockets, "can_be_watched", lambda: False)
    assert "PermissionError" in sh(python("socket(AF_UNIX)"), sandbox=SANDBOX).output
