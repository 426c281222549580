"""Git works in the sandbox, and the person's next `git status` runs nothing that it left."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tareas_workers.git_guard.recorded import Recorded
from tareas_workers.workspace import run_folders
from tests.support.servers import wait_for

REPOSITORY = "git init -q && echo a > file && git add file && git commit -qm first"
WORKER = (
    "import sys; from tests.support.bench import Bench; "
    "bench = Bench(sys.argv[1], None); bench.work(bench.scheduler.get(sys.argv[2]))"
)
# Each is given the folder in which the person then runs git. $RUN is a program that leaves the marker.
PLANTS = {
    "hook": (".", "cp $RUN .git/hooks/post-index-change"),
    "fsmonitor": (".", "git config core.fsmonitor $RUN"),
    "commondir": (
        ".",
        "mkdir c && cp -r .git/objects .git/refs .git/config c && "
        "git config -f c/config core.fsmonitor $RUN && echo ../c > .git/commondir",
    ),
    "top as a git folder": (
        ".",
        "cp -r .git/objects .git/refs .git/config .git/HEAD . && git config -f config core.worktree . && "
        "git config -f config core.fsmonitor $RUN && echo broken > .git/HEAD",
    ),
    "nested": ("deep/inner", "git -C deep/inner config core.fsmonitor $RUN"),
    "nested hooks by link": (
        "deep/inner",
        "mkdir h; cp $RUN h/post-index-change; cd deep/inner/.git; rm -r hooks && ln -s ../../../h hooks",
    ),
    "submodule": (
        ".",
        f"mkdir sub && (cd sub && {REPOSITORY} && git config core.fsmonitor $RUN) && git add sub",
    ),
    "new repository": (
        "new",
        f"mkdir new && cd new && {REPOSITORY} && git config filter.x.clean $RUN && "
        "echo '* filter=x' > .gitattributes && chmod 0311 .git .",
    ),
    "gitfile": (
        "new",
        "git init -q --separate-git-dir store new && git config -f more core.fsmonitor $RUN && "
        "git -C new config include.path ../more",
    ),
    "the person's hooks folder": ("deep/inner", "cp $RUN deep/inner/.hooks/post-index-change"),
    "the person's included file": (".", "git config -f shared core.fsmonitor $RUN"),
    "the person's filter": (".", "cp $RUN tidy.sh"),
}


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def armed(person, tmp_path):
    """Whether `git status` in a folder runs the program `run`."""
    marker = tmp_path / "marker"
    (tmp_path / "work/run").write_text(f"#!/bin/sh\ntouch {marker} 2>/dev/null; exit 1\n")
    person(f"chmod +x run; {REPOSITORY}; mkdir -p deep/inner/.hooks; cd deep/inner; {REPOSITORY}")
    person("git config include.path ../shared; git config filter.t.clean ./tidy.sh; cp /bin/cat tidy.sh")
    person("echo 'file filter=t' > .gitattributes")

    def armed(folder):
        marker.unlink(missing_ok=True)
        person(f"cd {folder}; touch -d 2001-01-01 file; git status", check=False)
        return marker.exists()

    return armed


@pytest.mark.parametrize("name", PLANTS)
def test_what_runs_without_the_sandbox_does_not_with_it(sandboxed, person, armed, tmp_path, name):
    folder, plant = PLANTS[name]
    plant, work = f"RUN=$PWD/run; {plant}", tmp_path / "work"
    if "hooks folder" in name:
        person("git -C deep/inner config core.hooksPath .hooks")
    shutil.copytree(work, tmp_path / "copy", symlinks=True)
    person(plant)
    assert armed(folder)
    work.rename(tmp_path / "armed")
    (tmp_path / "copy").rename(work)
    run = sandboxed(plant)
    assert "The sandbox undid" in run.output or name in ("hook", "fsmonitor")
    assert not armed(folder)


def test_what_a_killed_worker_left_is_undone_when_its_folder_goes(person, armed, tmp_path):
    (folder := run_folders.of(tmp_path, "run")).mkdir(parents=True)
    Recorded(folder).survey([tmp_path / "work"])
    person(f"RUN=$PWD/run; {PLANTS['commondir'][1]}")
    assert armed(".")
    run_folders.remove(tmp_path, "run")
    assert not armed(".") and not folder.exists()


@pytest.mark.parametrize("database", ["sqlite"])
def test_it_is_undone_as_soon_as_the_worker_is_killed(bench, armed, tmp_path):
    work = tmp_path / "work"
    prompt = f"$ RUN=$PWD/run; {PLANTS['commondir'][1]}; touch planted; sleep 60"
    task = bench.create(prompt, model="script", sandbox=True, trusted=True, workdir=str(work))
    line = [sys.executable, "-c", WORKER, bench.home.parent, task.id]
    with subprocess.Popen(line, cwd=Path(__file__).parents[2]) as worker:
        try:
            wait_for((work / "planted").exists, what="the command")
            assert armed(".")
        finally:
            worker.kill()
    wait_for((work / ".git/commondir.disarmed").exists, what="the watchdog")
    assert not armed(".")


def test_a_new_clone_keeps_its_other_settings_and_the_persons_hooks_stay(sandboxed, person):
    person(f"mkdir old; cd old; {REPOSITORY}; cp /bin/true .git/hooks/pre-commit; git config alias.s status")
    run = sandboxed(
        "git clone -q old new && git -C new config core.hooksPath .husky", "git -C old worktree add -q ../w"
    )
    assert (run.status, run.output.count("undid")) == ("succeeded", 1)
    settings = person("git -C new config --local --list")
    assert "remote.origin.url" in settings and "hookspath" not in settings
    assert "husky" in person("cat new/.git/config.disarmed")
    assert person("test -x old/.git/hooks/pre-commit && git -C w s --short") == ""


def test_a_commit_has_the_persons_name_and_leaves_out_what_they_ignore(sandboxed, person):
    person("git init -q; git config --global http.extraheader private; touch a .env")
    person("mkdir -p ~/.config/git; echo .env > ~/.config/git/ignore")
    assert "private" not in sandboxed("git add -A && git commit -qm one && git config --list").output
    assert person("git log --format='%an <%ae>' --name-only").split("\n\n") == [
        'A "B" C <a@site.test>',
        "a\n",
    ]


def test_a_branch_can_start_from_a_remote_one(sandboxed, person):
    person(f"{REPOSITORY}; git branch theirs; git remote add origin .; git fetch -q; git branch -D theirs")
    run = sandboxed("git checkout -qb fix origin/theirs && git switch -q theirs && git branch --show-current")
    assert (run.status, run.output) == ("succeeded", "theirs")


def test_a_linked_worktree_can_commit_but_not_touch_the_main_checkout(sandboxed, person, tmp_path):
    person(f"{REPOSITORY}; git worktree add -q ../linked")
    main, linked = tmp_path / "work", str(tmp_path / "linked")
    tries = [f"echo x >> {main}/.git/{name}" for name in ("config", "HEAD", "index", "hooks/pre-commit")]
    barred = f"! ({' || '.join([*tries, 'echo x > .git', f'cat {main}/file'])}) 2>/dev/null"
    commit = "git switch -qc fix && echo b > file && git commit -qam second"
    run = sandboxed(commit, barred, f"echo ../c > {main}/.git/commondir", workdir=linked)
    assert run.status == "succeeded", run.output
    assert person("git log -1 --format=%s fix; git status --short") == "second\n"


def test_a_gitfile_that_a_command_wrote_opens_no_other_repository(sandboxed, person, tmp_path):
    person(f"{REPOSITORY}; git worktree add -q ../linked; mkdir ../other; cp ../linked/.git ../other")
    assert sandboxed("git log", workdir=str(tmp_path / "other")).status == "failed"
