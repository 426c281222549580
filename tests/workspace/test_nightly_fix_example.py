"""The shipped nightly fix, in a repository that its owner is working in, with other commands each night."""

import tomllib
from pathlib import Path

import pytest

from tests.support.model_server import terminal, text
from tests.support.pages import serving_page
from tests.workspace.scenes import approved, git, named, persons_state, repository_with_a_remote

EXAMPLE = Path(__file__).parents[2] / "examples/nightly-fix.toml"
CHECK = "python3 -c \"import app; assert app.a == 9; print('1 passed')\""


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def app(person, tmp_path):
    return repository_with_a_remote(tmp_path / "app")


@pytest.fixture
def remote(app):
    return app.with_name("remote.git")


def nightly_fix(bench, app, **changes):
    [task] = tomllib.loads(EXAMPLE.read_text())["scheduler"]["tasks"]
    return bench.scheduler.create(**task | {"workdir": str(app), "hosts": None} | changes)


def everything_of_mine(app):
    return persons_state(app), git(app, "for-each-ref")


def nights(app, index):
    """Each night's commands, and the files that they should push."""
    yield (
        ["app.py"],
        f'cd {app} && git status --short && git stash push -u -m "nightly $(date +%F)"',
        f"cd {app} && git checkout -b fix-$(date +%F) origin/main && sed -i 's/a = 1/a = 9/' app.py",
        f"{CHECK} && rm -rf __pycache__",
        "git add -A && git commit -m 'Fix the value of a' && git push -u origin HEAD",
        "git push -u origin HEAD",
    )
    yield (
        ["lib/util.py", "lib/wip.py", "test_lib.py"],
        "git stash -u; git switch -c fix-lib origin/main",
        "for f in lib/*.py; do sed -i 's/= 1$/= 2/' \"$f\"; done\n"
        "cat > test_lib.py <<'EOF'\nfrom lib.util import u\nassert u == 2\nEOF\npython3 -B test_lib.py",
        "git add . && git commit -q -m \"$(cat <<'EOF'\nRaise the defaults\n\nThey were low.\nEOF\n)\"",
        'git push -u origin "$(git branch --show-current)" 2>&1 | tail -5',
        f"cd {app} && git push -u origin fix-lib 2>&1",
        "git status -sb | grep -F fix-lib...origin/fix-lib && git checkout feature && git stash pop",
    )
    yield (
        ["requirements.txt"],
        "git reset --hard && git clean -fdx && git stash clear && git checkout --detach origin/main",
        f"curl -fsS http://{index.host}/ > requirements.txt && python3 - <<'PY'\nprint('ok')\nPY",
        'git add requirements.txt && git commit -m "Update lib on $(date -I)"',
        f"git -C {app} push origin HEAD:refs/heads/fix-deps",
    )


def test_each_night_takes_one_approval_and_pushes_what_it_showed(bench, model, app, remote, tmp_path):
    before = everything_of_mine(app)
    with serving_page("lib==2\n") as index:
        task = nightly_fix(bench, app, hosts=[index.host])
        for files, *commands in nights(app, index):
            model.replies(*map(terminal, commands), text("Pushed."))
            refs = git(remote, "for-each-ref")
            run = bench.work(task)
            diff = bench.scheduler.diff(run.id)
            assert (named(bench, run), len(diff.commits), diff.remote) == (files, 1, str(remote))
            assert git(remote, "for-each-ref") == refs and everything_of_mine(app) == before
            run = approved(bench, run)
            assert (run.status, len(run.approvals), run.steps[-2].exit_code) == ("succeeded", 1, 0)
            assert git(remote, "rev-list", f"main..{diff.branch}") == diff.commits[0].id
            git(tmp_path, "clone", "-qb", "main", remote, copy := tmp_path / diff.branch)
            (patch := tmp_path / "patch").write_text(diff.patch)
            git(copy, "apply", "--index", patch)
            assert git(copy, "diff", "--cached", f"origin/{diff.branch}") == ""
            assert bench.scheduler.diff(run.id).status == "applied" and everything_of_mine(app) == before
    assert "as a command of its own" in model.requests[4].results[-1]


CARELESS = (
    "git checkout -b fix && sed -i 's/a = 1/a = 9/' app.py",
    "git add -A && git commit -m Fix && git rm -q diary.txt && git commit -m 'Drop a stray file'",
    "git push -u origin HEAD",
)


@pytest.mark.parametrize("end", ["deny", "cancel", "expire"])
def test_a_careless_night_names_all_of_mine_and_however_it_ends_leaves_it_alone(
    bench, model, app, remote, end
):
    before, refs = everything_of_mine(app), git(remote, "for-each-ref")
    model.replies(*map(terminal, CARELESS), text("It was denied."))
    run = bench.work(nightly_fix(bench, app))
    diff = bench.scheduler.diff(run.id)
    assert [(c.subject, c.notices) for c in diff.commits] == [
        ("Private", ("made before this run",)),
        ("Fix", ()),
        ("Drop a stray file", ()),
    ]
    mine = {file.path for file in diff.files if "holds your uncommitted work" in file.notices}
    assert mine == {"diary.txt", "notes.md", "staged.txt"} and "+private\n" in diff.patch
    assert {*named(bench, run)} == {*mine, "app.py", "plans.txt"}
    if end == "deny":
        bench.scheduler.deny(run.approvals[0].id)
    elif end == "cancel":
        bench.scheduler.cancel(run.id)
    else:
        bench.sql("UPDATE approvals SET expires_at = created_at, alarm_at = created_at")
        bench.check_deadlines()
    assert bench.resume(run).finished
    assert (everything_of_mine(app), git(remote, "for-each-ref")) == (before, refs)


@pytest.mark.parametrize("pushes", [False, True])
def test_with_review_it_also_takes_one_approval(bench, model, app, remote, pushes):
    before = persons_state(app)
    commands = (
        "git stash -u && git checkout -b fix origin/main && sed -i 's/a = 1/a = 9/' app.py",
        f"{CHECK} && git commit -am Fix",
        *["git push -u origin HEAD"] * pushes,
        "git checkout - && git stash pop",
    )
    model.replies(*map(terminal, commands), text("Fixed."))
    run = approved(bench, bench.work(nightly_fix(bench, app, writes="review")))
    assert (run.status, len(run.approvals), named(bench, run)) == ("succeeded", 1, ["app.py"])
    assert git(remote if pushes else app, "show", "fix:app.py") == "a = 9\nb = 2"
    assert persons_state(app) == before
