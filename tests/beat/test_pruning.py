"""Old history goes, except what is still needed."""

from datetime import timedelta

from tareas.operations.config.sync import sync
from tareas_beat.jobs import pruner
from tests.support.site import now

ONESHOT = '[[scheduler.tasks]]\nname = "once"\nschedule = "in 1h"\nprompt = "Hello"\nmodel = "script"\n'


def test_pruning_keeps_unfinished_runs_last_successes_and_oneshot_marks(bench, monkeypatch, marker):
    monkeypatch.setattr(pruner, "BATCH", 2)
    bench.configure(ONESHOT)
    sync(bench.ctx)
    once = bench.resume(*bench.fire(now() + timedelta(hours=2)))
    task = bench.create(f"$ test ! -e {marker}", model="script", trusted=True)
    last_success = [bench.work(task) for _ in range(4)][-1]
    marker.touch()
    bench.work(task)
    waiting = bench.work(bench.create("$ true", name="asking", model="script"))
    long_ago = now() - timedelta(days=31)
    bench.sql("UPDATE runs SET created_at = :at, due_at = :at", at=long_ago)
    bench.sql("UPDATE runs SET finished_at = :at WHERE finished_at IS NOT NULL", at=long_ago)
    recent = bench.work(task)

    job = pruner.Pruner(bench.ctx)
    job.run()
    assert len(bench.scheduler.runs()) == 6
    for _ in range(3):
        job.run()
    assert [run.id for run in bench.scheduler.runs()] == [recent.id, waiting.id, last_success.id, once.id]
    assert {row.run_id for row in bench.sql("SELECT run_id FROM steps")} == {recent.id, last_success.id}
    assert sync(bench.ctx).added == []
