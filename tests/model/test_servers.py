"""The fault tests prove nothing unless these servers fail and come back as they claim to."""

import psycopg
import pytest
import redis

from tests.support.servers import PostgresServer, RedisServer


@pytest.mark.parametrize("tls", [False, True])
def test_redis_freezes_thaws_and_forgets(tmp_path, tls):
    with RedisServer(tmp_path, tls=tls) as server, server.client() as client:
        client.set("key", "kept")
        server.freeze()
        with pytest.raises(redis.TimeoutError), server.client(timeout=0.1) as impatient:
            impatient.ping()
        server.thaw()
        assert client.get("key") == b"kept"
        server.flush()
        assert client.set("key", "again", nx=True)
        server.restart()
        with server.client() as fresh:
            assert fresh.get("key") is None


def test_postgres_comes_back_at_the_same_address_with_its_data():
    with PostgresServer() as server:
        url = server.new_database()
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7 AS number")
        server.stop()
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(url)
        server.start()
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT number FROM kept").fetchall() == [(7,)]
