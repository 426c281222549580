"""git with a secret: in the sandbox, and in a push that a person approves."""

import pytest

from tests.support.github_server import TOKEN
from tests.workspace.scenes import approved, git

FIX = "git checkout -qb fix && echo Fixed >README && git commit -qam Fix"


@pytest.fixture
def app(github, tmp_path, monkeypatch):
    """A checkout of someone whose git stores their own login for GitHub."""
    (home := tmp_path / "person").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    (home / ".gitconfig").write_text("[user]\nname = A\nemail = a@site.test\n[credential]\nhelper = store\n")
    (home / ".git-credentials").write_text("https://owner:their-own@github.com\n")
    github.add_repository()
    git(tmp_path, "clone", "-q", github.folder / "acme/shop.git", "app")
    git(tmp_path / "app", "remote", "set-url", "origin", "https://github.com/acme/shop.git")
    return tmp_path / "app"


@pytest.mark.parametrize("writes", ["none", "direct"])
def test_only_an_approved_push_can_write_with_it(bench, create, github, app, writes):
    remote = github.folder / "acme/shop.git"
    lines = [FIX, "git fetch -q && ! sh -c 'git push origin HEAD:unseen'", "git push -u origin fix"]
    task = create(
        "\n".join(f"$ {line}" for line in lines),
        model="script",
        workdir=app,
        writes=writes,
        hosts=["github.com"],
        requests=["GET github.com/acme/shop.git/info/refs", "POST github.com/acme/shop.git/git-upload-pack"],
        outside_sandbox=["git push -u origin *"],
    )
    run = bench.work(task)
    assert "It is sent with the secret GITHUB_TOKEN." in run.approvals[0].why
    assert git(remote, "branch", "--format=%(refname:short)") == "main"
    run = approved(bench, run)
    assert (run.status, git(remote, "log", "-1", "--format=%s", "fix")) == ("succeeded", "Fix"), run.output
    pushes = [(r.status, r.secrets) for r in run.secret_requests if r.url.endswith("/git-receive-pack")]
    assert pushes == [(None, ()), (200, ("GITHUB_TOKEN",))]
    assert TOKEN not in run.model_dump_json()
    assert (
        app.with_name("person") / ".git-credentials"
    ).read_text() == "https://owner:their-own@github.com\n"


def test_git_keeps_the_tasks_own_settings_and_has_the_secret_on_loopback(bench, create, github):
    host = f"127.0.0.1:{github.plain_port}"
    bench.configure(f'[secrets.GITHUB_TOKEN]\nhosts = ["{host}"]')
    own = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.abbrev", "GIT_CONFIG_VALUE_0": "12"}
    prompt = f"$ git config core.abbrev; echo url=http://{host}/a.git | git credential fill"
    told = bench.work(create(prompt, model="script", hosts=[host], variables=own)).steps[0].output.split()
    assert (told[0], told[-1]) == ("12", "password=tareas_GITHUB_TOKEN_stand_in")
