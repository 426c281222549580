"""A backup holds everything, and goes into either kind of database whole or not at all."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import insert, select

from tareas.cli import main
from tareas.errors import ConflictError, ForbiddenError, InputError
from tareas.operations.context import Actor
from tareas.operations.people import people
from tareas.operations.transfer import backups
from tareas.store import schema
from tareas.store.engine.database import Database
from tareas.store.upkeep import backups as copying
from tareas.store.upkeep import processes
from tests.store.test_released import RELEASED
from tests.store.test_released import restore as load_dump
from tests.support.bench import Bench
from tests.support.site import Site

ODD_TEXT = "tab\t, line\r\n, \\N, \\. and ñ🙂"


def everything(site):
    with site.ctx.db.read() as tx:
        return {
            name: tx.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in schema.metadata.tables.items()
        }


def test_from_sqlite_to_postgres_and_back_a_parked_run_resumes(tmp_path, postgres, marker, monkeypatch):
    monkeypatch.setattr(copying, "_COPY_BYTES", 100)
    with (
        Bench(tmp_path / "first") as first,
        Bench(tmp_path / "second", postgres.new_database()) as second,
        Bench(tmp_path / "third") as third,
    ):
        granted = first.work(first.create("$ true", name="granted", model="script"))
        first.scheduler.approve(granted.approvals[0].id, always=True)
        first.resume(granted)
        parked = first.work(first.create(f"$ echo ran >> {marker}", name="parked", model="script"))
        first.create(ODD_TEXT, name="odd")
        people.add(first.ctx, "Ana", "admin")
        with first.ctx.db.write() as tx:
            file = {"run_id": parked.id, "name": "bytes", "size": 256, "content": bytes(range(256))}
            tx.execute(insert(schema.files), file)
        stored = everything(first)
        with first.ctx.db.write() as tx:
            processes.announce(tx, processes.Presence("id", "beat", "old host", timedelta(hours=1)))

        for source, target in ((first, second), (second, third)):
            made = source.scheduler.backup(file := source.folder / "a backup?")
            assert (made.tasks, made.runs, made.people, file.stat().st_mode & 0o777) == (3, 2, 1, 0o600)
            with copying.restoring(target.ctx.db, file, target.home) as (_, contents):
                assert contents == (3, 2, 1)
            assert everything(target) == stored
            with pytest.raises(ConflictError, match="not empty"):
                backups.restore(target.ctx, file)
            assert sorted(path.name for path in source.folder.iterdir()) == [file.name, "home"]

        for target in (second, third):
            target.scheduler.approve(parked.approvals[0].id)
            assert target.resume(parked).status == "succeeded"
            assert target.work(target.create(name="later", model="script")).status == "succeeded"
        assert marker.read_text() == "ran\nran\n"


def test_a_backup_of_postgres_is_of_one_moment(tmp_path, postgres, monkeypatch):
    with postgres.used_database() as url, Site(tmp_path, url) as site:
        copy_table = copying._insert

        def copy_while_others_write(*arguments):
            copy_table(*arguments)
            site.scheduler.run(site.create().id)

        monkeypatch.setattr(copying, "_insert", copy_while_others_write)
        made = site.scheduler.backup(tmp_path / "backup")
        assert (made.tasks, made.runs) == (0, 0)


def test_an_older_format_is_migrated_and_a_bad_row_leaves_nothing(site, tmp_path):
    load_dump(f"sqlite:///{(old := tmp_path / 'old')}", RELEASED[0])
    with closing(sqlite3.connect(old, isolation_level=None)) as connection:
        connection.execute("PRAGMA ignore_check_constraints = true")
        connection.execute("DROP INDEX tasks_id")
        connection.execute("UPDATE scheduled_tasks SET id = 'same'")
    with pytest.raises(InputError, match="damaged row in scheduled_tasks"):
        backups.restore(site.ctx, old)
    assert not any(everything(site).values())

    load_dump(f"sqlite:///{(good := tmp_path / 'good')}", RELEASED[0])
    before = good.read_bytes()
    assert backups.restore(site.ctx, good).tasks == 2
    assert (len(site.scheduler.approvals()), good.read_bytes()) == (1, before)


def test_the_commands_and_what_they_refuse(tmp_path, capsys):
    def tareas(*arguments):
        return main([*map(str, arguments)]), "".join(capsys.readouterr())

    file = tmp_path / "backup"
    assert "nothing to back up" in tareas("backup", file)[1]
    with Bench(tmp_path / "source") as source:
        source.claim(source.scheduler.run(source.create("Some prompt").id))
        source.scheduler.backup(file)
        with pytest.raises(ForbiddenError, match="Only a person"):
            backups.back_up(source.ctx.acting_as(Actor("run", "cli", agent=True)), tmp_path / "other")
        source.sql("UPDATE tareas_version SET version_num = '9999'")
        with closing(Database(source.ctx.settings.database_url)) as newer:
            copying.write(newer, tmp_path / "newer")
    with closing(sqlite3.connect(tmp_path / "foreign")) as connection:
        connection.execute("CREATE TABLE notes (text)")
    whole = file.read_bytes()
    for content, cause in (
        (b"", "is empty"),
        (b"-- PostgreSQL database dump", "is not a backup"),
        (whole[:8192], "is damaged"),
        (whole[:-9], "is damaged"),
        (whole.replace(b"Some prompt", b"Same prompt"), "has changed since it was written"),
        ((tmp_path / "newer").read_bytes(), "format 9999, from a newer Tareas"),
        ((tmp_path / "foreign").read_bytes(), "not one of Tareas's"),
    ):
        (tmp_path / "bad").write_bytes(content)
        status, said = tareas("restore", tmp_path / "bad")
        assert (status, cause in said) == (2, True), said
    assert "No such file" in tareas("restore", tmp_path / "missing")[1]
    assert not (tmp_path / "home" / "tareas.db").exists()

    assert json.loads(tareas("restore", file, "--json")[1])["runs"] == 1
    with Site(tmp_path) as restored:
        assert restored.sql("SELECT status, held FROM runs") == [("queued", "pause")]
    for name, cause in (
        (file, "never overwrites"),
        (tmp_path, "is a folder"),
        (tmp_path / "a/b", "No such file"),
    ):
        assert cause in tareas("backup", name)[1]
    assert file.read_bytes() == whole
    assert "1 task, 1 run and 0 people" in tareas("backup", tmp_path / "again")[1]
