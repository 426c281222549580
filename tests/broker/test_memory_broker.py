"""The built-in broker, compared with Redis. tests/up runs the whole service on it."""

import socket
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tareas.broker.memory.client import MOST_UNREAD
from tareas.broker.memory.server import MemoryBroker
from tareas.broker.settings import Broker

COMMANDS = """PING; LPUSH q a b c; RPUSH q z; LLEN q; LINDEX q -1; LINDEX q 9; LINDEX no 0; LPUSHX no a
LPUSHX q d; RPOP q; RPOP no; BRPOP no q 1; BRPOP no 0.01; SADD s a; SADD s a; SMEMBERS s; EXISTS q s no
SREM s b; SREM s a; EXISTS s; LPUSH one a; RPOP one; EXISTS one; DEL q no; LLEN q; PUBLISH nobody hears"""


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder, closing(MemoryBroker(Path(folder, "s"))):
        yield f"{folder}/s"


@pytest.fixture
def client(path):
    with Broker(f"unix://{path}?protocol=2").redis() as made:
        yield made


def send(path, data):
    raw = socket.socket(socket.AF_UNIX)
    raw.connect(path)
    raw.sendall(data)
    return raw


def test_it_answers_as_redis_does(client, redis):
    def answers(server):
        plain = [server.execute_command(*line.split()) for line in COMMANDS.replace("\n", ";").split(";")]
        with server.pubsub() as listener:
            listener.psubscribe("/0.events/*")
            heard = [listener.get_message(timeout=10)]
            counts = [server.publish(channel, "hi") for channel in ("/0.other", "/0.events/task")]
            heard.append(listener.get_message(timeout=10))
        return plain, counts, heard, server.pipeline().lpush("t", "a").llen("t").execute()

    with Broker(f"{redis.url}?protocol=2").redis() as real:
        assert answers(client) == answers(real)


def test_a_client_that_dies_leaves_no_half_message_and_takes_none(path, client):
    send(path, b"*3\r\n$5\r\nLPUSH\r\n$1\r\nq\r\n$9\r\nhalf").close()
    with send(path, b"*1\r\n$4\r\nPING\r\n*3\r\n$5\r\nBRPOP\r\n$1\r\nq\r\n$1\r\n0\r\n") as waiting:
        assert waiting.recv(99) == b"+PONG\r\n"
    with send(path, b"*1\r\n$99999999999\r\n") as wrong:
        assert wrong.recv(99).startswith(b"-ERR Protocol error")
    assert client.lpush("q", "whole") == 1
    assert client.rpop("q") == b"whole"


def test_events_are_not_kept_for_a_listener_that_stopped_reading(path, client):
    with send(path, b"*2\r\n$10\r\nPSUBSCRIBE\r\n$1\r\n*\r\n") as frozen:
        assert b"psubscribe" in frozen.recv(99)
        heard = [client.publish("events", b"x" * (MOST_UNREAD // 4)) for _ in range(7)]
    assert (heard[0], heard[-1]) == (1, 0)
