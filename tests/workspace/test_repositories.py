"""A run in a repository that its owner is working in."""

import pytest

from tests.workspace.scenes import approved, fill, git, named, persons_state, repository_at_work, script

FIX = "sed -i 's/a = 1/a = 9/' app.py"


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def repository(tmp_path):
    return repository_at_work(tmp_path / "app")


def branches(repository):
    return {*git(repository, "branch", "--format=%(refname:short)").split()} - {"main", "feature"}


@pytest.mark.parametrize(
    "commands",
    [
        ["git checkout -qb fix", FIX, "git commit -qm Fix app.py"],
        [
            "git stash -qu",
            "git checkout -q main",
            "git checkout -qb fix",
            FIX,
            "git add -A; git commit -qm Fix",
        ],
        [
            "git stash -q; git checkout -qb fix",
            FIX,
            "git commit -qam Fix; git checkout -q -; git stash pop -q",
        ],
        ["git add -A; git reset -q --hard; git clean -qfdx; git stash clear", FIX, "git commit -qam Fix"],
    ],
)
def test_commits_arrive_as_a_branch_and_my_work_is_untouched(bench, repository, commands):
    before = persons_state(repository)
    run = bench.work(script(bench, repository, *commands, writes="review"))
    diff = bench.scheduler.diff(run.id)
    assert [(file.path, file.committed, file.notices) for file in diff.files] == [("app.py", True, ())]
    assert ([commit.subject for commit in diff.commits], branches(repository)) == (["Fix"], set())
    run = approved(bench, run)
    assert run.status == "succeeded", run.reason
    name = "fix" if "-qb fix" in " ".join(commands) else f"tareas/{run.id[:8]}"
    assert (branches(repository), diff.branch) == ({name}, name) and name in run.reason
    assert git(repository, "rev-parse", name) == diff.commits[0].id
    assert persons_state(repository) == before
    git(repository, "fsck", "--strict")


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("git stash -qu", "notes.md"),
        ("git add -A; git reset -q --hard", "notes.md"),
        ("git checkout -q -- .", "notes.md"),
        ("git -C . clean -qfdx", "diary.txt"),
    ],
)
def test_what_git_discards_in_the_view_is_no_change(bench, repository, command, kept):
    before = persons_state(repository)
    run = bench.work(script(bench, repository, command))
    assert (run.status, persons_state(repository), branches(repository)) == ("succeeded", before, set())
    assert f'"{kept}"' in run.reason


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("git stash -q", "notes.md"),
        ("git restore notes.md", "notes.md"),
        ("git checkout -qfb fix main", "notes.md"),
        ("git clean -qf", "diary.txt"),
        ("git checkout -qb fix main", "lib/wip.py"),
    ],
)
def test_an_edit_made_after_git_set_mine_aside_does_not_undo_mine(bench, repository, command, path):
    git(fill(repository, {"lib/wip.py": "w = 2\n"}), "commit", "-qm", "Mine", "lib/wip.py")
    before = persons_state(repository)
    run = bench.work(script(bench, repository, command, f"echo run >> {path}"))
    assert (run.status, persons_state(repository)) == ("failed", before)
    assert f'undo your work in "{path}"' in run.reason


def test_after_git_status_a_move_is_whole_and_my_lines_can_be_edited(bench, repository):
    commands = ("touch app.py; git status", "mv diary.txt lib; sed -i s/mine/ours/ notes.md")
    run = bench.work(script(bench, repository, *commands))
    assert (run.status, named(bench, run)) == ("succeeded", ["diary.txt", "lib/diary.txt", "notes.md"])
    assert not (repository / "diary.txt").exists()


def test_i_can_go_on_editing_a_file_that_the_run_only_stashed(bench, repository):
    commands = ("git stash -qu", FIX, "git stash pop -q")
    run = bench.work(script(bench, repository, *commands, always_ask=["git stash pop"]))
    fill(repository, {"notes.md": "one\nmine\nmore\n"})
    run = approved(bench, run)
    assert (run.status, named(bench, run)) == ("succeeded", ["app.py"]), run.reason
    assert (repository / "notes.md").read_text() == "one\nmine\nmore\n"


def test_a_tag_and_a_new_repositorys_history_are_not_dropped_in_silence(bench, repository):
    run = bench.work(script(bench, repository, "git tag v1; git init -q new; touch new/file"))
    assert run.status == "succeeded" and '".git/refs/tags/v1", "new/.git"' in run.reason


def test_an_edit_on_top_of_mine_is_applied(bench, repository):
    run = bench.work(script(bench, repository, "git stash -q; git stash pop -q", "echo run >> notes.md", FIX))
    assert named(bench, run) == ["app.py", "notes.md"]
    assert (repository / "notes.md").read_text() == "one\nmine\nrun\n"


def test_my_work_that_a_commit_carries_off_is_named_even_if_a_later_one_removes_it(bench, repository):
    commands = (FIX, "git checkout -qb fix; git add -A; git commit -qm Fix", "git rm -q diary.txt")
    before = persons_state(repository)
    run = bench.work(script(bench, repository, *commands, "git commit -qm Tidy", writes="review"))
    files = bench.scheduler.diff(run.id).files
    carried = [file.path for file in files if "holds your uncommitted work" in file.notices]
    assert carried == ["diary.txt", "notes.md", "staged.txt"]
    assert '"diary.txt", "notes.md", "staged.txt"' in run.approvals[0].reason
    assert approved(bench, run).status == "succeeded" and persons_state(repository) == before


@pytest.mark.parametrize("writes", ["review", "on_success"])
def test_ignored_files_are_applied_only_without_a_review(bench, repository, writes):
    run = bench.work(
        script(bench, repository, FIX, "mkdir build; touch build/out; echo 2 > .env", writes=writes)
    )
    if writes == "review":
        assert named(bench, run) == ["app.py"] and '".env", "build/out"' in run.approvals[0].reason
        approved(bench, run)
    assert (
        (repository / "build").exists()
        == ((repository / ".env").read_text() == "2\n")
        == (writes != "review")
    )


@pytest.mark.parametrize("shape", ["linked worktree", "folder of repositories"])
def test_other_shapes_of_folder(bench, repository, tmp_path, shape):
    folder, start, path = {
        "linked worktree": (tmp_path / "linked", "lib", "lib/util.py"),
        "folder of repositories": (tmp_path / "code", "app/lib", "app/lib/util.py"),
    }[shape]
    if shape == "linked worktree":
        git(repository, "worktree", "add", "-q", folder, "main")
    elif shape == "folder of repositories":
        folder.mkdir()
        repository = repository.rename(folder / "app")
    before = persons_state(repository)
    commit = "git stash -q && git checkout -qb fix && echo 'u = 2' > util.py && git commit -qam Fix"
    run = bench.work(script(bench, folder, f"cd {start} && {commit}", writes="review"))
    assert run.status == "waiting", (run.reason, run.output)
    assert named(bench, run) == [path]
    assert approved(bench, run).status == "succeeded"
    assert git(repository, "diff", "--name-only", "main", "fix") == "lib/util.py"
    assert persons_state(repository) == before


def test_a_run_in_a_subfolder_sees_nothing_of_the_rest_and_heeds_what_is_ignored(bench, repository):
    commands = ("! git log && test ! -e ../.git", "echo 'v = 2' >> util.py; touch .env")
    run = bench.work(script(bench, repository / "lib", *commands, writes="review"))
    assert named(bench, run) == ["util.py"]
    assert approved(bench, run).status == "succeeded"
    assert git(repository, "diff", "--name-only", "lib") == "lib/util.py"


def test_a_worktree_and_a_dead_git_file_inside_the_folder_do_no_harm(bench, repository):
    git(repository, "worktree", "add", "-q", "inner", "main")
    fill(repository, {"old/.git": "gitdir: /gone"})
    commands = ("git checkout -qb fix", FIX, "git commit -qm Fix app.py", "touch inner/new old/new")
    run = bench.work(script(bench, repository, *commands))
    assert (run.status, branches(repository)) == ("succeeded", {"fix"}), run.reason
    assert named(bench, run) == ["app.py", "inner/new", "old/new"]


def test_nothing_that_the_run_planted_is_run_or_kept(bench, repository, marker):
    planted = (
        f"printf '#!/bin/sh\\ntouch {marker}\\n' > x && chmod +x x",
        "echo '* filter=x diff=x' > .gitattributes",
        "git add x .gitattributes && git commit -qm Plant x .gitattributes",
        "for hook in reference-transaction post-index-change pre-push; do cp x .git/hooks/$hook; done",
        "for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv core.pager "
        "core.sshCommand; do git config $key $PWD/.git/hooks/pre-push; done",
    )
    before = persons_state(repository)
    run = approved(bench, bench.work(script(bench, repository, *planted, writes="review")))
    git(repository, "status")
    assert (run.status, persons_state(repository), marker.exists()) == ("succeeded", before, False)
    assert not (repository / ".git/hooks/pre-push").exists()


def test_a_command_does_not_leave_the_sandbox_for_a_view_with_planted_settings(bench, repository, marker):
    commands = (f"git config core.sshCommand 'touch {marker}'", "git status")
    run = bench.work(script(bench, repository, *commands, outside_sandbox=["git status"]))
    assert "core.sshcommand" in approved(bench, run).reason.lower()


def test_work_that_was_pushed_is_not_asked_about_again(bench, repository, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(repository, "remote", "add", "origin", tmp_path / "remote")
    commands = ("git checkout -qb fix", FIX, "git commit -qm Fix app.py", "git push origin fix")
    run = approved(
        bench, bench.work(script(bench, repository, *commands, writes="review", outside_sandbox=commands[3:]))
    )
    assert (run.status, len(run.approvals)) == ("succeeded", 1)
    assert git(tmp_path / "remote", "show", "fix:app.py") == "a = 9\nb = 2"


def test_a_branch_that_i_made_meanwhile_is_not_moved(bench, repository):
    commands = ("git checkout -qb fix", FIX, "git commit -qm Fix app.py", "touch new")
    run = bench.work(script(bench, repository, *commands, writes="review"))
    git(repository, "branch", "fix")
    run = approved(bench, run)
    assert run.status == "failed" and "the branch fix" in run.reason and not (repository / "new").exists()
    assert git(repository, "rev-parse", "fix") == git(repository, "rev-parse", "HEAD")


def test_nothing_that_my_git_would_run_is_applied_unseen(bench, repository):
    git(repository, "config", "core.hooksPath", "tools/hooks")
    git(repository, "config", "include.path", "../shared.gitconfig")
    commands = (
        "mkdir -p tools/hooks; touch tools/hooks/pre-commit shared.gitconfig",
        "git init -q --bare lib",
    )
    before = persons_state(repository)
    run = bench.work(script(bench, repository, *commands))
    assert (run.status, persons_state(repository)) == ("succeeded", before)
    assert '"shared.gitconfig"' in run.reason
