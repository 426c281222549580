import re

from tareas.operations.config import sync
from tests.cli.driving import ask, finish


def many_tasks(site, count):
    entry = '[[scheduler.tasks]]\nname = "job {}"\nschedule = "daily"\nprompt = "Hi"\n'
    site.configure("".join(entry.format(number) for number in range(count)))
    sync.sync(site.ctx)
    site.configure("")


def test_people_get_pages_and_programs_get_everything(cli):
    many_tasks(cli.site, 1003)
    first = cli.out("list")
    assert re.findall(r"job (\d+)", first) == [str(number) for number in range(50)]
    following = re.search("there are more. Next page: tareas (.*)", first)[1].split()
    assert re.findall(r"job (\d+)", cli.out(*following)) == [str(number) for number in range(50, 100)]
    assert "there are more" not in cli.out("list", "--limit", 1003)
    assert [task["name"] for task in cli.json("list")] == [f"job {number}" for number in range(1003)]
    assert [len(cli.json("list", "--limit", limit)) for limit in (1, 1001, 5000)] == [1, 1001, 1003]


def test_list_shows_blocked_failing_and_paused_tasks(cli_on, site):
    cli = cli_on(site)
    ask(site, site.create(name="one"), "ls")
    finish(site, site.create(name="two"), "failed", reason="No")
    site.scheduler.pause(site.create(name="three").id)
    site.create(name="four")
    states = [re.split(" {2,}", line)[3] for line in cli.out("list").splitlines()[1:5]]
    assert states == ["blocked", "failing", "paused", "active"]


def test_a_row_fits_a_terminal_and_is_one_whole_line_in_a_pipe(cli, monkeypatch):
    monkeypatch.setenv("TAREAS_TIMEZONE", "Asia/Tokyo")
    name = "Look over 監視 the servers of the office " * 4 + "END"
    task = cli.site.create(name=name, schedule="0 0 1 1 *", timezone="UTC")
    screen = cli.screen("list")
    assert max(map(len, screen)) <= 80
    assert re.match(rf"{task.id[:8]} .* active .*-01-01 09:00", screen[1])
    assert "END" in "".join(screen)
    assert screen[-1] == "Times are in Asia/Tokyo."
    assert name in cli.out("list").splitlines()[1]
    assert max(map(len, cli.screen("list", columns=30))) <= 30


def test_pause_resume_and_delete_take_a_name_an_id_or_a_prefix(cli):
    task = cli.site.create(name="nightly")
    assert cli.json("pause", "nightly")["status"] == "paused"
    assert "Next run: " in cli.out("resume", task.id[:6])
    assert "Deleted" in cli.out("delete", task.id)
    assert cli.json("list") == []


def test_an_unclear_reference_changes_nothing(cli):
    twins = [cli.site.create(name="nightly"), cli.site.create(name="nightly")]
    assert twins[1].id in cli.refusal("delete", "nightly")
    assert 'Did you mean "nightly"' in cli.refusal("delete", "nigthly")
    assert "No task" in cli.refusal("delete", "")
    assert len(cli.json("list")) == 2


def test_show_projects_a_month_from_real_runs(cli):
    task = cli.site.create(schedule="daily")
    assert cli.json("show", "task")["spend"]["monthly_cost"] is None
    assert "no projection" in cli.out("show", "task")
    finish(cli.site, task, tokens=1000, cost=0.1)
    finish(cli.site, task, tokens=3000, cost=0.3)
    shown = cli.out("show", "task")
    assert "4,000 tokens, $0.40" in shown
    assert "about 60,000 tokens, $6.00" in shown


def test_an_unknown_price_is_never_shown_as_zero(cli):
    run = finish(cli.site, cli.site.create(schedule="daily"), tokens=1000, cost=None)
    for shown in (cli.out("show", "task"), cli.out("runs"), cli.out("log", run.id)):
        assert "unknown" in shown
        assert "$" not in shown
    spend = {"unpriced": 1, "tokens": 1000, "cost": None, "monthly_tokens": 30000, "monthly_cost": None}
    assert cli.json("show", "task")["spend"] == spend


def test_preview_needs_no_database(cli):
    flags = ("--timezone", "Europe/Madrid", "--after", "2030-03-30T08:30", "--count", 2)
    seen = cli.json("preview", "daily at 9am", *flags)
    assert (seen["cron"], seen["next"]) == ("0 9 * * *", ["2030-03-30T08:00:00Z", "2030-03-31T07:00:00Z"])
    assert "Sun 2030-03-31 09:00 CEST" in cli.out("preview", "daily at 9am", *flags)
    assert "Short months" in cli("preview", "monthly on the 31st").err
    assert "--after" in cli.refusal("preview", "daily", "--after", "soon")
    assert "count" in cli.refusal("preview", "daily", "--count", 0)
    assert list(cli.site.home.iterdir()) == []


def test_list_narrows_to_a_state_and_gives_the_reasons(cli):
    for name in ("one", "two"):
        finish(cli.site, cli.site.create(name=name, pause_after_failures=1), "failed", reason="Disk full")
    cli.site.create(name="three")
    first = cli.out("list", "--state", "attention", "--limit", 1)
    for shown in (first, cli.out("show", "one")):
        assert "paused by failures" in shown and "The last: Disk full" in shown
    following = cli.out(*re.search("Next page: tareas (.*)", first)[1].split())
    assert "two" in following and "there are more" not in following
    assert [task["name"] for task in cli.json("list", "--state", "failing")] == ["one", "two"]
    assert "No task is in" in cli.out("list", "--state", "overdue")
    assert "attention" in cli.refusal("list", "--state", "bad")


def test_a_new_task_says_what_becomes_of_its_changes(cli):
    made = ("create", "--name", "fix", "--schedule", "daily", "--prompt", "Fix it", "--trusted")
    assert "once you approve the diff" in cli.out(*made, "--writes", "review")
