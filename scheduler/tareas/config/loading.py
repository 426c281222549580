"""Finds the config file and lays the environment over it."""

import hashlib
import json
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError

from tareas.config import key_file, prompt_files, references, system_proxy
from tareas.config.file import parse_document, read_config_text
from tareas.config.misplaced_keys import misplaced_in
from tareas.config.prompt_files import PromptFile
from tareas.config.running_up import config_of_up
from tareas.config.settings import ModelTable, SchedulerTable, SecretTable, Settings, Tables, own_secrets
from tareas.config.tasks import read_tasks
from tareas.errors import ConfigError
from tareas.text.validation_messages import located_faults

VARIABLES = {
    "TAREAS_DATABASE_URL": ("database", "url"),
    "TAREAS_REDIS_URL": ("redis", "url"),
    "TAREAS_MODEL": ("agent", "model"),
    "TAREAS_TIMEZONE": ("scheduler", "timezone"),
    "TAREAS_HOST_WAIT": ("worker", "host_wait"),
    "TAREAS_WEB_HOST": ("web", "host"),
    "TAREAS_WEB_PORT": ("web", "port"),
    "TAREAS_PUBLIC_URL": ("web", "public_url"),
    "TAREAS_TOKEN": ("web", "token"),
    "TAREAS_AGENT_TOKEN": ("web", "agent_token"),
    "TAREAS_FLOWER_ENABLED": ("flower", "enabled"),
    "TAREAS_FLOWER_HOST": ("flower", "host"),
    "TAREAS_FLOWER_PORT": ("flower", "port"),
    "TAREAS_LOG_FORMAT": ("log", "format"),
}
_WITH_REFERENCES = ("channels", "mcp", "acp")
_from_key_file: dict[str, str] = {}


def find_home(environ: Mapping[str, str] = os.environ) -> Path:
    return Path(environ.get("TAREAS_HOME") or platformdirs.user_data_dir("tareas")).expanduser().absolute()


def complete_environment() -> None:
    """For a process of Tareas's own, where libraries read keys and proxies from the environment."""
    _from_key_file.update(added := key_file.unset_in(os.environ, find_home()))
    os.environ.update(added)
    os.environ.update(system_proxy.as_variables())


def without_key_file(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """For a program that must not have the keys, or that must read the file anew."""
    return {name: value for name, value in environ.items() if _from_key_file.get(name) != value}


def load_settings(
    config: str | Path | None = None, environ: Mapping[str, str] = os.environ, *, follow_up: bool = True
) -> Settings:
    """Settings from the environment, else the key file, the config file or the defaults. Creates nothing.

    With `follow_up`, the file of a running `tareas up` stands in when there is no other.
    """
    home = find_home(environ)
    environ = {**environ, **key_file.unset_in(environ, home)}
    named = config or environ.get("TAREAS_CONFIG")
    path = Path(named).expanduser().absolute() if named else home / "config.toml"
    found = bool(named) or os.path.lexists(path)
    if not found and follow_up and (of_up := config_of_up(home)):
        if not os.path.lexists(of_up):
            raise ConfigError(
                [f"{of_up}, the file of the running `tareas up`, is gone. Put it back, or give --config."]
            )
        path, found = of_up, True
    return settings_from(read_config_text(path) if found else None, path, home, environ)


def settings_from(text: str | None, path: Path, home: Path, environ: Mapping[str, str]) -> Settings:
    """`text` is None when there is no file."""
    document = parse_document(text or "", path)
    tables = {name: value for name, value in document.items() if name in Tables.model_fields}
    prompts = prompt_files.read_all(_entries(tables), path.parent)
    digest = None if text is None else _digest([tables, *prompts.values()] if prompts else tables)
    place: dict[str, object] = {
        "home": home,
        "config_path": path,
        "config_digest": digest,
        "config_text": text or "",
    }
    place["prompt_files"] = prompts
    variables = references.variables_for([tables.get(name) for name in _WITH_REFERENCES], environ)
    origins = _overlay(tables, environ)
    faults = [f"{path}: {advice}" for advice, is_fault in misplaced_in(document) if is_fault]
    try:
        settings = Settings.model_validate(tables | place | {"variables": variables}, context=variables)
    except ValidationError as error:
        for where, fault in located_faults(error, Settings):
            faults.append(f"{origins.get(where[:2], path)}: {fault}")
    if faults:
        raise ConfigError(faults + _task_faults(tables, path, home, prompts))
    return settings


def _entries(tables: Mapping[str, Any]) -> object:
    return table.get("tasks") if isinstance(table := tables.get("scheduler"), dict) else None


def _digest(tables: object) -> str:
    return hashlib.sha256(json.dumps(tables, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _overlay(tables: dict[str, Any], environ: Mapping[str, str]) -> dict[tuple[int | str, ...], str]:
    origins: dict[tuple[int | str, ...], str] = {}
    for variable, (table, key) in VARIABLES.items():
        if (value := environ.get(variable, "").strip()) and isinstance(tables.get(table, {}), dict):
            tables[table] = tables.get(table, {}) | {key: value}
            origins[table, key] = variable
    return origins


def _task_faults(
    tables: Mapping[str, Any], path: Path, home: Path, prompts: dict[Path, PromptFile]
) -> list[str]:
    """The tasks' own faults, so that one report lists everything even though the settings are broken."""
    scheduler, channels, mcp, acp, models = (
        value if isinstance(value := tables.get(name), dict) else {}
        for name in ("scheduler", "channels", "mcp", "acp", "models")
    )
    stand_in = Settings.model_construct(
        home=home,
        config_path=path,
        prompt_files=prompts,
        scheduler=SchedulerTable(timezone="UTC", tasks=scheduler.get("tasks", ())),
        channels=channels,
        mcp=mcp,
        acp=acp,
        secrets=dict.fromkeys(own_secrets(tables.get("secrets")), SecretTable.model_construct(hosts=())),
        models=dict.fromkeys(models, ModelTable(input_price=0, output_price=0)),
    )
    try:
        read_tasks(stand_in, datetime.now(UTC))
    except ConfigError as error:
        return error.faults
    return []
