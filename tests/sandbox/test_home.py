import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from tareas_workers.errors import TerminalError
from tareas_workers.sandbox.sandbox import Sandbox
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
    def confined(command, *readable, workdir="src/app", **kept):
        hidden = (home / "data/tareas", home / "data/tareas.db")
        sandbox = Sandbox(hidden, readable=tuple(home / path for path in readable), **kept)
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
    with pytest.raises(TerminalError, match=r"is or contains .* a workdir of its own"):
        confined("true", workdir=workdir)


@pytest.mark.parametrize("named", ["/", "absent", "data/tareas"])
def test_account_with_no_usable_home_gets_one(confined, home, monkeypatch, named):
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.setenv("HOME", str(home / named))
    assert confined("touch ~/file && ls -A ~") == Result(0, "file\n", "exited")


def test_link_left_in_the_lasting_home_makes_nothing_on_the_host(confined, home, tmp_path):
    for name in ("home", "outside"):
        (tmp_path / name).mkdir()
    plant = f"echo kept > ~/file; ln -s /oldroot{tmp_path}/outside ~/dotfiles; chmod 0 ~"
    assert confined(plant, home=tmp_path / "home").exit_code == 0
    result = confined("cat ~/file ~/dotfiles/gitconfig", "dotfiles/gitconfig", home=tmp_path / "home")
    assert (result.output, list((tmp_path / "outside").iterdir())) == ("kept\nsettings\n", [])


def test_working_folder_can_be_named_by_its_link(confined, home):
    (home / "current").symlink_to("src/app")
    assert confined(f"cat {home}/current/file", workdir="current").output == "code\n"


def test_tools_on_the_path_work_without_their_credentials(confined, home, monkeypatch):
    programs = {
        ".pyenv/shims/one": "exec ~/.pyenv/versions/3/bin/one",
        ".pyenv/versions/3/bin/one": "echo pyenv",
        ".nvm/versions/node/v1/lib/node_modules/two/cli": "cat ~/.nvm/versions/node/v1/lib/name",
        ".cargo/bin/rustup": "cat ~/.rustup/toolchains/name",
        ".local/bin/uv": "cat ~/.local/share/uv/python/name",
        ".local/share/pipx/venvs/five/bin/five": "cat ~/.local/share/pipx/venvs/five/lib/name",
        "scripts/six": "echo script",
    }
    needed = {
        ".nvm/versions/node/v1/lib/name": "nvm",
        ".rustup/toolchains/name": "cargo",
        ".local/share/uv/python/name": "uv",
        ".local/share/pipx/venvs/five/lib/name": "pipx",
    }
    private = ".cargo/credentials.toml .npmrc .nvm/versions/node/v1/etc/npmrc scripts/.env "
    private += ".local/share/uv/credentials/credentials.toml .local/share/keyrings/login"
    scripts = {file: f"#!/bin/sh\n{text}" for file, text in programs.items()}
    for file, text in (scripts | needed | dict.fromkeys(private.split(), "private")).items():
        (home / file).parent.mkdir(parents=True, exist_ok=True)
        (home / file).write_text(f"{text}\n")
        (home / file).chmod(0o700 if file in programs else 0o600)
    (home / ".nvm/versions/node/v1/bin").mkdir()
    (home / ".nvm/versions/node/v1/bin/two").symlink_to("../lib/node_modules/two/cli")
    (home / ".local/bin/five").symlink_to(home / ".local/share/pipx/venvs/five/bin/five")
    (home / ".local/bin/key").symlink_to(home / ".ssh/key")
    entries = [".pyenv/shims", ".nvm/versions/node/v1/bin", ".cargo/bin", ".local/bin", "scripts", "."]
    monkeypatch.setenv("PATH", ":".join([*(str(home / entry) for entry in entries), os.defpath]))
    for name in ("RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.delenv(name, raising=False)
    ran = confined("one; two; rustup; uv; five; six").output
    assert ran.split() == ["pyenv", "nvm", "cargo", "uv", "pipx", "script"]
    assert "private" not in everything(confined, home)


def test_rustup_finds_the_folders_that_it_cannot_make_outside_the_home(confined, home, monkeypatch):
    store, folders = home.parent / "rustup", ["downloads", "tmp", "toolchains", "update-hashes"]
    for name in [*folders, "../bin"]:
        (store / name).mkdir(parents=True)
    shutil.copy("/bin/true", home.parent / "bin/rustup")
    monkeypatch.setenv("PATH", f"{home.parent}/bin:{os.defpath}")
    monkeypatch.setenv("RUSTUP_HOME", str(store))
    assert confined("ls $RUSTUP_HOME").output.split() == folders


def test_a_windows_folder_on_the_path_does_not_stop_the_sandbox(confined, home, monkeypatch):
    (folder := home.parent / "System32").mkdir()
    for number in range(3100):
        (folder / f"{number}.dll").touch(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{folder}")
    assert confined("echo works").output == "works\n"
