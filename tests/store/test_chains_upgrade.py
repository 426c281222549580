from alembic import command
from alembic.config import Config

from tareas.store import migrate
from tareas.store.engine.database import Database
from tests.support.site import now

EDITORS = {"a": ("ana", "NULL"), "b": ("agent", "NULL"), "c": ("agent of ana", "NULL"), "d": ("run 1", "'1'")}


def test_the_audit_trail_tells_which_tasks_an_agent_had_edited(site):
    database = Database(site.env.get("TAREAS_DATABASE_URL") or f"sqlite:///{site.home}/tareas.db")
    config, at = Config(), now()
    config.set_main_option("script_location", migrate.__file__.replace("migrate.py", "migrations"))
    with database.write() as tx:
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "0004")
        for name, (actor, run) in EDITORS.items():
            tx.connection.exec_driver_sql(
                "INSERT INTO scheduled_tasks (id, name, schedule, rule, timezone, status, source, digest, "
                f"options, prompt, oneshot, trusted, created_at, anchored_at) VALUES ('{name}', '{name}', "
                f"'daily', '0 0 * * *', 'UTC', 'active', 'person', '', '{{}}', 'x', '0', '0', '{at}', '{at}')"
            )
            tx.connection.exec_driver_sql(
                "INSERT INTO audit_events (at, action, actor, door, task_id, task_name, run_id) "
                f"VALUES ('{at}', 'edited', '{actor}', 'python', '{name}', '{name}', {run})"
            )
    database.close()
    assert site.sql("SELECT name FROM scheduled_tasks WHERE NOT edited_by_agent") == [("a",)]
