"""What a one-way ntfy channel needs beyond Apprise: a protected topic, a priority, and its quota."""

import logging
from contextlib import suppress
from typing import Any

from tareas.channels.apprise.plugins import DeliveryError
from tareas.channels.content import ntfy_limits
from tareas.channels.content.message import Content
from tareas.channels.services.ntfy.topics import UNLOGGED_TOPICS, names_no_topic
from tareas.text.ntfy_topics import RANDOM_TOPIC, guessable


def _server(plugin: Any) -> str:
    if plugin.mode == "cloud":
        return str(plugin.cloud_notify_url)
    return f"{'https' if plugin.secure else 'http'}://{plugin.host}{f':{plugin.port}' if plugin.port else ''}"


def set_priority(plugin: Any, content: Content) -> None:
    """A priority in the channel's URL is kept."""
    if content.is_request and plugin.priority == "default":
        plugin.priority = str(ntfy_limits.WAKING_PRIORITY)


def spare_messages(plugin: Any) -> int | None:
    import httpx2

    login = {"auth": plugin.request_auth}
    if plugin.auth == "token":
        login = {"headers": {"Authorization": f"Bearer {plugin.token}"}}
    # A proxy may pass only the topics' paths. If the server is down, sending will say so.
    with suppress(httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError):
        url = f"{_server(plugin)}/v1/account"
        answer = httpx2.get(url, verify=plugin.verify_certificate, timeout=10, **login)
        spare = ntfy_limits.spare_messages(answer.json())
        return spare and spare // max(len(plugin.topics), 1)
    return None


def require_protected_topics(plugin: Any) -> None:
    """A login protects a topic only if its server also keeps everyone else out."""
    import httpx2

    server = _server(plugin)
    UNLOGGED_TOPICS.update(plugin.topics)
    logging.getLogger("httpx2").addFilter(names_no_topic)
    for topic in filter(guessable, plugin.topics):
        try:
            answer = httpx2.get(f"{server}/{topic}/auth", verify=plugin.verify_certificate, timeout=10)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise DeliveryError(f"could not ask who may read the topic: {type(error).__name__}") from None
        if answer.is_success:
            raise DeliveryError(
                "the topic could be guessed, and can be read without a login. "
                f"Reserve it on the server, or rename it. {RANDOM_TOPIC}"
            )
        if answer.status_code == httpx2.codes.TOO_MANY_REQUESTS or answer.is_server_error:
            raise DeliveryError(f"could not ask who may read the topic: HTTP {answer.status_code}")
