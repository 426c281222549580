from alembic import command
from alembic.config import Config

from tareas.store import migrate
from tareas.store.engine.database import Database
from tareas.store.ledger import audit
from tareas.task.definition import FIELDS
from tests.support.site import now

DETAILS = {"harmless": "'prompt'", "narrowed": "'allow, trusted'", "empty": "NULL", "odd": "'Changed: name.'"}


def test_released_edits_keep_their_fields_and_an_unclear_one_counts_as_all(site):
    database = Database(site.env.get("TAREAS_DATABASE_URL") or f"sqlite:///{site.home}/tareas.db")
    config = Config()
    config.set_main_option("script_location", migrate.__file__.replace("migrate.py", "migrations"))
    with database.write() as tx:
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "0014")
        for name, detail in DETAILS.items():
            tx.connection.exec_driver_sql(
                "INSERT INTO audit_events (at, action, actor, door, task_id, task_name, detail) "
                f"VALUES ('{now()}', 'edited', 'ana', 'python', '{name}', '{name}', {detail})"
            )
        command.upgrade(config, "head")
        found = {name: audit.fields_edited_since(tx, name, tx.now.replace(year=2000)) for name in DETAILS}
    database.close()
    assert found == {
        "harmless": {"prompt"},
        "narrowed": {"allow", "trusted"},
        "empty": {*FIELDS},
        "odd": {*FIELDS},
    }
