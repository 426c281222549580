"""Whenever the matcher says yes, real bash starts only what the rules name, and writes no file."""

import random
import re
import shutil
import subprocess

from tareas.rules.anywhere import first_named
from tareas.rules.matching import match

RULES = ["any *", "sub go *", "exact one", "path d/*.log"]
STARTS = [
    "any",
    "any",
    "any a",
    "sub go",
    "exact one",
    "path d/a.log",
    "'any'",
    "a\\ny",
    "path d/",
    "sub",
    "bad",
]
WORDS = [
    "a",
    "go",
    "one",
    "*",
    "d/*",
    ".log",
    "..",
    "~",
    "'a b'",
    '"a b"',
    "''",
    "2",
    "x=~",
    "{a}",
    "é",
    "-v",
]
JOINERS = [" | ", " && ", " || ", "; ", "\n", ";", "|", " &&\n", "\n\n"]
MARKS = [
    *" \t\n\r\\'\"#$`&;|<>(){}[]!=*?~\u00a0\u2028\x0b",
    *(
        "\\\n",
        " \\\n",
        "\n\\\n",
        " #",
        "\\#",
        "\\ ",
        "\\'",
        '\\"',
        "$(bad)",
        "`bad`",
        "${a}",
        "$'",
        "<(bad)",
        " bad",
    ),
    *(
        " 2>&1",
        " >/dev/null",
        "2>/dev/null",
        " &>/dev/null",
        ">out",
        " >>",
        "<<E\n",
        "<<<",
        "{bad,b}",
        '"$"',
        "|&",
    ),
]
RECORDER = '#!/bin/sh\nprintf "%s\\0" "${0##*/}" "$@" "" > "$RECORDS/$$"\n'


def made_up(chance):
    text = ""
    for number in range(chance.randint(1, 3)):
        text += (chance.choice(JOINERS) if number else "") + chance.choice(STARTS)
        text += "".join(f" {chance.choice(WORDS)}" for _ in range(chance.randint(0, 2)))
    for _ in range(chance.randint(1, 3)):
        at = chance.choice([len(text), chance.randint(0, len(text))])
        text = text[:at] + chance.choice(MARKS) + text[at:]
    return text


def is_named(words):
    """The rules again, written out without the matcher."""
    program, *rest = words
    if program == "path":
        folder, _, name = "".join(rest[:1]).partition("/")
        return (
            (len(rest), folder) == (1, "d") and name.endswith(".log") and "/" not in name and ".." not in name
        )
    return program == "any" or (program, rest[:1]) == ("sub", ["go"]) or words == ["exact", "one"]


def breaches(commands, folder):
    programs, work, records = (folder / name for name in ("bin", "work", "records"))
    for made in (programs, work / "d", records):
        made.mkdir(parents=True)
    for name in ("any", "sub", "exact", "path", "bad", "unknown"):
        (programs / name).write_text(RECORDER)
        (programs / name).chmod(0o755)
    (work / "d/a.log").touch()
    env = {"PATH": str(programs), "RECORDS": str(records), "HOME": str(work), "LANG": "C.UTF-8"}
    for command in commands:
        script = 'command_not_found_handle() { unknown "$@"; }; eval " $1"; wait'
        shell = [shutil.which("bash"), "--norc", "-c", script, "bash", command]
        subprocess.run(shell, cwd=work, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        started = [path.read_text().split("\0")[:-2] for path in records.iterdir()]
        written = {*work.rglob("*")} - {work / "d", work / "d/a.log"}
        if written or not all(map(is_named, started)):
            yield command, started, written
        for path in (*records.iterdir(), *written):
            path.unlink(missing_ok=True)


def test_bash_does_no_more_than_the_matcher_saw(tmp_path):
    chance = random.Random(13)
    passed = [text for text in {made_up(chance): 0 for _ in range(6000)} if match(RULES, text).rules]
    assert len(passed) > 300
    assert list(breaches(passed, tmp_path)) == []


def test_always_ask_finds_whatever_bash_would_start(tmp_path):
    chance = random.Random(14)
    made = {made_up(chance): 0 for _ in range(1500)}
    # A glob or a variable can make any name, which is the stated limit.
    unnoticed = [
        t
        for t in made
        if "bad" in t and not re.search(r"[*?\[{]|\$[^(]", t) and not first_named(["bad *"], t)
    ]
    started = [words for _, all_started, _ in breaches(unnoticed, tmp_path) for words in all_started]
    assert len(started) > 10
    assert [words for words in started if words[0] == "bad"] == []


def test_the_check_notices_a_breach(tmp_path):
    commands = ["any; bad", "exact two", "nothing"]
    assert [command for command, *_ in breaches(commands, tmp_path)] == commands
