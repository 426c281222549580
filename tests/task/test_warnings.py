"""What a person is told, when a task is stored, about things that will not work as meant."""

import pytest

from tareas.operations import tasks
from tareas.operations.config import checks, sync


def warnings_of(sqlite_site, **values):
    values = {"name": "Job", "schedule": "daily", "prompt": "Look around"} | values
    return " ".join(tasks.create(sqlite_site.ctx, values).warnings)


@pytest.mark.parametrize(
    "prompt",
    [
        "/usr/local/bin/backup.sh --all",
        "./backup",
        "backup.sh",
        "restic backup /srv",
        "df -h",
        "uptime",
        "Disks:\n$df -h",
        "$ date\n  $ df -h",
    ],
)
def test_a_command_without_its_dollar_is_pointed_out(sqlite_site, prompt):
    assert 'put "$ " in front' in warnings_of(sqlite_site, model="script", prompt=prompt)


@pytest.mark.parametrize(
    "prompt", ["Take out the bins", "$20 is due today", "call the dentist", "/srv holds:\n$ ls /srv"]
)
def test_prose_in_a_script_is_left_alone(sqlite_site, prompt):
    assert "in front" not in warnings_of(sqlite_site, model="script", prompt=prompt)


def test_tasks_in_the_file_get_the_same_warnings(sqlite_site):
    sqlite_site.configure(
        '[[scheduler.tasks]]\nname = "B"\nschedule = "daily"\nmodel = "script"\nprompt = "/bin/b"'
    )
    for report in (checks.check(sqlite_site.ctx.settings), sync.sync(sqlite_site.ctx)):
        [warning] = report.warnings
        assert 'task "B": The script model' in warning
