"""Asks a model for one reply. Pydantic AI takes seconds to import, so it is loaded on first use."""

from tareas_workers.event_loop import Stopped
from tareas_workers.model.access import is_hosted
from tareas_workers.model.asking import ask, warm
from tareas_workers.model.conversation import (
    Call,
    ImagesRefusedError,
    ModelCall,
    ModelError,
    RefusalError,
    Reply,
    Tool,
    TooLongError,
    Turn,
    Usage,
    UsageLimitError,
)
from tareas_workers.model.images import Image
from tareas_workers.model.ollama import loaded_window

__all__ = [
    "Call",
    "Image",
    "ImagesRefusedError",
    "ModelCall",
    "ModelError",
    "RefusalError",
    "Reply",
    "Stopped",
    "TooLongError",
    "Tool",
    "Turn",
    "Usage",
    "UsageLimitError",
    "ask",
    "is_hosted",
    "loaded_window",
    "warm",
]
