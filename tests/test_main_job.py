"""One job that touches every dependency. `make lowest` runs it on the oldest versions that are allowed."""

from tests.support.model_server import call, terminal, text
from tests.support.servers import wait_for
from tests.support.web import serving


def test_a_timed_run_is_approved_uses_its_tools_and_is_delivered(service, model):
    model.replies(call("files_echo", {"text": "41"}), terminal("echo 41"), text("It is 41."))
    options = ["--tools", "files", "--notify", "inbox", "--verify", "yes | head -1"]
    named = ["--name", "Count", "--prompt", "Count", "--model", "anthropic:claude-haiku-4-5"]
    task = service.scheduler.get(service.json("create", *named, "--schedule", "in 2s", *options)["id"])
    run = service.wait_for_run(task)
    with serving(service) as web, web.client(web.token) as client:
        for command in ("echo 41", "yes | head -1"):
            approval = service.wait_for_approval(run)
            assert approval.command == command
            assert client.post(f"/api/approvals/{approval.id}/approve").status_code == 200
        run = service.wait_until_finished(run)
        assert (run.status, run.output, run.cost > 0) == ("succeeded", "It is 41.", True)
        assert 'status="succeeded"' in client.get("/metrics").text
        client.get(f"/login?token={web.token}")
        assert "It is 41." in client.get(f"/runs/{run.id}").text
    wait_for(lambda: "It is 41." in str(service.inbox.accepted), what="the result")
    assert "09:00" in service.cli("preview", "0 9 * * 1-5").stdout
