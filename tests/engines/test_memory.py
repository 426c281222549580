"""A task remembers its last result and one note, and nothing else."""

import re

import pytest

from tests.support.model_server import Scripted, call, terminal, text


def watcher(request):
    """Reports the lines that its note does not hold, as a model would."""
    if request.turn == 0:
        return terminal("cat feed")
    seen = request.results[0].splitlines()[1:]
    if request.turn == 1:
        return call("remember", {"note": " ".join(seen)})
    note = re.search(r"<your_note>\n(.*)\n", request.prompt)
    return text(" ".join(line for line in seen if not note or line not in note[1].split()))


def test_a_watcher_reports_only_what_is_new(bench, model, tmp_path):
    model.respond_with(watcher)
    task = bench.create(trusted=True, workdir=tmp_path)
    (tmp_path / "feed").write_text("A\nB\n")
    assert bench.work(task).output == "A B"
    (tmp_path / "feed").write_text("A\nB\nC\n")
    assert bench.work(task).output == "C"


def test_a_failed_run_changes_neither_the_note_nor_the_last_result(bench, model):
    task = bench.create()
    model.replies(call("remember", {"note": "kept"}), text("First result"))
    model.replies(call("remember", {"note": "lost"}), call("finish", {"outcome": "failed"}))
    model.replies(text("Third"))
    for _ in range(3):
        bench.work(task)
    prompt = model.requests[-1].prompt
    assert "<your_note>\nkept\n</your_note>" in prompt
    assert re.search(r'<last_result reported="\w+ \d{4}-.*">\nFirst result\n', prompt)


def test_a_note_that_is_too_long_is_refused_rather_than_cut(bench, model):
    model.replies(call("remember", {"note": "x" * 4001}), text("Oh."))
    bench.work(bench.create())
    assert model.requests[1].results == ["Not run. note must be text of up to 4000 characters."]


def test_the_prompt_at_run_100_is_no_longer_than_at_run_2(bench, model):
    model.respond_with(lambda request: text("y" * 5000))
    task = bench.create()
    for _ in range(100):
        bench.work(task)
    sizes = [len(request.instructions + request.prompt) for request in model.requests]
    assert sizes[0] < sizes[99] <= sizes[1] < sizes[0] + 4200


@pytest.mark.parametrize(("last", "output"), [("Noted.", "New: C\n\nNoted."), ("", "New: C")])
def test_an_answer_given_together_with_the_note_is_not_lost(bench, model, last, output):
    model.replies(call("remember", {"note": "A B C"}, text="New: C"), text(last))
    assert bench.work(bench.create()).output == output


def test_a_run_does_not_finish_over_a_refused_note(bench, model):
    hasty = (("remember", '{"note": 7}'), ("finish", '{"outcome": "nothing_to_report"}'))
    model.replies(Scripted(calls=hasty), text("Told."))
    assert bench.work(bench.create()).output == "Told."
