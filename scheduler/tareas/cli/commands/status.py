"""The health of the installation."""

from collections.abc import Iterator
from datetime import timedelta

from tareas.cli.output.tables import Cell, details
from tareas.cli.session import ConfigOption, JsonOption, opened
from tareas.console.output import print_json, say
from tareas.operations.health import status
from tareas.operations.health.status import Service, Status
from tareas.text.times import relative, span


def status_command(as_json: JsonOption = False, config: ConfigOption = None) -> int:
    """Show each part's health. Exit 1 if there is a problem."""
    with opened(config, migrate=False) as ctx:
        found = status.status(ctx)
    if as_json:
        print_json(found)
    else:
        details(_rows(found))
        say()
        for warning in found.warnings:
            say(f"Warning: {warning}", "yellow")
        for problem in found.problems:
            say(f"Problem: {problem}", "red")
        if found.ok and not found.warnings:
            say("No problems.", "green")
    return 0 if found.ok else 1


def _rows(found: Status) -> Iterator[tuple[str, Cell]]:
    yield "Database", _service(found.database)
    yield "Broker", _service(found.broker)
    # Without the database nothing else is known, and zeros would be a lie.
    if not found.database.ok:
        return
    for label, processes in (("Beat", found.beats), ("Worker", found.workers)):
        if not processes:
            yield label, ("none", "red")
        for process in processes:
            queues = f", serves {', '.join(process.queues)}" if process.queues else ""
            host = f", on the host {process.host}" if process.host else ""
            yield label, f"{process.name}, seen {relative(process.seen_at)}{queues}{host}"
    yield "Runs", f"{found.backlog:,} queued, {found.running:,} running, {found.waiting:,} waiting"
    if found.oldest_wait_secs is not None:
        yield "Oldest wait", span(timedelta(seconds=found.oldest_wait_secs))
    yield "Approvals", f"{found.pending_approvals:,} pending"
    if found.listening:
        yield "Listening", ", ".join(found.listening)


def _service(service: Service) -> Cell:
    if service.url is None:
        return "none: no Redis URL is set, and `tareas up` is not running", "yellow"
    if service.awaits_upgrade:
        return f"in another release's format, {service.url}", "red"
    return f"ok, {service.url}" if service.ok else (f"down, {service.url}", "red")
