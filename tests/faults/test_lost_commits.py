"""A commit can succeed although its answer never arrives. The worker then tries again."""

from itertools import count
from unittest import mock

import pytest

from tareas.errors import UnavailableError
from tareas.service.known_secrets import mask_for
from tareas.store.engine.transaction import Transaction
from tareas_workers.work import work
from tests.support.model_server import call, terminal, text

COUNTED = (
    "SELECT sum(tokens), sum(succeeded) FROM days WHERE scope = :task",
    "SELECT count(*) FROM runs WHERE cause_run_id = :run",
    "SELECT count(*) FROM deliveries WHERE run_id = :run",
    "SELECT count(*) FROM approvals WHERE run_id = :run",
)


@pytest.mark.parametrize(("trusted", "status"), [(True, "succeeded"), (False, "waiting")])
def test_nothing_is_done_or_counted_twice_whichever_answer_is_lost(bench, model, trusted, status):
    commit = Transaction.commit

    def outcome(lost):
        commits = count(1)

        def commit_unheard(tx):
            commit(tx)
            if next(commits) == lost:
                raise UnavailableError("The connection was lost.")

        model.reset()
        model.replies(terminal("echo a >> r.csv; cat r.csv"), call("attach", {"path": "r.csv"}), text("Done"))
        task = bench.create(name=f"first {lost}", trusted=trusted, tools=["attach"])
        bench.create(name=f"second {lost}", schedule="manual", after=task.id)
        attempt = bench.claim(bench.scheduler.run(task.id))
        with mock.patch.object(Transaction, "commit", commit_unheard):
            work(attempt, mask_for(bench.ctx.settings), bench.slots)
        run = bench.transcript(attempt.run)
        counted = [tuple(bench.sql(query, task=task.id, run=run.id)[0]) for query in COUNTED]
        steps = [(step.kind, step.status, step.output) for step in run.steps]
        return next(commits), (run.status, run.tokens, steps, counted)

    commits, expected = outcome(0)
    assert expected[0] == status and expected[1] > 0
    assert [outcome(lost)[1] for lost in range(1, commits)] == [expected] * (commits - 1)
