"""The names that this server answers to. Any other could be a web site's own, pointed at this machine."""

from urllib.parse import urlsplit

from tareas.config import Settings


def own_hosts(settings: Settings) -> frozenset[str]:
    listening = {settings.web.host.lower()} - {"0.0.0.0", "::"}
    public = host_of(settings.web.public_url or "")
    return frozenset({"localhost", "127.0.0.1", "::1", *listening, *filter(None, [public])})


def host_of(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    return parts.hostname
