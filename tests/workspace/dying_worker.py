"""Takes runs through a worker's steps, each in a child that is really killed at a chosen moment.

For each line "RUN ACT COUNT" that it reads, it prints the exit status of a child that is killed just before
the COUNTth time that its apply does ACT: an audit event, or "any".
"""

import itertools
import os
import signal
import sys
import tempfile
from types import SimpleNamespace

from tests.support.bench import Bench

_ACTS = {
    "os.rename",
    "os.link",
    "os.mkdir",
    "os.rmdir",
    "shutil.copyfile",
    "shutil.rmtree",
    "subprocess.Popen",
}


def _child(site, database_url, run_id, act, count):
    bench, acts = Bench(site, database_url), itertools.count(1)
    view = bench.home / "runs" / run_id / "view-1"

    def strike(event, arguments):
        # These two files change just before and just after the run's success is stored.
        at_the_commit = event in ("os.utime", "os.remove") and str(arguments[0]).endswith(
            ("/applied", "/undo")
        )
        counts = event == act or (act == "any" and (event in _ACTS or at_the_commit))
        if counts and (view / "staging").exists() and next(acts) == int(count):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(strike)
    bench.resume(SimpleNamespace(id=run_id))


def _warm_up():
    """Or each child would spend most of its time on imports, and on building models and queries."""
    with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
        bench.work(bench.create("Nothing to do.", model="script"))


if __name__ == "__main__":
    _warm_up()
    for line in sys.stdin:
        if (pid := os.fork()) == 0:
            _child(sys.argv[1], sys.argv[2] or None, *line.split())
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
