"""Lists, counts and reasons agree, on both databases."""

from datetime import timedelta

import pytest

from tareas import InputError
from tareas.operations import tasks
from tareas.operations.notices import alert_policy
from tareas.store.ledger import daily_totals
from tareas.store.tasks import task_states
from tareas.store.upkeep import processes
from tests.support.site import now
from tests.web.pages.visitor import ask, end


def change(site, task, column, value):
    site.sql(f"UPDATE scheduled_tasks SET {column} = :value WHERE id = :id", value=value, id=task.id)


def found(site, search):
    return [task.name for task in tasks.listing(site.ctx, limit=9, search=search).items]


@pytest.mark.parametrize("few", [task_states._FEW, 0], ids=["few", "many"])
def test_each_trouble_is_listed_counted_and_explained(site, monkeypatch, few):
    monkeypatch.setattr(task_states, "_FEW", few)
    site.configure("[agent]\nmax_daily_cost = 100")
    site.create(name="fine")
    site.scheduler.pause(site.create(name="resting", queue="gpu"))
    ask(site, task=site.create(name="asking"))
    end(site, site.create(name="broken"), "failed", reason="The key\nwas rejected.")
    end(site, site.create(name="stopped", pause_after_failures=1), "failed", reason="No.")
    change(site, site.create(name="late"), "next_run_at", now() - timedelta(hours=1))
    silent = site.create(name="silent", expect_success_every="1h")
    change(site, silent, "created_at", now() - timedelta(hours=2))
    change(site, silent, "overdue_at", now() - timedelta(hours=1))
    alert_policy.alert_if_overdue(site.ctx, silent.id)
    site.create(name="lonely", queue="gpu", verify="true # " + "long " * 200)
    change(site, site.create(name="newer"), "options", '{"wormholes": 2}')
    change(site, site.create(name="damaged"), "options", "not json")
    frugal, lavish = site.create(name="frugal", max_daily_tokens=10), site.create(name="lavish")
    rich = site.create(name="rich", max_daily_cost=9)
    with site.ctx.db.write() as tx:
        for task in (frugal, lavish, rich):
            daily_totals.add(tx, task.id, tokens=10, cost=0 if task is frugal else 6)
        processes.announce(tx, processes.Presence("w", "worker", "w", timedelta(hours=1), ("tareas",)))

    expected = {
        "asking": ("blocked", "waits for approval"),
        "broken": ("failing", "1 failure in a row. The last: The key was rejected."),
        "stopped": ("paused_by_failures", "Paused after 1 failure"),
        "late": ("overdue", "No beat is running"),
        "silent": ("overdue", "expect_success_every, 1h"),
        "lonely": ("no_worker", '"gpu"'),
        "newer": ("unreadable", "wormholes"),
        "damaged": ("unreadable", "is damaged"),
        "frugal": ("out_of_budget", "max_daily_tokens is 10"),
        "lavish": ("out_of_budget", "max_daily_cost is $5"),
    }
    troubled = {task.name: task.troubles for task in site.scheduler.list() if task.troubles}
    assert list(troubled) == list(expected)
    for name, [trouble] in troubled.items():
        assert trouble.kind == expected[name][0] and expected[name][1] in trouble.reason
    states = {
        "attention": list(expected),
        "failing": ["broken", "stopped"],
        "blocked": ["asking"],
        "overdue": ["late", "silent"],
        "paused": ["resting", "stopped"],
    }
    assert {state: [task.name for task in site.scheduler.list(state=state)] for state in states} == states
    view = tasks.overview(site.ctx, limit=3, cursor=None, search=None, state="attention")
    assert view.counts == {None: 13} | {state: len(names) for state, names in states.items()}
    some = tasks.overview(site.ctx, limit=3, cursor=None, search="n", state="overdue")
    assert some.counts == {None: 7} | {state: sum("n" in name for name in states[state]) for state in states}
    assert [task.name for task in some.items] == ["silent"]
    assert tasks.overview(site.ctx, limit=3, cursor=None, search="late", state=None).counts["overdue"] == 1
    second = view.next_cursor
    third = tasks.listing(site.ctx, limit=3, cursor=second, state="attention").next_cursor
    assert (
        tasks.overview(site.ctx, limit=3, cursor=third, search=None, state="attention").previous_cursor
        == second
    )
    with pytest.raises(InputError, match='Did you mean "failing"'):
        site.scheduler.list(state="faling")

    site.configure("[agent]\nmax_daily_cost = 1")
    site.create(name="free", model="script")
    spared = {task.name for task in site.scheduler.list() if not task.troubles}
    assert spared == {"resting", "free"}
    assert len(site.scheduler.list(state="attention")) == 12


def test_search_ignores_accents_case_and_order(site):
    names = ["Árbol de Navidad", "ARBOL seco", "Straße 100%", "Отчёт за день", "a_b"]
    *_, last = [site.create(name=name) for name in names]
    for search, wanted in {
        "arbol": names[:2],
        " navidad  A\u0301RBOL ": names[:1],
        "STRASSE": names[2:3],
        "%": names[2:3],
        "ОТЧЕТ": names[3:4],
        "_": names[4:],
        last.id[:8]: names[4:],
        "arbol verde": [],
        "\x00": [],
    }.items():
        assert found(site, search) == wanted, search
    site.scheduler.edit(last, name="Camión")
    assert (found(site, "camion"), found(site, "a_b")) == (["Camión"], [])
