"""The migrations give the declared schema, however many processes apply them."""

import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

import tareas
from tareas.store import migrate
from tareas.store.engine.database import Database
from tareas.store.engine.format_check import VERSION_TABLE
from tareas.store.schema import metadata


def test_the_migrations_give_the_declared_schema(site):
    with site.ctx.db.read() as tx:
        # SQLAlchemy cannot declare the text index, which test_search.py tries.
        declared = {"include_name": lambda name, *_: not (name or "").startswith("run_words")}
        options = declared | {"version_table": VERSION_TABLE}
        context = MigrationContext.configure(tx.connection, opts=options)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == migrate.HEAD
        for table in metadata.tables.values():
            found = {check["name"] for check in inspect(tx.connection).get_check_constraints(table.name)}
            assert found == {constraint.name for constraint in table.constraints} - {None}


def test_processes_that_start_together_on_a_new_database_all_work(site):
    program = """if True:
        import alembic.command, tareas.api
        print(flush=True)
        input()
        tareas.Scheduler.from_config().create("task", "daily", "Hello")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    children = [subprocess.Popen([sys.executable, "-c", program], env=site.env, **pipes) for _ in range(4)]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.write(b"\n")
    for child in children:
        child.communicate()
    assert [child.returncode for child in children] == [0] * 4
    assert len(site.scheduler.list()) == 4


def test_a_database_from_a_newer_release_is_refused_untouched(site):
    site.sql("UPDATE tareas_version SET version_num = '9999'")
    with pytest.raises(tareas.TareasError, match="newer Tareas"):
        site.ctx.migrate()
    with closing(Database(site.ctx.settings.database_url)) as database, database.read() as tx:
        assert migrate.revision(tx.connection) == "9999"
