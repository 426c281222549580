"""A Redis that answers, yet would take no message."""

import pytest
from kombu import Exchange, Queue

from tareas.broker.settings import Broker
from tareas.errors import UnavailableError
from tareas.store.runs.outbox import Outgoing
from tareas_beat.publishing.publisher import Publisher
from tests.support.servers import free_port, wait_for
from tests.support.site import now


def test_each_refusal_is_named_until_a_write_works(redis, tmp_path):
    broker, client = Broker(redis.url), redis.client()
    publisher = Publisher(broker.celery_app("test"), broker)

    def fail_to_save():
        (tmp_path / "redis/dump.rdb").mkdir()
        client.config_set("save", "3600 1")
        client.bgsave()
        wait_for(lambda: client.info()["rdb_last_bgsave_status"] == "err", what="the save to fail")

    def setting(name, value):
        return lambda: client.config_set(name, value)

    for cause, fault, cure in [
        ("out of memory", setting("maxmemory", 1), setting("maxmemory", 0)),
        (
            "read-only",
            lambda: client.replicaof("127.0.0.1", free_port()),
            lambda: client.replicaof("NO", "ONE"),
        ),
        ("fewer replicas", setting("min-replicas-to-write", 1), setting("min-replicas-to-write", 0)),
        ("cannot save to its disk", fail_to_save, setting("save", "")),
    ]:
        fault()
        with pytest.raises(UnavailableError, match=f"refuses writes: .*{cause}") as refusal:
            broker.ping()
        publisher.publish([Outgoing("id", "name", "tareas")], now())
        assert publisher.oldest_message("tareas") is None
        assert publisher.problem == str(refusal.value)
        publisher.probe()
        assert publisher.problem == str(refusal.value)

        cure()
        broker.ping()
        publisher.probe()
        assert (publisher.problem, client.dbsize()) == (None, 0)

    (tmp_path / "redis/dump.rdb").rmdir()
    redis.stop()
    publisher.probe()
    assert "Cannot reach Redis" in publisher.problem
    redis.start()
    publisher.probe()
    assert publisher.problem is None


@pytest.mark.parametrize(
    ("cause", "fault", "cure"),
    [
        ("out of memory", "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("read-only", "REPLICAOF 127.0.0.1 {port}", "REPLICAOF NO ONE"),
        ("fewer replicas", "CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
    ],
)
def test_refused_upkeep_of_a_consumers_queue_is_said_once_and_done_later(redis, caplog, cause, fault, cure):
    app = Broker(redis.url).celery_app("test")
    with app.connection_for_read() as connection, redis.client() as client:
        queue = Queue("control", Exchange("control", "fanout"), expires=10)
        connection.Consumer([queue], no_ack=True).consume()
        # A worker's event loop calls this every second.
        upkeep = connection.transport.cycle.maybe_refresh_binding_expiry
        client.delete("_kombu.binding.control")
        client.execute_command(*fault.format(port=free_port()).split())
        for _ in range(3):
            upkeep()
        client.execute_command(*cure.split())
        [record] = caplog.records
        assert cause in record.message and not record.exc_info
        upkeep()
        assert client.exists("_kombu.binding.control")
