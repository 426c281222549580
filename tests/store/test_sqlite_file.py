"""What happens to a SQLite file under running processes is noticed, named, and swallows no write."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tareas.errors import ConfigError, UnavailableError
from tareas.operations.health.status import status
from tareas.startup import settings_and_broker
from tareas.store.engine import sqlite_file
from tareas.store.engine.database import Database
from tests.store.test_released import RELEASED, restore
from tests.support.full_disk import on_small_disk
from tests.support.servers import need
from tests.support.site import Site


def names(site):
    return sorted(task.name for task in site.scheduler.list())


def stored_names(file):
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return sorted(name for (name,) in connection.execute("SELECT name FROM scheduled_tasks"))


def test_nobody_makes_an_empty_database_in_place_of_one_in_use(sqlite_site, tmp_path):
    site, file = sqlite_site, sqlite_site.home / "tareas.db"
    site.create(name="before")
    file.rename(tmp_path / "away")
    with closing(Database(f"sqlite:///{file}")) as newcomer:
        for attempt in (site.create, site.scheduler.list, site.ctx.db.check, newcomer.check):
            with pytest.raises(UnavailableError, match=r"deleted, moved or emptied.*Put it back"):
                attempt()
    assert not file.exists()
    assert "Put it back" in status(site.ctx).problems[0]

    (tmp_path / "away").rename(file)
    site.create(name="after")
    assert names(site) == ["after", "before"]

    with pytest.raises(UnavailableError, match="deleted"), site.ctx.db.write():
        for part in site.home.glob("tareas.db*"):
            part.unlink()
    site.close()
    with closing(Database(f"sqlite:///{file}")) as afresh:
        afresh.check()


def test_a_replaced_file_stops_its_users_and_both_files_stay_whole(sqlite_site, tmp_path):
    site, file = sqlite_site, sqlite_site.home / "tareas.db"
    restore(f"sqlite:///{tmp_path}/older", RELEASED[0])
    site.create(name="only in the log of the old file")
    with Site(site.folder) as idle:
        names(idle)
        file.rename(tmp_path / "old")
        (tmp_path / "older").rename(file)
        with pytest.raises(UnavailableError, match=r"replaced.*start them again"):
            site.create(name="refused")
        with Site(site.folder) as restarted:
            restarted.ctx.migrate()
            restarted.create(name="new")
            assert "replaced" in status(idle.ctx).problems[0]
    site.close()
    assert stored_names(file) == ["Parked", "Paused", "new"]
    assert stored_names(tmp_path / "old") == ["only in the log of the old file"]


def test_a_backup_copied_over_it_is_noticed_and_a_checkpoint_is_no_fault(sqlite_site, tmp_path):
    site, file = sqlite_site, sqlite_site.home / "tareas.db"
    site.create(name="in the backup")
    site.scheduler.backup(tmp_path / "backup")
    for mode in ("PASSIVE", "TRUNCATE"):
        site.create("long " * 3000, name=mode)
        with site.ctx.db.engine.connect() as another:
            another.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})")
    os.utime(file, (0, 0))
    assert len(names(site)) == 3

    subprocess.run(["cp", tmp_path / "backup", file], check=True)
    with pytest.raises(UnavailableError, match=r"rewrote its file.*copy that file again"):
        site.create(name="refused")


def checkpoint(file, *before):
    """From another process, as a person would."""
    code = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    script = ";".join([*before, "PRAGMA wal_checkpoint(TRUNCATE)"])
    subprocess.run([sys.executable, "-c", code, file, script], check=True)


@pytest.mark.parametrize("padding", [0, 8192])
def test_an_older_copy_is_noticed_whatever_its_size(sqlite_site, tmp_path, monkeypatch, padding):
    site, file, copy = sqlite_site, sqlite_site.home / "tareas.db", tmp_path / "copy"
    site.create(name="in the copy")
    checkpoint(file)
    subprocess.run(["cp", file, copy], check=True)
    monkeypatch.setattr(sqlite_file, "_FIRST_SECOND", sqlite_file._FIRST_SECOND - 60)
    site.create(name="a minute later")
    checkpoint(file)
    assert len(names(site)) == 2
    os.truncate(copy, file.stat().st_size + padding)
    subprocess.run(["cp", copy, file], check=True)
    with pytest.raises(UnavailableError, match="rewrote its file"):
        site.create(name="refused")


def test_work_goes_on_after_a_vacuum(sqlite_site):
    site, file = sqlite_site, sqlite_site.home / "tareas.db"
    site.create("long " * 30_000, name="before")
    checkpoint(file)
    site.sql("UPDATE scheduled_tasks SET prompt = 'Short'")
    size = file.stat().st_size
    checkpoint(file, "VACUUM")
    assert file.stat().st_size < size
    site.create(name="after")
    assert names(site) == ["after", "before"]


@pytest.mark.parametrize("suffix", ["wal", "shm"])
def test_deleting_the_log_stops_work_and_loses_nothing(sqlite_site, suffix):
    sqlite_site.create(name="before")
    (sqlite_site.home / f"tareas.db-{suffix}").unlink()
    with pytest.raises(UnavailableError, match="-wal or -shm"):
        sqlite_site.create(name="refused")
    sqlite_site.close()
    assert stored_names(sqlite_site.home / "tareas.db") == ["before"]


def test_a_copy_of_a_home_in_use_keeps_what_its_log_holds(sqlite_site, tmp_path):
    sqlite_site.create(name="in the log")
    shutil.copytree(sqlite_site.home, tmp_path / "copy" / "home")
    with Site(tmp_path / "copy") as copy:
        assert names(copy) == ["in the log"]


_ON_A_FULL_DISK = """
import sys, tareas
from tests.support.full_disk import filled

def attempt(action, *arguments):
    try:
        action(*arguments)
        print("ok")
    except tareas.TareasError as error:
        print(error)

disk = sys.argv[1]
scheduler = tareas.Scheduler.from_config()
check = scheduler._ctx.db.check
with filled(disk, leaving=1024**2):
    attempt(check)
with filled(disk):
    attempt(check)
    attempt(scheduler.create, "refused", "daily", "Hello")
    attempt(scheduler.backup, f"{disk}/backup")
attempt(check)
scheduler.create("stored", "daily", "Hello")
print(*(task.name for task in scheduler.list()))
scheduler.close()
with filled(disk):
    attempt(tareas.Scheduler.from_config)
"""


def test_a_full_disk_is_named_and_work_goes_on_once_there_is_room(sqlite_site):
    need("bwrap", "apt install bubblewrap")
    home = sqlite_site.home
    command = [*on_small_disk(home, 16), sys.executable, "-c", _ON_A_FULL_DISK, home]
    done = subprocess.run(
        command, env=sqlite_site.env, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    nearly, checked, write, backup, freed, stored, start = done.stdout.splitlines()
    assert "is nearly full, with 1.0 MB left" in nearly
    for line in (checked, write, backup, start):
        assert line.endswith(f"the disk that holds {home} is full. Free some space.")
    assert (freed, stored) == ("ok", "stored")


def test_an_old_sqlite_is_refused_at_the_start(monkeypatch, capsys):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    with pytest.raises(ConfigError, match=r"has SQLite 3\.34\.1, and Tareas needs 3\.35"):
        Database("sqlite:///tareas.db")
    with pytest.raises(SystemExit, match="2"):
        settings_and_broker()
    assert "needs 3.35" in capsys.readouterr().err
