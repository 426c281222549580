"""What is known about common programs. It shapes suggestions, warnings and asking, and allows nothing."""

from collections.abc import Sequence
from posixpath import basename

from tareas.rules.plain_commands import NotPlainError, parts_of


def _names(text: str) -> frozenset[str]:
    return frozenset(name.strip() for name in text.split(",") if name.strip())


_RUN_OTHERS = _names("""
    sh, bash, dash, zsh, ksh, csh, tcsh, fish, ash, rbash, pwsh, powershell, busybox, toybox, python, pypy,
    ipython, perl, ruby, irb, node, nodejs, deno, bun, tsx, ts-node, php, lua, luajit, tclsh, expect, java,
    jshell, R, Rscript, julia, osascript, awk, gawk, mawk, nawk, sed, ed, ex, vi, vim, nvim, emacs, less, man,
    env, xargs, parallel, find, fd, sudo, doas, su, runuser, pkexec, setpriv, sg, chroot, unshare, nsenter,
    bwrap, ssh, scp, sftp, rsync, tar, zip, nc, ncat, socat, sqlite, psql, mysql, gdb, strace, ltrace, perf,
    nice, ionice, nohup, timeout, time, watch, flock, setsid, stdbuf, taskset, chrt, script, tmux, screen, at,
    batch, crontab, systemd-run, make, cmake, just, rake, tox, nox, npx, pnpx, bunx, uvx, pipx, pytest,
    ansible, ansible-playbook, tareas, eval, exec, source, ., command, builtin, coproc, trap, alias, hash,
    enable, set, shopt, export, declare, typeset, local, readonly, unset, let, read, mapfile, readarray,
    getopts, wait, jobs, compgen, fc, git config, git rebase, git bisect, git submodule, git filter-branch,
    git difftool, git mergetool, git hook, docker run, docker exec, docker build, docker create,
    docker container run, docker container exec, docker container create, docker compose run,
    docker compose exec, docker compose up, podman run, podman exec, podman build, podman create,
    kubectl exec, kubectl run, kubectl debug, npm run, npm run-script, npm exec, npm x, npm test, npm start,
    npm explore, pnpm run, pnpm exec, pnpm dlx, pnpm test, yarn run, yarn exec, yarn dlx, yarn test, uv run,
    uv tool, poetry run, pipenv run, conda run, bundle exec, cargo run, cargo test, go run, go test,
    go generate, gh alias, gh extension,
    xvfb-run, sshpass, mariadb, pip install, npm install, npm ci, pnpm install, yarn install, cargo build,
    terraform apply,
""")
# By how many words follow the program to name what it does.
_SUBCOMMANDS = dict.fromkeys(
    _names("""
        git, docker, podman, kubectl, helm, npm, pnpm, yarn, pip, uv, poetry, pipenv, conda, bundle, cargo,
        go, systemctl, apt, apt-get, dnf, brew, terraform,
    """),
    1,
) | dict.fromkeys(_names("gh, glab, aws, docker compose, docker container, docker image, git stash"), 2)
# Their arguments say what to look at, so a suggestion for the sandbox leaves those open.
READERS = _names("""
    cat, head, tail, grep, egrep, fgrep, zgrep, zcat, wc, ls, stat, df, du, cut, tr, diff, cmp, jq, echo, cd,
    ps, pwd, basename, dirname, sha256sum, md5sum, journalctl, git log, git show, git diff, git status,
    git blame, git shortlog, git rev-parse, git rev-list, git ls-files, docker logs, docker ps, kubectl get,
    kubectl logs, kubectl describe, systemctl status,
    gh pr view, gh pr list, gh issue view, gh issue list, gh run view, gh run list,
""")
# A suggestion keeps these programs' numbers exact, since they are modes, owners or process ids.
EXACT_NUMBERS = _names("chmod, chown, chgrp, install, kill, umask")


def name_of(program: str) -> str:
    """`/usr/bin/python3.11` is `python`, and `mkfs.ext4` is `mkfs`."""
    name = basename(program) or program
    if name.startswith(("mkfs.", "fsck.")):
        return name.partition(".")[0]
    plain = name.rstrip("0123456789.")
    return plain if plain in _RUN_OTHERS or plain in _SUBCOMMANDS else name


def action_in(words: Sequence[str]) -> str | None:
    """The program with its subcommand, as in "git log". None where that is missing, or behind options."""
    named = [name_of(words[0]), *words[1:3]]
    depth = _SUBCOMMANDS.get(" ".join(named[:2])) or _SUBCOMMANDS.get(named[0], 0)
    if len(named) <= depth or any(word.startswith("-") or "*" in word for word in named[1 : depth + 1]):
        return None
    return " ".join(named[: depth + 1])


def runs_others(words: Sequence[str]) -> bool:
    action = action_in(words)
    return action is None or action in _RUN_OTHERS


def only_reads(command: str) -> bool:
    """A guess from its programs' names, good enough to doubt a success by, and never to allow a command."""
    try:
        return all(action_in([word.text for word in part]) in READERS for part in parts_of(command))
    except NotPlainError:
        return False
