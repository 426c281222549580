"""Tasks with secrets: what is refused at creation, and what their commands and agents are given."""

import os
import sys
from pathlib import Path

import pip
import pytest

from tareas.errors import ConfigError, ForbiddenError, InputError
from tareas.operations.config import checks
from tareas.task.agent_rules import AgentRules
from tareas.task.definition import Options, define
from tests.support.github_server import TOKEN
from tests.support.model_server import call, text
from tests.support.servers import need
from tests.support.web import serving

CURL = 'curl -sS -H "Authorization: Bearer $GITHUB_TOKEN" https://api.github.com'


def test_a_task_that_could_not_work_is_refused_with_the_cause(create):
    for options, cause in [
        ({"secrets": ["GITHUB_TOKN"]}, 'no secret is named "GITHUB_TOKN". Did you mean "GITHUB_TOKEN"'),
        ({"sandbox": False}, "secrets needs sandbox"),
        ({"hosts": []}, "GITHUB_TOKEN is for api.github.com, github.com, which the task cannot reach"),
        ({"hosts": ["api.github.com:8443"]}, "which the task cannot reach"),
        ({"env": ["GITHUB_TOKEN"]}, "in both secrets and env"),
        ({"secrets": [], "requests": ["GET api.github.com/**"]}, "limits nothing without secrets"),
        ({"requests": ["GET elsewhere.test/**"]}, "the task's secrets are for api.github.com, github.com"),
        ({"requests": ["GET github.com/**"]}, "the task cannot reach github.com"),
        ({"requests": ["GET api.github.com/a*"]}, "requests.*whole segment"),
    ]:
        with pytest.raises(InputError, match=cause):
            create(**options)
    assert create(hosts=["*.github.com"], requests="get api.github.com/a/\r\n").requests == (
        "GET api.github.com/a",
    )


def test_the_config_file_is_checked_alike(site):
    task = (
        '[[scheduler.tasks]]\nname = "a"\nschedule = "daily"\nprompt = "a"\nsandbox = true\nsecrets = ["A"]\n'
    )
    for secret, cause in {
        'hosts = ["a.test"]': "cannot reach",
        "hosts = []": "list the hosts",
        "": "hosts",
    }.items():
        site.configure(f"[secrets]\nencrypt = true\n[secrets.A]\n{secret}\n{task}")
        with pytest.raises(ConfigError, match=cause):
            checks.check(site.ctx.settings)


def test_an_agent_neither_sets_secrets_nor_rewrites_a_task_that_has_them():
    values = {"name": "a", "schedule": "daily", "prompt": "a", "secrets": ["A"]}
    with pytest.raises(ForbiddenError, match="set secrets"):
        AgentRules().check(Options(), define(values))
    with pytest.raises(ForbiddenError, match="has secrets"):
        AgentRules().check_edit(define(values), define(values | {"prompt": "b"}), own_task=False)


def test_a_worker_without_the_value_fails_the_run_before_the_model_is_called(
    bench, create, model, monkeypatch
):
    task = create()
    for value, cause in {"": "has no value. Set the variable", "one\ntwo": "must be one line"}.items():
        monkeypatch.setenv("GITHUB_TOKEN", value)
        assert cause in bench.work(task).reason
    bench.configure("")
    assert "the secret GITHUB_TOKEN is not in" in bench.work(task).reason
    assert model.requests == []


def test_a_file_is_read_for_each_run_and_hidden_from_every_sandbox(bench, create, github, tmp_path_factory):
    file = tmp_path_factory.mktemp("keys") / "token"
    bench.configure(f'[secrets.GITHUB_TOKEN]\nfile = "{file}"\nhosts = ["api.github.com"]')
    task = create(f"$ {CURL}", model="script")
    assert f"{file}, and there is no such file" in bench.work(task).reason
    file.write_text(f"{TOKEN}\r\n", encoding="utf-8-sig")
    assert (bench.work(task).status, github.lines()) == ("succeeded", ["GET api.github.com/"])
    other = create(f"$ cat {file} | wc -c", name="b", model="script", secrets=[], readable=[file.parent])
    assert bench.work(other).steps[0].output.splitlines()[-1] == "0"


def test_attach_does_not_give_the_file_away(bench, model, tmp_path_factory):
    file = tmp_path_factory.mktemp("work") / "token"
    file.write_text(TOKEN)
    bench.configure(f'[secrets.KEY]\nfile = "{file}"\nhosts = ["api.github.com"]')
    model.replies(call("attach", {"path": "token"}), text("done"))
    run = bench.work(bench.create(trusted=True, tools=["attach"], workdir=file.parent))
    assert (run.steps[1].status, list(run.files)) == ("refused", [])


def test_a_run_with_a_view_lists_its_requests_on_its_page(bench, create):
    run = bench.work(create(f"$ {CURL}/a; {CURL}/'<b>' -X PUT || true", model="script", writes="none"))
    with serving(bench) as served, served.client() as client:
        client.get("/login", params={"token": served.token})
        page = client.get(f"/runs/{run.id}").text
    assert "GET https://api.github.com/a with GITHUB_TOKEN: answered 200" in page
    assert "Refused PUT https://api.github.com/&lt;b&gt;." in page
    assert "host of a secret.." not in page


def test_the_agent_is_told_its_secrets_and_requests_and_has_fetch(bench, create, model):
    model.respond_with(lambda _: text("done"))
    bench.work(create(requests=["GET api.github.com/repos/**"]))
    told = str(model.requests[0].body)
    assert "$GITHUB_TOKEN is for api.github.com, github.com." in told
    assert ("GET api.github.com/repos/**" in told, "fetch" in model.requests[0].tools) == (True, True)


def test_a_precheck_that_was_refused_does_not_pass_for_nothing_to_do(bench, create):
    run = bench.work(create("a", model="script", precheck=f"{CURL} -X POST 2>/dev/null | grep -c news"))
    assert (run.status, "Refused POST https://api.github.com/." in run.reason) == ("failed", True)


def test_pip_npm_python_and_node_need_no_setting(bench, create, github):
    node = need("node", "apt install nodejs")
    github.pages["/simple/shop/"] = lambda h: h.answer(
        b'<a href="/shop-1.2-py3-none-any.whl">shop-1.2-py3-none-any.whl</a>',
        headers={"Content-Type": "text/html"},
    )
    github.pages["/shop"] = lambda h: h.answer(
        {"name": "shop", "dist-tags": {"latest": "3.4.0"}, "versions": {"3.4.0": {"version": "3.4.0"}}}
    )
    python, packages = os.path.realpath(sys.executable), Path(pip.__file__).parents[1]
    header = "{'Authorization': 'Bearer $GITHUB_TOKEN'}"
    lines = [
        f"PYTHONPATH={packages} {python} -m pip index versions shop --disable-pip-version-check"
        " -i https://__token__:$GITHUB_TOKEN@api.github.com/simple",
        "npm view shop version --no-update-notifier --registry https://api.github.com"
        " --//api.github.com/:_authToken=$GITHUB_TOKEN",
        f'{python} -c "from urllib.request import *;'
        f" urlopen(Request('https://api.github.com/py', None, {header}))\"",
        f"node -e \"fetch('https://api.github.com/node', {{headers: {header}}})\"",
        "curl -sS https://elsewhere.test/",
    ]
    installed = [
        sys.base_prefix,
        packages,
        Path(node).parents[1],
        Path(need("npm", "apt install npm")).parents[1],
    ]
    run = bench.work(create("\n".join(f"$ {line}" for line in lines), model="script", readable=installed))
    assert run.status == "succeeded", (run.reason, run.output)
    assert github.lines() == [f"GET api.github.com/{path}" for path in ("simple/shop/", "shop", "py", "node")]
    assert github.seen[-1].host == "elsewhere.test"


def test_a_command_that_is_read_only_or_outside_the_sandbox_has_no_secret(
    bench, create, github, tmp_path_factory
):
    prompt = f'$ printenv GITHUB_TOKEN\n$ echo "[$GITHUB_TOKEN]"; {CURL} 2>/dev/null || true'
    task = create(
        prompt, model="script", trusted=False, workdir=tmp_path_factory.mktemp("work"), allow=["printenv *"]
    )
    run = bench.work(task)
    bench.scheduler.approve(run.approvals[0], read_only=True)
    assert [step.output.strip() for step in bench.resume(run).steps] == ["tareas_GITHUB_TOKEN_stand_in", "[]"]
    run = bench.work(create("$ env", name="b", model="script", outside_sandbox=["env"]))
    bench.scheduler.approve(run.approvals[0])
    [step] = bench.resume(run).steps
    assert (step.outside_sandbox, "GITHUB_TOKEN" in step.output, github.seen) == (True, False, [])
