"""Writers go in the order in which they came, and one task takes one place in the line."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tareas.errors import UnavailableError
from tareas.fair_lock import FairLock
from tests.support.servers import wait_for


def test_a_thread_that_asks_again_goes_behind_those_that_wait():
    lock, order = FairLock(), []

    def take(name):
        with lock:
            order.append(name)

    with ThreadPoolExecutor(5) as threads:
        with lock:
            for n in range(5):
                threads.submit(take, n)
                wait_for(lambda n=n: len(lock._line) == n + 2)
        take("again")
    assert order == [0, 1, 2, 3, 4, "again"]


def test_an_interrupted_wait_gives_up_its_place(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    lock = FairLock()
    monkeypatch.setattr(threading.Event, "wait", interrupted)
    with lock, pytest.raises(KeyboardInterrupt), lock:
        pass
    with lock:
        assert len(lock._line) == 1


@pytest.mark.parametrize("database", ["postgres"])
def test_writes_for_one_task_leave_the_connections_to_the_others(site):
    db, order = site.ctx.db, []

    def write(task_id):
        with db.write(for_task=task_id):
            order.append(task_id)

    with ThreadPoolExecutor(12) as threads, ExitStack() as held:
        held.enter_context(db.write(for_task="busy"))
        for _ in range(12):
            threads.submit(write, "busy")
        wait_for(lambda: len(db._task_turns["busy"]._line) == 13)
        write("other")
    assert order == ["other"] + ["busy"] * 12


def test_a_write_behind_one_that_hangs_gives_up_as_in_an_outage(site, monkeypatch):
    monkeypatch.setattr("tareas.store.engine.database.WAIT_SECS", 0.05)

    def write():
        with site.ctx.db.write(for_task="busy"):
            pass

    with ThreadPoolExecutor(1) as threads, site.ctx.db.write(for_task="busy"):
        error = threads.submit(write).exception(10)
    assert isinstance(error, UnavailableError) and "earlier writes" in str(error)
    write()
