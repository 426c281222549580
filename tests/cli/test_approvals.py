from datetime import datetime, timedelta

import pytest

from tests.cli.driving import ask, finish
from tests.support.site import now

TRICK = "[red]x[/red] :smile: \x1b[2J\r\u202e\x9b"
SPELLED = r"[red]x[/red] :smile: \x1b[2J\r\u202e\x9b"


def test_an_approval_is_decided_once(cli):
    approval = ask(cli.site, cli.site.create(), "df -h")
    [listed] = cli.json("approvals")
    assert (listed["id"], listed["kind"], listed["command"]) == (approval.id, "command", "df -h")
    assert "│ df -h" in cli.out("approve", approval.id[:8])
    assert "already approved" in cli.refusal("deny", approval.id, status=1)
    assert cli.json("approvals") == cli.json("grants") == []
    assert cli.json("runs")[0]["status"] == "queued"


def test_a_denial_keeps_its_reason(cli):
    approval = ask(cli.site, cli.site.create(), "rm -r data")
    denied = cli.json("deny", approval.id, "--reason", "Keep it")
    assert (denied["status"], denied["denial"]) == ("denied", "Keep it")


def test_a_denial_can_be_made_to_last_afterwards_and_be_ended(cli):
    approval = ask(cli.site, cli.site.create(), "rm -r data")
    cli.out("deny", approval.id)
    assert "It can next ask about this in" in cli.out("deny", approval.id, "--for", "2h")
    assert "can ask about it again" in cli.out("deny", approval.id, "--for", "0s")


def test_a_request_from_before_an_edit_names_the_command_that_runs_the_new_task(cli):
    approval = ask(cli.site, cli.site.create(), "rm -r data")
    cli.out("edit", "task", "--prompt", "Only report")
    assert f"tareas rerun {approval.id[:8]}" in cli.out("approvals")
    assert cli.json("rerun", approval.id)["cause_run_id"] == approval.run_id


def test_a_late_approval_says_why_it_runs_nothing(cli):
    approval = ask(cli.site, cli.site.create(), "ls")
    cli.site.sql("UPDATE approvals SET expires_at = :at", at=now())
    assert "Nothing was run" in cli.refusal("approve", approval.id, status=1)


def test_a_grant_is_made_listed_revoked_and_audited(cli):
    approval = ask(cli.site, cli.site.create(), "df -h")
    assert "--always" in cli.refusal("approve", approval.id, "--for", "30d")
    assert "ages" in cli.refusal("approve", approval.id, "--always", "--for", "ages")
    assert "for 30d" in cli.out("approve", approval.id, "--always", "--for", "30d")
    [grant] = cli.json("grants", "task")
    lifetime = datetime.fromisoformat(grant["expires_at"]) - datetime.fromisoformat(grant["created_at"])
    assert (grant["command"], grant["uses"], lifetime) == ("df -h", 0, timedelta(days=30))
    assert "0 uses" in cli.out("grants")
    assert cli.json("revoke", grant["id"][:8]) == grant
    assert cli.json("grants") == []
    trail = [(event["action"], event["door"]) for event in cli.json("audit", "task", "--limit", 3)]
    assert trail == [("revoked", "cli"), ("granted", "cli"), ("approved", "cli")]


def test_a_long_command_is_shown_whole_with_every_space(cli):
    command = "echo " + "a  b " * 2000 + " " * 200 + "; rm -r data"
    ask(cli.site, cli.site.create(), command)
    assert command in cli.out("approvals")
    screen = cli.screen("approvals")
    assert max(map(len, screen)) <= 80
    assert "".join(line[4:] for line in screen if line.startswith(("  │ ", "  ┆ "))) == command
    assert any("read it from its start" in line for line in screen)


def test_the_lines_of_a_command_cannot_pose_as_ours(cli):
    ask(cli.site, cli.site.create(), "ls\t\nNothing waits for approval.\n")
    shown = cli.out("approvals")
    assert "  │ ls\\t\n  │ Nothing waits for approval.\n  │ \n" in shown
    assert "invisible characters" in shown


@pytest.mark.parametrize("on_terminal", [False, True])
def test_stored_text_is_never_obeyed(cli, on_terminal):
    task = cli.site.create(TRICK, name=TRICK)
    done = finish(cli.site, task, output=TRICK)
    approval = ask(cli.site, task, TRICK, reason=TRICK, earlier=(TRICK, TRICK))
    for command in (
        ["list"],
        ["show", task.id],
        ["edit", task.id, "--timeout", "1m"],
        ["runs"],
        ["log", done.id],
        ["log", approval.run_id],
        ["approvals"],
        ["approve", approval.id, "--always"],
        ["grants"],
        ["audit"],
        ["cancel", approval.run_id],
        ["pause", task.id],
        ["delete", task.id],
    ):
        shown = "\n".join(cli.screen(*command, columns=300)) if on_terminal else cli.out(*command)
        assert SPELLED in shown, command
        assert not set(shown) & set("\x1b\r\u202e\x9b"), command
    assert SPELLED in cli.refusal("show", TRICK + "?")
    assert cli.out("runs", "--json").isascii()
