import asyncio
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tareas_workers import event_loop
from tareas_workers.model import Stopped
from tests.model.asking import CHAT, ask
from tests.support.model_server import text
from tests.support.servers import wait_for


def test_two_hundred_threads_wait_at_once_and_each_gets_its_own_reply(server):
    release = threading.Event()
    server.respond_with(lambda request: text(request.prompt, hold=release))
    prompts = [f"run {number}" for number in range(200)]
    with ThreadPoolExecutor(len(prompts)) as pool:
        replies = pool.map(lambda prompt: ask(CHAT, prompt=prompt).text, prompts)
        wait_for(lambda: len(server.requests) == len(prompts), what="every request to be in flight")
        release.set()
        assert list(replies) == prompts


def test_stop_abandons_a_request_that_has_no_answer(server):
    stop = threading.Event()
    server.replies(text("never", hold=threading.Event()), text("next"))
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, CHAT, stop=stop)
        wait_for(lambda: server.requests)
        stop.set()
        assert isinstance(asking.exception(), Stopped)
    assert ask(CHAT).text == "next"


def test_nothing_is_sent_once_stop_is_set(server):
    stop = threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        ask(CHAT, stop=stop)
    assert server.requests == []


def test_abandoned_work_is_cancelled_on_the_loop():
    stop, cancelled = threading.Event(), threading.Event()

    async def work():
        stop.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with pytest.raises(Stopped):
        event_loop.run(work(), timeout=60, stop=stop)
    assert cancelled.wait(60)


def test_a_forked_child_and_its_parent_can_both_ask(server):
    server.respond_with(lambda request: text(request.prompt))
    assert ask(CHAT, prompt="before").text == "before"
    forking = multiprocessing.get_context("fork")
    answers = forking.Queue()
    child = forking.Process(target=lambda: answers.put(ask(CHAT, prompt="child").text), daemon=True)
    child.start()
    assert answers.get(timeout=60) == "child"
    child.join()
    assert ask(CHAT, prompt="after").text == "after"
