"""A login protects an ntfy topic only if its server also keeps everyone else out."""

from typing import Any

from tareas.channels.apprise.plugins import DeliveryError
from tareas.text.ntfy_topics import RANDOM_TOPIC, guessable


def require_protected_topics(plugin: Any) -> None:
    import httpx2

    server = (
        f"{'https' if plugin.secure else 'http'}://{plugin.host}{f':{plugin.port}' if plugin.port else ''}"
    )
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
