"""Parks a run on a change, as a worker would."""

from tareas.changes.describing import Edit, Version, describe
from tareas.operations.approvals import changes
from tareas.store.runs import runs
from tareas.text.masking import Mask

SECRET = "sk-live-9f8e7d6c5b4a3210"


def file(content, mode=0o100644):
    return Version.of(mode, content.encode() if isinstance(content, str) else content)


def diff_of(*edits, **more):
    return describe([Edit(*edit) for edit in edits], Mask([SECRET]), **more)


def a_fix():
    return diff_of(
        ("app.py", file("a = 1\nb = 2\n"), file(f"a = 1\nb = 3 # \u202e\x1b[2K<b>\nkey = '{SECRET}'\n")),
        ("old.txt", file("bye\n"), None),
        (".github/workflows/ci.yml", None, file("on: push\n")),
    )


def a_long_one():
    return diff_of(("long.txt", None, file("".join(f"line {n} of many\n" for n in range(3000)))))


def ask_to_apply(bench, diff, run=None, step=1):
    run = run or bench.scheduler.run(bench.create(trusted=True).id)
    bench.claim(run)
    with bench.ctx.db.write() as tx:
        task, stored = runs.lock(tx, run.id)
        changes.ask(bench.ctx, tx, task, stored, step, 1, diff)
        return changes.decision(tx, stored, step, 1)


def record(bench, run_id, diff, status, problem=None):
    with bench.ctx.db.write() as tx:
        changes.record(tx, runs.lock(tx, run_id)[1], diff, status, problem)
