import pytest

from tests.cli.driving import Terminal
from tests.support.model_server import call, text


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_question_is_answered_and_a_result_replied_to(bench, model):
    question = call("ask", {"question": "Which day?", "choices": ["Monday", "Tuesday"]})
    model.replies(question, question, text("Booked"))
    run = bench.work(bench.create(tools=["ask"]))
    with Terminal(bench, "review") as terminal:
        assert "[2] Tuesday" in terminal.read_until("[q] quit")
        terminal.press("2")
        terminal.read_until("Answered.")
    assert bench.json("answer", bench.resume(run).approvals[1].id, "Friday")["answer"] == "Friday"
    assert [step.output for step in bench.resume(run).steps if step.kind == "question"] == [
        "Tuesday",
        "Friday",
    ]
    started = bench.json("reply", run.id, "Why Friday?")
    assert f"in reply to run {run.id[:8]}" in bench.cli("log", started["id"]).stdout
