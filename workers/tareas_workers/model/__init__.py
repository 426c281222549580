"""Asks a model for one reply. Pydantic AI takes seconds to import, so it is loaded on first use."""

from tareas_workers.event_loop import Stopped
from tareas_workers.model.asking import ask, warm
from tareas_workers.model.conversation import Call, ModelError, Reply, Tool, Turn

__all__ = ["Call", "ModelError", "Reply", "Stopped", "Tool", "Turn", "ask", "warm"]
