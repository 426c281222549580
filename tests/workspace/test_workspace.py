"""What a command can see, and what is never stored or sent."""

import json

import pytest

from tareas_workers.workspace import workspace
from tests.support.model_server import terminal, text
from tests.support.servers import need


def script(site, prompt, **options):
    return site.create(prompt, model="script", trusted=True, **options)


def test_a_command_sees_none_of_the_workers_keys_or_urls(service):
    names = {line.partition("=")[0] for line in service.finish(script(service, "$ env")).output.splitlines()}
    assert "PATH" in names
    assert {name for name in names if name.endswith(("_KEY", "_URL")) or name == "DEPLOY"} == set()


def test_a_secret_is_usable_but_never_stored_logged_or_sent(service, model, marker):
    model.replies(terminal(f'echo "$DEPLOY" | tee {marker}'), text("done"))
    prompt_holds = model.env["OPENAI_API_KEY"]
    run = service.finish(service.create(f"Not {prompt_holds}", trusted=True, env=["DEPLOY"]))
    assert marker.read_text() == f"{service.secret}\n"
    assert run.steps[1].output == "«masked»\n"

    sent = json.dumps([request.body for request in model.requests])
    stored = repr([service.sql(f"SELECT * FROM {table}") for table in ("runs", "steps", "scheduled_tasks")])
    assert service.secret not in sent + stored + service.logs()
    assert prompt_holds not in sent


def test_channel_urls_are_masked_in_results(service):
    run = service.finish(script(service, f"$ cat {service.config_path}"))
    assert 'inbox = "«masked»"' in run.output


def test_each_task_has_a_folder_of_its_own_that_lasts(bench):
    first, second = (script(bench, "$ echo x >> log; cat log", name=name) for name in "ab")
    assert [bench.work(task).output for task in (first, first, second)] == ["x", "x\nx", "x"]


@pytest.mark.parametrize(("option", "value"), [("env", "ABSENT_TOKEN"), ("workdir", "/no/such/folder")])
def test_a_run_that_cannot_work_fails_before_anything_is_asked(bench, model, option, value):
    run = bench.work(bench.create(**{option: value}))
    assert (run.status, run.approvals, model.requests) == ("failed", [], [])
    assert value in run.reason


def test_a_command_that_calls_tareas_acts_as_an_agent(bench, marker):
    waiting = bench.work(bench.create(f"$ touch {marker}", name="victim", model="script"))
    settings = " ".join(f"{k}={v}" for k, v in bench.env.items() if k.startswith("TAREAS_"))
    run = bench.work(script(bench, f"$ {settings} tareas approve {waiting.approvals[0].id}"))
    assert "Only a person can" in run.output
    assert bench.transcript(waiting).status == "waiting"


def test_the_sandbox_hides_the_home_and_the_network(bench, model, marker):
    need("bwrap", "apt install bubblewrap")
    port = model.server_address[1]
    tries = [
        f"cat {bench.config_path}",
        f"touch {bench.home}/x",
        f"echo > /dev/tcp/127.0.0.1/{port}",
        "touch here",
    ]
    prompt = "\n".join(f"$ ({attempt}) >/dev/null 2>&1 && echo could || echo barred" for attempt in tries)
    assert bench.work(script(bench, prompt, sandbox=True)).output.split() == ["barred"] * 3 + ["could"]
    assert not (bench.home / "x").exists()
    assert bench.work(script(bench, prompt, name="free")).output.split() == ["could"] * 4


@pytest.mark.parametrize("options", [{"sandbox": True}, {"writes": "review"}])
def test_without_bubblewrap_a_run_fails_and_runs_nothing(bench, marker, monkeypatch, tmp_path, options):
    workspace._check_sandbox.cache_clear()
    monkeypatch.setenv("PATH", str(tmp_path))
    run = bench.work(script(bench, f"$ echo > {marker}", **options))
    assert (run.status, run.steps) == ("failed", [])
    assert "sandbox is unavailable" in run.reason
    assert not marker.exists()


def test_a_secret_in_a_denial_is_not_sent_to_the_model(bench, model):
    model.replies(terminal("true"), text("done"))
    run = bench.work(bench.create())
    bench.scheduler.deny(run.approvals[0].id, f"Use {model.env['OPENAI_API_KEY']}")
    bench.resume(run)
    assert model.requests[1].results[0].endswith("Use «masked»")
