"""A worker that is killed while a write with a secret is under way."""

import threading

import pytest

from tests.support.github_server import TOKEN, GitHub
from tests.support.model_server import call, terminal, text
from tests.support.servers import need, wait_for
from tests.workspace.scenes import recover


@pytest.mark.parametrize("database", ["postgres"])
def test_the_write_is_listed_and_is_not_sent_again(cluster, model, tmp_path_factory):
    need("bwrap", "apt install bubblewrap")
    github, killed = GitHub(tmp_path_factory.mktemp("github")), threading.Event()
    github.pages["/slow"] = lambda _: killed.wait(60)
    with github.serving(secure=False) as port:
        host, url = f"127.0.0.1:{port}", f"http://127.0.0.1:{port}/slow"
        cluster.configure(f'[secrets.KEY]\nhosts = ["{host}"]')
        cluster.env |= {"KEY": TOKEN, "TAREAS_MODEL": "openai-chat:gpt-4o-mini"}
        fetch = call("fetch", {"url": url, "method": "POST", "headers": {"Authorization": "Bearer $KEY"}})
        curl = terminal(f'curl -sS -H "Authorization: Bearer $KEY" -d a {url}')
        model.respond_with(
            lambda asked: text("done") if asked.turn > 1 else curl if "By curl" in str(asked.body) else fetch
        )
        options = {"trusted": True, "sandbox": True, "secrets": ["KEY"], "requests": [f"POST {host}/slow"]}
        cluster.start()
        tasks = [cluster.create(name, name=name, hosts=[host], **options) for name in ("By curl", "By fetch")]
        runs = [cluster.run_now(task) for task in tasks]
        wait_for(lambda: len(github.seen) == 2, timeout=60, what="both writes")
        cluster.worker.kill()
        killed.set()
        recover(cluster)
        cluster.start_worker()
        runs = [cluster.wait_until_finished(run) for run in runs]
    for run in runs:
        assert [step.status for step in run.steps if step.kind != "reply"] == ["interrupted", "refused"]
        assert [(each.method, each.url, each.status) for each in run.secret_requests] == [("POST", url, None)]
    assert github.lines() == [f"POST {host}/slow"] * 2
    assert TOKEN not in "".join(child.log for child in cluster.children)
