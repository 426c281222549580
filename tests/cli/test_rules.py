from tests.cli.driving import Terminal, ask

QUESTION = "[q] quit"


def test_flags_repeat_and_are_never_split(cli):
    rules = ("--allow", "cut -d, -f1 *", "--allow", "bash *", "--hosts", "a.org,b.org", "--hosts", "c.org")
    made = cli("create", "--name", "a", "--schedule", "daily", "--prompt", "Go", "--sandbox", *rules)
    assert "can let any code run" in made.err
    assert "unless a rule covers it" in made.out
    assert "unless always_ask names them" in cli.out("edit", "a", "--trusted", "--always-ask", "rm *")
    shown = cli.json("show", "a")
    assert (shown["allow"], shown["hosts"]) == (["cut -d, -f1 *", "bash *"], ["a.org", "b.org", "c.org"])
    assert '"cut -d, -f1 *", "bash *"' in cli.out("show", "a")
    assert "write one for each part" in cli.refusal("edit", "a", "--allow", "ls | wc")


def test_permits_says_what_would_happen_and_why(cli):
    cli.site.create(allow=["ls *"], sandbox=True, outside_sandbox=["git push *"])
    assert cli.out("permits", "task", "ls -l") == 'It would run in the sandbox.\nallow covers it: "ls *".\n'
    assert "outside the sandbox" in cli.out("permits", "task", "git push")
    assert "It holds a variable" in cli.out("permits", "task", "ls $HOME")
    verdict = cli.json("permits", "task", "ls | wc -l")
    assert (verdict["asks"], verdict["suggested_rules"]) == (True, ["wc *"])


def test_a_suggestion_is_listed_and_rules_are_granted(cli):
    asked = ask(
        cli.site, cli.site.create(), ["git log -3", "git log -9", "uname"], earlier=("make", "12 passed")
    )
    listed = cli.out("approvals")
    assert "--rule 'git log -3'" in listed and "12 passed" in listed and "--together" in listed
    done = cli("approve", asked.id, "--rule", "git log *", "--rule", "sh *", "--for", "7d")
    assert ("git log -9" in done.out, "for 7d" in done.out, "any code" in done.err) == (True, True, True)
    assert [approval.command for approval in cli.site.scheduler.approvals()] == ["uname"]
    assert "may run what matches" in cli.out("grants")


def test_review_takes_or_edits_rules_and_approves_together(sqlite_site):
    site = sqlite_site
    for name, commands in (("a", "wc -l a"), ("b", "git log -3"), ("c", ["uname", "uptime"]), ("d", "ls")):
        ask(site, site.create(name=name), commands)
    with Terminal(site, "review") as terminal:
        assert "--rule 'wc -l a'" in terminal.read_until(QUESTION)
        terminal.press("u")
        terminal.read_until(QUESTION)
        terminal.press("e")
        terminal.read_until("Rule: git log -3")
        terminal.press("\x7f<number>\n")
        terminal.read_until("Rule: ")
        terminal.press("\n")
        shown = terminal.read_until(QUESTION)
        assert "uname" in shown and "uptime" in shown
        terminal.press("t")
        terminal.read_until(QUESTION)
        terminal.press("w")
        assert "asks again only" in terminal.read_until("Nothing waits")
    assert [grant.command for grant in site.scheduler.grants()] == ["wc -l a", "git log -<number>"]
