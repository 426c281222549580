"""The ways in which a server gives no answer, each of which a run treats differently."""

import shlex

from tareas.errors import TareasError
from tareas_workers.mcp_client.http import HttpTransport


class McpError(TareasError):
    """The server gave no answer. If a tool was being called, it may or may not have acted."""


class BusyError(McpError):
    """It may answer later."""

    def __init__(self, message: str, retry_after: float | None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class LoginError(McpError):
    """A person has to sign in. The server did not act."""


def classified(error: BaseException, message: str, name: str, http: HttpTransport) -> McpError:
    from mcp.client.oauth import AuthorizationRequiredError, OAuthError, OAuthUnavailableError

    if isinstance(error, OAuthUnavailableError):
        return BusyError(message, error.retry_after)
    if isinstance(error, OAuthError) or http.wants_login:
        challenge = error.challenge if isinstance(error, AuthorizationRequiredError) else None
        scopes = challenge.scopes if challenge and challenge.insufficient_scope else ()
        command = shlex.join(["tareas", "connect", name, *(f"--scope={scope}" for scope in scopes)])
        # The command comes first, since a task's trouble shows only the beginning.
        return LoginError(f"Sign in with `{command}`. {message}")
    return BusyError(message, http.retry_after) if http.is_busy else McpError(message)
