"""Installs the peers on first use, and starts their processes."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.servers import RedisServer

PEERS = {
    "RedBeat": "with_redbeat",
    "APScheduler": "with_apscheduler",
    "django-celery-beat": "with_django",
    "sqlalchemy-celery-beat": "with_sqlalchemy",
}
_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_ENVIRONMENT = Path(__file__).parent.with_name(".peers")
_PYTHON = _ENVIRONMENT / "bin" / "python"


def pinned_versions():
    pins = (line.replace("==", " ") for line in _REQUIREMENTS.read_text().splitlines())
    return ", ".join(pin for pin in pins if "beat" in pin or pin.startswith(("apscheduler", "celery ")))


def _install(env):
    installed, wanted = _ENVIRONMENT / "installed.txt", _REQUIREMENTS.read_text()
    if installed.exists() and installed.read_text() == wanted and _PYTHON.exists():
        return
    print(f"  Installing the peers into {_ENVIRONMENT}, once.", flush=True)
    subprocess.run([sys.executable, "-m", "venv", "--clear", _ENVIRONMENT], env=env, check=True)
    flags = ["-qq", "--disable-pip-version-check", "--no-deps", "--requirement", _REQUIREMENTS]
    subprocess.run([_PYTHON, "-m", "pip", "install", *flags], env=env, check=True)
    installed.write_text(wanted)


class Peer(ExitStack):
    """With a Redis of its own and, if it stores schedules in SQL, a SQLite file in WAL mode like Tareas's."""

    def __init__(self, rig, name):
        super().__init__()
        _install(rig.callers_environment)
        self._rig, self._module, folder = rig, PEERS[name], rig.new_folder()
        server = self.enter_context(RedisServer(folder))
        self.redis = self.enter_context(server.client())
        self._env = {"BROKER_URL": server.url, "DATABASE": str(folder / "schedules.db")}

    def start_beat(self, count, due=0):
        """With so many tasks stored, which are due at that timestamp, or else in half a day."""
        self._start("beat", self._module, count, due).wait_for_log("Ready.", timeout=300)

    def start_worker(self):
        self._start("worker").wait_for_log("Ready.")

    def add_arrivals(self, count):
        """Returns their due times."""
        child = self._start("add", self._module, count).wait_for_log("Added.", timeout=300)
        return json.loads(child.log.splitlines()[-2])

    def _start(self, *arguments):
        program = ("-u", "-m", "benchmarks.peers.program", *arguments)
        return self.enter_context(self._rig.process(*program, python=_PYTHON, env=self._env))
