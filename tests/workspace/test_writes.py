"""What a run writes reaches its folder only as `writes` says."""

import os
import shutil
from datetime import timedelta

import pytest

from tareas.config.home import host_id
from tareas_workers.workspace.sweep import sweep
from tareas_workers.workspace.workspace import Workspace
from tests.support.model_server import call, terminal, text
from tests.support.site import now
from tests.workspace.scenes import approved, contents, fill, left_behind, named, recover, script

EVERY_KIND = (
    "sed -i s/one/two/ a.txt && rm gone.txt && chmod +x run.sh && touch same.txt && ln -s /etc/passwd link",
    "rm -r remade && mkdir remade && echo new > remade/new && mv tree moved && rm -r was_folder",
    "echo file > was_folder && rm was_file && mkdir -p was_file/deep",
    "printf '\\0\\377' > was_file/deep/bin",
    "printf x > \"$(printf 'odd\\377\\n name')\"",
)


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def folder(tmp_path):
    names = ("gone.txt", "run.sh", "same.txt", "remade/old", "tree/x/y", "was_folder/z", "was_file")
    return fill(tmp_path / "folder", {"a.txt": "one\n"} | dict.fromkeys(names, "old\n"))


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.parametrize("writes", ["on_success", "review"])
def test_the_folder_ends_as_if_the_commands_had_run_in_it(bench, folder, tmp_path, writes):
    twin, before = shutil.copytree(folder, tmp_path / "twin"), contents(folder)
    assert bench.work(script(bench, twin, *EVERY_KIND, writes="direct")).status == "succeeded"
    run = bench.work(script(bench, folder, *EVERY_KIND, writes=writes))
    if writes == "review":
        assert [approval.kind for approval in run.approvals] == ["changes"]
        assert contents(folder) == before
        run = approved(bench, run)
    assert run.status == "succeeded", run.reason
    assert contents(folder) == contents(twin)
    assert "same.txt" not in named(bench, run) and "remade/old" in named(bench, run)
    assert (bench.scheduler.diff(run.id).status, left_behind(bench)) == ("applied", [])


@pytest.mark.parametrize(
    ("writes", "last", "options", "status"),
    [
        ("on_success", "false", {}, "failed"),
        ("review", "true", {"verify": "grep -q one a.txt"}, "failed"),
        ("none", "grep -q two a.txt", {}, "succeeded"),
        ("review", "echo one > a.txt", {}, "succeeded"),
    ],
)
def test_nothing_lasts_and_nobody_is_asked(bench, folder, writes, last, options, status):
    before = contents(folder)
    run = bench.work(script(bench, folder, "echo two > a.txt", last, writes=writes, **options))
    assert (run.status, run.approvals, contents(folder), left_behind(bench)) == (status, [], before, [])


def test_caches_and_git_are_never_applied_and_the_run_says_so(bench, folder):
    command = "mkdir __pycache__ .venv .git && touch __pycache__/a.pyc .venv/CACHEDIR.TAG .git/config new"
    run = bench.work(script(bench, folder, command, "mkfifo pipe && mkdir empty", writes="review"))
    assert named(bench, run) == ["new"]
    assert '".venv", "__pycache__", "pipe"' in run.approvals[0].reason
    before = contents(folder)
    approved(bench, run)
    assert contents(folder).keys() - before.keys() == {"new"} and not (folder / ".git").exists()


def test_the_view_outlasts_a_wait_and_is_seen_outside_the_sandbox_by_attach_and_by_verify(
    bench, model, folder
):
    model.replies(
        terminal("echo two > a.txt && rm gone.txt && ln -s same.txt alias"),
        terminal("cp a.txt copy.txt"),
        *(call("attach", {"path": path}) for path in ("copy.txt", "alias", "gone.txt")),
        text("Done."),
    )
    options = {
        "outside_sandbox": ["cp a.txt copy.txt"],
        "tools": ["attach"],
        "verify": "grep -q two copy.txt",
    }
    before = contents(folder)
    run = bench.work(bench.create(trusted=True, workdir=str(folder), writes="none", **options))
    run = approved(bench, run)
    assert run.status == "succeeded", run.reason
    assert [step.outside_sandbox for step in run.steps if step.kind == "command"] == [False, True]
    files = {file.name: bench.scheduler.read_file(run.id, file.name) for file in run.files}
    assert files == {"copy.txt": b"two\n", "same.txt": b"old\n"}
    assert contents(folder) == before


def test_a_folders_new_permissions_are_not_dropped_in_silence(bench, folder):
    run = bench.work(script(bench, folder, "chmod 700 tree; touch tree/x/new"))
    assert run.status == "succeeded" and 'permissions of the folder "tree".' in run.reason


def test_a_watcher_can_keep_its_place_in_a_files_date(bench, folder):
    task = script(
        bench, folder, 'touch -d "$(cat when)" stamp', "echo seen > stamp.log; touch -r stamp stamp.log"
    )
    for when in (1_000_000_000, 1_100_000_000):
        fill(folder, {"when": f"@{when}"})
        assert bench.work(task).status == "succeeded"
        assert (folder / "stamp").stat().st_mtime == when
    assert (folder / "stamp.log").stat().st_mtime == 1_000_000_000


def test_a_reviewed_file_is_newer_than_what_i_built_during_the_wait(bench, folder):
    run = bench.work(script(bench, folder, "echo two > a.txt", writes="review"))
    fill(folder, {"built": ""})
    approved(bench, run)
    assert (folder / "a.txt").stat().st_mtime_ns >= (folder / "built").stat().st_mtime_ns


def test_a_reply_is_reviewed_like_any_run(bench, model, folder):
    model.replies(terminal("cat a.txt"), text("One."), terminal("echo two > a.txt"), text("Done."))
    first = bench.work(bench.create(trusted=True, workdir=str(folder), writes="review"))
    run = bench.resume(bench.scheduler.reply(first.id, "Make it two"))
    assert (folder / "a.txt").read_text() == "one\n"
    assert (approved(bench, run).status, (folder / "a.txt").read_text()) == ("succeeded", "two\n")


def test_a_task_stays_on_the_host_where_its_first_change_was_applied(bench):
    task = bench.create("$ echo 1 > seen.txt", model="script", trusted=True, writes="on_success")
    assert bench.work(task).status == "succeeded"
    assert bench.sql("SELECT host FROM scheduled_tasks")[0][0] == host_id(bench.ctx.settings)


def test_a_worker_that_wakes_late_leaves_its_successors_view_alone(bench, folder):
    stalled = bench.claim(
        run := bench.scheduler.run(script(bench, folder, "echo two > a.txt", writes="review").id)
    )
    recover(bench)
    bench.resume(run)
    assert approved(bench, bench.carry_on(stalled)).status == "succeeded"
    assert (folder / "a.txt").read_text() == "two\n"


def test_a_denial_with_a_reason_lets_the_agent_revise(bench, model, folder):
    model.replies(
        terminal("echo two > a.txt; touch extra"), text("Done."), terminal("rm extra"), text("Less.")
    )
    run = bench.work(bench.create(trusted=True, workdir=str(folder), writes="review", verify="test -s a.txt"))
    bench.scheduler.deny(run.approvals[0].id, reason="No extra files")
    run = bench.resume(run)
    assert "No extra files" in str(model.requests[2].body)
    assert (len(run.approvals), named(bench, run)) == (2, ["a.txt"])
    run = approved(bench, run)
    assert (run.status, run.output, len(model.requests)) == ("succeeded", "Less.", 4)
    assert [step.kind for step in run.steps].count("verify") == 2
    assert (folder / "a.txt").read_text() == "two\n" and not (folder / "extra").exists()


@pytest.mark.parametrize("end", ["deny", "cancel", "expire", "delete"])
def test_a_run_that_ends_while_it_waits_leaves_nothing(bench, folder, end):
    before, task = contents(folder), script(bench, folder, "echo two > a.txt", writes="review")
    (bench.home / "runs/mine").mkdir(parents=True)
    run = bench.work(task)
    sweep(bench.ctx)
    assert len(left_behind(bench)) == 2
    if end == "deny":
        bench.scheduler.deny(run.approvals[0].id)
        assert "denied" in bench.resume(run).reason
    elif end == "expire":
        bench.sql(
            "UPDATE approvals SET expires_at = :past, alarm_at = :past", past=now() - timedelta(hours=1)
        )
        bench.check_deadlines()
    else:
        bench.scheduler.cancel(run.id) if end == "cancel" else bench.scheduler.delete(run.task_id)
    sweep(bench.ctx)
    assert (contents(folder), left_behind(bench)) == (before, [bench.home / "runs/mine"])


def test_a_cancelled_runs_folder_stays_until_its_command_has_ended(bench, folder):
    attempt = bench.claim(bench.scheduler.run(script(bench, folder, "true").id))
    with Workspace(bench.ctx, attempt.run, has_written=False).bounds({}, {}, outside=False, own=True):
        bench.scheduler.cancel(attempt.run.id)
        sweep(bench.ctx)
        assert len(left_behind(bench)) == 1
    sweep(bench.ctx)
    assert left_behind(bench) == []


@pytest.mark.parametrize("when", ["while it works", "while it waits"])
@pytest.mark.parametrize("mine", ["edit", "delete", "create"])
def test_what_i_changed_meanwhile_is_never_overwritten(bench, folder, when, mine):
    commands = ("sed -i s/one/two/ a.txt; echo run > new.txt; rm gone.txt", "echo last")
    always_ask = ["echo last"] if when == "while it works" else []
    run = bench.work(script(bench, folder, *commands, writes="review", always_ask=always_ask))
    path = folder / ("new.txt" if mine == "create" else "a.txt")
    path.unlink() if mine == "delete" else path.write_text("mine\n")
    before = contents(folder)
    run = approved(bench, run)
    assert (run.status, contents(folder)) == ("failed", before)
    assert f'changed "{path.name}" since' in run.reason and "tareas diff" in run.reason
    diff = bench.scheduler.diff(run.id)
    assert diff.status == "not_applied" and "-one\n+two\n" in diff.patch


def test_an_edit_between_the_runs_reading_and_its_writing_is_noticed(bench, folder):
    commands = ("cp a.txt read.txt", "mv read.txt a.txt")
    run = bench.work(script(bench, folder, *commands, always_ask=[commands[1]]))
    about = (folder / "a.txt").stat()
    (folder / "a.txt").write_text("own\n")
    os.utime(folder / "a.txt", ns=(about.st_atime_ns, about.st_mtime_ns))
    assert '"a.txt"' in approved(bench, run).reason
    assert (folder / "a.txt").read_text() == "own\n"


def test_my_work_on_other_files_does_not_stand_in_the_way(bench, folder):
    run = bench.work(script(bench, folder, "echo two > a.txt; rm -r tree", writes="review"))
    fill(folder, {"same.txt": "mine\n", "a.txt": "one\n", "tree/mine": "mine\n"})
    assert approved(bench, run).status == "succeeded"
    assert [(folder / name).read_text() for name in ("a.txt", "same.txt")] == ["two\n", "mine\n"]
    assert [*(folder / "tree").iterdir()] == [folder / "tree/mine"]


def test_of_two_overlapping_runs_the_second_overwrites_nothing(bench, folder):
    task = script(bench, folder, "echo $TAREAS_RUN_ID >> a.txt", writes="review", overlap="allow")
    first, second = bench.work(task), bench.work(task)
    assert [approved(bench, run).status for run in (first, second)] == ["succeeded", "failed"]
    assert (folder / "a.txt").read_text() == f"one\n{first.id}\n"


@pytest.mark.parametrize("by", ["the person", "the run"])
def test_nothing_is_written_through_a_link(bench, folder, tmp_path, by):
    elsewhere = fill(tmp_path / "elsewhere", {"old": "old\n"})
    if by == "the run":
        (folder / "out").symlink_to(elsewhere)
        run = bench.work(script(bench, folder, "rm out; mkdir out; echo new > out/old", writes="review"))
    else:
        run = bench.work(script(bench, folder, "echo new > remade/new", writes="review"))
        shutil.rmtree(folder / "remade")
        (folder / "remade").symlink_to(elsewhere)
    before = contents(elsewhere)
    assert approved(bench, run).status == ("succeeded" if by == "the run" else "failed")
    assert contents(elsewhere) == before


def test_only_what_was_approved_is_applied(bench, folder):
    run = bench.work(script(bench, folder, "echo two > a.txt", writes="review"))
    (bench.home / "runs" / run.id / "view-1/upper/a.txt").write_text("other\n")
    assert approved(bench, run).status == "failed"
    assert (folder / "a.txt").read_text() == "one\n"


def test_a_run_never_goes_on_without_its_view(bench, folder):
    run = bench.work(script(bench, folder, "echo two > a.txt", writes="review"))
    (bench.home / "runs" / run.id).rename(bench.home / "lost")
    run = approved(bench, run)
    assert run.status == "failed" and "gone" in run.reason


def test_a_bubblewrap_without_overlays_fails_the_run_before_anything_runs(
    bench, folder, tmp_path, monkeypatch
):
    refusal = 'case "$*" in *--overlay-src*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac'
    old = fill(tmp_path / "bin", {"bwrap": f'#!/bin/sh\n{refusal}\nexec {shutil.which("bwrap")} "$@"\n'})
    (old / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{old}:{os.environ['PATH']}")
    run = bench.work(script(bench, folder, "echo two > a.txt"))
    assert (run.status, run.steps) == ("failed", []) and "older than 0.11" in run.reason
