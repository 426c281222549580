"""Checks what can be checked, starts everything, and takes it all down again."""

import os
import sys
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import partial

from tareas.broker.memory.server import MemoryBroker
from tareas.broker.settings import EMBEDDED_URL, Broker
from tareas.build import Build
from tareas.config import Settings
from tareas.config.home import make_home, person_token
from tareas.config.live import LiveSettings
from tareas.config.loading import without_key_file
from tareas.config.tasks import read_tasks, refused_in
from tareas.operations.context import Context, local_actor
from tareas.operations.permissions import Permission
from tareas.supervisor import banner, commands, embedded_broker, ports
from tareas.supervisor.activity_printer import ActivityPrinter, ShowRequest
from tareas.supervisor.child import Child
from tareas.supervisor.cleanup_process import CleanupProcess
from tareas.supervisor.demo import Tour, throwaway
from tareas.supervisor.lock import home_lock
from tareas.supervisor.screen import Screen
from tareas.supervisor.supervisor import StopAsked, Supervisor
from tareas.supervisor.upgrade_watch import UpgradeWatch
from tareas.text import quoted
from tareas.text.private_files import make_output_private

# On top of the worker's own grace period, for handing its runs on.
_STOP_MARGIN_SECS = 10


def serve(settings: Settings, show_request: ShowRequest, *, demo: bool) -> None:
    make_output_private()
    screen = Screen(settings.timezone, as_json=settings.log.format == "json")
    upgraded = None
    with suppress(StopAsked), ExitStack() as stack:
        cleared: list[str] = []
        if demo:
            settings, cleared = stack.enter_context(throwaway(settings, screen))
        tareas = commands.as_typed(settings, cleared)
        upgraded = _run(stack, settings, screen, tareas, show_request, demo=demo)
    if upgraded and not upgraded.stop_was_asked:
        sys.stdout.flush()
        # The process keeps its id, so systemd and launchd go on watching it.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], without_key_file())
    screen.say("Tareas has stopped.")


def _run(
    stack: ExitStack,
    settings: Settings,
    screen: Screen,
    tareas: str,
    show_request: ShowRequest,
    *,
    demo: bool,
) -> Supervisor:
    """Returns only when the package has been upgraded."""
    upgrade = UpgradeWatch(Build(), settings, screen)
    # Beat would only log the faults, and go on with the tasks of the last good file.
    entries = read_tasks(settings, datetime.now(UTC), at_start=True)
    given = settings.config_path if settings.config_path != settings.home / "config.toml" else None
    lock = stack.enter_context(home_lock(make_home(settings), given))
    ports.require_all_free(settings)
    if settings.redis.url:
        Broker(settings.redis.url).check_at_start(may_be_away=False)
    config = LiveSettings(settings, "up", say=screen.say)
    ctx = stack.enter_context(closing(Context.connect(config, local_actor("cli"))))
    ctx.migrate_when_alone(screen.say)
    ctx.require(Permission.START_SERVICE)
    person_token(settings)

    screen.say("Starting…")
    for task in (entry.definition for entry in entries):
        if faults := refused_in(task, settings):
            screen.warn(f"Task {quoted(task.name)} waits until it is changed: {' '.join(faults)}")
    if not demo and (overlooked := banner.overlooked_config(settings)):
        screen.warn(overlooked)
    supervisor = Supervisor(screen, settings.worker.grace_secs + _STOP_MARGIN_SECS)
    private = None if settings.redis.url else embedded_broker.prepare(settings.home)
    folders = [*([private.folder] if private else []), *([settings.home] if demo else [])]
    cleanup = stack.enter_context(closing(CleanupProcess(lock, folders)))
    activity = stack.enter_context(closing(ActivityPrinter(ctx, screen, tareas, show_request)))
    stack.callback((settings.home / EMBEDDED_URL).unlink, missing_ok=True)
    if private and not private.command:
        stack.enter_context(closing(MemoryBroker(private.socket_path)))
    stack.callback(supervisor.close)

    child = partial(Child, env=_environment(settings), cleanup=cleanup, screen=screen)
    if private:
        if private.command:
            supervisor.start(child("broker", private.command, probe=private.answers, quiet=True))
        private.announce(settings.home)
    children = [child(role, commands.command(role)) for role in ("worker", "beat", "web")]
    if settings.flower.enabled:
        answers = partial(ports.answers, settings.flower)
        children.append(child("flower", commands.command("flower"), probe=answers))
    supervisor.start(*children)

    tour = stack.enter_context(closing(Tour(ctx, screen, activity, tareas))) if demo else None
    broker = private.label if private else Broker(settings.redis.url or "").label
    banner.show(ctx, screen, broker=broker, tareas=tareas, demo=demo)
    if tour:
        tour.start()
    activity.start()
    # A restart would throw the tour's home away.
    supervisor.keep_running(until=lambda: not demo and upgrade.is_due())
    screen.say("Tareas was upgraded on disk. Restarting, once the steps under way have ended…")
    return supervisor


def _environment(settings: Settings) -> dict[str, str]:
    """The children log JSON, which the screen reads and prints in the configured format."""
    # The banner warns about running as root in one line, where Celery takes five.
    filters = [os.environ.get("PYTHONWARNINGS", ""), "ignore:You're running the worker with superuser"]
    own = {"PYTHONWARNINGS": ",".join(filter(None, filters)), "TAREAS_LOG_FORMAT": "json"}
    return commands.environment(settings) | own
