"""`try`, `note`, `log --full` and what `audit` shows of an edit."""

from tests.cli.driving import Terminal, finish
from tests.support.bench import Bench
from tests.support.servers import wait_for


def test_try_shows_steps_and_takes_answers_and_quitting_cancels(tmp_path):
    with Bench(tmp_path) as bench:
        bench.create("Saved", model="script")
        with Terminal(bench, "try", "task", "--prompt", "$ echo $((6 * 7))\n$ false") as terminal:
            terminal.read_until("commands are real")
            bench.resume(trial := wait_for(bench.scheduler.runs)[0])
            terminal.read_until("[q] quit")
            terminal.press("y")
            terminal.read_until("Approved")
            bench.resume(trial)
            assert "42" in terminal.read_until("[q] quit")
            terminal.press("q")
            terminal.read_until("The trial is cancelled")
        assert (bench.transcript(trial).status, bench.scheduler.get("task").prompt) == ("cancelled", "Saved")


def test_a_note_is_shown_replaced_and_cleared(cli):
    cli.site.create()
    assert "no note" in cli.out("note", "task")
    cli.out("note", "task", "No weather.")
    assert cli.json("note", "task")["text"] == "No weather."
    assert "limit is 4,000" in cli.refusal("note", "task", "x" * 4001)
    assert "--clear" in cli.refusal("note", "task", "")
    assert "no note" in cli.out("note", "task", "--clear")


def test_audit_shows_what_an_edit_changed(cli):
    cli.site.scheduler.edit(cli.site.create("One\nTwo"), prompt="One\nThree")
    assert [line[4:] for line in cli.screen("audit")[2:5]] == ["  One", "- Two", "+ Three"]
    assert r'prompt: "One\nTwo" to "One\nThree"' in cli.out("audit")


def test_each_remark_of_a_reason_has_its_own_line(cli):
    run = finish(cli.site, cli.site.create(), "failed", reason="It broke.\nDenied and not run: 1 step.")
    for shown in (cli.out("log", run.id), cli.out("why", "task")):
        assert "It broke.\n" in shown and "\\n" not in shown
