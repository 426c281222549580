"""Results, files and spend on the command line."""

from datetime import timedelta

from tareas.store.runs import files
from tests.cli.driving import finish
from tests.support.site import now

REPORT = (
    "## Disks\n\n**12\xa0GB** free, see [more](https://example.com)\n\n| a | b |\n|---|---|\n| 1 | "
    + "x" * 90
    + " |"
)


def test_markdown_is_laid_out_only_on_a_terminal_and_never_for_a_script(cli):
    run = finish(cli.site, cli.site.create(), output=REPORT)
    screen = "\n".join(cli.screen("log", run.id))
    assert "│ 12\xa0GB free, see more (https://example.com)" in screen and "|---|" not in screen
    assert screen.partition("Result")[2].count("x") > 90
    assert "│ **12\xa0GB** free" in cli.out("log", run.id)
    assert cli.json("log", run.id)["output"] == REPORT
    cli.site.sql("UPDATE runs SET model = 'script'")
    assert "  │ |---|---|" in cli.screen("log", run.id)


def test_files_are_listed_and_saved_but_replace_nothing(cli):
    run = finish(cli.site, cli.site.create(), output="Done")
    with cli.site.ctx.db.write() as tx:
        files.put(tx, run.id, "a.csv", b"1,2\r\n")
    assert cli.json("files", run.id) == [{"name": "a.csv", "size": 5}]
    assert "a.csv (5 bytes)" in cli.out("log", run.id)
    for _ in range(2):
        cli.out("files", run.id, "--save", "out")
    assert (cli.site.folder / "out/a.csv").read_bytes() == b"1,2\r\n"
    (cli.site.folder / "a.csv").write_text("mine")
    assert "nothing was saved" in cli.refusal("files", run.id, "a.csv", status=1)
    assert 'It has: "a.csv"' in cli.refusal("files", run.id, "b.csv")


def test_spend_covers_its_days_and_keeps_removed_tasks_and_known_sums(cli_on, site):
    cli, mixed, gone = cli_on(site), site.create(name="mixed"), site.create(name="gone")
    for task, cost in ((mixed, 0.25), (mixed, None), (gone, 2.0), (site.create(name="local"), None)):
        finish(site, task, tokens=100, cost=cost, output="Done")
    for back in (29, 30):
        day = (now() - timedelta(days=back)).date().isoformat()
        site.sql(
            "INSERT INTO days (scope, day, tokens, cost) VALUES (:id, :day, 1, 0.5)", id=mixed.id, day=day
        )
    site.scheduler.delete(gone)
    site.sql("DELETE FROM runs")
    rows = [(row["task_name"], row["runs"], row["tokens"], row["cost"]) for row in cli.json("spend")]
    assert rows == [("gone", 1, 100, 2.0), ("mixed", 2, 201, 0.75), ("local", 1, 100, None)]
    assert [row.cost for row in site.scheduler.spend(1, until=day)] == [0.5]
    assert "gone (removed)" in cli.out("spend", "--days", 7)
    assert "201 tokens, $0.75 + unknown" in cli.out("show", "mixed")
    assert "from 1 to 3650" in cli.refusal("spend", "--days", 0)


def test_a_removed_task_stays_removed_in_spend_while_its_run_is_retried(site):
    run = finish(site, task := site.create(), tokens=100, cost=1.0, output="Done")
    site.scheduler.delete(task)
    site.scheduler.retry(run)
    assert [(row.task_id, row.removed) for row in site.scheduler.spend()] == [(task.id, True)]
