"""The summary that `tareas up` prints once everything runs."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from tareas.config import Settings
from tareas.config.home import person_token
from tareas.console.output import out
from tareas.operations.context import Context
from tareas.operations.definitions.task_warnings import DISABLED, NO_MODEL
from tareas.operations.tasks import forecast
from tareas.supervisor.screen import Screen
from tareas.task.engines import engine_of, script
from tareas.text import visible
from tareas.text.times import moment

_NEXT_RUNS = 5


def show(ctx: Context, screen: Screen, *, broker: str, tareas: str, demo: bool) -> None:
    settings = ctx.settings
    # Output that goes anywhere but to a terminal may be kept, and read by others.
    secret = screen.as_json or not out.file.isatty()
    login = "" if secret else f"/login?token={quote(person_token(settings), safe='')}"
    token = "your token" if settings.web.token else f"the token in {settings.home / 'token'}"
    model = settings.agent.model or "none"
    flower = f"{settings.flower_url}  (user tareas, password: {token if secret else 'that token'})"
    rows = {
        "Web": [settings.web_url + (login or f"  (log in with {token})")],
        "Flower": [flower] if settings.flower.enabled else [],
        "Home": [f"{settings.home}" + ("  (removed when you stop)" if demo else "")],
        "Config": [f"{settings.config_path}" + ("" if settings.config_digest else "  (no such file yet)")],
        "Database": [ctx.db.label] if settings.database.url else [],
        "Broker": [broker],
        "Time zone": [settings.timezone],
        "Model": [model + engine_of(model).aside],
        "Next runs": list(_next_runs(ctx)) or ["none"],
    }
    with screen.block():
        if screen.as_json:
            fields = {name.lower().replace(" ", "_"): "; ".join(values) for name, values in rows.items()}
            screen.say("Tareas is up", "info", **fields)
        else:
            how_to_stop = " Ctrl-C stops it." if out.file.isatty() else ""
            screen.line("\n", ("Tareas is up.", "bold green"), f"{how_to_stop}\n")
            for name, values in rows.items():
                for number, value in enumerate(values):
                    screen.line((f"  {'' if number else name:<11}", "cyan"), visible(value))
            if rows["Next runs"] == ["none"] and not demo:
                screen.line("\nAdd a task from the web page, or from another terminal:")
                screen.line(f"  {example(tareas, settings)}")
            screen.line()
        for warning in _warnings(settings):
            screen.warn(warning)


def example(tareas: str, settings: Settings) -> str:
    has_agent = engine_of(settings.agent.model or script.MODEL).has_agent
    prompt = "'Is any disk nearly full?'" if has_agent else "'$ df -h .'"
    model = "" if settings.agent.model else f" --model {script.MODEL}"
    return f"{tareas} create --name Disk --schedule 'in 10s' --prompt {prompt}{model}"


def overlooked_config(settings: Settings) -> str | None:
    here = Path("config.toml").absolute()
    if not here.is_file() or here.resolve() == settings.config_path.resolve():
        return None
    return (
        f"{here} is not loaded, since it could hold trusted tasks. To use it: tareas up --config config.toml"
    )


def _next_runs(ctx: Context) -> Iterator[str]:
    coming = forecast.upcoming(ctx, limit=_NEXT_RUNS + 1)
    for at, name in coming[:_NEXT_RUNS]:
        yield f"{moment(at, ctx.settings.timezone)}  {name}"
    if coming[_NEXT_RUNS:]:
        yield "and more: see `tareas list`"


def _warnings(settings: Settings) -> Iterator[str]:
    if not settings.agent.model:
        yield NO_MODEL
    if not settings.scheduler.enabled:
        yield DISABLED
    if os.geteuid() == 0:
        yield "Tareas is running as root, and so will the commands of its tasks."
