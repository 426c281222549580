"""`tareas service`: starts `tareas up` at boot or login, as this user."""

import os
import re
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime

from tareas.config import Settings, key_file, providers
from tareas.config.home import make_home
from tareas.config.loading import VARIABLES
from tareas.config.running_up import up_is_running
from tareas.config.tasks import read_tasks
from tareas.errors import ConflictError, InputError, TareasError
from tareas.records import Record
from tareas.setup.managers import Manager, manager_for
from tareas.supervisor import ports

_START_SECS = 120
# On top of the worker's grace period, for `up` to stop the rest.
_STOP_MARGIN_SECS = 40
# These hold no secret, and a service has other values than a shell.
_CARRIED = ("LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR")
# Every shell sets these, and the service has its own or needs none.
_OF_ANY_SHELL = ("_", "HOME", "LOGNAME", "PATH", "PWD", "SHELL", "TERM", "USER", "XDG_RUNTIME_DIR")


class Service(Record):
    file: str
    installed: bool
    logs: str
    warnings: list[str]


def install(settings: Settings, in_shell: dict[str, str]) -> Service:
    """Also restarts it. `in_shell` is the environment as it was before the key file was read into it."""
    manager, kept = manager_for(settings.home), key_file.read(settings.home)
    lost = {name for name, value in in_shell.items() if value.strip() not in ("", kept.get(name))}
    keys = settings.home / key_file.NAME
    if own := ", ".join(sorted(lost.intersection(VARIABLES))):
        raise InputError(f"The service would run without this shell's {own}. Move it to {keys}, or unset it.")
    read_tasks(settings, datetime.now(UTC), at_start=True)
    manager.require()
    stop_secs = int(settings.worker.grace_secs) + _STOP_MARGIN_SECS
    if _is_installed(manager):
        _stop_for_restart(manager, settings, stop_secs)
    else:
        _require_room(settings, 0)
    make_home(settings)
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    manager.file.write_bytes(manager.content(_variables(settings), stop_secs))
    # launchd refuses a file that others can write.
    manager.file.chmod(0o600)
    started_at = time.monotonic()
    warnings = manager.start()
    if not _soon(lambda: _is_up(settings, started_at), _START_SECS):
        raise TareasError(f"The service is installed, but has not come up. `{manager.logs}` says why.")
    if needed := ", ".join(sorted(name for name in lost if _is_needed(settings, name))):
        warnings.append(f"The service lacks this shell's {needed}. Put what it needs in {keys}.")
    return Service(file=str(manager.file), installed=True, logs=manager.logs, warnings=warnings)


def remove(manager: Manager) -> Service:
    warnings = []
    if _is_installed(manager):
        manager.remove()
    else:
        warnings.append("No service was installed.")
    return Service(file=str(manager.file), installed=False, logs=manager.logs, warnings=warnings)


def _stop_for_restart(manager: Manager, settings: Settings, stop_secs: int) -> None:
    """A restart that fails or is interrupted must not leave the service stopped for good."""
    try:
        manager.stop()
        _require_room(settings, stop_secs)
    except KeyboardInterrupt:
        manager.start()
        raise
    except TareasError as error:
        manager.start()
        raise TareasError(f"{error} The service stays installed, and starts as soon as it can.") from error


def _require_room(settings: Settings, patience_secs: int) -> None:
    if not _soon(lambda: not up_is_running(settings.home), patience_secs):
        raise ConflictError(f"`tareas up` is already running on {settings.home}. Stop it first.")
    ports.require_all_free(settings)


def _is_up(settings: Settings, started_at: float) -> bool:
    # Imported here, since `tareas --help` loads this module and has no use for the database.
    from tareas.operations.context import Context, local_actor
    from tareas.operations.health import health

    if not (up_is_running(settings.home) and ports.answers(settings.web)):
        return False
    # The web page answers some seconds before the worker has loaded its libraries.
    with closing(Context.connect(settings, local_actor("cli"))) as ctx:
        # The heartbeats of an `up` that crashed count for a while yet.
        return health.is_ready(ctx, time.monotonic() - started_at)


def _is_installed(manager: Manager) -> bool:
    if not os.path.lexists(manager.file):
        return False
    if manager.mark() not in manager.file.read_bytes():
        raise ConflictError(f"{manager.file} is not the service of this home, and is left as it is.")
    return True


def _variables(settings: Settings) -> dict[str, str]:
    # With the service's own short PATH, tasks would not find the programs that the user has installed.
    folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
    variables = {"TAREAS_HOME": str(settings.home), "PATH": os.pathsep.join(folders)}
    if settings.config_path != settings.home / "config.toml":
        variables["TAREAS_CONFIG"] = str(settings.config_path)
    kept = key_file.read(settings.home)
    return variables | {name: os.environ[name] for name in _CARRIED if name in os.environ.keys() - kept}


def _is_needed(settings: Settings, name: str) -> bool:
    if name in (*_OF_ANY_SHELL, *_CARRIED):
        return False
    of_model = providers.VARIABLES.get((settings.agent.model or "").partition(":")[0], ())
    is_named = re.search(rf"\b{re.escape(name)}\b", settings.config_text) is not None
    return name in of_model or is_named or name.lower().endswith("_proxy")


def _soon(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return is_met
