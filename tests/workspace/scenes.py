"""A person's folder and repository, and runs that work in a view of them."""

import logging
import stat
import subprocess
from datetime import timedelta

from tareas.service.logs import ErrorLog
from tareas_beat.jobs.recovery import recover_lapsed
from tests.support.site import now

IDENTITY = ("-c", "user.name=Owner", "-c", "user.email=owner@example.com")


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", folder, *IDENTITY, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def contents(folder):
    """Everything but git's own files."""
    found = {}
    for path in folder.rglob("*"):
        if ".git" not in (name := path.relative_to(folder)).parts:
            mode = path.lstat().st_mode
            what = path.readlink() if path.is_symlink() else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(name)] = mode, what
    return found


def repository_at_work(folder):
    """On a branch of their own, with a stash, and staged, unstaged, untracked and ignored work."""
    files = {
        "app.py": "a = 1\nb = 2\n",
        "notes.md": "one\n",
        "lib/util.py": "u = 1\n",
        "lib/wip.py": "w = 1\n",
    }
    fill(folder, files | {".gitignore": ".env\nbuild/\n"})
    git(folder, "init", "-qb", "main")
    git(folder, "config", "user.name", "Owner")
    git(folder, "config", "user.email", "owner@example.com")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Begin")
    git(folder, "checkout", "-qb", "feature")
    fill(folder, {"notes.md": "stashed\n"})
    git(folder, "stash", "-q")
    fill(folder, {"staged.txt": "staged\n"})
    git(folder, "add", "staged.txt")
    return fill(folder, {"notes.md": "one\nmine\n", "diary.txt": "private\n", ".env": "KEY=1\n"})


def repository_with_a_remote(folder):
    """At work as above, with a commit that the remote beside it does not have."""
    repository_at_work(folder)
    git(folder.parent, "init", "-q", "--bare", "remote.git")
    git(folder, "remote", "add", "origin", folder.with_name("remote.git"))
    git(folder, "push", "-q", "origin", "main")
    git(fill(folder, {"plans.txt": "secret plans\n"}), "add", "plans.txt")
    git(folder, "commit", "-qm", "Private", "plans.txt")
    return folder


def persons_state(folder):
    asked = (
        "symbolic-ref HEAD",
        "rev-parse HEAD",
        "stash list --format=%H",
        "ls-files -sv",
        "config --local -l",
    )
    return contents(folder), [git(folder, *words.split()) for words in asked]


def script(bench, folder, *commands, writes="on_success", **options):
    prompt = "\n".join(f"$ {command}" for command in commands)
    options = {"model": "script", "trusted": True, "workdir": str(folder), "writes": writes} | options
    return bench.create(prompt, name=f"task {len(bench.scheduler.list())}", **options)


def approved(bench, run):
    assert run.status == "waiting", run.reason
    bench.scheduler.approve(run.approvals[-1].id)
    return bench.resume(run)


def recover(bench):
    bench.sql("UPDATE runs SET lease_until = :past WHERE status = 'running'", past=now() - timedelta(hours=1))
    recover_lapsed(bench.ctx, ErrorLog(logging.getLogger(__name__)))


def named(bench, run):
    return sorted(file.path for file in bench.scheduler.diff(run.id).files)


def left_behind(site):
    return [*(site.home / "runs").glob("*")]
