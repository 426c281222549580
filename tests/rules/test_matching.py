import pytest

from tareas import InputError
from tareas.rules.anywhere import first_named
from tareas.rules.matching import match
from tareas.rules.suggestions import suggest
from tareas.rules.warnings import too_wide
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
        ("cat logs/*.log", "A glob passes only"),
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
    "command",
    [
        "git push",
        "make test && git push origin main",
        "echo $(git push)",
        'echo "`git push`"',
        "if true; then (cd a; git push) & fi",
        'A=1 /usr/bin/git -C repo "push" $BRANCH > log',
        "git 2>log push",
        "sudo -u me env A=1 git push",
        "ssh host 'cd a && git push'",
        "bash -c \"sh -c 'git push'\"",
        "echo 'git push' | sh",
        "bash <<E\ngit push\nE",
        "cat <<E\n`git push`\nE",
        "git push; echo 'unclosed",
        "pytest | grep x | tail\ngit push origin main 2>&1 | tail -5",
        "cat <<E\n  $(git push)\nE",
        "echo ${x:-`git push`}",
        "a && git >/dev/null push > log",
        'git -C "$(pwd)" push',
        "find . -exec rm -rf {} +",
        "ls | xargs rm -v -rf",
    ],
)
def test_always_ask_finds_a_command_wherever_it_stands(command):
    assert first_named(["git push *", "rm -rf *"], command)


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "git -C $DIR log > push",
        "git stash push",
        "echo git push",
        "git commit -m 'git push'",
        "rm a # git push",
    ],
)
def test_always_ask_leaves_mentions_alone(command):
    assert first_named(["git push *", "rm -rf *"], command) is None


def test_always_ask_gives_up_on_a_maze_by_asking():
    assert first_named(["git push *"], "env " + "git -a " * 30_000) == "git push *"
    assert first_named(["git push *"], "$(" * 50_000) is None


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("git log --since=2027-06-01 | grep fix | head -5", ["git log *", "grep *"]),
        ("uptime", ["uptime"]),
        ("sort logs/2027-06-01.log", ["sort logs/*.log"]),
        ("./report 2027-06-01 'for 2027-06-01'", ["./report 20* 'for '*"]),
        ("git fetch origin 3f2a91c", ["git fetch origin 3f2a91c"]),
        *((text, []) for text in ("sort *.log", "rg a *", "pip install a", "xvfb-run a")),
        ("git push origin deps-2027-06-01", ["git push origin deps-*"]),
        ("git commit -m 'Update the lock'", ["git commit -m *"]),
        ("gh pr view 12345", ["gh pr view *"]),
        ("rm tmp/out-20270601.csv", ["rm tmp/out-*.csv"]),
        ("curl -s http://10.1.2.3:8080/v/2027-06-01", ["curl -s http://10.1.2.3:8080/v/*"]),
        ("systemctl restart nginx", ["systemctl restart nginx"]),
        *((text, []) for text in ("rm *.tmp", "head -1 a", "ls > a", "ls | xargs wc", "git -C a log", "git")),
        *(
            (f"{program} a", [])
            for program in ("sh", "/usr/bin/python3.11", "env", "sudo", "find", "awk", "ssh")
        ),
        *((text, []) for text in ("docker run a", "npm run build", "git config a b", "uv run a")),
    ],
)
def test_suggestions_are_narrow_and_never_for_what_runs_code(command, rules):
    assert suggest(command, ["head *"]) == rules


def test_a_person_is_warned_of_a_rule_that_runs_any_code():
    wide = ["bash *", "git *", "git", "git -c a *", "python3 report.py", "find . *", "docker *"]
    warnings = list(too_wide([*wide, "git log *", "git --version", "grep *"]))
    assert [warning.split('"')[1] for warning in warnings] == wide
