"""Who a request acts as, going by its token."""

import hashlib
import hmac
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable

from starlette.requests import HTTPConnection

from tareas.config.home import agent_token, person_token
from tareas.errors import ConfigError, TareasError, UnavailableError
from tareas.operations.context import Actor, Context
from tareas.operations.people import people
from tareas.operations.people.sessions import TOKEN_HOLDER

log = logging.getLogger(__name__)

# Who acts until a request has shown a token or a session.
ANONYMOUS = Actor("anonymous", "web", role="anonymous")

# For a caller who is not known yet, since the cause names the database.
NO_DATABASE = "The database cannot be used. The log of `tareas web` says why."

WINDOW_SECS = 60
FAILURES_PER_ADDRESS = 10
FAILURES_IN_ALL = 100
# The length of a generated token.
UNGUESSABLE_LENGTH = 32


class _CauseHiddenError(UnavailableError):
    """The real cause has been logged, and is not shown."""


def unavailable_to_stranger(error: UnavailableError) -> UnavailableError:
    if not isinstance(error, _CauseHiddenError):
        log.warning("%s", error)
    return _CauseHiddenError(NO_DATABASE)


class ThrottledError(TareasError):
    def __init__(self, retry_after: int) -> None:
        super().__init__(f"Too many wrong tokens. Try again in {retry_after} s.")
        self.retry_after = retry_after


class Access:
    """Checks tokens, and throttles wrong ones.

    Do not check a session with `identify`, or a stranger's wrong tokens could lock its holder out.
    """

    def __init__(self, ctx: Context, clock: Callable[[], float] = time.monotonic) -> None:
        self._ctx = ctx
        self.token, self.agent_token = person_token(ctx.settings), agent_token(ctx.settings)
        if self.token == self.agent_token:
            raise ConfigError(
                ["token and agent_token must differ, or an agent could approve its own commands."]
            )
        self._clock = clock
        self._failures: deque[tuple[float, str]] = deque()
        self._lock = threading.Lock()

    def identify(self, token: str, request: HTTPConnection, interface: str) -> Actor | None:
        """None for a wrong token. Raises ThrottledError after too many of those. It may block."""
        holder = self._holder(token, interface)
        # Behind a proxy everybody may share an address, so a throttle that held back the right token
        # would let anyone shut its holder out. Only a token that could be guessed is worth that.
        if holder and len(token) >= UNGUESSABLE_LENGTH:
            return holder
        address = request.client.host if request.client else ""
        with self._lock:
            now = self._clock()
            self._throttle(address, now)
            if holder is None:
                self._failures.append((now, address))
        return holder

    def _holder(self, token: str, interface: str) -> Actor | None:
        # Digests have one length, so not even a token's length shows in the timing.
        given = _digest(token)
        if hmac.compare_digest(given, _digest(self.token)):
            return Actor(TOKEN_HOLDER, interface)
        if hmac.compare_digest(given, _digest(self.agent_token)):
            return Actor("agent", interface, agent=True)
        try:
            person = people.with_token(self._ctx, token)
        except UnavailableError as error:
            raise unavailable_to_stranger(error) from None
        return Actor(person.name, interface, person.role) if person else None

    def _throttle(self, address: str, now: float) -> None:
        while self._failures and self._failures[0][0] <= now - WINDOW_SECS:
            self._failures.popleft()
        own = [at for at, source in self._failures if source == address]
        if len(own) >= FAILURES_PER_ADDRESS:
            raise ThrottledError(math.ceil(own[0] + WINDOW_SECS - now))
        if len(self._failures) >= FAILURES_IN_ALL:
            raise ThrottledError(math.ceil(self._failures[0][0] + WINDOW_SECS - now))


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="backslashreplace")).digest()
