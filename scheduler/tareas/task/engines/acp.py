"""The engine that supervises an outside agent, such as opencode, over the Agent Client Protocol."""

from tareas.task.engines import Traits

PREFIX = "acp:"

TRAITS = Traits(
    module="acp.agent",
    models=f"{PREFIX}.*",
    calls_model=False,
    is_outside=True,
    step="turn",
    aside="  (an outside agent, in a sandbox of its own)",
)
