import pytest

from tareas import InputError
from tareas.rules.matching import match
from tareas.rules.warnings import too_narrow, too_wide
from tareas.task.definition import define

RULES = ["git log *", "git status", "grep *", "ls *", "cd *", "echo *", "cat logs/*.log", "cat ~/notes/*"]
RULES += ["printf *", "test *", "du */cache", "head src/*/a", "say 'a b' '*'"]


@pytest.mark.parametrize(
    "command",
    [
        "git log",
        "git log --since='3 days ago' --format=\"%h %s\" @{u}..HEAD HEAD~2",
        "'git' sta\\tus",
        "cd app && git status || echo no; ls | grep a\n\nls # all; touch x",
        "git log \\\n  --oneline |\n  grep fix",
        "ls 2>&1 >/dev/null; ls 2> /dev/null a; ls &>/dev/null; git status>/dev/null; grep a </dev/null",
        "grep -c x logs/*.log ~/a [ab]?",
        'grep "end$" a#b; echo \'$(id) `id` > x\' "\\$HOME" ñandú',
        "cat logs/2027-06-01.log",
        "cat ~/notes/todo",
        "printf '%s\\n' a",
        "say a\\ b \\*",
    ],
)
def test_plain_commands_that_rules_cover_pass(command):
    assert match(RULES, command).rules


@pytest.mark.parametrize(
    ("command", "why"),
    [
        *(
            (text, "No rule covers")
            for text in ("git status -s", "git", "./ls", "/bin/ls", "ls; rm a", "time ls")
        ),
        *((f"cat {path}", "No rule covers") for path in ("logs/a/b.log", "logs/../a.log", "'~/notes/a'")),
        *(
            (text, "No rule covers")
            for text in ("head src/../a", "du ~/cache", "say 'a b' c", "cat ~/notes/..")
        ),
        ("cat logs/*.log", "Its glob could stand"),
        ("l?", "No rule covers"),
        ("echo $(id)", "a substitution"),
        ('echo "`id`"', "a substitution"),
        ("grep a <(id)", "a substitution"),
        ("echo $((1+1))", "a substitution"),
        ('echo "a $HOME"', "a variable"),
        ("printf -v PATH .; ls", "a variable"),
        ("test -v 'a[$(id)]'", "a variable"),
        ("A=1 ls", "an assignment"),
        ("export A=1", "an assignment"),
        *((f"ls {text}", "a redirection") for text in (">a", ">&2", "<a", ">/dev/null/../a", "97>/dev/null")),
        (">/dev/null", "a redirection"),
        ("grep a <<E\n`id`\nE", "a here-document"),
        ("(ls)", "a subshell"),
        ("ls & ls", "a background job"),
        ("echo {a,b}", "braces"),
        ("ls 'a", "does not parse"),
        ("ls &&", "does not parse"),
        ("ls\rrm a", "a control character"),
        ("# only this", "no program"),
        ("ls " * 10_000, "more than 20,000"),
        *((text, "so no rule") for text in ("echo {PATH}>/dev/null", "ls &>/dev/null rm", "l\\\ns", "! ls")),
        *(
            (text, "so no rule")
            for text in ("for a in b; do ls; done", "ls() { ls; }", "echo $'\\n'", "ls |& ls")
        ),
    ],
    ids=lambda value: value[:40],
)
def test_anything_else_asks_and_says_why(command, why):
    found = match(RULES, command)
    assert found.rules == ()
    assert why in found.why_not


def test_a_match_names_each_rule_once():
    assert match(RULES, "ls | grep a | grep b").rules == ("ls *", "grep *")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"allow": [" "]}, "is empty"),
        ({"allow": ["*"]}, "must start with a program"),
        ({"allow": ["g* log"]}, "must start with a program"),
        ({"allow": ["Bash(git log:*)"]}, 'holds "("'),
        ({"allow": ["git * log"]}, "lone * before its end"),
        ({"allow": ["git log *, grep *"]}, "several rules"),
        ({"allow": ["git log | head"]}, "write one for each part"),
        ({"allow": ["echo $HOME"]}, "variable"),
        ({"allow": ["A=1 ls"]}, "assignment"),
        ({"allow": ["rm <date>"]}, "The placeholders are <number>"),
        ({"allow": ["job<number>"]}, "must start with a program"),
        *(({"always_ask": [rule]}, "must start with a program") for rule in ("rm*", "rm:*", "rm, mv")),
        ({"always_ask": ["rm 'a"]}, "Close the quote"),
        ({"outside_sandbox": ["ls\nrm"]}, "line break"),
        ({"allow": ["a" * 1001]}, "the limit is 1,000"),
        ({"allow": ["ls"] * 300_000}, "the limit is 500"),
        ({"allow": [3]}, "expected text"),
        ({"hosts": ["https://example.com/a"]}, "no scheme"),
        ({"hosts": ["*"]}, "expected a host"),
        ({"readable": ["notes"]}, "absolute path"),
        ({"max_memory": 2}, "no unit"),
        ({"max_memory": "2KB"}, "at least"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_value_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError) as raised:
        define({"name": "a", "schedule": "daily", "prompt": "b"} | options)
    assert cause in str(raised.value)


def test_values_as_people_type_them():
    typed = {
        "allow": "  git\u00a0log   * \r\n\r\ngrep -E a,b *\ngit log *",
        "hosts": "Example.COM, *.b.org c.org:81",
    }
    task = define({"name": "a", "schedule": "daily", "prompt": "b"} | typed)
    assert task.allow == ("git log *", "grep -E a,b *")
    assert task.hosts == ("example.com", "*.b.org", "c.org:81")


@pytest.mark.parametrize(
    ("pattern", "covered", "others"),
    [
        (
            "~/snapshots/*",
            "~/snapshots/a",
            "~/snapshots/ ~/snapshots/. ~/snapshots/.. ~/snapshots ~/snapshots//",
        ),
        ("a/*/cache", "a/b/cache a/.b/cache", "a//cache a/./cache a/b/c/cache"),
        ("build-*", "build-1", "build-"),
        ("*.log", "a.log a.log.log", ".log -oa.log"),
        ("*a*b", "xaxb xabab", "xab axb"),
        ("-<number>", "-5 -200", "- -x -5x --5 -\u0665"),
        ("<hash>", f"3f2a91c 1234567 {'a1' * 20}", "3f2a91 defaced main -3f2a91c 3f2a91c/"),
        ("a/<####/##/##>", "a/2027/01/02", "a/2027/01 a/2027/01/ a/2027-01-02 a/2027/1/2 a/www a/"),
        ("<##.##>", "31.12", "31x12"),
        ("'<number>'", "'<number>'", "1"),
        ("a\\<##\\>#", "'a<##>#'", "a12# a123"),
    ],
)
def test_what_varies_in_a_word_keeps_its_shape(pattern, covered, others):
    words = f"{covered} {others}".split()
    assert [word for word in words if match([f"rm {pattern}"], f"rm {word}").rules] == covered.split()


def test_no_rule_is_slow_to_try():
    assert not match([f"rm {'*1<number>' * 90}x"], f"rm {'1' * 19_000}").rules


def test_a_person_is_warned_of_a_rule_that_runs_any_code():
    wide = ["bash *", "git *", "git", "git -c a *", "python3 report.py", "find . *", "docker *"]
    warnings = list(too_wide([*wide, "git log *", "git --version", "grep *", "git push:*"]))
    assert [warning.split('"')[1] for warning in warnings] == wide


def test_a_rule_written_as_in_other_tools_allows_no_arguments_and_says_so():
    foreign = ["git push:*", "git push*", "git push --force*"]
    assert not any(
        match(foreign, f"git push {rest}").rules for rest in ("", "origin", "--force", "--force a")
    )
    warnings = too_narrow([*foreign, "git push *", "rm build-*", "cat logs/app*", "rm a"])
    assert [warning.split('"')[1] for warning in warnings] == foreign
