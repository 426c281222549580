import uuid

from tests.store.test_released import FOLDER, restore
from tests.support.site import now


def test_what_a_released_webhook_started_gets_the_safe_default(bench, database_url):
    ids = [str(uuid.uuid4()) for _ in range(4)]
    behind = ["'webhook', NULL, NULL", f"'after', '{ids[0]}', NULL", f"'message', NULL, '{ids[1]}'"]
    statements = [
        "INSERT INTO runs (id, task_id, task_name, status, manual, late, trusted, queue, due_at, created_at, "
        f"timezone, options, prompt, cause, cause_run_id, reply_to) SELECT '{run_id}', id, name, "
        f"'queued', true, false, true, 'tareas', '{now()}', '{now()}', timezone, options, prompt, {cause} "
        "FROM scheduled_tasks WHERE name = 'Paused'"
        for run_id, cause in zip(ids, [*behind, "'manual', NULL, NULL"], strict=True)
    ]
    statements.append("UPDATE scheduled_tasks SET webhook_secret = 'x', note = 'old' WHERE name = 'Paused'")
    restore(database_url or f"sqlite:///{bench.home}/tareas.db", FOLDER / "0014.sql", statements)

    assert not bench.scheduler.webhook("Paused").trust_input
    claimed = [bench.claim(bench.scheduler.get_run(run_id)) for run_id in ids]
    assert [attempt.run.trusted for attempt in claimed] == [False, False, False, True]
    assert (claimed[0].task.note, claimed[0].task.with_webhook_memory().note) == (None, "old")
