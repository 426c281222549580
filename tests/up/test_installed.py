"""The demo, installed outside the checkout: from the built wheel, and from a git URL."""

import os
import re
import shutil
import signal
import subprocess
import sys
import termios
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tareas.web.pages.recipes import RECIPES
from tests.support.cluster import Child
from tests.support.model_server import terminal, text
from tests.support.servers import need, wait_for
from tests.support.site import clean_environment
from tests.up import running

ROOT = Path(__file__).parents[2]
# What a login does, so that Ctrl-C typed at the terminal becomes a signal.
LOG_IN = "import os, sys; os.login_tty(int(sys.argv[1])); os.execv(sys.argv[2], sys.argv[2:])"


def run(*command, **how):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr


def install(source, folder):
    """A new environment with Tareas and links to the locked run-time dependencies, and nothing else."""
    running.only_the_dependencies(folder)
    pip = [folder / "bin/python", "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    run(*pip, "--ignore-installed", source, env=clean_environment() | {"PYTHONPATH": str(running.PACKAGES)})
    for name in (f"examples/{recipe.example}.toml" for recipe in RECIPES.values()):
        [shipped] = folder.glob(f"lib/*/site-packages/tareas/{name}")
        assert not shipped.is_symlink() and shipped.read_text() == (ROOT / name).read_text()
    return folder / "bin/tareas"


@contextmanager
def at_a_terminal(command, env, cwd):
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-c", LOG_IN, str(theirs), *command], env=env, cwd=cwd, pass_fds=[theirs]
    )
    shown = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown.extend(chunk)

    def screen_with(words):
        def text():
            return re.sub(r"\x1b\[[\d;]*m|\r", "", shown.decode(errors="replace"))

        with suppress(TimeoutError):
            wait_for(lambda: words in text(), timeout=90)
        assert words in text(), text()
        return text()

    threading.Thread(target=read, daemon=True).start()
    try:
        yield process, ours, screen_with
    finally:
        process.kill()
        process.wait()
        os.close(theirs)
        os.close(ours)


@pytest.fixture
def env(tmp_path):
    return clean_environment() | running.own_ports() | {"TAREAS_HOME": str(tmp_path / "real-home")}


def test_from_the_wheel_with_no_redis_and_no_model_the_demo_takes_a_key(tmp_path, env):
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path, ROOT)
    tareas = install(next(tmp_path.glob("*.whl")), tmp_path / "venv")
    (tmp_path / "path").mkdir()
    for program in ("bash", "df"):
        (tmp_path / "path" / program).symlink_to(shutil.which(program))
    env["PATH"] = str(tmp_path / "path")

    with at_a_terminal([tareas, "up", "--demo"], env, tmp_path) as (up, keyboard, screen_with):
        shown = screen_with("Press y to approve")
        assert "Broker     built in" in shown
        assert running.row(shown, "Model") == "script"
        assert "Mounted on" not in shown
        os.write(keyboard, b"y")
        shown = screen_with("That was one run")
        assert "Mounted on" in shown

        token = running.row(shown, "Web").partition("token=")[2]
        wait_for(lambda: running.flower_tasks(env["TAREAS_FLOWER_PORT"], token), what="the run in Flower")
        processes = running.descendants(up.pid)
        os.write(keyboard, b"\x03")
        assert up.wait(60) == 0
        assert running.survivors(processes) == []
        shown = screen_with("Tareas has stopped")
        assert shown.count("Disk check: succeeded") == 1
        assert [noise for noise in ("Traceback", "No hostname", "MainProcess") if noise in shown] == []
        assert termios.tcgetattr(keyboard)[3] & termios.ECHO
    assert not Path(running.row(shown, "Home")).exists()
    assert not (tmp_path / "real-home").exists()


def test_from_git_the_demo_uses_the_configured_model_and_prints_the_command_to_give(tmp_path, env, model):
    git, repository = need("git", "apt install git"), tmp_path / "repository"
    for name in ("scheduler", "beat", "workers", "examples"):
        shutil.copytree(
            ROOT / name, repository / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*author, "commit", "--message=Copy"]):
        run(git, *step, cwd=repository)
    tareas = install(f"git+{repository.as_uri()}", tmp_path / "venv")

    (tmp_path / "real.toml").write_text('[agent]\nmodel = "openai-chat:gpt-4o-mini"')
    real = {
        "TAREAS_CONFIG": str(tmp_path / "real.toml"),
        "TAREAS_DATABASE_URL": f"sqlite:///{tmp_path}/real.db",
    }
    env |= model.env | real
    model.replies(terminal("df -h ."), text("There is room to spare."))
    up = Child([tareas, "up", "--demo"], env, tmp_path / "up.log", tmp_path)
    try:
        up.wait_for_log("tareas deny ")
        assert running.row(up.log, "Model") == "openai-chat:gpt-4o-mini"
        run("sh", "-c", re.search(r".*tareas approve \w+", up.log)[0], env=env, cwd=tmp_path)
        up.wait_for_log("│ There is room to spare.")

        processes = running.descendants(up.pid)
        up.process.send_signal(signal.SIGHUP)
        assert up.process.wait(60) == 0
        assert running.survivors(processes) == []
    finally:
        up.end()
    assert not (tmp_path / "real.db").exists()
