"""Whether this process is working by what its config file says."""

from dataclasses import dataclass

from tareas.config.live import LiveSettings
from tareas.operations.context import Context
from tareas.service.known_secrets import mask_for


@dataclass(frozen=True)
class ConfigState:
    """A sentence each, masked, which stays the same while its cause does."""

    # The file is faulty, missing or held back, or its tasks were not stored.
    fault: str | None = None
    # Names the changed keys that keep their old value until a restart.
    restart: str | None = None

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.fault, self.restart]))


def config_state(ctx: Context) -> ConfigState:
    """Looks at the file, and may read the database."""
    config = ctx.config
    if not isinstance(config, LiveSettings):
        return ConfigState()
    config.current()
    fault = config.fault
    return ConfigState(fault and mask_for(config)(fault), config.restart_needed)
