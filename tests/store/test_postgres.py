"""Few connections, a pooler in between, and several servers."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import psycopg
import pytest
from sqlalchemy import literal, select, text

from tareas.errors import ConfigError, UnavailableError
from tareas.operations.transfer import backups
from tareas.store.engine import pool, savepoints
from tareas.store.engine.database import Database, Purpose
from tareas.store.engine.postgres_url import read_url
from tareas.store.upkeep import agenda
from tests.support.bench import Bench
from tests.support.model_server import replies, terminal
from tests.support.servers import PostgresServer, pgbouncer, wait_for
from tests.support.site import Site

SETTINGS = "SELECT current_setting('timezone'), current_setting('idle_in_transaction_session_timeout')"
PREPARED = "SELECT count(*) FROM pg_prepared_statements"


def test_many_threads_share_four_connections_and_leave_one(postgres, monkeypatch):
    url = postgres.new_database()

    def connections(which="true"):
        ours = f"datname = '{url.rpartition('/')[2]}' AND starts_with(application_name, 'tareas')"
        return postgres.ask(f"SELECT count(*) FROM pg_stat_activity WHERE {ours} AND {which}")

    def work(_):
        with database.write() as tx:
            tx.lock_all(Purpose.SYNC)
            with database.read() as nested:
                return nested.execute(text(SETTINGS)).one()

    with closing(Database(url)) as database, ThreadPoolExecutor(50) as threads:
        with psycopg.connect(url) as blocker:
            blocker.execute(f"SELECT pg_advisory_xact_lock(1952543333, {Purpose.SYNC:d})")
            results = threads.map(work, range(50))
            wait_for(lambda: connections("wait_event = 'advisory'") == 3)
            with database.write(urgent=True):
                assert connections() == 4
        assert set(results) == {("UTC", "10s")}
        assert connections() == 4
        monkeypatch.setattr(pool, "IDLE_SECS", 0)
        wait_for(lambda: connections() == 1)
        with database.read() as tx:
            assert tx.execute(text(PREPARED)).scalar() > 0


def test_pgbouncer_in_transaction_mode_needs_no_setting(postgres, tmp_path):
    direct = postgres.new_database()
    with psycopg.connect(direct) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET timezone = 'Asia/Tokyo'")
    with (
        pgbouncer(postgres) as port,
        Site(tmp_path, url := direct.replace(f":{postgres.port}/", f":{port}/")) as site,
    ):
        task = site.create()
        with ThreadPoolExecutor(8) as threads:
            assert set(threads.map(lambda _: site.scheduler.get(task.id).name, range(60))) == {"task"}
        assert site.sql(SETTINGS) == [("UTC", "10s")]
        site.ctx.db.check()
        assert backups.back_up(site.ctx, tmp_path / "backup").tasks == 1

        with closing(agenda.Changes(site.ctx.db)) as changes:
            changes.wait(0)
            wait_for(lambda: not changes.wait(0.1))
            site.scheduler.run(task.id)
            assert changes.wait(10)
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as another_program:
            for _ in range(3):
                assert another_program.execute(f"{SETTINGS}, ({PREPARED})").fetchone() == (
                    "Asia/Tokyo",
                    "0",
                    0,
                )


def test_writes_follow_a_failover(tmp_path):
    with PostgresServer() as primary, primary.standby() as standby:
        servers = f"127.0.0.1:{standby.port},127.0.0.1:{primary.port}"
        with Site(tmp_path, f"postgresql://tareas:hunter22@{servers}/postgres") as site:
            site.create(name="before")
            written = primary.ask("SELECT pg_current_wal_lsn()::text")
            wait_for(lambda: standby.ask(f"SELECT pg_last_wal_replay_lsn() >= '{written}'"))
            with closing(Database(f"postgresql://tareas@127.0.0.1:{standby.port}/postgres")) as replica:
                with pytest.raises(UnavailableError, match="the server is read-only"):
                    replica.check()
                with pytest.raises(UnavailableError, match="the server is read-only"), replica.write() as tx:
                    tx.execute(text("DELETE FROM runs"))

            primary.stop(crash=True)
            with pytest.raises(UnavailableError, match=r"none of its servers.*read-only.*refused") as down:
                site.create(name="meanwhile")
            assert "hunter22" not in str(down.value)
            standby.promote()
            site.create(name="after")
            site.ctx.db.check()
            assert [task.name for task in site.scheduler.list()] == ["before", "after"]

            full = "DO $$ BEGIN RAISE disk_full; END $$"
            for attempt in (lambda: site.sql(full), site.ctx.db.check):
                with pytest.raises(UnavailableError, match="the server's disk is full"):
                    attempt()


@pytest.mark.parametrize(
    ("rest", "hosts", "ports"),
    [
        ("a:1,b:2/db", "a,b", "1,2"),
        ("a,b:2/db?sslmode=require", "a,b", ",2"),
        ("a,b/db", "a,b", None),
        ("[::1]:1,[::2]/db", "::1,::2", "1,"),
        ("/db?host=a:1&host=b:2", "a,b", "1,2"),
        ("/db?host=a:1,b:2", "a,b", "1,2"),
        ("/db?host=a,b&port=1,2", "a,b", "1,2"),
        ("/db?host=a,b&port=1", "a,b", "1,1"),
    ],
)
def test_each_way_to_list_servers(rest, hosts, ports):
    with closing(Database(f"postgres://me:se,cr%40et@{rest}")) as database:
        _, given = database.engine.dialect.create_connect_args(database.engine.url)
    assert (given["host"], given["port"].strip(",") and given["port"]) == (hosts, ports or "")
    assert (given["password"], given["dbname"], given["target_session_attrs"]) == (
        "se,cr@et",
        "db",
        "read-write",
    )
    assert database.label == f"postgres://me:***@{rest}"


def test_other_urls():
    assert "target_session_attrs" not in read_url("postgres://me:a,b@one:1/db").query
    assert read_url("postgres://a,b/db?target_session_attrs=any").query["target_session_attrs"] == "any"
    assert "pgbouncer" not in read_url("postgres://one/db?pgbouncer=true").query
    for rest in ("a:x,b:2/db", "a:1,/db", "a:99999,b/db", "/db?host=a,b&port=1,2,3"):
        with pytest.raises(ConfigError, match=r"me:\*\*\*@.* is malformed"):
            Database(f"postgres://me:secret@{rest}")


def test_the_server_shows_and_logs_no_value(postgres, tmp_path):
    """What `pg_stat_activity` shows of a statement is also what the log quotes when it fails."""
    url = postgres.new_database()
    with Bench(tmp_path, url) as bench:
        bench.sql("CREATE TABLE shown (query text)")
        bench.sql(
            "CREATE FUNCTION show() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "INSERT INTO shown SELECT current_query(); RETURN NULL; END $$"
        )
        for table in ("scheduled_tasks", "runs", "steps"):
            bench.sql(f"CREATE TRIGGER show AFTER INSERT OR UPDATE ON {table} EXECUTE FUNCTION show()")
        task = bench.create("$ echo private-words", model="script", trusted=True)
        secret = bench.scheduler.webhook(task.id).secret
        assert "private-words" in bench.work(task).output
        shown = "\n".join(query for (query,) in bench.sql("SELECT query FROM shown"))
    assert "webhook_secret=$" in shown and "output=$" in shown
    assert secret not in shown and "private-words" not in shown


@pytest.mark.parametrize("pooled", [False, True])
def test_whole_runs_store_any_text_as_it_is(postgres, tmp_path, model, monkeypatch, pooled):
    odd = "100% %s %(run_id)s $1 :name 'quoted' back\\slash\\' ; SELECT 1; -- é 😀 $$"
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    url = postgres.new_database()
    with pgbouncer(postgres) if pooled else nullcontext(postgres.port) as port:
        url = url.replace(f":{postgres.port}/", f":{port}/")
        with Bench(tmp_path, url, env={"TAREAS_MODEL": "openai-chat:gpt-4o-mini"}) as bench:
            command = f"printf %s {shlex.quote(odd)}"
            model.replies(terminal(command, reason=odd), replies.text(f"{odd}\0"))
            first = bench.create(odd)
            bench.scheduler.edit(first.id, name=odd)
            follower = bench.create(name="follower", schedule="manual", after=first.id, model="script")
            parked = bench.work(first)
            bench.scheduler.approve(parked.approvals[0].id)
            run = bench.resume(parked)

            [step] = [step for step in run.steps if step.kind == "command"]
            assert (step.text, step.reason, step.output) == (command, odd, odd)
            assert (run.status, run.output) == ("succeeded", f"{odd}\ufffd")
            assert bench.scheduler.get(first.id).name == odd
            assert bench.resume(*bench.scheduler.runs(follower.id)).status == "succeeded"
            totals = bench.sql("SELECT sum(tokens), sum(succeeded) FROM days WHERE scope LIKE '*_'")
            assert totals == [(run.tokens, 2)]
            with bench.ctx.db.read() as tx:
                assert tx.execute(select(literal(odd))).scalar() == odd


def test_a_session_that_is_ended_inside_a_savepoint_counts_as_an_outage(postgres):
    def stall():
        session = tx.execute(text("SELECT pg_backend_pid()")).scalar()
        tx.execute(text("SET LOCAL idle_in_transaction_session_timeout = 1"))
        wait_for(lambda: not postgres.ask(f"SELECT count(*) FROM pg_stat_activity WHERE pid = {session}"))
        tx.execute(text("SELECT 1"))

    with (
        closing(Database(postgres.new_database())) as database,
        pytest.raises(UnavailableError),
        database.write() as tx,
    ):
        savepoints.attempt(tx, stall)


@pytest.mark.parametrize("database", ["postgres"])
def test_a_worker_opens_as_many_connections_as_it_is_set_to(cluster, postgres):
    cluster.configure("[worker]\nconnections = 7\n")
    url = cluster.ctx.settings.database_url
    waiting = f"datname = '{url.rpartition('/')[2]}' AND wait_event_type = 'Lock'"
    started = [cluster.scheduler.run(cluster.create("$ true", name=str(n), model="script")) for n in range(9)]
    cluster.start_beat()
    wait_for(lambda: cluster.sql("SELECT count(published_at) FROM runs") == [(len(started),)])
    with psycopg.connect(url) as blocker:
        blocker.execute("SELECT FROM scheduled_tasks FOR UPDATE")
        cluster.start_worker()
        # The seventh is kept for renewing leases.
        wait_for(lambda: postgres.ask(f"SELECT count(*) FROM pg_stat_activity WHERE {waiting}") == 6)
