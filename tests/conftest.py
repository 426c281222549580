"""Fixtures. Whatever takes `database_url` runs on SQLite and on PostgreSQL."""

import gc
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.bench import Bench
from tests.support.cluster import Cluster
from tests.support.model_server import ModelServer
from tests.support.receivers import HttpReceiver
from tests.support.servers import PostgresServer, RedisServer, wait_for
from tests.support.site import Site

SERVICE_CONFIG = """
[channels]
inbox = "{inbox}"

[mcp.files]
command = "{python}"
args = ["{mcp_server}"]
allow = ["echo"]
"""
SERVICE_SECRET = "s3cr3t-of-the-worker"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr}"
    if report.failed:
        for value in getattr(item, "funcargs", {}).values():
            if isinstance(value, Cluster):
                report.sections.append(("process logs", value.logs()))
    return report


def pytest_collection_finish():
    # The libraries make millions of objects that live for good, and every full collection would walk them.
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_sessionfinish():
    gc.freeze()


@pytest.fixture(autouse=True)
def _clear_of_the_hour():
    """On the hour, slots such as `daily` fall due and budgets start anew, so no test starts just before."""
    wait_for(lambda: time.time() % 3600 < 3600 - 30, what="the hour to turn")


@pytest.fixture(autouse=True)
def _private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TAREAS_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.param


@pytest.fixture
def database_url(request, database):
    """None stands for the default: a SQLite file in the home."""
    if database != "postgres":
        yield None
    elif "cluster" in request.fixturenames or request.path.parent.name == "store":
        # These start from no tables at all.
        yield request.getfixturevalue("postgres").new_database()
    else:
        with request.getfixturevalue("postgres").used_database() as url:
            yield url


@pytest.fixture
def site(tmp_path, database_url):
    with Site(tmp_path, database_url) as made:
        yield made


@pytest.fixture
def sqlite_site(tmp_path):
    """For tests of something other than the store."""
    with Site(tmp_path) as made:
        yield made


@pytest.fixture
def bench(tmp_path, database_url, model, monkeypatch):
    """Its model is the `model` fixture, and it has the channel `default`, to which nothing is sent."""
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    env = {"TAREAS_MODEL": "openai-chat:gpt-4o-mini"}
    with Bench(
        tmp_path, database_url, config='[channels]\ndefault = "json://127.0.0.1:9"\n', env=env
    ) as made:
        yield made


@pytest.fixture
def marker(tmp_path):
    """A file that does not exist until a command writes it."""
    return tmp_path / "marker"


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def _model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(_model_server):
    _model_server.reset()
    return _model_server


@pytest.fixture
def cluster(tmp_path, database_url, redis, model):
    """A cluster of the test's own, not yet started. Its model is `script` unless a task says otherwise."""
    with Cluster(tmp_path, database_url, redis.url, env=model.env | {"TAREAS_MODEL": "script"}) as made:
        yield made


@pytest.fixture(scope="session")
def _services(tmp_path_factory, _model_server):
    started = {}
    with ExitStack() as stack:

        def service(database, new_database):
            if database not in started:
                folder = tmp_path_factory.mktemp(f"service-{database}")
                inbox = stack.enter_context(HttpReceiver())
                mcp_server = Path(__file__).with_name("support") / "mcp_server.py"
                config = SERVICE_CONFIG.format(inbox=inbox.url, python=sys.executable, mcp_server=mcp_server)
                env = _model_server.env | {
                    "TAREAS_MODEL": "openai-chat:gpt-4o-mini",
                    "DEPLOY": SERVICE_SECRET,
                }
                url, broker = new_database(), stack.enter_context(RedisServer(folder / "redis"))
                made = stack.enter_context(Cluster(folder, url, broker.url, config=config, env=env))
                made.inbox, made.secret = inbox, SERVICE_SECRET
                started[database] = made.start()
            return started[database]

        yield service


@pytest.fixture
def service(request, _services, database, model):
    """A running beat and worker that tests share, emptied after each. Its model is the `model` fixture.

    It has the channel `inbox` (`service.inbox`), the MCP server `files`, and DEPLOY=`service.secret`.
    """
    new_database = (
        request.getfixturevalue("postgres").new_database if database == "postgres" else lambda: None
    )
    shared = _services(database, new_database)
    yield shared
    for task in shared.scheduler.list():
        shared.scheduler.call({"action": "delete", "id": task.id})
    wait_for(
        lambda: not shared.sql("SELECT 1 FROM deliveries WHERE not_before IS NOT NULL"), what="deliveries"
    )
    for table in (
        "steps",
        "approvals",
        "deliveries",
        "runs",
        "days",
        "audit_events",
        "idempotency_keys",
        "models",
    ):
        shared.sql(f"DELETE FROM {table}")
    shared.inbox.accepted.clear()
    shared.inbox.requests.clear()
