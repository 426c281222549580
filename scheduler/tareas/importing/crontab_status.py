"""Gives an imported crontab job a true exit status, which cron never looked at.

It is done as the job runs, so the prompt that people approve stays the line that they wrote.
"""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from tareas.importing.shell_words import text_of_word, word
from tareas.rules import bash

_SHELLS = ("sh", "dash", "bash", "ash", "ksh", "zsh")
_TESTS = rb"!|\[\[?|test|which|type|command -v|pgrep|pidof|mountpoint|on_ac_power|[ef]?grep|cmp"
_TEST = re.compile(rb"(?:^|\|)\s*(?:/\S*/)?(%s)(?:\s[^|]*)?$" % _TESTS)
# The status with which a test says no, where that is not 1. Any other is the test's own failure.
_NO = {b"type": 127, b"command -v": 127, b"mountpoint": 32}
_QUOTED = re.compile(rb"""\\.|'[^']*'|"(\\.|[^"\\])*"|\$\([^()]*\)|`[^`]*`""")
_BACKGROUND = re.compile(r"(?<![&>])&(?!&)")
# As a command, and not in `backup --wait`. What `setsid` starts is meant to outlive the job.
_MINDS_ITS_JOBS = re.compile(
    r"(^|[;&|({]|\b(then|do|else|nohup|exec)\s)\s*(/\S*/)?(wait|kill|disown|setsid)([\s;)]|$)"
)
_AWAIT = '\n_tareas_status=$?; [ -z "$!" ] || wait $! || exit; exit $_tareas_status'


def with_true_status(prompt: str, variables: Mapping[str, str]) -> str | None:
    """The command to run, if this is a task as the import writes them: one line, for the task's SHELL."""
    shell = variables.get("SHELL", "")
    if PurePosixPath(shell).name not in _SHELLS:
        return None
    line = re.fullmatch(rf"\$ ((?:(?:printf |BASH_ENV=).*? )?{re.escape(word(shell))} -c )(.+)\s*", prompt)
    if not line or (job := text_of_word(line[2])) is None:
        return None
    # Under dash, `job &>/dev/null` is in the background too.
    awaits = _BACKGROUND.search(job) and not _MINDS_ITS_JOBS.search(job)
    return line[1] + word(_with_quiet_tests(job) + (_AWAIT if awaits else ""))


def _with_quiet_tests(job: str) -> str:
    """If the job ends in `test && work`, make it exit with 0 when the test is false."""
    source = job.encode()
    root = bash.parse(source)
    statements = [node for node in root.named_children if node.type != "comment"]
    if root.has_error or not statements:
        return job
    chain = bash.walk(statements[-1], lambda node: node.type in ("list", "redirected_statement"))
    joints = [node for node in chain if node.type in ("&&", "||")]
    starts = [statements[-1].start_byte, *(joint.end_byte for joint in joints)]
    for start, joint in reversed(list(zip(starts, joints, strict=False))):
        if joint.type == "||":
            break
        part = source[start : joint.start_byte]
        if test := _TEST.search(_QUOTED.sub(b"_", part)):
            quiet = b" { %s || exit $(($? == 1 || $? == %d ? 0 : $?)); } " % (part, _NO.get(test[1], 1))
            source = source[:start] + quiet + source[joint.start_byte :]
    return source.decode()
