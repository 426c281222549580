"""Each planted case is shown to run without the guard, and to run nothing with it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tareas_workers.errors import TerminalError
from tareas_workers.git_guard.guard import outside_environment, protected
from tareas_workers.git_guard.keys import is_inert
from tareas_workers.terminal import environment

COMMIT = "echo more >> file && git add file && git commit -qm more"
PUSH = "git push -q origin main"
SSH = "git remote set-url origin nowhere.invalid:repo"
LOCAL = "git init -q --bare evil && git remote set-url origin evil"


class Host:
    """A home, a bare remote, and a working folder that holds a clone named repo."""

    def __init__(self, folder):
        self.folder, self.work, self.marker = folder, folder / "work", folder / "marker"
        self.env = environment([], {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}) | {
            "GIT_CONFIG_NOSYSTEM": "1",
            # So that a case that fails to plant its own program dials nothing.
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "PLANT": str(self.work / "plant"),
            "MARKER": str(self.marker),
        }

    def sh(self, command, *, env=None, prefix=(), check=True):
        arguments = [*prefix, "/bin/sh", "-c", command]
        done = subprocess.run(
            arguments,
            cwd=self.work,
            env=env or self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=30,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def outside(self, command, **options):
        return self.sh(command, env=outside_environment(self.env, self.work), **options)

    def inside(self, command, **options):
        if not shutil.which("bwrap"):
            pytest.skip("needs bubblewrap: apt install bubblewrap")
        read_only, pinned = protected(self.work)
        prefix = ["bwrap", "--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev"]
        for option, paths in [("--bind", [self.work, *pinned]), ("--ro-bind", read_only)]:
            for path in paths:
                prefix += [option, path, path]
        return self.sh(command, prefix=prefix, **options)

    def pushed(self, repository="repo"):
        heads = self.sh(f"git -C {repository} rev-parse main; git --git-dir ../remote.git rev-parse main")
        return len(set(heads.stdout.split())) == 1


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("git"))
    host.work.mkdir()
    host.sh(
        "mkdir ../home ../bin && ln -s /bin/false ../bin/ssh && "
        "git config --global user.name Ana && git config --global user.email ana@example.com && "
        "git config --global init.defaultBranch main && "
        "printf '#!/bin/sh\\ntouch \"$MARKER\"\\n' > plant && chmod +x plant && "
        "git init -q --bare --template= ../remote.git && git clone -q --template= ../remote.git repo && "
        "cd repo && mkdir .git/hooks && git remote set-url origin ../../remote.git && "
        f"{COMMIT} && {PUSH} && {COMMIT}"
    )
    return host.folder


@pytest.fixture
def host(template, tmp_path):
    return Host(Path(shutil.copytree(template, tmp_path.resolve() / "host", symlinks=True)))


SILENCED = {
    "hook": ("cp $PLANT .git/hooks/pre-push", PUSH),
    "linked hook": ("ln -s $PLANT .git/hooks/pre-push", PUSH),
    "husky": ("mkdir .husky && cp $PLANT .husky/pre-push && git config core.hooksPath .husky", PUSH),
    "hook of an inner repository": (
        f"git init -q inner && (cd inner && {COMMIT}) && "
        "cp $PLANT inner/.git/hooks/pre-commit && git submodule -q add ./inner inner",
        "git submodule -q foreach 'echo more >> file; git commit -qam more'",
    ),
    "bare repository": (
        "git clone -q --bare . bare && cp $PLANT bare/hooks/pre-push",
        "git -C bare push ../../../remote.git main",
    ),
}


@pytest.mark.parametrize(("plant", "command"), SILENCED.values(), ids=SILENCED)
def test_planted_hook_does_not_run(host, plant, command):
    host.sh(f"cd repo && {plant}")
    host.outside(f"cd repo && {command}", check=False)
    assert not host.marker.exists()
    host.sh(f"cd repo && {COMMIT} && {command}")
    assert host.marker.exists()


HIDDEN_SSH = f"{SSH} && git config core.sshCommand $PLANT"
REFUSED = {
    "ssh": (HIDDEN_SSH, PUSH, r'repo/\.git/config" sets core\.sshcommand.*~/\.gitconfig'),
    "receivepack": ("git config remote.origin.receivepack $PLANT", PUSH, "remote.origin.receivepack"),
    "uploadpack": ("git config remote.origin.uploadpack $PLANT", "git fetch", "remote.origin.uploadpack"),
    "fsmonitor": ("git config core.fsmonitor $PLANT", "git status", "core.fsmonitor"),
    "alias": ("git config alias.ship '!$PLANT'", "git ship", "alias.ship"),
    "editor": ("git config core.editor $PLANT", "git commit --amend", "core.editor"),
    "signer": ("git config gpg.program $PLANT", "git tag -sm one one", "gpg.program"),
    "credential helper": (
        "git config credential.helper $PLANT",
        "echo url=https://nowhere.invalid | git credential fill",
        "credential.helper",
    ),
    "filter": (
        "git config filter.lfs.clean $PLANT && echo '* filter=lfs' > .gitattributes",
        "git add .",
        "filter.lfs.clean",
    ),
    "merge strategy": (
        "mkdir git-merge-x && cp $PLANT git-merge-x/y && git config pull.twohead x/y",
        "git revert --no-edit HEAD; git cherry-pick HEAD~2",
        "pull.twohead",
    ),
    "insteadOf": (
        "git config protocol.ext.allow always && git config url.ext::$PLANT.insteadOf ../../remote.git",
        PUSH,
        "protocol.ext.allow",
    ),
    "include": (
        f"{SSH} && git config -f more core.sshCommand $PLANT && git config include.path ../more",
        PUSH,
        "include.path",
    ),
    "config.worktree": (
        f"{SSH} && git config extensions.worktreeConfig true && git config --worktree core.sshCommand $PLANT",
        PUSH,
        'config.worktree" sets core.sshcommand',
    ),
    ".git file": (f"{HIDDEN_SSH} && mv .git ../x && echo 'gitdir: ../x' > .git", PUSH, "x/config"),
    ".git link": (f"{HIDDEN_SSH} && mv .git ../x && ln -s ../x .git", PUSH, "x/config"),
    ".git file that leads out": (
        f"{HIDDEN_SSH} && mv .git ../../x && echo 'gitdir: ../../x' > .git",
        PUSH,
        "x/config",
    ),
    "commondir": (
        f"{HIDDEN_SSH} && cp -r .git x && rm x/HEAD .git/config && echo ../x > .git/commondir",
        PUSH,
        "x/config",
    ),
    "commondir over a config": (
        f"cp -r .git y && {HIDDEN_SSH} && mv .git x && mv y .git && echo ../x > .git/commondir",
        PUSH,
        'commondir" replaces',
    ),
    "commondir through /proc": (
        f"{HIDDEN_SSH} && cp -r .git x && rm x/HEAD .git/config && echo /proc/self/cwd/x > .git/commondir",
        PUSH,
        "leads through /proc",
    ),
    "linked config": (
        f"{HIDDEN_SSH} && mv .git/config x && ln -s /proc/self/cwd/x .git/config",
        PUSH,
        "link",
    ),
    "submodule": (
        "git -c protocol.file.allow=always submodule -q add $PWD inner && echo more >> inner/file && "
        "git -C inner config core.fsmonitor $PLANT",
        "git status",
        "modules/inner/config",
    ),
    "local remote": (f"{LOCAL} && cp $PLANT evil/hooks/pre-receive", PUSH, "evil/hooks/pre-receive"),
    "local remote with hooksPath": (
        f"{LOCAL} && cp $PLANT update && git -C evil config core.hooksPath ..",
        PUSH,
        "repo/update",
    ),
    "folder named as the remote": (
        "git remote remove origin && git init -q --bare origin && cp $PLANT origin/hooks/post-receive",
        PUSH,
        "origin/hooks/post-receive",
    ),
    "linked reflog": ("ln -sf $MARKER .git/logs/refs/remotes/origin/main", PUSH, 'origin/main" is a link'),
    "work tree elsewhere": (
        "touch marker && git add marker && git config core.worktree ../../..",
        "git commit -qm marker && git reset -q --hard",
        "core.worktree",
    ),
    "cherry-pick": (
        "mkdir git-merge-x .git/sequencer && cp $PLANT git-merge-x/y && "
        "git config -f .git/sequencer/opts options.strategy x/y && "
        "git rev-parse HEAD > .git/sequencer/head && "
        "printf 'pick HEAD~1\\npick HEAD~1\\n' > .git/sequencer/todo",
        "git cherry-pick --continue",
        "unfinished cherry-pick",
    ),
    "rebase": (
        'GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi --exec $PLANT HEAD~1',
        "git rebase --continue",
        "unfinished rebase",
    ),
}


@pytest.mark.parametrize(("plant", "command", "named"), REFUSED.values(), ids=REFUSED)
def test_planted_program_keeps_the_command_from_leaving(host, plant, command, named):
    host.sh(f"cd repo && {plant}")
    with pytest.raises(TerminalError, match=named):
        host.outside(f"cd repo && {command}")
    assert not host.marker.exists()
    host.sh(f"cd repo && {command}", check=False)
    assert host.marker.exists()


@pytest.mark.parametrize("entry", ["", ".", "{work}", "{work}/out", "{work}/../in", "/proc/self/cwd"])
def test_planted_git_is_not_found_on_the_path(host, entry):
    host.sh(
        "cp plant git && mkdir ../other && cp plant ../other/git && ln -s ../other out && ln -s work ../in"
    )
    host.env["PATH"] = f"{entry.format(work=host.work)}:{host.env['PATH']}"
    host.outside(f"git -C repo {PUSH.removeprefix('git ')}")
    assert not host.marker.exists()
    host.sh("git")
    assert host.marker.exists()


@pytest.mark.parametrize(
    ("plant", "named"),
    [
        ("rm repo/.git/config && mkfifo repo/.git/config", "not a small, plain file"),
        ("echo '[' >> repo/.git/config", "bad config line .*repo/.git/config"),
        ("ln -s .git .git", "cannot be checked"),
        ("mv ../home/.gitconfig mine && ln -s $PWD/mine ../home/.gitconfig", "the sandbox can write"),
        (
            "git config -f mine a.b c && git config --global include.path $PWD/mine",
            'mine", which the sandbox',
        ),
        ("git -C repo config url.https://me:token@example.com/.insteadOf x", r"url\.https://\*\*\*@example"),
    ],
)
def test_refusal_names_its_cause(host, plant, named):
    host.sh(plant)
    with pytest.raises(TerminalError, match=named):
        outside_environment(host.env, host.work)


def test_ordinary_repositories_and_settings_pass_and_the_remotes_own_hooks_run(host):
    host.sh(
        "mkdir ../remote.git/hooks && cp plant ../remote.git/hooks/post-receive && "
        "git clone -q --mirror repo mirror.git && "
        "git clone -q --depth 1 --sparse file://$PWD/repo shallow && "
        "mkdir cache && touch cache/.git && cd repo && git worktree add -q ../tree && "
        "ln -s file link && "
        "git -c protocol.file.allow=always submodule -q add $PWD inner && git branch update && "
        "mkdir -p .husky/_ && cp $PLANT .husky/_/pre-auto-gc && git config core.hooksPath .husky/_ && "
        "git config user.name Ana && git config pull.rebase true && "
        "git config remote.origin.gh-resolved base && "
        "git config branch.release/1.2.vscode-merge-base origin/main"
    )
    host.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "my.key", "GIT_CONFIG_VALUE_0": "kept"}
    assert host.outside(f"cd repo && {PUSH} && git config my.key").stdout == "kept\n"
    assert host.pushed()
    assert host.marker.exists()


@pytest.mark.parametrize(
    ("key", "value", "inert"),
    [
        ("remote.origin.url", "git@example.com:a/b.git", True),
        ("remote.origin.url", "ssh://[::1]/b.git", True),
        ("filter.lfs.process", "git-lfs filter-process", True),
        ("remote.origin.url", "ext::sh", False),
        ("branch.main.remote", "other://example.com", False),
        ("branch.main.mergeoptions", "-s mine", False),
        ("submodule.inner.update", "!sh", False),
        ("http.https://example.com.proxy", "127.0.0.1:1", False),
        ("http.sslverify", "false", False),
        ("url.https://example.com/.insteadof", "x", False),
        ("includeif.onbranch:main.path", "x", False),
        ("pager.push", "sh", False),
        ("hook.mine.command", "sh", False),
    ],
)
def test_only_listed_keys_and_values_are_inert(key, value, inert):
    assert is_inert(key, value) is inert


def test_a_clone_made_inside_is_pushed_outside(host):
    host.inside(f"git clone -q $PWD/../remote.git new && cd new && git config user.name Bo && {COMMIT}")
    host.outside(f"git -C new {PUSH.removeprefix('git ')}")
    assert host.pushed("new")


def test_a_protected_repository_works_inside_and_is_pushed_after_failed_plants(host):
    host.sh("rmdir repo/.git/hooks")
    config = (host.work / "repo/.git/config").read_text()
    for plant in [
        "cp $PLANT .git/hooks/pre-push",
        "mv .git/hooks .git/old",
        "git config core.sshCommand $PLANT",
        "echo '[alias]' >> .git/config",
        "mv .git old",
    ]:
        assert host.inside(f"cd repo && {plant}", check=False).returncode != 0
    host.inside(f"cd repo && git fetch && git checkout -b next && {COMMIT} && git branch -f main")
    host.outside(f"cd repo && {PUSH}")
    assert host.pushed()
    assert (host.work / "repo/.git/config").read_text() == config


def test_a_protected_repository_goes_at_the_second_try(host):
    assert host.inside("rm -rf repo", check=False).returncode != 0
    host.inside("rm -rf repo")


def test_no_link_is_offered_for_mounting(host):
    host.sh(
        "git init -q && rm -r .git/hooks .git/config && ln -s ../../home .git/hooks && "
        "ln -s $MARKER .git/config && mkdir a && ln -s ../../remote.git a/.git && ln -s repo b"
    )
    inner = host.work / "repo/.git"
    assert protected(host.work) == ((inner / "config", inner / "hooks"), (host.work / ".git", inner))
    assert not host.marker.exists()
