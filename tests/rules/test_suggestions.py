import pytest

from tareas.rules.matching import match
from tareas.rules.suggestions import suggest


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("grep ERROR logs/2027-06-01.log", "grep ERROR logs/<####-##-##>.log"),
        ("git log --since=2027-06-01T09:00 -5", "git log --since=<####-##-##T##:##> -5"),
        ("./report 31-12-2026 'for 2027-06-01'", "./report <##-##-####> 'for '<####-##-##>"),
        ("git show 3f2a91c", "git show <hash>"),
        ("gh pr view 12345", "gh pr view <number>"),
        ("rm tmp/out-20270601.csv", "rm tmp/out-<########>.csv"),
        ("rm app-2027-06-01-3f2a91c", "rm app-<####-##-##>-<hash>"),
        ("git tag v1.2.10", "git tag v<number>.<number>.<number>"),
        ("curl -s http://10.1.2.3:8080/v/2027-06-01", "curl -s http://10.1.2.3:8080/v/<####-##-##>"),
        ("echo '<number>' '*'", "echo '<number>' '*'"),
    ],
)
def test_a_suggestion_varies_only_dates_numbers_and_hashes(command, rule):
    assert suggest(command, []) == [rule]


@pytest.mark.parametrize(
    "command",
    [
        "uptime",
        "git commit -m 'Update the lock'",
        "systemctl restart nginx",
        "chmod 0644 a",
        "kill 12345",
        "ping 2001:db8::1234",
        "nmap --exclude=10.1.2.3 10.10.20.0/24",
        "curl localhost:8080/a --url=https://a1b2c3d.example.com:8443/",
        "mail 12345@example.com",
    ],
)
def test_anything_else_stays_as_it_is(command):
    assert suggest(command, []) == [command]


@pytest.mark.parametrize(
    ("folder", "day", "next_day"),
    [
        ("~/snapshots/", "2026-11-01", "2027-01-31"),
        ("archive/", "2026/12/30", "2027/01/02"),
        ("", "31-12-2026", "01-01-2027"),
    ],
)
def test_a_suggestion_covers_another_day_and_nothing_wider(folder, day, next_day):
    rules = suggest(f"rm -rf {folder}{day}", [])
    names = [
        next_day,
        "www",
        "",
        ".",
        "..",
        "*",
        f"{day} www",
        f"{day}/..",
        *(day[:end] for end in range(len(day))),
    ]
    assert [name for name in names if match(rules, f"rm -rf {folder}{name}").rules] == [next_day]


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("git log --since=2027-06-01 | grep fix *.log | head -5", ["git log *", "grep *"]),
        ("git commit -m 'Update the lock'", ["git commit -m *"]),
        ("rm -r out/2027-06-01", ["rm -r out/<####-##-##>"]),
    ],
)
def test_only_in_the_sandbox_are_arguments_left_open(command, rules):
    assert suggest(command, ["head *"], sandboxed=True) == rules
    assert [rule for rule in suggest(command, ["head *"]) if "*" in rule] == []


@pytest.mark.parametrize("sandboxed", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        *("sort *.log", "rg a *", "pip install a", "xvfb-run a", "rm *.tmp", "head -1 a", "ls > a"),
        *(
            "ls | xargs wc",
            "git -C a log",
            "git",
            "docker run a",
            "npm run build",
            "git config a b",
            "uv run a",
        ),
        *(f"{program} a" for program in ("sh", "/usr/bin/python3.11", "env", "sudo", "find", "awk", "ssh")),
    ],
)
def test_nothing_is_suggested_for_what_runs_code_or_is_covered(command, sandboxed):
    assert suggest(command, ["head *"], sandboxed=sandboxed) == []
