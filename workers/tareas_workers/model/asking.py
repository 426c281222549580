"""The blocking entry points, for worker threads."""

import gc
import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tareas.config.providers import VARIABLES
from tareas.config.settings import ModelTable
from tareas.task.engines import engine_of
from tareas_workers import event_loop
from tareas_workers.model.access import EXTRAS
from tareas_workers.model.conversation import ImagesRefusedError, ModelCall, ModelError, Reply, Usage
from tareas_workers.model.storable import LARGEST_STORED

if TYPE_CHECKING:
    from pydantic_ai.models import Model

log = logging.getLogger(__name__)

_MOST_PAUSES = 3

# By process id, because a fork can inherit a lock that is held.
_loading: dict[int, threading.Lock] = {}


def ask(
    name: str,
    request: ModelCall,
    *,
    prices: ModelTable,
    timeout: float,
    silence: float,
    stop: threading.Event,
    mask: Callable[[str], str],
    charge: Callable[[Usage], None],
) -> Reply:
    """Make one request for the next reply. Raises ModelError or Stopped.

    A call that gives no reply can still have been billed, and `charge` gets the usage that it reported.
    """
    try:
        model = _load(name)
    except ModelError as error:
        raise ModelError(mask(str(error))) from None

    from tareas_workers.model import abilities, costs, failures, replies, sending
    from tareas_workers.model.http_body import HttpBody

    abilities.check(name, model, request)
    deadline, so_far = time.monotonic() + timeout, None
    for _ in range(_MOST_PAUSES + 1):
        body, left = HttpBody(silence), deadline - time.monotonic()
        try:
            response = event_loop.run(sending.send(model, request, body, so_far), timeout=left, stop=stop)
        except Exception as error:
            if usage := costs.of_broken_call(model, body, prices):
                charge(usage)
            if isinstance(error, event_loop.Stopped):
                raise
            explained = failures.explain(error, name, model.base_url, body, timeout, mask)
            if request.images and failures.may_be_about_images(error, explained):
                explained = ImagesRefusedError(str(explained))
            # The cause is left out because a logged traceback would show it unmasked.
            raise explained from None
        usage = costs.of_response(response, body, prices)
        so_far = replace(response, parts=[*so_far.parts, *response.parts]) if so_far else response
        # Anthropic pauses a reply that has searched for long, and goes on when it is sent that much back.
        if not (request.search and response.state == "suspended"):
            break
        charge(usage)
    else:
        raise ModelError(f"{name} was still searching after {_MOST_PAUSES + 1} requests for one reply")
    if failure := failures.in_response(response, name, body, mask):
        if usage.tokens:
            charge(usage)
        raise failure
    reply = replies.read(so_far, usage, mask)
    if len(reply.native) > LARGEST_STORED:
        charge(usage)
        raise ModelError(f"{name} sent tool calls of more than {LARGEST_STORED // 10**6} MB in one reply")
    return reply


def warm(name: str | None) -> None:
    """Pay for the imports before the first run does. Sends nothing and never raises."""
    if not name or not engine_of(name).calls_model:
        return
    try:
        _load(name)
        # The libraries' objects live for good, and every full collection would walk them again.
        gc.freeze()
    except Exception as error:
        log.debug("%s is not ready (%s); a run that uses it will say why", name, type(error).__name__)


def _load(name: str) -> "Model":
    provider, _, own_name = name.partition(":")
    if not provider or not own_name or provider == "test":
        raise ModelError(
            f'"{name}" is not a model name. Write provider:model, where the provider is '
            f"{', '.join(sorted({*VARIABLES, *EXTRAS}))} or another that Pydantic AI knows."
        )
    # Threads that import the same circular modules at once can see them half made.
    with _loading.setdefault(os.getpid(), threading.Lock()):
        os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
        os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
        from tareas_workers.model.providers import model_named

        return model_named(name)
