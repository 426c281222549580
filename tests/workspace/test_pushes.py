"""A request to push shows the remote, the commits and their diff, and only those are sent."""

import zlib

import pytest

from tareas.errors import ConflictError
from tests.support.model_server import terminal, text
from tests.workspace.scenes import approved, fill, git, named, repository_with_a_remote, script

FIX = "git checkout -qfb fix origin/main && sed -i 's/a = 1/a = 9/' app.py && git commit -qm Fix app.py"
PUSH = "git push -u origin HEAD"
OUTSIDE = {"sandbox": True, "outside_sandbox": ["git push *"]}
SETTINGS = {
    "view": OUTSIDE | {"writes": "none"},
    "sandbox": OUTSIDE | {"writes": "direct"},
    "no sandbox": {"writes": "direct", "always_ask": ["git push"]},
}


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def app(person, tmp_path):
    return repository_with_a_remote(tmp_path / "app")


@pytest.fixture
def remote(app):
    return app.with_name("remote.git")


@pytest.fixture
def work(bench, app):
    return lambda *commands, on="view": bench.work(script(bench, app, *commands, **SETTINGS[on]))


def refs(repository):
    return git(repository, "for-each-ref", "--format=%(refname:short)").split()


def subjects(bench, run):
    return [commit.subject for commit in bench.scheduler.diff(run.id).commits]


@pytest.mark.parametrize("on", SETTINGS)
def test_only_the_commits_that_were_shown_are_pushed(bench, work, app, remote, on):
    git(app, "config", "push.followTags", "true")
    git(app, "tag", "-am", "Mine", "mine", "origin/main")
    run = work(FIX, PUSH, "git rev-parse origin/fix", on=on)
    diff = bench.scheduler.diff(run.id)
    assert (diff.remote, diff.branch, subjects(bench, run)) == (str(remote), "fix", ["Fix"])
    assert "-a = 1\n+a = 9\n" in diff.patch and run.approvals[0].digest == diff.digest
    git(app, "commit", "-qm", "During the wait", "--allow-empty")
    run = approved(bench, run)
    assert (run.status, refs(remote)) == ("succeeded", ["fix", "main"]), run.reason
    assert git(remote, "rev-parse", "fix") == diff.commits[0].id == run.steps[-1].output.strip()


@pytest.mark.parametrize("on", ["view", "sandbox"])
def test_the_runs_hooks_and_settings_neither_run_nor_redirect_it(bench, work, app, remote, marker, on):
    git(app.parent, "init", "-q", "--bare", other := app.with_name("other.git"))
    settings = (
        f"remote.origin.pushurl={other} url.{other}.insteadOf={remote} remote.origin.receivepack=$PWD/x"
    )
    planted = (
        f"printf '#!/bin/sh\\ntouch {marker}\\n' > x; chmod +x x",
        "for hook in pre-push reference-transaction; do cp x .git/hooks/$hook; done; true",
        f"for each in {settings} core.fsmonitor=$PWD/x; do git config ${{each%=*}} ${{each#*=}}; done; true",
    )
    run = approved(bench, work(FIX, *planted, PUSH, on=on))
    assert (run.status, refs(remote), refs(other), marker.exists()) == (
        "succeeded",
        ["fix", "main"],
        [],
        False,
    )


def test_without_a_sandbox_my_own_hook_can_stop_it(bench, work, app, remote):
    fill(app, {".git/hooks/pre-push": "#!/bin/sh\necho Not today\nexit 1\n"})
    (app / ".git/hooks/pre-push").chmod(0o755)
    run = approved(bench, work(FIX, PUSH, on="no sandbox"))
    assert (run.status, "Not today" in run.output, refs(remote)) == ("failed", True, ["main"])
    assert bench.scheduler.diff(run.id).status == "not_applied"


def test_it_connects_as_my_repository_says_and_only_once_approved(bench, work, app, remote, marker):
    ssh = app.with_name("ssh")
    ssh.write_text(f'#!/bin/sh\ntouch {marker}\nfor last; do :; done\nexec sh -c "$last"\n')
    ssh.chmod(0o755)
    git(app, "config", "core.sshCommand", ssh)
    git(app, "config", "url.git@site.test:.insteadOf", "work:")
    git(app, "remote", "set-url", "origin", f"work:{remote}")
    run = work(FIX, "git push")
    assert (bench.scheduler.diff(run.id).remote, marker.exists()) == (f"git@site.test:{remote}", False)
    assert (approved(bench, run).status, refs(remote)) == ("succeeded", ["fix", "main"])


def test_a_wrong_idea_of_the_remote_pushes_nothing_and_asks_again(bench, model, app, remote):
    # As when a branch has been deleted there since the last fetch.
    git(app, "update-ref", "refs/remotes/origin/gone", "HEAD")
    commands = ("git checkout -qb fix && git commit -qm Fix app.py --allow-empty", PUSH, PUSH)
    model.replies(*map(terminal, commands), text("Pushed."))
    run = bench.work(bench.create(trusted=True, workdir=str(app), **SETTINGS["view"]))
    assert subjects(bench, run) == ["Fix"]
    run = approved(bench, run)
    assert (refs(remote), subjects(bench, run)) == (["main"], ["Private", "Fix"])
    assert (approved(bench, run).status, refs(remote)) == ("succeeded", ["fix", "main"])


def test_a_remote_that_has_moved_on_takes_no_second_approval(bench, work, app, remote):
    run = work(FIX, PUSH)
    git(
        remote,
        "update-ref",
        "refs/heads/main",
        git(remote, "commit-tree", "-pmain", "-mNewer", "main^{tree}"),
    )
    assert (approved(bench, run).status, refs(remote)) == ("succeeded", ["fix", "main"])


def test_a_forced_push_a_tag_and_a_deletion_say_so(bench, work, app, remote):
    git(app, "push", "-q", "origin", "feature", "main:old")
    run = work(FIX, "git tag -am One v1", "git push origin +fix:feature v1 :old")
    assert (
        bench.scheduler.diff(run.id).branch
        == "feature (FORCED, which drops 1 commit), refs/tags/v1, old (DELETED)"
    )
    assert "plans.txt" in named(bench, run)
    assert (approved(bench, run).status, refs(remote)) == ("succeeded", ["feature", "main", "v1"])
    assert git(remote, "log", "-1", "--format=%s", "feature") == "Fix"


@pytest.mark.parametrize("push", ["git push -f origin HEAD:feature", "git push origin --delete feature"])
def test_a_commit_that_reached_the_remote_during_the_wait_is_not_wiped_unseen(
    bench, model, app, remote, push
):
    git(app, "push", "-q", "origin", "feature")
    model.replies(*map(terminal, (FIX, push, push)), text("Pushed."))
    run = bench.work(bench.create(trusted=True, workdir=str(app), **SETTINGS["view"]))
    git(app.parent, "clone", "-qb", "feature", remote, colleague := app.with_name("colleague"))
    git(fill(colleague, {"theirs.txt": "theirs\n"}), "add", "-A")
    git(colleague, "commit", "-qm", "Theirs")
    git(colleague, "push", "-q")
    run = approved(bench, run)
    assert git(remote, "log", "-1", "--format=%s", "feature") == "Theirs"
    assert "drops 2 commits" in bench.scheduler.diff(run.id).branch
    assert approved(bench, run).status == "succeeded"
    assert "Theirs" not in git(remote, "log", "--all", "--format=%s")


def test_what_the_run_has_fetched_is_not_shown_as_pushed(bench, app, remote):
    newer = git(remote, "commit-tree", "-pmain", "-mNewer", "main^{tree}")
    git(remote, "update-ref", "refs/heads/main", newer)
    run = bench.work(
        script(bench, app, "git fetch -q", FIX, PUSH, readable=[str(remote)], **SETTINGS["view"])
    )
    assert subjects(bench, run) == ["Fix"]
    assert (approved(bench, run).status, git(remote, "rev-parse", "fix^")) == ("succeeded", newer)


def test_a_run_can_amend_what_it_has_pushed(bench, work, remote):
    run = work(FIX, PUSH, "git commit -q --amend -m Better", "git push --force-with-lease")
    run = approved(bench, approved(bench, run))
    assert (run.status, git(remote, "log", "-1", "--format=%s", "fix")) == ("succeeded", "Better"), run.output


def test_a_shallow_clone_of_the_runs_is_pushed_by_its_address(bench, work, app, remote):
    git(app, "push", "-q", "origin", "feature")
    clone = (
        f"git clone -q --depth 1 file://{app} copy && cd copy && touch new && git add . && git commit -qm New"
    )
    run = approved(bench, work(clone, f"cd copy && git push {remote} HEAD:feature"))
    assert (run.status, git(remote, "log", "-1", "--format=%s", "feature")) == ("succeeded", "New"), (
        run.reason
    )


@pytest.mark.parametrize(
    ("before", "push", "why"),
    [
        ("git remote add mine /srv/x", "git push mine HEAD", 'no remote "mine"'),
        ("git clone -q file://$PWD copy", "cd copy && git push origin HEAD", "Give its address"),
        ("git init -q --bare x.git", "git push ./x HEAD", "the sandbox can write"),
        ("true", "git push --mirror origin", 'what "--mirror" would push'),
        ("true", "git push origin missing", 'no branch, tag or commit "missing"'),
        ("git checkout -q --detach", PUSH, "as in HEAD:fix"),
        ("true", f"{PUSH} && {PUSH}", "a command of its own"),
    ],
)
def test_what_cannot_be_shown_is_refused_and_nobody_is_asked(work, before, push, why):
    run = work(before, push)
    assert (run.status, run.approvals) == ("failed", []) and why in run.reason


def test_a_damaged_object_is_not_believed(work, app):
    git(fill(app, {"lib/util.py": "u = 2\n"}), "commit", "-qm", "Lib", "lib")
    tree = git(app, "rev-parse", "origin/main:lib")
    (file := app / ".git/objects" / tree[:2] / tree[2:]).unlink()
    file.write_bytes(zlib.compress(b"tree 0\0"))
    assert f"{tree} in the repository is damaged" in work(PUSH, on="sandbox").reason


def test_a_push_is_not_asked_about_before_its_commits_exist(bench, model, app):
    model.replies(terminal(FIX, PUSH), text("Pushed."))
    run = bench.work(bench.create(workdir=str(app)))
    assert [approval.command for approval in run.approvals] == [FIX]
    run = approved(bench, run)
    assert subjects(bench, run) == ["Fix"]
    with pytest.raises(ConflictError, match="does not offer read-only"):
        bench.scheduler.approve(run.approvals[-1], read_only=True)


def test_without_a_sandbox_a_push_among_other_commands_says_that_it_is_not_shown(work):
    [asked] = work(f"{FIX} && {PUSH}", on="no sandbox").approvals
    assert asked.digest is None and "the commits are not shown" in asked.why


@pytest.mark.parametrize(
    ("on", "command", "asks", "where"),
    [
        ("view", f"cd lib && {PUSH}", True, "outside_sandbox"),
        ("view", f"git commit -m x && {PUSH}", False, "view"),
        ("view", f"{PUSH}; {PUSH}", False, "nowhere"),
        ("sandbox", "git stash push", False, "sandbox"),
        ("no sandbox", PUSH, True, "no_sandbox"),
    ],
)
def test_permits_says_where_it_would_run(bench, tmp_path, on, command, asks, where):
    verdict = bench.scheduler.permits(script(bench, tmp_path, "true", **SETTINGS[on]).id, command)
    assert (verdict.asks, verdict.where) == (asks, where)


def test_a_push_stays_when_the_runs_own_work_has_satisfied_its_precheck(bench, app, remote):
    options = SETTINGS["no sandbox"] | {"precheck": "grep -q 'a = 1' app.py", "schedule": "every 5m"}
    git(app, "checkout", "-qf", "origin/main")
    run = bench.work(task := script(bench, app, FIX, PUSH, **options))
    [slot] = bench.fire(task.next_run_at)
    assert (bench.resume(slot).status, approved(bench, run).status) == ("skipped", "succeeded")
    assert refs(remote) == ["fix", "main"]
