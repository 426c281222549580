"""Finding results by word, date and task, what each person has read, and a report's conversation."""

from datetime import UTC, datetime, timedelta

import pytest

from tareas.errors import InputError, NotFoundError
from tareas.operations.context import Actor
from tareas.operations.people import people
from tareas.operations.runs import inbox, runs
from tareas.store.runs import search
from tareas.store.upkeep import backups, pruning
from tests.support.site import Site, now
from tests.support.web import serving
from tests.web.pages.visitor import end


@pytest.fixture(params=["few", "many"])
def matches(request, monkeypatch):
    """Few matches come from the index, and many are read back from the newest."""
    if request.param == "many":
        monkeypatch.setattr(search, "_FEW_RUNS", 0)
        monkeypatch.setattr(search, "_FEW_TASKS", 1)


def found(site, words=None, **more):
    return [run.output or run.reason for run in site.scheduler.runs(search=words, **more)]


def test_a_result_is_found_by_its_words_however_they_are_written(site, matches):
    task = site.create()
    texts = [
        "La REUNIÓN es mañana",
        "Backups of pkg/__init__.py at db-1.example.com",
        "東京は晴れ",
        "Ошибка: it's up",
    ]
    meeting, backups, tokyo, error = (end(site, task, output=text).output for text in texts)
    end(site, task, "failed", reason="The backup timed out")
    end(site, task, output="No backup was due", quiet=True)
    expected = {
        "reunion MAÑANA": [meeting],
        "backup": ["The backup timed out", backups],
        "__init__.py example.com": [backups],
        "東京": [tokyo],
        "ошибка it’s": [error],
        "ba": [],
        "ackup": [],
        "backup reunion": [],
        '"backups" OR* (!x:': [],
    }
    assert {words: found(site, words) for words in expected} == expected
    assert found(site, "backup", task=site.create(name="other")) == []


def test_days_count_whole_and_pages_follow_on(site, matches):
    task = site.create()
    for day in (1, 2, 3):
        run = end(site, task, output=f"Report {day}")
        site.sql(
            "UPDATE runs SET finished_at = :at WHERE id = :id",
            at=datetime(2020, 5, day, 15, tzinfo=UTC),
            id=run.id,
        )
    end(site, task, output="Lately", quiet=True)
    assert found(site, since="2020-05-02", until="2020-05-02") == ["Report 2"]
    assert found(site, "report", until="2020-05-02T14:00:00Z") == ["Report 1"]
    assert found(site, "report", since=datetime(2020, 5, 2, 15, tzinfo=UTC)) == ["Report 3", "Report 2"]
    assert found(site, since="7d") == ["Lately"]
    first = runs.listing(site.ctx, limit=2, wanted=search.Search(["report"]))
    rest = runs.listing(site.ctx, limit=2, wanted=search.Search(["report"]), cursor=first.next_cursor)
    assert ([run.output for run in rest.items], rest.next_cursor) == (["Report 1"], None)


def test_over_http_and_with_bad_input(sqlite_site):
    run = end(sqlite_site, sqlite_site.create(), output="The disk is full")
    faults = {"search": ["x" * 201, "?!"], "since": ["soon"], "until": ["every day"]}
    with serving(sqlite_site) as web, web.client(web.token) as api:
        wanted = {"search": "full disk", "since": "2h"}
        assert [item["id"] for item in api.get("/api/runs", params=wanted).json()["items"]] == [run.id]
        assert api.get("/api/runs", params={"search": "empty"}).json()["items"] == []
        for name, value in ((name, value) for name, values in faults.items() for value in values):
            refused = api.get("/api/runs", params={name: value})
            assert (refused.status_code, f"{name}: " in refused.text) == (422, True)
    with pytest.raises(InputError, match='or an age such as "7d", got "last week"'):
        found(sqlite_site, since="last week")
    with pytest.raises(InputError, match="is not before until"):
        found(sqlite_site, since="1d", until="2d")


def test_the_task_filter_matches_as_the_task_search_does(site, matches):
    tasks = [site.create(name=name) for name in ("Revisión de discos", "Disk revision", "Weather")]
    for task in tasks:
        end(site, task, output=task.name)
    site.scheduler.delete(tasks[0])

    def of(task):
        return [report.words for report in inbox.results(site.ctx, limit=5, task=task).items]

    assert of("REVISION dis") == ["Disk revision", "Revisión de discos"]
    assert of("eath") == of(tasks[2].id[:8]) == ["Weather"]
    with pytest.raises(NotFoundError, match='No task matches "snow"'):
        of("snow")


def test_each_person_has_their_own_unread_results(site):
    task = site.create()
    first, second, third = (end(site, task, output=text) for text in "abc")
    people.add(site.ctx, "Ana", "viewer")
    ana, ben = (site.ctx.acting_as(Actor(name, "web", "viewer")) for name in ("Ana", "Ben"))

    def unread(ctx):
        listed = [report.words for report in inbox.results(ctx, limit=5, only_unread=True).items]
        assert inbox.count_unread(ctx) == len(listed)
        return listed

    inbox.read_conversation(ana, third.id)
    inbox.mark_all_read(ben, second.finished_at)
    inbox.mark_all_read(ben, first.finished_at)
    assert (unread(ana), unread(ben)) == (["b", "a"], ["c"])
    people.remove(site.ctx, "Ana")
    assert unread(ana) == ["c", "b", "a"]


def test_a_conversation_is_whole_from_any_of_its_runs(site, monkeypatch):
    task = site.create()
    report, other, *replies = (end(site, task, output=text) for text in "axbcd")
    for reply, to in zip(replies, (report, report, replies[0]), strict=True):
        site.sql("UPDATE runs SET reply_to = :to WHERE id = :id", to=to.id, id=reply.id)

    def told(run):
        return "".join(turn.words for turn in inbox.read_conversation(site.ctx, run.id).turns)

    assert [told(run) for run in (report, other, *replies)] == ["abcd", "x", "abcd", "abcd", "abcd"]
    site.sql("DELETE FROM runs WHERE id = :id", id=report.id)
    assert told(replies[1]) == "bcd"
    monkeypatch.setattr(inbox, "_MOST_TURNS", 1)
    part = inbox.read_conversation(site.ctx, replies[1].id)
    assert (part.earlier_id, len(part.turns), part.later_id) == (replies[0].id, 1, replies[2].id)


def test_pruning_backup_and_restore_keep_the_search_right(site, tmp_path, postgres):
    task = site.create()
    kept, old = (end(site, task, "failed", output=text) for text in ("Kept apples", "Old apples"))
    for run in (kept, old):
        inbox.read_conversation(site.ctx, run.id)
    site.sql("UPDATE runs SET finished_at = :at WHERE id = :id", at=now() - timedelta(days=9), id=old.id)
    with site.ctx.db.write() as tx:
        pruning.prune_runs(tx, None, now() - timedelta(days=1), 10)
    # On SQLite it takes the pruned run's number.
    end(site, task, output="Pears")
    assert (found(site, "apples"), found(site, "old")) == (["Kept apples"], [])
    assert [row.run_id for row in site.sql("SELECT run_id FROM read_marks")] == [kept.id]

    site.scheduler.backup(file := tmp_path / "backup")
    with Site(tmp_path / "other", None if site.ctx.db.postgres else postgres.new_database()) as other:
        with backups.restoring(other.ctx.db, file, other.home):
            pass
        assert (found(other, "apples"), found(other, "pears")) == (["Kept apples"], ["Pears"])
        assert inbox.count_unread(other.ctx.acting_as(site.ctx.actor)) == 1
