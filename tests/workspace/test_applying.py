"""A change is applied whole or not at all, and once, whatever happens in the middle."""

import itertools
import json
import os
import pwd
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tareas_workers.workspace.sweep import sweep
from tareas_workers.workspace.view.apply import Apply
from tests.sandbox.test_user import view_for_nobody
from tests.support.full_disk import on_small_disk
from tests.support.servers import need
from tests.workspace.scenes import contents, fill, git, left_behind, recover, repository_at_work, script

ROOT = Path(__file__).parents[2]
WORK = "echo more >> count && rm -r old && mkdir new && echo new > new/file"
BEFORE = {"count": "first\n", "old/file": "old\n"}
AFTER = {"count": "first\nmore\n", "new/file": "new\n"}


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def killed_at(bench, database_url):
    """Works on a run, and says whether its worker was killed before that act of the apply."""
    command = [sys.executable, "-m", "tests.workspace.dying_worker", bench.folder, database_url or ""]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as worker:

        def killed_at(run, act, count):
            print(run.id, act, count, file=worker.stdin, flush=True)
            status = int(worker.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return bool(status)

        yield killed_at


def test_a_kill_at_every_act_of_an_apply(bench, killed_at, tmp_path):
    before, after = (contents(fill(tmp_path / name, files)) for name, files in (("a", BEFORE), ("b", AFTER)))
    met = set()
    for count, then in enumerate(itertools.cycle(["resumed", "cancelled"]), 1):
        folder = fill(tmp_path / f"folder-{count}", BEFORE)
        run = bench.scheduler.run(script(bench, folder, WORK).id)
        if not killed_at(run, "any", count):
            break
        succeeded = bench.transcript(run).status == "succeeded"
        met.add(
            (
                succeeded,
                "none" if contents(folder) == before else "all" if contents(folder) == after else "half",
            )
        )
        if then == "resumed":
            recover(bench)
            assert bench.resume(run).status == "succeeded"
        elif not succeeded:
            bench.scheduler.cancel(run.id)
        sweep(bench.ctx)
        assert contents(folder) == (after if succeeded or then == "resumed" else before)
        assert left_behind(bench) == []
    assert met == {(False, "none"), (False, "half"), (False, "all"), (True, "all")}


def killed_half_way(bench, killed_at, folder, *commands):
    """Its worker dies once `count` is in the folder, and before `new/file` is."""
    run = bench.scheduler.run(script(bench, folder, *commands, WORK).id)
    assert killed_at(run, "os.link", 2)
    assert (folder / "count").read_text() == AFTER["count"] and not (folder / "new/file").exists()
    return run


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_the_next_run_never_sees_half_of_a_change(bench, killed_at, tmp_path):
    folder = fill(tmp_path / "folder", BEFORE)
    killed_half_way(bench, killed_at, folder)
    assert bench.work(script(bench, folder, "cat count old/file", writes="none")).output == "first\nold"


def test_undoing_keeps_what_i_wrote_after_the_crash(bench, killed_at, tmp_path):
    folder = fill(tmp_path / "folder", BEFORE)
    run = killed_half_way(bench, killed_at, folder)
    fill(folder, {"count": "mine\n"})
    recover(bench)
    assert '"count"' in bench.resume(run).reason
    assert contents(folder) == contents(fill(tmp_path / "expected", BEFORE | {"count": "mine\n"}))


def test_half_of_a_change_is_undone_once_its_folder_is_back(bench, killed_at, tmp_path):
    folder = fill(tmp_path / "folder", BEFORE)
    before = contents(folder)
    bench.scheduler.cancel(killed_half_way(bench, killed_at, folder).id)
    away = folder.rename(tmp_path / "away")
    sweep(bench.ctx)
    away.rename(folder)
    sweep(bench.ctx)
    assert (contents(folder), left_behind(bench)) == (before, [])


def test_a_cancel_during_the_apply_undoes_files_and_branch(bench, tmp_path, monkeypatch):
    folder = fill(repository_at_work(tmp_path / "app"), {"count": "first\n"})
    before, put_in = (contents(folder), git(folder, "for-each-ref")), Apply.put_in
    run = bench.scheduler.run(script(bench, folder, "git commit -qm Work staged.txt; echo more >> count").id)

    def then_cancel(apply, change):
        put_in(apply, change)
        assert contents(folder) != before[0] and git(folder, "for-each-ref") != before[1]
        bench.scheduler.cancel(run.id)

    monkeypatch.setattr(Apply, "put_in", then_cancel)
    assert bench.resume(run).status == "cancelled"
    assert (contents(folder), git(folder, "for-each-ref")) == before


def in_a_process(prefix, name, *arguments):
    program = f"from tests.workspace.test_applying import {name}; import sys; {name}(*sys.argv[1:])"
    done = subprocess.run([*prefix, sys.executable, "-c", program, *arguments], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def on_a_full_disk(site, disk):
    from tests.support.bench import Bench

    bench, folder = Bench(site), fill(Path(disk, "folder"), BEFORE)
    before = contents(folder)
    run = bench.work(script(bench, folder, WORK, "head -c 2M /dev/zero > zeros"))
    is_untouched = contents(folder) == before
    again = bench.work(script(bench, folder, WORK))
    print(json.dumps([run.reason, is_untouched, again.status, sorted(contents(folder))]))


def test_a_full_disk_applies_nothing_and_leaves_nothing(tmp_path):
    disk = tmp_path / "disk"
    reason, *rest = in_a_process(on_small_disk(disk, 1), "on_a_full_disk", tmp_path, disk)
    assert reason.startswith("Nothing was applied.") and "No space left" in reason
    assert rest == [True, "succeeded", ["count", "new", "new/file"]]


def as_an_ordinary_user(site):
    from tests.support.bench import Bench
    from tests.workspace.scenes import approved, persons_state

    if os.getuid() == 0:
        # As nobody, it would seem to own all of root's files in a user namespace.
        user = pwd.getpwnam("daemon")
        os.chown(site, user.pw_uid, user.pw_gid)
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    os.environ |= {"HOME": f"{site}/user", "TMPDIR": site}
    bench, folder = Bench(site), repository_at_work(Path(site, "app"))
    fill(folder, BEFORE)
    before = persons_state(folder)[1]
    commands = (
        "echo 2 > lib/util.py; git commit -qm Fix lib",
        WORK,
        "mkdir __pycache__ -m 0",
        "ssh -TG localhost",
    )
    run = bench.work(script(bench, folder, *commands, writes="review", outside_sandbox=["ssh -TG localhost"]))
    run = approved(bench, approved(bench, run))
    found = [
        run.status,
        persons_state(folder)[1] == before,
        sorted(contents(folder).keys() & {*BEFORE, *AFTER}),
    ]
    print(
        json.dumps([*found, git(folder, "show", f"tareas/{run.id[:8]}:lib/util.py"), len(left_behind(bench))])
    )


def test_it_all_works_for_a_user_other_than_root(tmp_path):
    need("ssh", "apt install openssh-client")
    settings = fill(tmp_path / "ssh", {"site.conf": "User someone\n"})
    mounts = [*view_for_nobody(), "--ro-bind", settings, "/etc/ssh/ssh_config.d"]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as site:
        found = in_a_process(mounts if os.getuid() == 0 else [], "as_an_ordinary_user", site)
    assert found == ["succeeded", True, ["count", "new/file", "old/file"], "2", 0]
