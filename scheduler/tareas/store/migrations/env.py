"""Alembic's entry point. It works inside the locked transaction that `migrate` opened."""

from alembic import context

from tareas.store.engine.format_check import VERSION_TABLE

given = context.config.attributes
context.configure(
    connection=given["connection"], version_table=VERSION_TABLE, on_version_apply=given.get("after_each")
)
context.run_migrations()
