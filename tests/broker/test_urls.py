"""A Redis URL means the same to every process."""

import pytest

from tareas.broker.settings import Broker
from tareas.config import load_settings
from tareas.config.redis_url import read_redis_url
from tareas.errors import ConfigError, UnavailableError
from tareas_beat.publishing.publisher import Publisher
from tests.support.servers import RedisServer


@pytest.mark.parametrize(
    "url",
    [
        "redis+sentinel://:p%40ss@a,b:7/main/2",
        "redis+sentinel://a:26379, b:7/main?db=2&password=p%40ss",
        "sentinel://:p%40ss@a:26379/2;sentinel://:p%40ss@b:7/2?master_name=main",
    ],
)
def test_the_usual_ways_to_list_sentinels_agree(url):
    read = read_redis_url(load_settings(environ={"TAREAS_REDIS_URL": f" {url}\n"}).redis.url)
    assert (read.hosts, read.master_name) == ([("a", 26379), ("b", 7)], "main")
    assert read.options == {"db": 2, "password": "p@ss"}


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("sentinel://:hunter2@a", "master's name"),
        ("redis://:hunter2@a,b", "only Sentinels"),
        ("redis://:hunter2/x@a", "Percent-encode"),
        ("redis://a/hunter2", "database's number"),
        ("redis://a?ssl_cert_reqs=none", "rediss://"),
        ("rediss://a?ssl_cert_reqs=hunter2", "required, optional or none"),
        ("rediss://a?hunter2=1", "unknown parameter"),
        ("unix://", "socket's path"),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        load_settings(environ={"TAREAS_REDIS_URL": url})
    assert "hunter2" not in str(refusal.value)


def test_status_beat_and_celery_agree_on_a_certificate(tmp_path):
    def works(attempt):
        try:
            attempt()
        except Exception as error:
            assert "CERTIFICATE_VERIFY_FAILED" in str(error)
            return False
        return True

    with RedisServer(tmp_path, tls=True) as redis:
        for query, accepted in {
            "": False,
            "ssl_cert_reqs=CERT_REQUIRED": False,
            "ssl_check_hostname=false": False,
            "ssl_cert_reqs=none": True,
            "ssl_cert_reqs=CERT_NONE": True,
            f"ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={redis.ca_file}": True,
        }.items():
            broker = Broker(f"{redis.url}?{query}")
            app = broker.celery_app("test")
            publisher = Publisher(app, broker)
            publisher.probe()
            with app.connection() as connection:
                celery = works(lambda: connection.ensure_connection(max_retries=0))
            assert [works(broker.ping), publisher.problem is None, celery] == [accepted] * 3, query
        with pytest.raises(UnavailableError, match="ssl_ca_certs"):
            Broker(redis.url).ping()
