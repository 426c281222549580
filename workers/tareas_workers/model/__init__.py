"""Asks a model for one reply. Pydantic AI takes seconds to import, so it is loaded on first use."""

from tareas_workers.event_loop import Stopped
from tareas_workers.model.asking import ask, is_hosted, warm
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
)
from tareas_workers.model.images import Image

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
    "ask",
    "is_hosted",
    "warm",
]
