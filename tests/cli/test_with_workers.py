"""The command line beside a real beat and worker."""

import subprocess

import pytest

from tests.cli.driving import Terminal
from tests.support.model_server import terminal, text
from tests.support.site import BIN

pytestmark = pytest.mark.parametrize("database", ["sqlite"])


def test_waiting_prints_the_result_and_tells_success_from_failure(cli_on, service):
    cli = cli_on(service)
    service.create("$ echo fine", name="good", model="script", trusted=True)
    service.create("$ exit 3", name="bad", model="script", trusted=True)
    good, bad = cli("run", "good", "--wait"), cli("run", "bad", "--wait")
    assert (good.status, bad.status) == (0, 1)
    assert "fine" in good.out
    assert "Warning" not in good.err
    assert "failed" in bad.err
    assert "No problems." in cli.out("status")


def test_waiting_names_the_approval_and_review_lets_the_run_go_on(service, model, tmp_path):
    marker = tmp_path / "marker"
    model.replies(terminal(f"echo ran >> {marker}", reason="To leave a mark"), text("All done"))
    service.create()
    command = [BIN / "tareas", "run", "task", "--wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=service.env, text=True, **pipes) as waiting:
        try:
            assert any("tareas approve" in line for line in waiting.stderr)
            with Terminal(service, "review") as reviewer:
                assert "To leave a mark" in reviewer.read_until("[q] quit")
                assert not marker.exists()
                reviewer.press("y")
                assert (waiting.stdout.read(), waiting.wait()) == ("All done\n", 0)
        finally:
            waiting.kill()
    assert marker.read_text() == "ran\n"


def test_following_prints_each_step_once_as_it_happens(service, model, tmp_path):
    gate = tmp_path / "gate"
    model.replies(terminal(f"until test -e {gate}; do sleep 0.05; done; echo open$((1+1))"), text("All done"))
    run = service.run_now(service.create(trusted=True))
    with Terminal(service, "log", run.id, "--follow") as follower:
        shown = follower.read_until("until test")
        gate.touch()
        shown += follower.read_until("succeeded")
        assert follower.process.wait() == 0
    assert [shown.count(part) for part in ("until test", "open2", "All done", "succeeded")] == [1, 1, 1, 1]
