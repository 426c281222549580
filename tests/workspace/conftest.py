import subprocess

import pytest

from tests.support.servers import need


@pytest.fixture
def person(tmp_path, monkeypatch):
    """Runs a command outside the sandbox, in `work`, as someone whose git knows their name."""
    need("bwrap", "apt install bubblewrap")
    for name in ("person", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "person"))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "person/.gitconfig").write_text('[user]\nname = "A \\"B\\" C"\nemail = a@site.test\n')

    def person(command, check=True):
        pipes = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
        return subprocess.run(command, shell=True, cwd=tmp_path / "work", check=check, **pipes).stdout

    return person


@pytest.fixture
def sandboxed(bench, person, tmp_path):
    """The finished run of a script of these commands."""

    def sandboxed(*commands, **options):
        prompt = "\n".join(f"$ {command}" for command in commands)
        options = {"trusted": True, "workdir": str(tmp_path / "work")} | options
        return bench.work(bench.create(prompt, model="script", sandbox=True, **options))

    return sandboxed
