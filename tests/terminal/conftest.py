import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tareas.text.masking import Mask
from tareas_workers.terminal import LocalLease, clock, environment, run


@pytest.fixture
def lease():
    return LocalLease(clock() + 600)


@pytest.fixture
def sh(tmp_path, lease):
    """`run`, with a default for everything but the command."""
    env = environment([], os.environ)
    defaults = {"workdir": tmp_path, "env": env, "timeout": 60, "lease": lease, "mask": Mask([])}
    return lambda command, **options: run(command, **defaults | options)


@pytest.fixture
def start(sh, lease):
    """`sh` in another thread, giving a future."""
    with ThreadPoolExecutor(200) as pool:
        yield lambda command, **options: pool.submit(sh, command, **options)
        lease.stop()
