import sqlite3
from contextlib import closing
from statistics import median

import pytest

from tests.faults.scenes import CONFIG, Hold, column, commands_of, lines, read, wait_for_ticks
from tests.support.cluster import Cluster
from tests.support.servers import PostgresServer, wait_for
from tests.support.site import now


def test_beat_and_workers_carry_on_after_the_database_was_down(tmp_path, redis, marker):
    config = CONFIG.replace("tick_interval_secs = 1", "tick_interval_secs = 3600")
    with (
        PostgresServer() as postgres,
        Cluster(tmp_path, postgres.new_database(), redis.url, config=config) as cluster,
    ):
        cluster.start()
        hold = Hold(tmp_path)
        prompt = f"$ {hold.command}\n$ echo next >> {marker}"
        running = cluster.run_now(cluster.create(prompt, trusted=True, model="script"))
        hold.wait_until_started()
        due = cluster.create(name="due meanwhile", schedule="in 2s", model="script")

        postgres.stop(crash=True)
        hold.release()
        hold.wait_until_gone()
        newcomer = cluster.start_worker("--queues=other")
        for child in (cluster.beat, cluster.worker, newcomer):
            child.wait_for_log("Cannot use the database")
        assert not cluster.status().database.ok
        down_until = now()
        postgres.start()

        ended = cluster.wait_until_finished(running)
        assert (ended.status, commands_of(ended)) == ("succeeded", ["done", "done"])
        assert (hold.starts, lines(marker), column(cluster, running, "attempt")) == (1, ["next"], 1)
        assert cluster.wait_until_finished(cluster.wait_for_run(due)).status == "succeeded"
        assert cluster.finish(cluster.create(name="new", queue="other", model="script")).status == "succeeded"
        wait_for(lambda: cluster.status().beats[0].seen_at > down_until, what="beat to say that it is back")
        assert "Traceback" not in cluster.logs()


@pytest.mark.parametrize(("database", "no_time"), [("sqlite", "0"), ("postgres", "-infinity")])
def test_unreadable_rows_do_not_stop_other_tasks(cluster, no_time):
    damage = {"rule": "nonsense", "options": "{", "next_run_at": no_time}
    for name, value in damage.items():
        task = cluster.create(name=name, schedule="every 1s")
        cluster.sql(f"UPDATE scheduled_tasks SET {name} = '{value}' WHERE id = :task", task=task.id)
    cluster.run_now(cluster.create(name="damaged run"))
    cluster.sql(f"UPDATE runs SET ready_at = '{no_time}'")
    cluster.start()

    assert cluster.finish(cluster.create(name="by hand")).status == "succeeded"
    healthy = cluster.create(name="healthy", schedule="in 1s")
    assert cluster.wait_until_finished(cluster.wait_for_run(healthy)).status == "succeeded"
    wait_for_ticks(cluster, 2)
    assert any(warning.startswith("3 tasks cannot fire") for warning in cluster.status().warnings)
    for name in damage:
        assert cluster.beat.log.count(f'Task "{name}"') == 1
        cluster.scheduler.delete(name)
    wait_for(lambda: not any("cannot fire" in warning for warning in cluster.status().warnings))


_BUSY_WRITER = """
import sys, threading, time
from tareas.store.engine.database import Database

def write(database):
    while True:
        with database.write() as tx:
            tx.connection.exec_driver_sql("INSERT INTO writes VALUES ('busy')")
            time.sleep(0.005)

database = Database(sys.argv[1])
for _ in range(8):
    threading.Thread(target=write, args=[database]).start()
"""


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_process_that_never_stops_writing_to_sqlite_lets_others_in(cluster):
    def busy_writes():
        return read(cluster, "SELECT count(*) FROM writes")[0][0]

    cluster.sql("CREATE TABLE writes (who TEXT)")
    cluster.spawn("python", "-c", _BUSY_WRITER, cluster.ctx.settings.database_url)
    overtaken = []
    for _ in range(15):
        seen = busy_writes()
        before = wait_for(lambda seen=seen: (count := busy_writes()) > seen + 2 and count)
        overtaken.append(cluster.sql("SELECT count(*) FROM writes")[0][0] - before)
    assert median(overtaken) < 100


@pytest.mark.parametrize("database", ["sqlite"])
def test_running_processes_stop_work_when_their_file_is_replaced(cluster, tmp_path):
    task = '[[scheduler.tasks]]\nname = "From the file"\nschedule = "every 1s"\nprompt = "Hello"\n'
    cluster.configure(CONFIG + task)
    cluster.scheduler.backup(tmp_path / "empty")
    cluster.start()
    for part in cluster.home.glob("tareas.db*"):
        part.unlink()
    cluster.beat.wait_for_log("Put it back")
    assert "Put it back" in cluster.status().problems[0]

    (tmp_path / "empty").rename(cluster.home / "tareas.db")
    for child in (cluster.beat, cluster.worker):
        child.wait_for_log("start them again")
    with closing(sqlite3.connect(cluster.home / "tareas.db")) as new:
        assert new.execute("SELECT count(*) FROM scheduled_tasks").fetchone() == (0,)
    assert "Traceback" not in cluster.logs()
