import io
import signal
import termios

from tareas.operations.approvals.kinds.kind import DENY_FOR, RERUN
from tests.cli.driving import Terminal, ask

QUESTION = "[q] quit"


def test_one_key_decides_each_request(sqlite_site):
    site = sqlite_site
    task = site.create("Free some disk", name="tidy", env=["DEPLOY"])
    first = ask(site, task, "rm \x1b[8mold", reason="It is [b]stale", earlier=("du -sh .", "9G"))
    others = [ask(site, site.create(name=name), f"echo {name}") for name in "anrs"]
    taken = ask(site, site.create(name="taken"), "ls")
    site.scheduler.call(
        {"action": "create", "name": "bot", "schedule": "daily", "prompt": "Go", "trusted": True}
    )

    with Terminal(site, "review") as terminal:
        # Typed before the request could be read.
        terminal.press("a")
        shown = terminal.read_until(QUESTION)
        for part in (
            "tidy",
            "Free some disk",
            "du -sh .",
            "9G",
            "It is [b]stale",
            "/srv/app",
            "DEPLOY",
            " ago",
        ):
            assert part in shown
        assert r"rm \x1b[8mold" in shown
        terminal.press("y")
        for key in "anrs":
            assert f"echo {key}" in terminal.read_until(QUESTION)
            terminal.press(key)
            if key == "r":
                terminal.read_until("Reason: ")
                terminal.press("Not today\n")
        terminal.read_until(QUESTION)
        site.scheduler.deny(taken.id)
        terminal.press("y")
        shown = terminal.read_until(QUESTION)
        assert "already denied" in shown
        assert 'name = "bot"' in shown
        assert "always" not in shown
        terminal.press("y")
        terminal.read_until("1 still pending")
        assert terminal.process.wait() == 0

    decided = [site.transcript(site.scheduler.get_run(a.run_id)).approvals[0] for a in (first, *others)]
    assert [a.status for a in decided] == ["approved", "approved", "denied", "denied", "pending"]
    assert decided[3].denial == "Not today"
    assert [grant.command for grant in site.scheduler.grants()] == ["echo a"]
    assert site.scheduler.get("bot").trusted


def test_a_paste_decides_nothing_and_ctrl_c_restores_the_terminal(sqlite_site):
    approval = ask(sqlite_site, sqlite_site.create(), "ls")
    with Terminal(sqlite_site, "review") as terminal:
        terminal.read_until(QUESTION)
        terminal.press("yes, always")
        terminal.read_until("Press one key")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.process.wait() == 130
        assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO
    assert sqlite_site.scheduler.approvals() == [approval]


def test_answers_cannot_be_piped_in_unseen(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Nothing waits" in cli.out("review")
    approval = ask(cli.site, cli.site.create(), "ls")
    assert "needs a terminal" in cli.refusal("review")
    assert cli.site.scheduler.approvals() == [approval]


def test_keys_deny_for_a_time_and_run_the_edited_task(sqlite_site):
    site = sqlite_site
    denied, old = (ask(site, site.create(name=name), "ls") for name in ("a", "b"))
    site.scheduler.edit("b", prompt="Edited")
    with Terminal(site, "review") as terminal:
        terminal.read_until(QUESTION)
        terminal.press(DENY_FOR.key)
        terminal.read_until(f"{DENY_FOR.prompt}: ")
        terminal.press("2h\n")
        terminal.read_until(QUESTION)
        terminal.press(RERUN.key)
        assert terminal.process.wait() == 0
    assert site.transcript(site.scheduler.get_run(denied.run_id)).approvals[0].denied_until
    assert [run.status for run in site.scheduler.runs(old.task_id)] == ["queued", "cancelled"]
