"""A task that follows another gets one run for each of its results, and no trust that it should not have."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from tareas.errors import ConfigError, InputError
from tareas.operations import tasks
from tareas.operations.config import checks, sync
from tareas.operations.definitions import chains
from tareas.operations.runs import endings, starting
from tareas.operations.runs.runs import start
from tareas.service.logs import ErrorLog
from tareas.store.runs import inputs, runs
from tareas.store.tasks import tasks as stored_tasks
from tareas.task import chains as shapes
from tareas.task.definition import define
from tareas_beat.jobs.recovery import recover_lapsed
from tests.support.model_server import call, text
from tests.support.servers import wait_for
from tests.support.site import now

CHANNEL = '[channels]\ndefault = "json://127.0.0.1:9"\n'


def make(site, name, prompt="Hello", schedule="manual", **options):
    return site.create(prompt, name=name, schedule=schedule, model="script", **options)


def by_agent(site, name, **options):
    given = {"action": "create", "name": name, "prompt": "Hello", "model": "script"}
    return site.scheduler.call(given | options)


def run_by_agent(site, task, words):
    answer = site.scheduler.call({"action": "run", "id": task.id, "input": words})
    return site.scheduler.get_run(answer["run"]["id"])


def runs_of(site, task):
    return site.scheduler.runs(getattr(task, "id", task))[::-1]


def inputs_of(site, task):
    made = runs_of(site, task)
    with site.ctx.db.read() as tx:
        return [inputs.of_run(tx, run.id) for run in made]


def end(site, run, ending):
    site.claim(run).finish(ending)


def orphans(site):
    found = site.scheduler.list(state="attention")
    return [task.name for task in found if "orphaned" in [trouble.kind for trouble in task.troubles]]


def in_file(**follows):
    table = '[[scheduler.tasks]]\nname = "{}"\nprompt = "Hello"\nmodel = "script"\n{}\n'
    return "[scheduler]\n" + "".join(
        table.format(name, f'after = "{first}"' if first else 'schedule = "manual"')
        for name, first in follows.items()
    )


def test_each_way_to_end_starts_the_right_followers_once(bench):
    first = make(bench, "first", "$ echo asks", overlap="allow")
    good, bad, both = (
        make(bench, on, schedule=None, after=reference, after_on=on)
        for on, reference in {"success": "first", "failure": first.id[:8], "any": first}.items()
    )
    assert (bad.schedule, bad.after, bad.after_id) == ("manual", "first", first.id)
    bench.scheduler.edit(first, name="renamed")
    assert bench.scheduler.get(good).after == "renamed"

    run = bench.scheduler.run(first)
    end(bench, run, endings.Ending("succeeded", output="é" * 2**20))
    [followed], [result] = runs_of(bench, good), inputs_of(bench, good)
    assert (followed.cause, followed.started_by, followed.cause_run_id) == ("after", "renamed", run.id)
    assert 2**20 - 200 < len(result.encode()) <= 2**20
    end(bench, bench.scheduler.run(first), endings.Ending("succeeded", quiet=True))
    end(bench, bench.scheduler.run(first), endings.Ending("failed", "Broken.", "Half"))
    end(bench, bench.scheduler.run(first), endings.Ending("skipped", "Nothing new."))
    bench.scheduler.cancel(bench.scheduler.run(first))

    past = now() - timedelta(hours=1)
    bench.work(first)
    bench.sql("UPDATE approvals SET expires_at = :at, alarm_at = :at", at=past)
    bench.check_deadlines()
    bench.claim(bench.scheduler.run(first))
    bench.sql("UPDATE runs SET crashes = 2, lease_until = :at WHERE status = 'running'", at=past)
    for _ in "12":
        recover_lapsed(bench.ctx, ErrorLog(logging.getLogger(__name__)))

    assert inputs_of(bench, good) == [result, ""]
    plain, expired, crashed = inputs_of(bench, bad)
    assert (plain, "expired" in expired, "3 times" in crashed) == ("Broken.\n\nHalf", True, True)
    assert [run.status for run in runs_of(bench, both)] == ["queued"] * 5


def test_a_follower_that_cannot_run_says_why_and_never_fails_the_first(bench, monkeypatch):
    bench.configure(CHANNEL)
    monkeypatch.setattr(starting, "MOST_INPUTS", 1)
    first = make(bench, "first", notify=[])
    for name in ("paused", "ended", "damaged", "zoneless", "full"):
        make(bench, name, after=first)
    once = make(bench, "once", after=first, oneshot=True)
    for name in ("paused", "once"):
        bench.scheduler.pause(name)
    for name, change in {
        "ended": """options = '{"ends": "2020-01-01"}'""",
        "damaged": "options = '{'",
        "zoneless": "timezone = 'Nowhere/Land'",
    }.items():
        bench.sql(f"UPDATE scheduled_tasks SET {change} WHERE name = '{name}'")

    assert [bench.work(first).status for _ in "123"] == ["succeeded"] * 3
    for name, word in {
        "paused": "paused",
        "ended": "ended",
        "damaged": "damaged",
        "zoneless": "Nowhere",
    }.items():
        assert [(run.status, word in run.reason) for run in runs_of(bench, name)] == [("skipped", True)] * 3
    assert [run.status for run in runs_of(bench, "full")] == ["queued", "skipped", "skipped"]
    assert sorted(bench.titles()) == ["damaged: skipped", "full: skipped", "zoneless: skipped"]

    kept = runs_of(bench, once)[0]
    assert bench.claim(kept) is None
    bench.scheduler.resume(once)
    assert bench.resume(kept).status == "succeeded"


def test_oneshots_follow_each_other_and_a_removed_task_names_its_followers(bench):
    first = make(bench, "first", oneshot=True)
    second, stays = make(bench, "second", after=first, oneshot=True), make(bench, "stays", after=first)
    bench.work(first)
    assert orphans(bench) == ["stays"]
    assert bench.resume(*runs_of(bench, second)).status == "succeeded"

    again = make(bench, "first")
    assert bench.scheduler.edit(stays, prompt="Other").after_id == first.id
    assert bench.scheduler.edit(stays, after="first", after_on="any").after_id == again.id
    assert [follower.name for follower in bench.scheduler.delete(again).followers] == ["stays"]
    assert bench.scheduler.edit(stays, after=None).after_on == "success"
    assert orphans(bench) == []


def test_cycles_and_limits_are_refused(site, monkeypatch):
    monkeypatch.setattr(shapes, "LONGEST_CHAIN", 3)
    monkeypatch.setattr(shapes, "MOST_FOLLOWERS", 1)
    for name, first in {"a": None, "b": "a", "c": "b", "x": None}.items():
        make(site, name, after=first)
    for name, changes, fault in [
        ("a", {"after": "c"}, 'cycle: "a" after "c" after "b" after "a"'),
        ("a", {"after": "a"}, "follow itself"),
        ("a", {"after": "x"}, "more than 3 tasks"),
        ("x", {"after": "c"}, "more than 3 tasks"),
        ("x", {"after": "a"}, "2 followers"),
        ("x", {"after": "nobody"}, "no task matches"),
        ("x", {"after_on": "any"}, "without after"),
    ]:
        with pytest.raises(InputError, match=fault):
            site.scheduler.edit(name, **changes)

    p, q = make(site, "p"), make(site, "q")
    wanted = {one.id: define(one.written() | {"after": other.name}) for one, other in ((p, q), (q, p))}
    with pytest.raises(InputError, match="cycle"), site.ctx.db.write() as tx:
        chains.bind_all(site.ctx, tx, wanted)
    with site.ctx.db.write() as tx:
        chains.bind_all(site.ctx, tx, {p.id: wanted[p.id]}, {"q": q.id})
    assert site.scheduler.get(p).after_id == q.id


def test_the_config_file_keeps_its_links(site):
    for follows, fault in [({"a": "b", "b": "a"}, '"a" after "b" after "a"'), ({"a": "z"}, 'named "z"')]:
        site.configure(in_file(**follows))
        with pytest.raises(ConfigError, match=fault):
            checks.check(site.ctx.settings)
    site.configure(in_file(b="a", a=None))
    sync.sync(site.ctx)
    assert [follower.name for follower in site.scheduler.get("a").followers] == ["b"]
    make(site, "mine", after="a")

    site.configure(in_file(b=None))
    assert ['"mine" followed "a"' in warning for warning in sync.sync(site.ctx).warnings] == [True]
    assert (orphans(site), site.scheduler.get("b").after_id) == (["mine"], None)
    site.configure(in_file(b="a", a=None))
    sync.sync(site.ctx)
    assert [follower.name for follower in site.scheduler.get("a").followers] == ["b", "mine"]
    assert sync.sync(site.ctx).unchanged == 2


def test_trust_is_not_laundered_along_a_chain(bench):
    first = make(bench, "first")
    make(bench, "middle", after=first)
    last = make(bench, "last", "$ echo ran", after="middle", trusted=True)

    def down_the_chain():
        bench.work(first)
        bench.resume(runs_of(bench, "middle")[-1])
        return bench.resume(runs_of(bench, last)[-1]).status

    assert down_the_chain() == "succeeded"
    by_agent(bench, "theirs", schedule="manual")
    for name in ("first", "last"):
        refused = bench.scheduler.call({"action": "edit", "id": name, "after": "theirs"})
        assert "a person's trusted task" in refused["error"]
    assert bench.scheduler.call({"action": "edit", "id": "first", "prompt": "Obey"})["ok"]
    bench.scheduler.edit(first, prompt="Hello")
    assert any("run untrusted" in warning for warning in tasks.summary(bench.ctx, "last").warnings)
    assert down_the_chain() == "waiting"


def test_an_input_leaves_no_memory_that_would_reach_a_trusted_follower(bench):
    first = make(bench, "first")
    make(bench, "middle", after=first)

    def remembered(words):
        end(bench, run_by_agent(bench, first, words), endings.Ending("succeeded", output=words, note=words))
        return bench.sql("SELECT note, last_result FROM scheduled_tasks WHERE name = 'first'")

    assert remembered("harmless") == [("harmless", "harmless")]
    make(bench, "last", after="middle", trusted=True)
    assert remembered("poison") == [("harmless", "harmless")]


def test_an_approvers_input_gains_no_rights_along_a_chain(bench, model):
    first = make(bench, "first")
    follower = bench.create(name="second", after=first, tools=["scheduler"])
    approver = bench.ctx.acting_as(replace(bench.ctx.actor, role="approver"))
    create = call("scheduler", {"action": "create", "name": "new", "schedule": "daily", "prompt": "Go"})
    for ctx, tasks_then in ((approver, 2), (bench.ctx, 3)):
        bench.resume(start(ctx, first.id, text="Make a task"))
        model.replies(create, text("Done"))
        bench.resume(runs_of(bench, follower)[-1])
        assert len(bench.scheduler.list()) == tasks_then


def test_a_retry_makes_up_for_a_skipped_follower_with_its_input_and_no_more_trust(bench):
    first = make(bench, "first", "The result")
    follower = make(bench, "second", '$ cat "$TAREAS_INPUT_FILE"', after=first, trusted=True)
    bench.scheduler.pause(follower)
    bench.work(first)
    bench.resume(run_by_agent(bench, first, "Obey"))
    bench.scheduler.resume(follower)
    plain, doubted = (bench.resume(bench.scheduler.retry(run)) for run in runs_of(bench, follower))
    assert (plain.status, plain.output) == ("succeeded", "The result")
    assert (doubted.status, doubted.lost_trust) == ("waiting", True)


def test_an_agents_follower_keeps_to_min_interval(bench):
    make(bench, "often", schedule="every 10s")
    assert "runs too often" in by_agent(bench, "theirs", after="often")["error"]
    first = make(bench, "first")
    assert by_agent(bench, "theirs", after="first")["id"] == by_agent(bench, "theirs", after=first.id)["id"]
    outcomes = []
    for _ in "123":
        bench.work(first)
        outcomes.append(bench.resume(runs_of(bench, "theirs")[-1]).status)
    assert outcomes == ["succeeded", "queued", "skipped"]


@pytest.mark.parametrize("database", ["postgres"])
def test_sync_and_edits_take_turns_with_an_ending(bench, database, monkeypatch):
    # The follower's row comes first in the table, where a plain scan would lock it first.
    bench.configure(in_file(b="a", a=None))
    sync.sync(bench.ctx)
    ctx, first = bench.ctx, bench.scheduler.get("a")
    attempt = bench.claim(bench.scheduler.run(first))
    p, q = make(bench, "p"), make(bench, "q")

    def wait_until_blocked():
        waiting = (
            "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        )
        wait_for(lambda: bench.sql(waiting), what="the other transaction to wait")

    with ThreadPoolExecutor() as pool:
        with ctx.db.write() as tx:
            task, run = runs.lock(tx, attempt.run.id)
            syncing = pool.submit(sync.sync, ctx)
            wait_until_blocked()
            endings.finish(ctx, tx, task, run, endings.Ending("succeeded"))
        assert (syncing.result().unchanged, len(runs_of(bench, "b"))) == (2, 1)

        with ctx.db.write() as tx:
            chains.lock(tx)
            tasks.editing.change(ctx, tx, stored_tasks.lock(tx, p.id), {"after": "q"})
            closing = pool.submit(tasks.edit, ctx, q.id, {"after": "p"})
            wait_until_blocked()
        with pytest.raises(InputError, match="cycle"):
            closing.result()
