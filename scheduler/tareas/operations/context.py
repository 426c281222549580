"""Who is acting, on which installation."""

import getpass
import logging
import os
import time
from dataclasses import dataclass, replace
from typing import Self

from tareas.config import Settings
from tareas.config.home import make_home
from tareas.config.live import LiveSettings, in_force
from tareas.config.settings import CONNECTIONS
from tareas.errors import ForbiddenError
from tareas.operations.permissions import FOR_AGENTS, ROLES, Permission, Role
from tareas.records import Event
from tareas.store.deliveries.deliveries import Address
from tareas.store.engine.database import Database, Transaction
from tareas.store.engine.lookup import Scope
from tareas.store.ledger import audit
from tareas.store.migrate import OlderProcessesError, Say, migrate
from tareas.text import short

log = logging.getLogger(__name__)

# Set in the environment of every command that a run starts.
RUN_VARIABLE = "TAREAS_RUN_ID"
TASK_VARIABLE = "TAREAS_TASK_ID"


@dataclass(frozen=True)
class Actor:
    name: str
    # Such as "cli" or "mcp". It is stored and shown as `door`.
    interface: str
    role: Role = "admin"
    agent: bool = False
    owner: str | None = None
    # Set when the agent is a running task.
    task_id: str | None = None
    run_id: str | None = None
    # Where it writes from, if that is a chat.
    chat: Address | None = None

    def may(self, permission: Permission) -> bool:
        return permission in ROLES[self.role] and (not self.agent or permission in FOR_AGENTS)


def local_actor(interface: str) -> Actor:
    """The person who started this process, unless a run's command did."""
    if run_id := os.environ.get(RUN_VARIABLE):
        task_id = os.environ.get(TASK_VARIABLE) or run_id
        return Actor(f"run {short(run_id)}", interface, agent=True, task_id=task_id, run_id=run_id)
    try:
        return Actor(getpass.getuser(), interface)
    except (KeyError, OSError):
        return Actor(f"uid {os.getuid()}", interface)


@dataclass(frozen=True)
class Context:
    config: Settings | LiveSettings
    db: Database
    actor: Actor

    @property
    def settings(self) -> Settings:
        """In a running service these follow the file, so read them at each use and keep no copy."""
        return self.config.current() if isinstance(self.config, LiveSettings) else self.config

    @classmethod
    def connect(cls, config: Settings | LiveSettings, actor: Actor, connections: int = CONNECTIONS) -> Self:
        """Without touching the database, for a caller that has to work while it is down."""
        settings = in_force(config)
        if not settings.database.url:
            make_home(settings)
        return cls(config, Database(settings.database_url, connections), actor)

    @classmethod
    def open(cls, config: Settings | LiveSettings, actor: Actor) -> Self:
        context = cls.connect(config, actor)
        context.migrate()
        return context

    def migrate(self, say: Say = log.warning) -> None:
        migrate(self.db, say, lambda: make_home(self.settings))

    def migrate_when_alone(self, say: Say) -> None:
        """Waits for older processes to stop, where `migrate` raises."""
        told = None
        while True:
            try:
                return self.migrate(say)
            except OlderProcessesError as error:
                if str(error) != told:
                    say(f"Waiting. {(told := str(error))}")
                time.sleep(1)

    def close(self) -> None:
        self.db.close()

    def acting_as(self, actor: Actor) -> Self:
        return replace(self, actor=actor)

    def require(self, permission: Permission) -> None:
        if not self.actor.may(permission):
            who = "Only a person can" if permission in ROLES[self.actor.role] else "You may not"
            raise ForbiddenError(f"{who} {permission.value}.")

    @property
    def scope(self) -> Scope:
        """The tasks and runs that the actor can see."""
        self.require(Permission.SEE_TASKS)
        return Scope(self.actor.owner, self.actor.task_id)

    def event(
        self,
        tx: Transaction,
        action: str,
        task_id: str,
        name: str,
        detail: str | None,
        run_id: str | None = None,
    ) -> Event:
        return Event.model_construct(
            at=tx.now,
            action=action,
            actor=self.actor.name,
            door=self.actor.interface,
            task_id=task_id,
            task_name=name,
            run_id=run_id or self.actor.run_id,
            detail=detail,
        )

    def audit(
        self,
        tx: Transaction,
        action: str,
        task_id: str,
        name: str,
        detail: str | None = None,
        run_id: str | None = None,
    ) -> None:
        audit.add(tx, [self.event(tx, action, task_id, name, detail, run_id)])
