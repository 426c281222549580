"""A watcher spends nothing on what it has seen, and loses no change."""

import errno
import random
import tempfile
import tracemalloc
from contextlib import nullcontext

import pytest

from tareas.errors import InputError
from tareas.store.upkeep import pruning
from tareas_workers.effects import text_diff, watching
from tests.support.model_server import call, text


def diff(old, new):
    return text_diff.diff(old and old + b"\n", new + b"\n")


def marked(changes, mark):
    return [line[1:] for line in changes.splitlines() if line.startswith(mark)]


def test_a_deep_change_reaches_the_agent_until_a_run_succeeds(bench, model, marker):
    with pytest.raises(InputError, match="needs a precheck"):
        bench.create(only_if_changed=True)
    task = bench.create(trusted=True, precheck=f"cat {marker}", only_if_changed=True)
    page = "".join(f"entry {number}\n" for number in range(200_000))
    marker.write_text(page)
    model.replies(text("First"))
    assert [bench.work(task).status for _ in range(2)] == ["succeeded", "skipped"]
    marker.write_text(page.replace("entry 100000\n", "news\n"))
    for reply in (call("finish", {"outcome": "failed"}), text("Second")):
        model.replies(reply)
        bench.work(task)
        assert "@@ line 100001 @@\n entry 99999\n-entry 100000\n+news\n<" in model.requests[-1].prompt
    assert (bench.work(task).status, len(model.requests), len(bench.notices())) == ("skipped", 3, 3)

    assert len(bench.sql("SELECT 1 FROM snapshots")) == 1
    bench.scheduler.delete(task)
    with bench.ctx.db.write() as tx:
        pruning.prune_the_rest(tx, tx.now, 100)
    assert bench.sql("SELECT 1 FROM snapshots") == []


def test_a_change_in_a_file_that_is_not_utf8_is_shown(bench, marker):
    options = {"precheck": f"cat {marker}", "only_if_changed": True, "trusted": True}
    task = bench.create('$ grep "^[+-]" "$TAREAS_CHANGES_FILE"', model="script", **options)
    for word in ("да", "не"):
        marker.write_text(f"stock: {word}\n", encoding="cp1251")
        run = bench.work(task)
    assert run.output.splitlines() == [r"-stock: \xe4\xe0", r"+stock: \xed\xe5"]


def test_the_baseline_is_what_the_latest_successful_look_saw(bench, marker):
    options = {"precheck": f"cat {marker}", "only_if_changed": True, "overlap": "allow", "allow": ["cat *"]}
    task = bench.create('$ grep "^[+-]" "$TAREAS_CHANGES_FILE"', model="script", **options)

    def parked_on(content):
        marker.write_text(content)
        return bench.work(task)

    def finish(run):
        bench.scheduler.approve(run.approvals[0])
        return bench.resume(run).output

    first = parked_on("A\n")
    marker.write_text("A\nB\n")
    assert finish(first) == "+A"
    earlier, later = parked_on("A\nB\n"), parked_on("A\nB\nC\n")
    assert (finish(later), finish(earlier)) == ("+B\n+C", "+B")
    assert bench.work(task).status == "skipped"

    bench.scheduler.edit(task, trusted=True)
    marker.write_text("A\nB\nC\nD\n")
    untrusted = bench.scheduler.call({"action": "run", "id": task.id, "input": "hush"})["run"]
    assert finish(bench.resume(bench.scheduler.get_run(untrusted["id"]))) == "+D"
    assert bench.work(task).output == "+D"
    for switch in (False, True):
        bench.scheduler.edit(task, only_if_changed=switch)
    assert bench.work(task).output == "+A\n+B\n+C\n+D"


@pytest.mark.parametrize("gap", ["\n", ",", ""])
@pytest.mark.parametrize("entry", ["<li>entry {}</li>", "same"])
def test_changes_far_apart_are_all_shown_and_little_else(gap, entry):
    entries = [entry.format(number) for number in range(100_000)]
    old = gap.join(entries)
    for at in (99_990, 50_000, 3):
        entries.insert(at, f"news {at}")
    changes = diff(old.encode(), gap.join(entries).encode())
    assert all(f"news {at}" in "".join(marked(changes, "+")) for at in (99_990, 50_000, 3))
    assert len(changes) < 5000


def test_the_parts_of_a_diff_turn_the_old_text_into_the_new():
    chance = random.Random(1)
    for _ in range(60):
        words = [
            f"{chance.randrange(chance.choice([2, 10**6]))}{chance.choice([' ', chr(10)])}"
            for _ in range(2000)
        ]
        old = "".join(words).encode()
        for _ in range(chance.randrange(30)):
            at = chance.randrange(len(words) + 1)
            words[at : at + chance.choice([0, 1, 200])] = ["new\n"] * chance.choice([0, 1, 300])
        new, built, done = "".join(words).encode(), b"", 0
        for part in text_diff._changes(old, new):
            built, done = (
                built + old[done : part.old_start] + new[part.new_start : part.new_end],
                part.old_end,
            )
        assert built + old[done:] == new


@pytest.mark.parametrize("gap", ["\n", ""])
def test_a_diff_shows_whole_characters_whichever_of_their_bytes_differ(gap):
    chance = random.Random(1)
    for before, after in [("é", "©"), ("é", "è"), ("🚀", "🚁"), ("a", "🚀")] * 5:
        entries = ["".join(chance.choices("日本語のテキストд🙂x", k=9)) for _ in range(3000)]
        at = chance.randrange(3000)
        old, new = (gap.join([*entries[:at], sign, *entries[at:]]).encode() for sign in (before, after))
        changes = diff(old, new)
        assert before in "".join(marked(changes, "-")) and after in "".join(marked(changes, "+"))
    assert diff(b"", "語".encode() * 200_000).count("bytes cut") == 1


def test_a_diff_of_texts_with_nothing_in_common_is_bounded():
    old, new = (random.Random(seed).randbytes(10**6).hex("\n", 20).encode() for seed in (1, 2))
    changes = diff(old, new)
    assert len(changes) < 2 * text_diff.LIMIT and changes.endswith("are left out …]\n")


def watcher_of(bench, precheck):
    options = {"precheck": precheck, "only_if_changed": True, "trusted": True}
    return bench.create('$ tail -n 3 "$TAREAS_CHANGES_FILE"', model="script", **options)


def test_a_large_output_is_not_held_in_memory_while_it_is_printed(bench):
    task = watcher_of(bench, "yes some line | head -c 64000000; exit 1")
    tracemalloc.start()
    try:
        assert bench.work(task).status == "skipped"
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Reading any file up to its limit briefly reserves 32 MiB.
    assert peak < 48_000_000


@pytest.mark.parametrize("printed", ["echo 🚀; seq 500000", "head -c 3000000 /dev/zero | tr '\\0' '\\377'"])
@pytest.mark.parametrize("database", ["sqlite"])
def test_a_comparison_takes_a_few_times_what_is_kept_whatever_the_text(bench, monkeypatch, printed):
    monkeypatch.setattr(watching, "KEPT_BYTES", 3_000_000)
    compared, peaks = watching.Recording.store, []

    def measured(recording):
        tracemalloc.start()
        try:
            compared(recording)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(watching.Recording, "store", measured)
    task = watcher_of(bench, f"echo $TAREAS_RUN_ID; {printed}")
    assert [bench.work(task).status for _ in range(2)] == ["succeeded"] * 2
    assert max(peaks) < 4 * watching.KEPT_BYTES


def test_a_change_past_what_is_kept_is_still_a_change(bench, marker, monkeypatch):
    monkeypatch.setattr(watching, "KEPT_BYTES", 2_000_000)
    task = watcher_of(bench, f"seq 400000; cat {marker}")
    for word in ("one", "two"):
        marker.write_text(word)
        run = bench.work(task)
    assert run.output.endswith("A change past that cannot be shown.]") and run.output.count("\n") == 0
    assert bench.work(task).status == "skipped"


def test_a_full_disk_fails_the_run_and_loses_no_change(bench, marker, monkeypatch):
    def refuse(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    task = watcher_of(bench, f"seq 400000; cat {marker}")
    marker.write_text("old\n")
    bench.work(task)
    marker.write_text("new\n")
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "TemporaryFile", refuse)
        run = bench.work(task)
    assert run.status == "failed" and f"kept in {bench.home}: No space left" in run.reason
    assert bench.work(task).output == " 400000\n-old\n+new"


@pytest.mark.parametrize("database", ["sqlite"])
def test_an_output_that_has_shrunk_takes_a_turn_once_and_the_wait_is_excused(bench, marker, monkeypatch):
    turns, now = [], 0

    class SlowTurn(nullcontext):
        def __enter__(self):
            nonlocal now
            now += 100

    monkeypatch.setattr(watching, "_SMALL_BYTES", 100)
    monkeypatch.setattr(watching, "_large_turn", SlowTurn())
    monkeypatch.setattr(watching, "clock", lambda: now)
    monkeypatch.setattr(watching.Attempt, "excuse", lambda _, secs: turns.append(secs))
    task = watcher_of(bench, f"cat {marker}")
    for size, taken in ((200, 1), (300, 2), (5, 3), (6, 3)):
        marker.write_text("a" * size)
        assert (bench.work(task).status, turns) == ("succeeded", [100] * taken)
