"""Follows docs/quickstart.md from step 2. tests/up/test_installed.py installs from git and from a wheel."""

import os
import re
import stat
import subprocess
from pathlib import Path

import httpx

from tareas.config import key_file
from tests.support.model_server import terminal, text
from tests.support.ntfy_server import NtfyServer
from tests.support.servers import wait_for
from tests.up import running
from tests.up.test_installed import at_a_terminal

PAGE = (Path(__file__).parents[2] / "docs/quickstart.md").read_text()
KEY = "made-up-key-4f9Qz81"


def test_the_quickstart_ends_with_a_report_on_the_phone(tmp_path, model, manager):
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    _, init, install, create, run, runs, open_page, remove, _ = commands
    env = {name: value for name, value in os.environ.items() if name != "TAREAS_HOME"}
    home = tmp_path / "user/.local/share/tareas"
    home.mkdir(parents=True)
    # Only the servers and the ports differ from the page.
    key_file.add(home, running.own_ports() | {"TAREAS_FLOWER_ENABLED": "false"})

    def sh(command):
        done = subprocess.run(["sh", "-c", command], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + (manager.folder / "log").read_text()
        assert not re.search("No (worker|beat)", done.stderr), done.stderr
        return done.stdout

    with NtfyServer(tmp_path / "ntfy") as phone:
        model.replies(text("Hello."), terminal("free -h"), text("All is calm."))
        command = ["/bin/sh", "-c", f"{init} --channel-url {phone.url}"]
        with at_a_terminal(command, env | {"ANTHROPIC_BASE_URL": model.url}, tmp_path) as session:
            process, keyboard, screen_with = session
            for question, answer in [
                ("Model:", "claude"),
                ("Try again", re.search(r"`(anthropic:.*?)`", PAGE)[1]),
                ("ANTHROPIC_API_KEY (not shown as you type):", KEY),
                ("[ntfy]:", ""),
            ]:
                screen_with(question)
                os.write(keyboard, f"{answer}\n".encode())
            shown = screen_with("Press Enter")
            assert "█▀▀▀▀▀█" in shown
            phone.topic = re.search(rf"{phone.url}/(\w+)", shown)[1]
            os.write(keyboard, b"\n")
            assert process.wait(60) == 0
            shown = screen_with("Next, run `tareas service install`")
        assert "sandbox" in shown and KEY not in shown
        assert len(phone.messages) == 1
        assert [stat.S_IMODE((home / name).stat().st_mode) for name in ("config.toml", "keys.env")] == [
            0o600
        ] * 2
        assert not re.search(f"{KEY}|{phone.topic}", (home / "config.toml").read_text())

        assert "Tareas is running" in sh(install)
        assert f"loginctl --no-ask-password enable-linger {os.getuid()}" in manager.calls
        sh(create)
        sh(run)
        request = wait_for(lambda: next((each for each in phone.messages if each.buttons), None), timeout=90)
        assert "free -h" in request.text
        phone.press(request, "Always: free -h")
        wait_for(lambda: any("All is calm." in each.text for each in phone.messages), timeout=90)

    assert "succeeded" in sh(runs)
    with httpx.Client(trust_env=False, follow_redirects=True) as browser:
        assert "Health check" in browser.get(sh(open_page).strip()).text
    sh(remove)
    assert not list((tmp_path / "user/.config/systemd/user").iterdir())
    assert not running.status_of(key_file.read(home)["TAREAS_WEB_PORT"], "/healthz")
    assert "Health check" in sh("tareas list")
