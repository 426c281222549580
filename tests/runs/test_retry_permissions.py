import pytest

from tareas.task.definition import FIELDS


@pytest.mark.parametrize(
    ("edit", "wording", "status"),
    [({"name": "new"}, "trusted", "succeeded"), ({"always_ask": ["rm"]}, "name", "waiting")],
)
def test_a_deleted_tasks_retry_goes_by_the_edited_fields_and_not_the_wording(bench, edit, wording, status):
    task = bench.create("$ true", model="script", trusted=True)
    old = bench.work(task)
    bench.scheduler.edit(task, **edit)
    bench.scheduler.delete(task)
    bench.sql("UPDATE audit_events SET detail = :wording", wording=wording)
    assert bench.resume(bench.scheduler.retry(old)).status == status


def test_every_option_that_is_shown_as_a_permission_counts_as_one():
    shown = [field for field in FIELDS.values() if field.group == "Permissions"]
    assert shown
    assert [field.name for field in shown if not field.is_permission] == []
