import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from tareas_workers.errors import TerminalError
from tareas_workers.network.proxy import Proxy
from tareas_workers.sandbox.bubblewrap import Sandbox
from tareas_workers.terminal import Result, environment

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap: apt install bubblewrap")

FILES = {
    ".ssh/key": "private",
    "data/tareas/token": "private",
    "data/tareas.db": "private",
    "data/tareas.db-wal": "private",
    "data/notes": "notes",
    "dotfiles/gitconfig": "settings",
    "dotfiles/netrc": "private",
    "src/app/file": "code",
}


@pytest.fixture
def home(monkeypatch):
    # Outside /tmp, which the sandbox would hide whatever its rules.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        home = Path(name, "home")
        for file, text in FILES.items():
            (home / file).parent.mkdir(parents=True, exist_ok=True)
            (home / file).write_text(f"{text}\n")
        monkeypatch.setenv("HOME", str(home))
        yield home


@pytest.fixture
def confined(sh, home):
    def confined(command, *readable, workdir="src/app"):
        hidden = (home / "data/tareas", home / "data/tareas.db")
        with Proxy(()) as proxy:
            sandbox = Sandbox(hidden, proxy, tuple(home / path for path in readable))
            return sh(command, sandbox=sandbox, workdir=home / workdir, env=environment([], os.environ))

    return confined


def everything(confined, home, *readable, **options):
    """The text of every file that a command finds in the home."""
    result = confined(f"grep -Rsh . {home} | sort -u", *readable, **options)
    return result.output.split()


def test_home_is_empty_but_for_the_working_folder_and_keeps_nothing(confined, home):
    result = confined("ls -A ~; mkdir ~/.cache && touch ~/.cache/file made")
    assert result == Result(0, "src\n", "exited")
    assert (home / "src/app/made").exists() and not (home / ".cache").exists()


def test_home_of_the_account_is_hidden_too(confined, home, monkeypatch):
    account = pwd.getpwuid(os.getuid())
    monkeypatch.setattr(pwd, "getpwuid", lambda _: pwd.struct_passwd([*account[:5], str(home), "/bin/sh"]))
    monkeypatch.setenv("HOME", str(home / "dotfiles"))
    assert everything(confined, home) == ["code"]
    assert everything(confined, home, "dotfiles/gitconfig") == ["code", "settings"]


def test_sandbox_without_hosts_sees_the_home(sh, home):
    sandbox = Sandbox((), readable=(home / "data",))
    assert sh(f"cat {home}/.ssh/key", sandbox=sandbox, workdir=home / "src/app").output == "private\n"


def test_readable_paths_are_read_only_and_a_missing_one_is_skipped(confined, home):
    (home / "loop").symlink_to("loop")
    readable = ["dotfiles/gitconfig", "src", "absent", "data/notes/below", "loop"]
    assert everything(confined, home, *readable) == ["code", "settings"]
    assert confined("touch ~/dotfiles/gitconfig || touch ~/src/new", *readable).exit_code == 1
    assert confined("touch made", *readable).exit_code == 0


def test_readable_link_shows_its_target_and_no_more(confined, home):
    (home / "dots").symlink_to("dotfiles")
    (home / ".gitconfig").symlink_to("dots/gitconfig")
    for readable in ([".gitconfig"], [".gitconfig", "dots/gitconfig"]):
        assert confined("cat ~/.gitconfig; ls ~/dotfiles", *readable).output == "settings\ngitconfig\n"


@pytest.mark.parametrize("workdir", ["src/app", "data/tareas/work"])
@pytest.mark.parametrize("path", ["data", "data/tareas", "data/tareas/token", "data/tareas.db-wal", "link"])
def test_readable_never_uncovers_what_is_hidden(confined, home, path, workdir):
    (home / "data/tareas/work").mkdir()
    (home / "link").symlink_to("data/tareas/token")
    found = everything(confined, home, path, "dotfiles/gitconfig", workdir=workdir)
    assert "settings" in found and "private" not in found
    assert ("notes" in found) == (path == "data")


@pytest.mark.parametrize("path", ["..", "/"])
def test_readable_folder_above_the_home_does_not_uncover_it(confined, home, path):
    assert everything(confined, home, path) == ["code"]


@pytest.mark.parametrize("path", ["src/app/docs", "src/app/docs/key", "shortcut"])
def test_link_planted_in_the_working_folder_uncovers_nothing(confined, home, path):
    (home / "shortcut").symlink_to("src/app/docs")
    assert confined("ln -s ~/.ssh docs", path).exit_code == 0
    assert everything(confined, home, path) == ["code"]


@pytest.mark.parametrize("workdir", [".", ".."])
def test_working_folder_that_holds_the_home_is_refused(confined, workdir):
    with pytest.raises(TerminalError, match=r"is or contains the home .* a workdir of its own"):
        confined("true", workdir=workdir)


@pytest.mark.parametrize("named", ["/", "absent", "data/tareas"])
def test_account_with_no_usable_home_gets_one(confined, home, monkeypatch, named):
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.setenv("HOME", str(home / named))
    assert confined("touch ~/file && ls -A ~") == Result(0, "file\n", "exited")
