from alembic import command
from alembic.config import Config

from tareas.operations import tasks
from tareas.store import migrate
from tareas.store.engine.database import Database
from tests.support.site import now


def test_a_task_from_before_the_upgrade_is_found(site):
    # Not through `site.ctx`, which would migrate it all the way.
    database = Database(site.env.get("TAREAS_DATABASE_URL") or f"sqlite:///{site.home}/tareas.db")
    config = Config()
    config.set_main_option("script_location", migrate.__file__.replace("migrate.py", "migrations"))
    row = {"id": "a" * 36, "name": "Árbol", "schedule": "daily", "rule": "0 0 * * *", "timezone": "UTC"}
    row |= {"status": "active", "source": "person", "digest": "", "options": "{}", "prompt": "Hi"}
    row |= {"oneshot": "0", "trusted": "0"} | dict.fromkeys(("created_at", "anchored_at"), str(now()))
    with database.write() as tx:
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "0004")
        values = ", ".join(f"'{value}'" for value in row.values())
        tx.connection.exec_driver_sql(f"INSERT INTO scheduled_tasks ({', '.join(row)}) VALUES ({values})")
    database.close()
    assert [task.name for task in tasks.listing(site.ctx, limit=9, search="arbol").items] == ["Árbol"]
