"""Refuses a working folder in which a repository could make git run something."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tareas_workers.git_guard import config
from tareas_workers.git_guard.config import Setting, refusal
from tareas_workers.git_guard.keys import is_inert
from tareas_workers.git_guard.search import common_dir, named_by, walk
from tareas_workers.sandbox.links import destination, passes_through

# Git drops the variables that turn hooks off when it pushes to a folder. Any folder can be the one:
# with no remote of that name, `git push origin` takes "origin" for a path.
_RECEIVING_HOOKS = (
    *("pre-receive", "update", "proc-receive", "post-receive", "post-update"),
    *("reference-transaction", "push-to-checkout", "post-index-change", "pre-auto-gc"),
)
_EXEC_STEP = re.compile(rb"^\s*(x|exec)\s", re.MULTILINE)


def check_repositories(top: Path, env: Mapping[str, str]) -> None:
    found = walk([top])
    found.git_dirs.update(
        filter(None, map(named_by, (p for p in found.dot_gits if p.is_symlink() or p.is_file())))
    )
    if not found.git_dirs:
        return
    of_user = config.of_user(env)
    _check_user(of_user, top)
    commons = {git_dir: common_dir(git_dir) for git_dir in sorted(found.git_dirs)}
    _check_links([*map(Path, found.links)], {*commons, *commons.values()})
    for git_dir, common in commons.items():
        if common != git_dir and os.path.lexists(git_dir / "config"):
            raise refusal(f'"{git_dir / "commondir"}" replaces the config beside it', "Remove that file")
        settings = config.of_file(common / "config", env)
        settings += config.of_file(git_dir / "config.worktree", env)
        for setting in settings:
            _check_setting(setting, git_dir, top)
        for folder in [common / "hooks", *_hook_folders(git_dir, [*of_user, *settings], env)]:
            _check_hooks(folder, top)
        _check_rebase(git_dir / "rebase-merge")
        _check_cherry_pick(git_dir / "sequencer", env)


def _check_user(settings: Sequence[Setting], top: Path) -> None:
    for file in {setting.file for setting in settings}:
        if file and passes_through(file, top):
            raise refusal(f'git reads "{file}", which the sandbox can write', "Give the task another workdir")
    if [setting.value for setting in settings if setting.key == "core.hookspath"][-1:] != [os.devnull]:
        raise refusal(
            "git's hooks cannot be turned off", "Use git 2.31 or later, without GIT_CONFIG_PARAMETERS"
        )


def _check_links(links: Sequence[Path], git_dirs: set[Path]) -> None:
    # Git writes through them: a reflog that leads to ~/.profile would gain a line of the sandbox's choice.
    for link in links:
        for git_dir in git_dirs.intersection(link.parents):
            if not link.is_relative_to(git_dir / "hooks"):
                raise refusal(f'"{link}" is a link, through which git could write elsewhere', "Remove it")


def _check_setting(setting: Setting, git_dir: Path, top: Path) -> None:
    _, key, value = setting
    if key == "core.worktree":
        tree = destination(git_dir / value)
        # From inside its work tree git moves to the top, where a relative hooksPath names another folder.
        if not tree.is_relative_to(top) or git_dir.is_relative_to(tree):
            raise _bad_key(setting, "which moves the files that git writes and runs")
    elif key == "core.hookspath" and re.match(r"~(?!/)|[%:]\(", value):
        raise _bad_key(setting, "which names a folder that cannot be checked")
    elif not is_inert(key, value):
        raise _bad_key(setting, "which could start a program or redirect credentials")


def _bad_key(setting: Setting, danger: str) -> Exception:
    # A URL in a key can hold a token.
    key = re.sub(r"(?<=://)[^/]*@", "***@", setting.key)[:200]
    return refusal(
        f'"{setting.file}" sets {key}, {danger}',
        "Remove it from that file, outside the sandbox. If you set it yourself, move it to ~/.gitconfig",
    )


def _hook_folders(git_dir: Path, settings: Sequence[Setting], env: Mapping[str, str]) -> list[Path]:
    """A repository that receives a push takes a relative hooksPath from its git folder."""
    return [
        git_dir / (env.get("HOME", "") + value[1:] if value.startswith("~/") else value)
        for _, key, value in settings
        if key == "core.hookspath"
    ]


def _check_hooks(folder: Path, top: Path) -> None:
    real = destination(folder)
    for hook in (real / name for name in _RECEIVING_HOOKS):
        if os.path.lexists(hook) and passes_through(folder / hook.name, top):
            raise refusal(f'the hook "{hook}" would run if its repository received a push', "Remove it")


def _check_rebase(state: Path) -> None:
    steps = state / "git-rebase-todo"
    if os.path.lexists(steps):
        config.require_small_file(steps)
        if _EXEC_STEP.search(steps.read_bytes()) or os.path.lexists(state / "strategy"):
            raise refusal(f'the unfinished rebase in "{state}" names a program', "Finish or abort it")


def _check_cherry_pick(state: Path, env: Mapping[str, str]) -> None:
    if any(setting.key == "options.strategy" for setting in config.of_file(state / "opts", env)):
        raise refusal(f'the unfinished cherry-pick in "{state}" names a program', "Finish or abort it")
