"""`attach`: what is stored, what asks first, and what never leaves the folder."""

import os
from datetime import timedelta

import pytest

from tareas.store.upkeep import pruning
from tareas_workers.tools import attach
from tareas_workers.workspace import folder_files
from tests.support.model_server import call, terminal, text
from tests.support.site import now

on_sqlite = pytest.mark.parametrize("database", ["sqlite"])
SECRET = "s3cr3t-0f-th3-t4sk"


def attaching(*paths):
    return [call("attach", {"path": str(path)}) for path in paths]


def test_files_are_stored_listed_and_pruned_with_their_run(bench, model, monkeypatch):
    monkeypatch.setenv("DEPLOY", SECRET)
    make = "mkdir b; echo a,1 > r.csv; echo $DEPLOY > b/r.csv; printf '\\0\\377' > 'año 1.bin'"
    model.replies(
        terminal(make), *attaching("r.csv", "b/r.csv", "año 1.bin"), terminal("echo a,22 > r.csv"),
        *attaching("./r.csv"), text("Done"),
    )  # fmt: skip
    run = bench.work(task := bench.create(tools=["attach"], trusted=True, env=["DEPLOY"]))
    stored = {file.name: bench.scheduler.read_file(run, file.name) for file in run.files}
    assert stored == {"r.csv": b"a,22\n", "r-2.csv": "«masked»\n".encode(), "año 1.bin": b"\0\xff"}
    assert bench.scheduler.runs()[0].files == bench.scheduler.get_run(run).files == run.files

    bench.scheduler.delete(task)
    # Its last success stays until the removed task itself has been pruned.
    for kept in (3, 0):
        with bench.ctx.db.write() as tx:
            pruning.prune_runs(tx, None, now() + timedelta(days=1), 10)
            pruning.prune_the_rest(tx, now() + timedelta(days=1), 10)
        assert len(bench.sql("SELECT name FROM run_files")) == kept


@on_sqlite
def test_an_untrusted_task_asks_only_for_a_file_that_its_commands_did_not_write(bench, model, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "private").write_text("mine")
    os.utime(folder / "private", (0, 0))
    model.replies(terminal("touch made"), *attaching("made", "private"), text("Done"))
    run = bench.work(bench.create(tools=["attach"], workdir=str(folder), allow=["touch made"]))
    assert ([file.name for file in run.files], run.approvals[0].command) == (["made"], "attach private")
    bench.scheduler.approve(run.approvals[0])
    run = bench.resume(run)
    assert (run.status, [file.name for file in run.files]) == ("succeeded", ["made", "private"])


@on_sqlite
def test_what_may_not_be_attached_is_refused_with_its_cause(
    bench, model, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("DEPLOY", SECRET)
    monkeypatch.setattr(attach, "MOST_IN_A_RUN", attach.LARGEST_FILE)
    (outside := tmp_path_factory.mktemp("outside") / "file").write_text("outside")
    (tmp_path / "link").symlink_to(outside)
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "hard").hardlink_to(outside)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "wide").write_text(SECRET, "utf-16")
    for name, size in (("huge", attach.LARGEST_FILE + 1), ("largest", attach.LARGEST_FILE), ("more", 1)):
        (tmp_path / name).write_bytes(b"x" * size)
    causes = {
        **dict.fromkeys((outside, os.path.relpath(outside, tmp_path), "link"), "leads out"),
        **dict.fromkeys(("pipe", "."), "not an ordinary file"),
        **dict.fromkeys(("home/config.toml", "home/tareas.db"), "belongs to Tareas"),
        "hard": "hard link",
        "loop": "not an ordinary file",
        "absent": "No such file",
        "a\0": "not the path",
        "wide": "holds a secret",
        "huge": "larger than 10MB",
        "largest": "Attached",
        "more": "together",
    }
    model.replies(*attaching(*causes), text("Done"))
    run = bench.work(bench.create(tools=["attach"], trusted=True, workdir=str(tmp_path), env=["DEPLOY"]))
    for (path, cause), told in zip(causes.items(), model.requests[-1].results, strict=True):
        assert cause in told, path
    assert [file.name for file in run.files] == ["largest"]


def test_a_link_that_is_made_after_the_check_leads_nowhere(tmp_path, monkeypatch):
    for name in ("work/sub", "outside"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "file").write_text(name)

    def swap(_):
        (tmp_path / "work/sub").rename(tmp_path / "work/old")
        (tmp_path / "work/sub").symlink_to(tmp_path / "outside")
        return set()

    monkeypatch.setattr(folder_files, "_identities", swap)
    with pytest.raises(folder_files.UnreadableFileError, match="cannot be read"):
        folder_files.read(tmp_path / "work", "sub/file", hidden=[], most=100)
