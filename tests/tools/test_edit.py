"""`read_file`, `write_file` and `edit_file` see, change and ask as a command would."""

import io
import os
import pwd
import subprocess

import pytest
from PIL import Image

from tareas.errors import InputError, NotFoundError
from tareas_workers.effects import files
from tests.support.model_server import call, terminal, text
from tests.support.pdfs import pdf
from tests.support.plain_mcp_server import PlainMcpServer
from tests.support.servers import need, wait_for
from tests.workspace.scenes import approved, fill, recover

APP = "a = 1\nb = 2\n"


def read(path, **more):
    return call("read_file", {"path": str(path), **more})


def write(path, content):
    return call("write_file", {"path": str(path), "content": content})


def edit(path, old, new):
    return call("edit_file", {"path": str(path), "old": old, "new": new})


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def folder(tmp_path):
    need("bwrap", "apt install bubblewrap")
    fill(tmp_path, {"private/diary.txt": "Dear diary.\n"})
    return fill(tmp_path / "work", {"app.py": APP})


@pytest.fixture
def start(bench, model, folder):
    def start(*calls, **options):
        model.respond_with(lambda request: [*calls, text("Done."), text("Done.")][request.turn])
        return bench.work(bench.create(**{"tools": ["edit"], "workdir": folder} | options))

    return start


def outputs(run):
    return [step.output for step in run.steps if step.kind != "reply"]


@pytest.mark.parametrize("sandbox", [False, True])
def test_a_file_is_read_in_parts_written_and_edited_through_a_link(start, folder, sandbox):
    (folder / "link").symlink_to("app.py")
    (folder / "app.py").chmod(0o750)
    calls = read("app.py", offset=2, limit=1), edit("link", "b = 2", "b = 3"), write("-new/it's.md", "é\n")
    run = start(*calls, trusted=True, sandbox=sandbox)
    assert outputs(run) == ["Lines 2 to 2 of 2:\nb = 2", "Replaced the text at line 2.", "Wrote 1 line."]
    assert (folder / "app.py").read_text() == "a = 1\nb = 3\n" and (folder / "link").is_symlink()
    assert (folder / "app.py").stat().st_mode & 0o777 == 0o750
    assert [(file.name, file.read_text()) for file in (folder / "-new").iterdir()] == [("it's.md", "é\n")]


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", "a\nb", "x\ny", b"\xef\xbb\xbfx\r\ny\r\nc\r\n"),
        (b"caf\xe9 = 1", "1", "2", b"caf\xe9 = 2"),
        (b"caf\xe9 = 1", "1", "é", "not UTF-8"),
        (b"aaa", "aa", "b", "more than once"),
        (b"aaa", "b", "c", "not in the file"),
        (b"key = 1", "1", "«masked»", "stands for a secret"),
    ],
)
def test_an_edit_changes_only_the_one_place_or_says_why_not(start, folder, before, old, new, after):
    (file := folder / "file").write_bytes(before)
    run = start(edit("file", old, new), trusted=True)
    assert file.read_bytes() == (after if isinstance(after, bytes) else before)
    assert isinstance(after, bytes) or after in outputs(run)[0]


def test_images_and_pdfs_are_read_and_other_files_say_why_not(start, folder, model):
    Image.new("RGB", (8, 6)).save(chart := io.BytesIO(), "PNG")
    made = {
        "chart": chart.getvalue(),
        "paper": pdf("Sales rose."),
        "data": b"abc\0def",
        "long": b"x" * 20_000,
    }
    for name, content in made.items():
        (folder / name).write_bytes(content)
    os.mkfifo(folder / "pipe")
    with (folder / "huge").open("wb") as huge:
        huge.truncate(21 * 1024**2)
    run = start(*map(read, [*made, "pipe", "huge", "."]), trusted=True, model="anthropic:claude-sonnet-5-5")
    expected = [
        "8 x 6",
        "Sales rose.",
        "not text",
        "start of line 1",
        "not an ordinary",
        "larger than 20",
        "a folder",
    ]
    assert [words for words, said in zip(expected, outputs(run), strict=True) if words not in said] == []
    assert "image/png" in str(model.requests[1].body)


def test_the_sandbox_confines_them(bench, start, folder):
    diary = folder.parent / "private/diary.txt"
    (folder / "link").symlink_to(diary)
    fill(folder, {".git/config": "", ".git/HEAD": "ref: refs/heads/main\n", "../shown/a.txt": "Shown."})
    calls = (
        read("link"),
        read(bench.home / "tareas.db"),
        write("link", "Mine."),
        write("../shown/a.txt", "Mine."),
    )
    hook = write(".git/hooks/pre-commit", "id")
    run = start(*calls, hook, trusted=True, sandbox=True, readable=[folder.parent / "shown"])
    assert all("no such file" in said for said in outputs(run)[:2]) and "read-only" in outputs(run)[3]
    assert (diary.read_text(), (folder / "../shown/a.txt").read_text()) == ("Dear diary.\n", "Shown.")
    assert not (folder / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize(("writes", "after"), [("none", APP), ("review", "a = 5\nb = 2\nc\n")])
def test_they_share_the_view_with_commands(bench, start, folder, writes, after):
    calls = edit("app.py", "1", "5"), terminal("echo c >> app.py"), read("app.py")
    run = start(*calls, trusted=True, writes=writes)
    assert outputs(run)[2].endswith("a = 5\nb = 2\nc") and (folder / "app.py").read_text() == APP
    run = approved(bench, run) if writes == "review" else run
    assert (run.status, (folder / "app.py").read_text()) == ("succeeded", after)


def test_the_one_approved_edit_of_a_view_is_then_the_runs_applied_change(bench, start):
    run = approved(bench, start(edit("app.py", "1", "5"), writes="on_success"))
    assert bench.scheduler.diff(run.id).status == "applied"


def test_an_approved_edit_in_a_view_outlasts_the_next_wait(bench, start, folder):
    run = start(edit("app.py", "1", "5"), edit("app.py", "5", "6"), writes="on_success")
    run = approved(bench, approved(bench, run))
    assert (run.status, (folder / "app.py").read_text()) == ("succeeded", "a = 6\nb = 2\n")


@pytest.mark.parametrize("database", ["postgres"])
def test_a_request_shows_the_diff_and_covers_only_that(bench, start, folder):
    run = start(edit("app.py", "1", "5"), edit("app.py", "2", "6"), write("new.txt", "New"))
    assert "-a = 1\n+a = 5\n" in bench.scheduler.diff(run.id).files[0].patch
    with pytest.raises(InputError, match="no always"):
        bench.scheduler.approve(run.approvals[0].id, always=True)
    fill(folder, {"app.py": f"{APP}mine\n"})
    run = approved(bench, run)
    assert "changed while the request waited" in outputs(run)[0]
    bench.scheduler.approve(run.approvals[-1].id, rest_of_run=True)
    assert bench.resume(run).status == "succeeded"
    with pytest.raises(NotFoundError, match="has no diff"):
        bench.scheduler.diff(run.id)
    assert ((folder / "app.py").read_text(), (folder / "new.txt").read_text()) == (
        "a = 1\nb = 6\nmine\n",
        "New",
    )


def test_a_denied_edit_fails_the_run_whatever_is_read_afterwards(bench, start, folder):
    run = start(edit("app.py", "1", "5"), read("app.py"), allow=["cat *"])
    bench.scheduler.deny(run.approvals[0].id)
    run = bench.resume(run)
    assert (run.status, run.steps[3].permit, (folder / "app.py").read_text()) == ("failed", "rule", APP)


@pytest.mark.parametrize("old", ["Dear", "Absent"])
def test_an_edit_shows_nobody_a_file_outside_before_it_is_approved(bench, start, folder, old):
    (folder / "link").symlink_to("../private/diary.txt")
    run = start(edit("link", old, "Hello"))
    stored = str(bench.sql("SELECT * FROM approvals")) + (
        str(bench.scheduler.diff(run.id)) if old == "Dear" else ""
    )
    assert run.status == "waiting" and "Dear diary" not in stored


@pytest.mark.parametrize(
    "change", [write("home/config.toml", "Mine."), edit("home/config.toml", "Dear", "Hi")]
)
def test_a_request_never_shows_tareas_own_files_from_a_folder_that_holds_them(bench, start, change):
    bench.configure("# Dear diary.")
    run = start(change, workdir=bench.home.parent)
    assert run.status == "waiting" and "diary" not in str(bench.scheduler.diff(run.id))


def test_an_approval_does_not_cover_a_file_outside_that_changed_meanwhile(bench, start, folder):
    run = start(write("../private/new.txt", "The agent's."))
    fill(folder, {"../private/new.txt": "Mine."})
    assert "changed while the request waited" in outputs(approved(bench, run))[0]
    assert (folder / "../private/new.txt").read_text() == "Mine."


def test_why_an_edit_fails_is_told_unasked_only_where_the_file_could_be_read(bench, start):
    run = start(edit("app.py", "7", "8"), allow=["cat *"])
    assert "not in the file" in outputs(run)[0]
    run = start(read("other"), edit("app.py", "7", "8"), always_ask=["cat app.py"])
    bench.scheduler.approve(run.approvals[0].id, read_only=True)
    assert bench.resume(run).status == "waiting"


def test_a_path_means_to_the_tool_what_it_means_to_a_rule(start, folder):
    path = f"~{pwd.getpwuid(os.getuid()).pw_name}/notes.txt"
    fill(folder, {path: "In the folder."})
    assert "In the folder." in outputs(start(read(path), allow=["cat */notes.txt"]))[0]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("sandbox", [False, True])
def test_a_worker_killed_during_a_write_loses_nothing_and_the_work_goes_on(
    bench, start, folder, monkeypatch, sandbox
):
    run_to_end = files.run_to_end

    def die_halfway(begin, line, env, given):
        if not given:
            return run_to_end(begin, line, env, given)
        with begin(line, env=env, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)) as process:
            os.write(process.stdin.fileno(), given[:5])
            wait_for(lambda: [draft for draft in folder.glob(".tareas-*") if draft.stat().st_size == 5])
            # A sandbox dies with its worker. Any other process only loses its pipes.
            if sandbox:
                process.kill()
                process.wait()
        raise Killed

    again = edit("app.py", "1", "5")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(files, "run_to_end", die_halfway)
        start(again, again, read("app.py"), again, trusted=True, sandbox=sandbox)
    assert (folder / "app.py").read_text() == APP
    assert sandbox or [file.name for file in folder.iterdir()] == ["app.py"]
    recover(bench)
    run = bench.resume(bench.scheduler.runs()[0])
    statuses = [step.status for step in run.steps if step.kind != "reply"]
    assert statuses == ["interrupted", "refused", "done", "done"] and "read_file" in outputs(run)[1]
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("app.py", "a = 5\nb = 2\n")]


def test_a_file_can_be_read_again_after_a_worker_was_killed_while_reading_it(bench, start, monkeypatch):
    def die(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(files, "run_to_end", die)
        start(read("app.py"), read("app.py"), trusted=True)
    recover(bench)
    assert "a = 1" in outputs(bench.resume(bench.scheduler.runs()[0]))[1]


def test_always_ask_holds_for_reading(start):
    run = start(read("app.py"), trusted=True, always_ask=["cat app.py"])
    assert (run.status, run.approvals[0].command) == ("waiting", "read_file app.py")


def test_the_read_only_grant_lets_it_read_the_folder_and_nothing_else(bench, start, folder):
    diary = folder.parent / "private/diary.txt"
    run = start(read("app.py"), read(diary), edit("app.py", "7", "8"), edit("app.py", "1", "5"))
    bench.scheduler.approve(run.approvals[0].id, read_only=True)
    run = bench.resume(run)
    first, second, third = outputs(run)
    assert "a = 1" in first and "The sandbox hides" in second and "not in the file" in third
    assert (run.status, (folder / "app.py").read_text()) == ("waiting", APP)
    run = approved(bench, run)
    assert (run.status, (folder / "app.py").read_text()) == ("succeeded", "a = 5\nb = 2\n")
    assert run.reason is None


def test_what_it_wrote_can_be_attached_unasked(bench, start):
    run = start(write("report.md", "Fine."), call("attach", {"path": "report.md"}), tools=["edit", "attach"])
    assert approved(bench, run).status == "succeeded"


def test_a_server_named_edit_keeps_its_name(bench, start, model):
    with PlainMcpServer() as server:
        bench.configure(f'[mcp.edit]\nurl = "{server.url}"')
        start(trusted=True)
    assert "write_file" not in model.requests[0].tools and "edit_act" in model.requests[0].tools
