"""Waits, crashes and lost sessions: no command runs twice, and the agent is told the truth."""

import pytest

from tareas_workers import terminal
from tests.outside_agents.scenes import approved, processes_of_agents, run, say


def test_a_request_stops_the_agent_and_a_repeat_is_answered_from_the_journal(bench, agent, marker):
    command = f"echo ran >> {marker}"
    repeat = run(f"{command} ", reason="in other words")
    agent.does([run(command, reason="to mark")], [repeat, run("echo next"), run("echo next"), say("Marked.")])

    parked = agent.work(allow=["echo next"])
    assert (parked.status, parked.approvals[0].command) == ("waiting", command)
    assert not marker.exists() and processes_of_agents(bench) == []

    done = approved(bench, parked)
    assert (done.status, done.output, done.model) == ("succeeded", "Marked.", "acp:scripted")
    assert marker.read_text() == "ran\n"
    assert [step.text for step in done.steps if step.kind == "command"] == [command, "echo next", "echo next"]
    _, resumed, repeated, *_ = agent.heard
    assert "Approved, and run" in resumed and "You are carrying out" not in resumed
    assert "was not run again" in repeated and "Exit status 0" in repeated


def test_with_its_session_gone_it_starts_again_from_the_journal(bench, agent, marker):
    first, second = f"touch {marker}", "echo approved"
    agent.does([run(first), run(second)], [run("echo new"), run(second), run(first), say("Done.")])
    parked = agent.work(allow=[first, "echo new"])
    (agent.home / "session").unlink()
    marker.unlink()

    done = approved(bench, parked)
    assert (done.status, marker.exists()) == ("succeeded", False)
    assert "had lost its session" in done.reason
    assert [step.text for step in done.steps if step.kind == "command"] == [first, second, "echo new"]
    again = agent.heard[2]
    assert all(
        part in again for part in ("You are carrying out", "Say hello", first, "Exit status 0.\napproved")
    )


def test_after_a_crash_it_is_told_what_was_interrupted(bench, agent, monkeypatch):
    agent.does([run("echo once")], [run("echo once"), run("echo once"), run("echo check"), say("Checked.")])
    task = bench.create(model="acp:scripted", trusted=True)
    started = bench.scheduler.run(task.id)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(terminal, "run", lambda *_, **__: exit())
        bench.resume(started)
    bench.sql("UPDATE steps SET status = 'interrupted' WHERE status = 'started'")
    bench.sql("UPDATE runs SET status = 'queued', lease_until = NULL")

    done = bench.resume(started)
    assert "Interrupted: its outcome is unknown" in agent.heard[1]
    assert [step.status for step in done.steps if step.kind == "command"] == [
        "interrupted",
        "refused",
        "done",
    ]


def test_a_denial_fails_the_run_whatever_the_agent_says(bench, agent):
    agent.does([run("git push")], [say("I could not push: the command needs approval.")])
    parked = agent.work()
    bench.scheduler.deny(parked.approvals[0].id, reason="not today")

    done = bench.resume(parked)
    assert done.status == "failed" and "whatever the agent says" in done.reason
    assert "Their reason: not today" in agent.heard[1]


def test_a_question_a_review_and_verify_work_as_for_the_built_in_agent(bench, agent, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "AGENTS.md").write_text("Always write in lower case.")
    agent.does(
        [["call", "ask", {"question": "Which word?"}]],
        [run("echo BLUE > word"), say("Written.")],
        [["call", "write_file", {"path": "word", "content": "blue\n"}], say("Revised.")],
    )
    options = {"sandbox": True, "writes": "review", "verify": "test -s word", "tools": ["ask", "edit"]}
    asked = agent.work(trusted=True, workdir=str(folder), **options)
    bench.scheduler.answer(asked.approvals[0].id, "blue")
    reviewed = bench.resume(asked)
    bench.scheduler.deny(reviewed.approvals[-1].id, reason="Lower case, please.")
    revised = bench.resume(asked)
    assert not (folder / "word").exists()

    done = approved(bench, revised)
    assert (done.status, done.output, (folder / "word").read_text()) == ("succeeded", "Revised.", "blue\n")
    opening, answered, _, sent_back, _ = agent.heard
    assert "Always write in lower case." in opening and "They answered" in answered
    assert sent_back.endswith("Their reason: Lower case, please.")


def test_a_success_in_doubt_is_questioned_in_a_prompt(agent):
    agent.does(
        [["call", "finish", {"outcome": "done", "message": "All tidy."}]],
        [["call", "finish", {"outcome": "failed", "message": "I had no time."}]],
    )
    done = agent.work()
    assert (done.status, done.output) == ("failed", "All tidy.")
    assert "you ran nothing" in agent.heard[1]
