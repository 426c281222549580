"""Asks Ollama how large a model's window is. Its OpenAI endpoint neither says so nor refuses to cut."""

import os
import threading

from tareas_workers import event_loop
from tareas_workers.model.access import Access, access_to, is_ollama

_TIMEOUT_SECS = 5


def loaded_window(model: str, stop: threading.Event) -> int | None:
    """In tokens. None unless Ollama has the model loaded, as it has just after a reply."""
    if not is_ollama(model):
        return None
    try:
        return event_loop.run(_window(model, access_to(model)), timeout=_TIMEOUT_SECS, stop=stop)
    except Exception:
        # A gateway may pass on only /v1, and a reply that is already paid for must not be lost to that.
        return None


async def _window(model: str, access: Access) -> int | None:
    from tareas_workers.model import clients

    response = await clients.shared(os.getpid()).get(
        access.url.rstrip("/").removesuffix("/v1") + "/api/ps",
        headers={"authorization": f"Bearer {access.key}"},
    )
    name = model.partition(":")[2].lower()
    for loaded in response.json()["models"]:
        if loaded["name"].lower() in (name, f"{name}:latest"):
            return max(int(loaded["context_length"]), 0) or None
    return None
