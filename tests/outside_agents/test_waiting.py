"""Waits, crashes and lost sessions: no command runs twice, and the agent is told the truth."""

import pytest
from PIL import Image

from tareas.operations.runs import full_log
from tareas_workers import terminal
from tareas_workers.engines.acp.link import Link
from tests.outside_agents.scenes import Scripted, approved, processes_of_agents, run, say
from tests.support.servers import wait_for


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


def test_a_repeat_is_known_after_other_calls_and_another_wait(bench, marker):
    agent, command = Scripted(bench, model="its-model"), f"echo ran >> {marker}"
    agent.does([run(command)], [run("echo other")], [run(command), say("Marked.")])
    done = approved(bench, approved(bench, agent.work()))
    assert (done.status, len(done.approvals), marker.read_text()) == ("succeeded", 2, "ran\n")

    given = [each.text for each in full_log.transcript(bench.ctx, done.id, full=True).given]
    assert all(text in given for text in agent.heard[1:]) and "empty folder" in "".join(given)


@pytest.mark.parametrize("then", ["answers", "sends it again", "exits"])
def test_one_that_stops_waiting_for_a_command_is_told_its_result(agent, marker, monkeypatch, then):
    links, open_link, run_command = [], Link.open, terminal.run

    def slowly(*arguments, **options):
        (agent.home / "begun").touch()
        wait_for(lambda: links[0]._events.qsize(), what="the agent to move on")
        return run_command(*arguments, **options)

    monkeypatch.setattr(Link, "open", lambda link, *rest: links.append(link) or open_link(link, *rest))
    monkeypatch.setattr(terminal, "run", slowly)
    call = run(f"echo ran >> {marker}; echo 3 tests failed")
    action = {"answers": say("All is well."), "sends it again": call, "exits": ["exit", "bye"]}[then]
    agent.does([["call_and_go_on", *call[1:], "begun"], action], [call, say("Three fail.")])

    done = agent.work(trusted=True)
    assert marker.read_text() == "ran\n"
    if then == "exits":
        assert done.status == "failed" and "exited with status 3" in done.reason
    else:
        assert done.output == "Three fail." and "Exit status 0.\n3 tests failed" in agent.heard[1]


def test_an_image_that_had_to_wait_reaches_it(bench, agent, tmp_path):
    (folder := tmp_path / "project").mkdir()
    Image.new("RGB", (8, 8)).save(folder / "chart.png")
    read = ["call", "read_file", {"path": "chart.png"}]
    agent.does([read], [read, say("It is black.")])
    done = approved(bench, agent.work(workdir=str(folder), tools=["edit"]))
    assert done.status == "succeeded" and [text[-9:] for text in agent.heard[1:]] == ["image/png"] * 2


def test_a_trial_and_a_reply_work_as_for_the_built_in_agent(bench, agent):
    agent.does([run("echo tried"), say("Tried.")], [run("echo one"), say("One.")], [say("Two.")])
    task = bench.create(trusted=True)
    assert bench.resume(bench.scheduler.trial(task, model="acp:scripted")).output == "Tried."

    first = agent.work(name="other", trusted=True)
    assert bench.resume(bench.scheduler.reply(first.id, "And then?")).output == "Two."
    assert all(part in agent.heard[-1] for part in ("echo one", "Its result: One.", "And then?"))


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
