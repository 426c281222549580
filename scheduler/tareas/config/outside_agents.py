"""An outside agent as its profile and its table of the config file together describe it."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tareas.config import references
from tareas.config.acp_profiles import PROFILES, Profile
from tareas.config.acp_table import AcpTable
from tareas.config.settings import Settings
from tareas.errors import TareasError
from tareas.task.engines import engine_of
from tareas.task.engines.acp import PREFIX
from tareas.text import quoted
from tareas.text.validation_messages import did_you_mean


@dataclass(frozen=True)
class OutsideAgent:
    name: str
    profile: Profile
    program: Path
    args: tuple[str, ...]
    env: dict[str, str]
    model: str | None
    hosts: tuple[str, ...]
    home: Path


def names(settings: Settings) -> list[str]:
    return sorted({*PROFILES, *settings.acp})


def home_of(settings: Settings, name: str) -> Path:
    chosen = settings.acp.get(name, AcpTable()).home
    return Path(os.path.expanduser(chosen) if chosen else settings.home / "agents" / name).resolve()  # noqa: PTH111


def homes(settings: Settings) -> list[Path]:
    """Where logins may be, which no command may read."""
    usual = (settings.home / "agents").resolve()
    each = (home_of(settings, name) for name in names(settings))
    return [usual, *(home for home in each if not home.is_relative_to(usual))]


def unknown(settings: Settings, model: str | None) -> Iterator[str]:
    if model and engine_of(model).is_outside and (name := model.removeprefix(PREFIX)) not in names(settings):
        hint = did_you_mean(name, names(settings))
        hint = (
            hint or f" Choose {', '.join(names(settings))}, or add its table under [acp] in the config file."
        )
        yield f"no outside agent is named {quoted(name)}.{hint}"


def reports_no_cost(model: str) -> bool:
    return not PROFILES.get(model.removeprefix(PREFIX), Profile()).reports_cost


def find(settings: Settings, name: str) -> OutsideAgent:
    """Raises a TareasError that says why it cannot be started here."""
    for fault in unknown(settings, PREFIX + name):
        raise TareasError(fault)
    profile, table = PROFILES.get(name, Profile()), settings.acp.get(name, AcpTable())
    try:
        written = table.command, table.args, table.env
        command, args, env = references.expand(written, settings.variables)
    except references.UnsetError as error:
        raise TareasError(f"[acp.{name}] {error}") from None
    command = os.path.expanduser(command or profile.command)  # noqa: PTH111
    program = shutil.which(command, path=env.get("PATH"))
    if program is None:
        how = f"Run `npm install -g {profile.package}`, or give" if profile.package else "Give"
        raise TareasError(
            f"{quoted(command)} is not installed. {how} its path as command under [acp.{name}]."
        )
    return OutsideAgent(
        name,
        profile,
        Path(program).absolute(),
        profile.args if args is None else args,
        env,
        table.model,
        profile.hosts if table.hosts is None else table.hosts,
        home_of(settings, name),
    )


def make_home(agent: OutsideAgent) -> None:
    try:
        agent.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise TareasError(f"its home {agent.home} cannot be made: {error.strerror}.") from None
