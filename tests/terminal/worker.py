"""A stand-in worker for tests to kill and freeze: runs the command it is given and prints the ending.

Each line on its input is an order: `fork`, or `freeze SECONDS` to stop with that much lease left.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from tareas.text.masking import Mask
from tareas_workers.terminal import LocalLease, clock, run

lease = LocalLease(clock() + 600)


def obey():
    for order in map(str.split, sys.stdin):
        if order[0] == "freeze":
            lease.extend(clock() + float(order[1]))
            os.killpg(0, signal.SIGSTOP)
        elif os.fork() == 0:
            os.setsid()
            print(execute("echo $PPID > forked").ending, flush=True)
            time.sleep(60)
            os._exit(0)


def execute(command):
    return run(command, workdir=Path(), env=os.environ, timeout=60, lease=lease, mask=Mask([]))


if __name__ == "__main__":
    threading.Thread(target=obey, daemon=True).start()
    print(execute(sys.argv[1]).ending, flush=True)
