"""The pages of spend are slices of one ranking."""

import random
from datetime import date, timedelta

import pytest
from sqlalchemy import insert

from tareas.store.ledger import spend
from tareas.store.schema import daily_totals

FIRST, LAST = date(2026, 3, 1), date(2026, 3, 4)
# Each gives a task's tokens on a day, or None if it did not run.
HABITS = {
    "steady": lambda chance, task, day: task * 10 + chance.randrange(30),
    "erratic": lambda chance, task, day: chance.randrange(1000),
    "few sizes": lambda chance, task, day: chance.choice([0, 1, 2, None]),
}


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(spend, "_QUICKLY_ADDED", 10)
    monkeypatch.setattr(spend, "_LEADERS", 70)


def fill(site, habit):
    chance, rows = random.Random(1), []
    for task in range(200):
        scope = f"{chance.getrandbits(128):032x}"
        for day in range(-1, 5):
            if (tokens := HABITS[habit](chance, task, day)) is not None:
                # Some have no price. The others' costs add up without rounding.
                amounts = {
                    "tokens": tokens,
                    "cost": tokens / 64 if task % 5 else 0,
                    "unpriced": int(not task % 5),
                }
                rows.append({"scope": scope, "day": str(FIRST + timedelta(days=day)), **amounts})
    with site.ctx.db.write() as tx:
        tx.execute(insert(daily_totals), rows)


@pytest.mark.parametrize("habit", HABITS)
def test_every_page_is_a_slice_of_the_whole_ranking(site, habit):
    fill(site, habit)
    with site.ctx.db.read() as tx:
        whole = spend.by_task(tx, FIRST, LAST, limit=None, offset=0)
        assert len(whole) > 150
        for limit, offset in [(1, 0), (3, 0), (5, 9), (31, 30), (31, 190)]:
            assert (
                spend.by_task(tx, FIRST, LAST, limit=limit, offset=offset) == whole[offset : offset + limit]
            )


@pytest.mark.parametrize(
    "costs", [[[0.011], [0.027], [0.033], [0.049]], [[0.3, 0.1 + 0.2]] * 4], ids=["in sums", "in days"]
)
def test_rounding_does_not_move_equal_tasks_between_pages(site, costs):
    chance = random.Random(1)
    ids = [f"{chance.getrandbits(128):032x}" for _ in range(200)]
    rows = [
        {"scope": scope, "day": str(FIRST + timedelta(days=day)), "cost": chance.choice(some), "tokens": 9}
        for scope in ids
        for day, some in enumerate(costs)
    ]
    # PostgreSQL adds rows up in the order that its plan finds them.
    chance.shuffle(rows)
    with site.ctx.db.write() as tx:
        tx.execute(insert(daily_totals), rows)
        pages = [spend.by_task(tx, FIRST, LAST, limit=5, offset=offset) for offset in range(0, 60, 5)]
    assert [task.task_id for page in pages for task in page] == sorted(ids, reverse=True)[:60]
