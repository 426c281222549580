import json
import signal
import subprocess
from contextlib import contextmanager

from tests.cli.driving import ask, finish
from tests.support.site import BIN


def test_run_queues_and_says_that_nothing_will_take_it(cli):
    cli.site.create(queue="gpu")
    result = cli("run", "task", "--json")
    assert (result.status, json.loads(result.out)["status"]) == (0, "queued")
    assert "No beat is running" in result.err
    assert "tareas worker --queues gpu" in result.err
    assert "Waiting behind run" in cli("run", "task").err


def test_runs_come_newest_first_and_outlive_their_task(cli):
    task = cli.site.create()
    made = [finish(cli.site, task, output=f"result {number}").id for number in range(22)]
    finish(cli.site, cli.site.create(name="other"), "failed", reason="Disk full. " * 30)
    cli.out("delete", "task")
    assert [run["id"] for run in cli.json("runs", "task")] == made[::-1]
    assert [run["status"] for run in cli.json("runs", "--limit", 2)] == ["failed", "succeeded"]
    screen = cli.screen("runs")
    assert max(map(len, screen)) <= 80
    assert "Disk full." in screen[1]
    assert "result 21" in screen[2]
    assert "there are more" in screen[21]
    assert "it is empty" in cli.refusal("runs", "")


def test_a_search_shows_where_its_word_is(cli):
    finish(cli.site, task := cli.site.create(), output="All is well.\n" * 30 + "The volume is full.")
    finish(cli.site, task, output="All is well.")
    [found] = [
        line for line in cli.screen("runs", "--search", "volume", "--since", "1h") if "succeeded" in line
    ]
    assert "The volume" in found
    assert "No run matches." in cli.out("runs", "--search", "volume", "--until", "2020-01-01")


def test_log_shows_the_steps_and_what_waits(cli):
    approval = ask(cli.site, cli.site.create("Tidy up"), "rm old", earlier=("ls -l", "old\nnew\n"))
    shown = cli.out("log", approval.run_id[:8])
    order = [
        "│ Tidy up",
        "(approved)",
        "│ ls -l",
        "Exit status 0",
        "│ new",
        "is pending",
        "│ rm old",
        "waiting",
    ]
    assert sorted(order, key=shown.index) == order
    assert cli.json("log", approval.run_id)["steps"][0]["output"] == "old\nnew\n"


def test_cancel_ends_a_run_once(cli):
    approval = ask(cli.site, cli.site.create(), "ls")
    assert cli.json("cancel", approval.run_id)["status"] == "cancelled"
    assert "already ended" in cli.refusal("cancel", approval.run_id, status=1)
    assert "No run matches" in cli.refusal("cancel", "nothing")
    assert "Cancelled by" in cli.out("log", approval.run_id, "--follow")


def test_why_explains_a_moment_in_the_zone_of_the_task(cli):
    cli.site.create(schedule="daily at 9am", timezone="Asia/Tokyo")
    assert cli.json("why", "task", "--at", "yesterday 9am")["verdict"] == "not_created"
    assert "09:00 JST: scheduled" in cli.out("why", "task", "--at", "tomorrow 9am")
    assert "whenever" in cli.refusal("why", "task", "--at", "whenever")


@contextmanager
def waiting_for(site, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([BIN / "tareas", *arguments], env=site.env, text=True, **pipes) as process:
        try:
            assert any("No worker is running" in line for line in process.stderr)
            yield process
        finally:
            process.kill()


def test_waiting_fails_when_the_run_does_not_succeed(sqlite_site):
    sqlite_site.create()
    with waiting_for(sqlite_site, "run", "task", "--wait", "--json") as process:
        sqlite_site.scheduler.cancel(sqlite_site.scheduler.runs()[0].id)
        assert json.load(process.stdout)["status"] == "cancelled"
        assert process.wait() == 1


def test_ctrl_c_stops_the_waiting_and_not_the_run(sqlite_site):
    sqlite_site.create()
    with waiting_for(sqlite_site, "run", "task", "--wait") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert process.stderr.readlines()[-1].startswith("Stopped waiting. The run goes on")
    assert sqlite_site.scheduler.runs()[0].status == "queued"


def test_waiting_outlasts_a_database_fault(sqlite_site):
    sqlite_site.create()
    with waiting_for(sqlite_site, "run", "task", "--wait") as process:
        sqlite_site.sql("ALTER TABLE steps RENAME TO away")
        assert "refused a statement: no such table: steps (still waiting)" in process.stderr.readline()
        sqlite_site.sql("ALTER TABLE away RENAME TO steps")
        sqlite_site.scheduler.cancel(sqlite_site.scheduler.runs()[0].id)
        assert "was cancelled" in process.stderr.read()
