"""The settings that a process reads only when it starts."""

from typing import Literal

from tareas.config.settings import Settings

ProcessRole = Literal["beat", "worker", "web", "mcp", "up"]

_ALL = ("beat", "worker", "web", "mcp", "up")
# Beat reports a needed restart on behalf of the web server and Flower, which store no state.
_SERVERS = ("beat", "web")
# Each key, with the processes that ask for a restart when it changes.
_KEYS = {
    ("database", "url"): _ALL,
    ("redis", "url"): _ALL,
    ("worker", "concurrency"): ("worker",),
    ("worker", "connections"): ("worker",),
    ("worker", "lease_secs"): ("beat", "worker"),
    ("worker", "grace_secs"): ("worker",),
    ("web", "host"): _SERVERS,
    ("web", "port"): _SERVERS,
    ("web", "public_url"): _SERVERS,
    ("web", "token"): _SERVERS,
    ("web", "agent_token"): _SERVERS,
    ("flower", "enabled"): _SERVERS,
    ("flower", "host"): _SERVERS,
    ("flower", "port"): _SERVERS,
    ("log", "format"): _ALL,
}


def keep_started_values(old: Settings, new: Settings, role: ProcessRole) -> tuple[Settings, list[str]]:
    """`new` with the old values of those keys, and the changed ones that matter to `role`."""
    changed = []
    for (name, key), roles in _KEYS.items():
        table, value = getattr(new, name), getattr(getattr(old, name), key)
        if getattr(table, key) != value:
            new = new.model_copy(update={name: table.model_copy(update={key: value})})
            changed += [f"[{name}] {key}"] if role in roles else []
    return new, changed
