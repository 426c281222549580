"""A restore allows nothing that the database it replaces no longer allowed, or else says what is back."""

from datetime import timedelta

import pytest

from tareas.cli import main
from tareas.errors import ConflictError, NotFoundError
from tareas.operations.people import people
from tareas.operations.transfer import after_restore, backups
from tareas.store.tasks import webhooks
from tareas.store.upkeep import processes
from tests.config.test_sync import synced
from tests.support.bench import Bench


def granted(bench, name):
    task = bench.create(f"$ echo {name}", name=name, model="script")
    run = bench.work(task)
    bench.scheduler.approve(run.approvals[0].id, always=True)
    bench.resume(run)
    return task


def test_what_has_ended_since_the_backup_stays_ended(bench, tmp_path):
    scheduler, ctx = bench.scheduler, bench.ctx
    kept, revoked = granted(bench, "kept"), granted(bench, "revoked")
    tokens = {name: people.add(ctx, name, "admin").token for name in ("left", "rotated", "demoted")}
    scheduler.webhook(kept), scheduler.webhook(revoked, trust_input=True)
    scheduler.backup(file := tmp_path / "backup")
    scheduler.revoke(scheduler.grants()[1].id)
    people.remove(ctx, "left")
    people.edit(ctx, "demoted", {"role": "viewer"})
    tokens["new"] = people.edit(ctx, "rotated", {}, new_token=True).token
    secret = scheduler.webhook(kept, rotate=True).secret
    scheduler.remove_webhook(revoked)
    bench.create(name="made since")

    done = backups.restore(ctx, file, replace=True)
    roles = {name: getattr(people.with_token(ctx, token), "role", None) for name, token in tokens.items()}
    assert roles == {"left": None, "rotated": None, "demoted": "viewer", "new": "admin"}
    assert {task.name: task.status for task in scheduler.list()} == {"kept": "active", "revoked": "active"}
    assert (bench.work(kept).status, bench.work(revoked).status) == ("succeeded", "waiting")
    assert scheduler.webhook(kept).secret == secret
    anew = scheduler.webhook(revoked)
    assert (anew.new, anew.trust_input) == (True, False)
    assert [person.name for person in done.ended.people] == ["left"]
    assert [grant.command for grant in done.ended.grants] == ["echo revoked"]
    assert [task.name for task in done.ended.webhooks] == ["revoked"]

    backups.restore(ctx, done.kept, replace=True)
    assert scheduler.get("made since").status == "paused"


def test_a_task_that_has_changed_since_comes_back_paused_and_is_not_resumed_with_the_rest(bench, tmp_path):
    scheduler = bench.scheduler
    for name in ("same", "untrusted", "paused", "deleted", "undeleted"):
        bench.create(name=name, trusted=True)
    bench.create(name="edited", allow=["rm *"])
    scheduler.delete("undeleted")
    scheduler.backup(file := tmp_path / "backup")
    scheduler.undelete("undeleted")
    for name in ("untrusted", "undeleted"):
        scheduler.edit(name, trusted=False)
    scheduler.edit("edited", allow=["ls *"])
    scheduler.pause("paused")
    scheduler.delete("deleted")

    backups.restore(bench.ctx, file, replace=True)
    assert after_restore.resume_repeating(bench.ctx).resumed == []
    assert {task.name: (task.status, task.trusted) for task in scheduler.list()} == {
        "same": ("active", True),
        "untrusted": ("paused", False),
        "paused": ("paused", True),
        "deleted": ("paused", False),
        "edited": ("paused", False),
    }
    assert not scheduler.undelete("undeleted").trusted


def test_an_older_definition_brings_back_no_rule_and_no_trust_without_its_guard(bench, tmp_path):
    scheduler = bench.scheduler
    bench.create(name="narrowed", allow=["rm *", "ls *"])
    bench.create(name="guarded", trusted=True)
    bench.create(name="reworded", trusted=True)
    bench.create(name="stopped")
    scheduler.pause("stopped")
    bench.sql("UPDATE scheduled_tasks SET paused_by_agent = true WHERE name = 'stopped'")
    scheduler.backup(file := tmp_path / "backup")
    scheduler.edit("narrowed", allow=["ls *"])
    scheduler.edit("guarded", always_ask=["rm *"])
    scheduler.edit("reworded", prompt="Other words")
    scheduler.pause("stopped")

    done = backups.restore(bench.ctx, file, replace=True)
    assert [*scheduler.get("narrowed").allow] == ["ls *"]
    assert [each.rule for each in done.ended.rules] == ["rm *"]
    assert [task.name for task in scheduler.list() if task.trusted] == ["reworded"]
    assert [task.name for task in done.waiting.tasks] == ["narrowed", "guarded", "reworded", "stopped"]


def test_a_run_that_has_ended_or_gone_on_since_does_not_use_its_approval_again(bench, tmp_path):
    scheduler, log, runs = bench.scheduler, tmp_path / "log", {}
    for name, more in (("done", ""), ("further", "\n$ true"), ("cancelled", ""), ("untouched", "")):
        runs[name] = bench.work(
            task := bench.create(f"$ echo {name} >> {log}{more}", name=name, model="script")
        )
        scheduler.approve(runs[name].approvals[0].id)
    scheduler.backup(file := tmp_path / "backup")
    assert [bench.resume(runs[name]).status for name in ("done", "further")] == ["succeeded", "waiting"]
    scheduler.cancel(runs["cancelled"].id)
    with bench.ctx.db.write() as tx:
        webhooks.remember(tx, task.id, "delivery", runs["untouched"].id)

    backups.restore(bench.ctx, file, replace=True)
    for name in runs:
        scheduler.resume(name)
    assert [bench.resume(run).status for run in runs.values()] == ["cancelled"] * 3 + ["succeeded"]
    assert log.read_text().split() == ["done", "further", "untouched"]
    with bench.ctx.db.read() as tx:
        assert webhooks.earlier_run(tx, task.id, "delivery")


def test_a_database_that_was_begun_anew_takes_nothing_away(bench, tmp_path):
    with Bench(tmp_path / "lost") as lost:
        task, token = granted(lost, "kept"), people.add(lost.ctx, "on-call", "approver").token
        lost.scheduler.backup(file := tmp_path / "backup")
    synced(bench, '[[scheduler.tasks]]\nname = "New"\nschedule = "daily"\nprompt = "Hello"\n')
    assert backups.restore(bench.ctx, file, replace=True).ended is None
    assert (people.with_token(bench.ctx, token).name, bench.work(task).status) == ("on-call", "succeeded")
    with pytest.raises(NotFoundError):
        bench.scheduler.get("New")


def test_a_refused_or_failed_replacement_changes_nothing(bench, tmp_path, monkeypatch):
    bench.create(name="first")
    bench.scheduler.backup(file := tmp_path / "backup")
    bench.create(name="second")
    with pytest.raises(ConflictError, match="add --replace"):
        backups.restore(bench.ctx, file)
    monkeypatch.setattr(after_restore, "hold", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        backups.restore(bench.ctx, file, replace=True)
    assert not [*bench.home.glob("replaced-*")]
    bench.create(name="third")
    with bench.ctx.db.write() as tx:
        processes.announce(tx, processes.Presence("id", "beat", "attic", timedelta(hours=1)))
    with pytest.raises(ConflictError, match="in use by the beat attic"):
        backups.restore(bench.ctx, file, replace=True)
    assert [task.name for task in bench.scheduler.list()] == ["first", "second", "third"]


def test_restore_names_what_is_back_and_what_is_not(tmp_path, capsys):
    with Bench(tmp_path / "source") as source:
        source.scheduler.webhook(granted(source, "Tidy"))
        source.create(name="Free", trusted=True)
        people.add(source.ctx, "on-call", "approver")
        source.scheduler.backup(file := tmp_path / "backup")
    assert main(["restore", str(file)]) == 0
    said = capsys.readouterr().out.partition("These are back")[2]
    for part in ('"on-call", approver', 'command "echo Tidy"', 'Trust of "Free"', 'Webhook of "Tidy"'):
        assert part in said
    assert main(["people", "remove", "on-call"]) == main(["restore", str(file), "--replace"]) == 0
    said = capsys.readouterr().out.partition("have not come back")[2]
    assert ("on-call" in said, "Tidy" in said) == (True, False)
