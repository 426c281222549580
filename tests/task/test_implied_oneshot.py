"""A `oneshot` that a schedule implied ends with that schedule."""

import pytest

from tareas.operations.config.sync import sync
from tests.support.web import serving


def over_http(site, task):
    with serving(site) as web, web.client(web.token) as api:
        api.patch(f"/api/tasks/{task.id}", json={"schedule": "daily"})


EDITS = {
    "python": lambda site, task: site.scheduler.edit(task, schedule="daily"),
    "tool": lambda site, task: site.scheduler.call({"action": "edit", "id": task.id, "schedule": "daily"}),
    "command": lambda site, task: site.json("edit", task.id, "--schedule", "daily"),
    "http": over_http,
}


@pytest.mark.parametrize("interface", EDITS)
def test_an_edit_ends_it(sqlite_site, interface):
    EDITS[interface](sqlite_site, task := sqlite_site.create(schedule="in 2h"))
    edited = sqlite_site.scheduler.get(task)
    assert (edited.cron, edited.oneshot) == ("0 0 * * *", False)


def test_an_export_that_is_edited_as_a_config_file_ends_it(sqlite_site):
    site = sqlite_site
    task = site.create(schedule="2099-01-01 09:00")
    toml = site.scheduler.export_tasks().toml
    site.scheduler.delete(task)
    for schedule, once in ((task.schedule, True), ("daily", False)):
        site.configure(toml.replace(task.schedule, schedule))
        sync(site.ctx)
        assert site.scheduler.get("task").oneshot is once
