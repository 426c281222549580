import pytest

import tareas
from tests.released import declared, listing


def test_everything_that_was_released_is_still_offered(sqlite_site):
    if broken := listing.breaks(listing.read(), declared.offered(sqlite_site)):
        advice = "The docs showed these. If users gain by the break, edit the list, and CHANGELOG.md."
        pytest.fail("\n".join([*broken, advice]), pytrace=False)


@pytest.mark.parametrize(
    ("deny", "complaint"),
    [
        (lambda self, approval, why=None: 0, "Removed or changed: {}: reason by keyword, optional"),
        (lambda self, approval, *, reason=None: 0, "Removed or changed: {}: reason in position 2, optional"),
        (lambda self, approval, reason="": 0, "Removed or changed: {}: reason defaults to None"),
        (lambda self, approval, reason: 0, "Newly required: {}: reason by keyword, required"),
        (lambda self, approval, reason=None, *, by: 0, "Newly required: {}: by by keyword, required"),
    ],
)
def test_a_changed_signature_is_a_break(monkeypatch, deny, complaint):
    before = set(declared.python())
    monkeypatch.setattr(tareas.Scheduler, "deny", deny)
    assert complaint.format("python tareas.Scheduler.deny") in listing.breaks(before, set(declared.python()))


def test_a_new_method_a_new_option_and_a_relaxed_argument_are_no_break(monkeypatch):
    before = set(declared.python())
    monkeypatch.setattr(
        tareas.Scheduler, "deny", lambda self, approval=None, reason=None, *, by=None, lasting=None: 0
    )
    monkeypatch.setattr(tareas.Scheduler, "answer", lambda self, question, text: 0, raising=False)
    assert listing.breaks(before, set(declared.python())) == []


def test_a_release_adds_what_the_docs_show_and_never_drops_one(tmp_path):
    path, docs = tmp_path / "interface.txt", "Use `run TASK`, with a `task`, or `retry`. The rest is hidden."
    path.write_text("run\nrun: task, required\n")
    assert listing.extend({"run", "run: task, optional", "retry", "hidden"}, docs, path) == [
        "retry",
        "run: task, optional",
    ]
    extended = "retry\nrun\nrun: task, optional\nrun: task, required\n"
    assert path.read_text() == extended
    with pytest.raises(SystemExit, match="Removed or changed: retry"):
        listing.extend({"run", "run: task, optional", "spend"}, docs, path)
    assert path.read_text() == extended
