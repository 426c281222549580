"""Signs in to an MCP server with the SDK's OAuth client, and signs out."""

import asyncio
import queue
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tareas.errors import InputError, NotFoundError, TareasError
from tareas.operations.context import Context
from tareas.operations.logins.callback import Callback
from tareas.operations.logins.login import Login, secrets_of
from tareas.operations.permissions import Permission
from tareas.records import Record
from tareas.service.known_secrets import mask_for
from tareas.store.people import server_logins
from tareas.text import clip, quoted
from tareas.text.validation_messages import did_you_mean

PATIENCE_SECS = 600
_NO_REFRESH = "The server gave no refresh token, so you must sign in again when this login ends."
# As RFC 6749 defines one.
_SCOPE = re.compile(r"[!#-\[\]-~]{1,500}")

# It is given the page to visit, and a function that takes a pasted address and says if it is the right one.
ShowPage = Callable[[str, Callable[[str], bool]], None]


class Connected(Record):
    name: str
    signed_in: bool
    scopes: list[str]
    warnings: list[str]


def sign_in(ctx: Context, name: str, show: ShowPage, scopes: Sequence[str] = ()) -> Connected:
    """An earlier login stays in use unless this one succeeds."""
    ctx.require(Permission.MANAGE_LOGINS)
    url, login, session = _url_of(ctx, name), Login(ctx, name), secrets.token_hex(16)
    if ctx.settings.mcp[name].has_authorization:
        raise InputError(f"[mcp.{name}] has an Authorization header. Take that out to sign in instead.")
    if odd := [scope for scope in scopes if not _SCOPE.fullmatch(scope)]:
        raise InputError(f"scope: expected one word, got {quoted(odd[0])}.")
    with Callback() as callback, _explained(ctx, name):
        back = callback.origin + "/{issuer_hash}/callback"
        request = asyncio.run(
            login.auth(url).start_authorization(
                session_id=session, redirect_uri=back, additional_scopes=scopes
            )
        )
        callback.state = request.state
        show(request.url, callback.offer)
        try:
            address = callback.addresses.get(timeout=PATIENCE_SECS)
        except queue.Empty:
            raise TareasError(f"Nobody signed in within {PATIENCE_SECS // 60} minutes. Try again.") from None
        asyncio.run(login.auth(url).finish_authorization(address, session_id=session))
        tokens = asyncio.run(login.auth(url).get_tokens())
    with ctx.db.write() as tx:
        ctx.audit(tx, "signed in", task_id="", name="", detail=f"MCP server {name}")
    if tokens is None:
        raise TareasError(f"Somebody signed out of {quoted(name)} meanwhile. Try again.")
    warnings = [_NO_REFRESH] if tokens.expires_at and not tokens.refresh_token else []
    return Connected(name=name, signed_in=True, scopes=list(tokens.scopes), warnings=warnings)


def sign_out(ctx: Context, name: str) -> Connected:
    """It also works for a server that has left the config file, whose tokens are then only deleted."""
    ctx.require(Permission.MANAGE_LOGINS)
    with ctx.db.read() as tx:
        if not secrets_of(tx, [name]):
            raise NotFoundError(f"Tareas is not signed in to {quoted(name)}.")
    try:
        with _explained(ctx, name):
            revoked = asyncio.run(Login(ctx, name).auth(_url_of(ctx, name)).delete_tokens())
    except TareasError:
        revoked = False
    with ctx.db.write() as tx:
        server_logins.remove(tx, name)
        ctx.audit(tx, "signed out", task_id="", name="", detail=f"MCP server {name}")
    kept = "The login is deleted here, but the service has not revoked it. You can do that in its settings."
    return Connected(name=name, signed_in=False, scopes=[], warnings=[] if revoked else [kept])


def _url_of(ctx: Context, name: str) -> str:
    settings = ctx.settings
    if name not in settings.mcp:
        hint = did_you_mean(name, settings.mcp) or f" Add its table to {settings.config_path}."
        raise NotFoundError(f"No MCP server is named {quoted(name)}.{hint}")
    if url := settings.mcp_server(name).url:
        return url
    raise InputError(f"[mcp.{name}] is a program that Tareas starts. Give it its key in env.")


@contextmanager
def _explained(ctx: Context, name: str) -> Iterator[None]:
    from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

    try:
        yield
    except PreRegistrationRequiredError:
        raise TareasError(
            f"{quoted(name)} does not let a program register itself for OAuth. Make a token there, and "
            f'give [mcp.{name}] headers = {{ Authorization = "Bearer ${{TOKEN}}" }}.'
        ) from None
    except OAuthError as error:
        said = f" The server said: {clip(error.description, 300)}" if error.description else ""
        cause = mask_for(ctx.settings)(f"{str(error).rstrip('.')}.{said}")
        raise TareasError(f"Could not sign in to {quoted(name)}: {cause}") from None
