"""A request to apply a run's changes, and the diff that is kept of them."""

from datetime import timedelta

import pytest

from tareas.errors import ConflictError, InputError, NotFoundError
from tareas.operations.approvals import changes
from tareas.operations.transfer import backups
from tareas.store.upkeep import pruning
from tests.support.changes import a_fix, a_long_one, ask_to_apply, diff_of, file, record
from tests.support.site import Site, now


def test_it_is_approved_once_for_its_hash_and_with_nothing_more(bench):
    asked = ask_to_apply(bench, diff := a_fix())
    assert (asked.kind, asked.digest, bench.scheduler.diff(asked.run_id)) == ("changes", diff.digest, diff)
    for more in ({"always": True}, {"rules": ["ls"]}, {"rest_of_run": True}):
        with pytest.raises(InputError, match="Approve it by itself"):
            bench.scheduler.approve(asked, **more)
    assert bench.scheduler.get_run(asked.run_id).status == "waiting"
    assert bench.scheduler.approve(asked).digest == diff.digest
    assert bench.scheduler.get_run(asked.run_id).status == "queued"


def test_an_earlier_rest_of_run_does_not_cover_it(bench):
    run = bench.work(bench.create("$ ls", model="script"))
    bench.scheduler.approve(run.approvals[0], rest_of_run=True)
    assert ask_to_apply(bench, a_fix(), run, step=9).status == "pending"


def test_a_denial_keeps_its_reason_and_a_revision_asks_anew(bench):
    first = ask_to_apply(bench, a_fix())
    bench.scheduler.deny(first, "Leave CI alone")
    run = bench.scheduler.get_run(first.run_id)
    second = ask_to_apply(bench, revised := diff_of(("a", None, file("a\n"))), run, step=2)
    assert [a.denial for a in bench.transcript(run).approvals] == ["Leave CI alone", None]
    assert bench.scheduler.diff(run) == revised
    bench.scheduler.deny(second)
    with pytest.raises(ConflictError, match="already made"):
        ask_to_apply(bench, revised, run, step=2)


def test_after_an_expiry_the_patch_can_still_be_had(bench):
    asked = ask_to_apply(bench, a_fix())
    bench.sql("UPDATE approvals SET expires_at = created_at, alarm_at = created_at")
    bench.check_deadlines()
    run = bench.scheduler.get_run(asked.run_id)
    assert (run.status, f"tareas diff {run.id[:8]}" in run.reason) == ("failed", True)
    assert bench.scheduler.diff(run).patch == a_fix().patch


def test_too_many_files_are_refused(bench):
    with pytest.raises(InputError, match="2,001 files"):
        ask_to_apply(bench, diff_of(*((str(n), None, file("")) for n in range(changes.MOST_FILES + 1))))


def test_a_notification_has_a_short_diff_and_says_where_a_long_one_is(bench):
    bench.configure('[channels]\ndefault = "json://127.0.0.1:9"')
    ask_to_apply(bench, a_fix())
    long = ask_to_apply(bench, a_long_one())
    (title, short_one), (_, long_one) = bench.notices()
    assert title.endswith("changes to review") and "\n| +b = 3 # \\u202e\\x1b[2K<b>\n" in short_one
    assert f"tareas diff {long.run_id[:8]}" in long_one and "+line" not in long_one
    assert "tareas approve" not in short_one + long_one


def test_it_is_in_a_backup_and_goes_with_its_run(bench, tmp_path):
    run = bench.scheduler.run(bench.create().id)
    with pytest.raises(NotFoundError, match="has no diff"):
        bench.scheduler.diff(run)
    for _ in range(2):
        record(bench, run.id, a_fix(), "not_applied", "You changed app.py.")
    bench.scheduler.cancel(run)
    bench.scheduler.backup(tmp_path / "backup")
    (tmp_path / "other").mkdir()
    with Site(tmp_path / "other") as other:
        backups.restore(other.ctx, tmp_path / "backup")
        found = other.scheduler.diff(run)
    assert (found.status, found.problem, found.patch) == ("not_applied", "You changed app.py.", a_fix().patch)
    with bench.ctx.db.write() as tx:
        pruning.prune_runs(tx, None, now() + timedelta(days=1), 10)
    assert not bench.sql("SELECT 1 FROM run_diffs")
