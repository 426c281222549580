"""Logins to the page. Each is tied to the token that made it, and ends when that token does."""

import hmac
import secrets
from datetime import timedelta

from tareas.operations.context import Actor, Context
from tareas.operations.people.people import token_hash
from tareas.store.people import people, sessions

LIFETIME = timedelta(days=30)
TOKEN_HOLDER = "token holder"


def begin(ctx: Context, token: str, *, installation_token: str) -> str:
    """Returns the session's secret. The caller has checked the token."""
    secret = secrets.token_urlsafe(32)
    tie = _keyed(token, secret) if token == installation_token else token_hash(token)
    with ctx.db.write() as tx:
        sessions.add(tx, token_hash(secret), tie, tx.now + LIFETIME)
    return secret


def actor_of(ctx: Context, secret: str, *, installation_token: str) -> Actor | None:
    with ctx.db.read() as tx:
        if (tie := sessions.token_hash_of(tx, token_hash(secret))) is None:
            return None
        if hmac.compare_digest(tie, _keyed(installation_token, secret)):
            return Actor(TOKEN_HOLDER, "web")
        person = people.with_token(tx, tie)
    return Actor(person.name, "web", person.role) if person else None


def end(ctx: Context, secret: str) -> None:
    with ctx.db.write() as tx:
        sessions.remove(tx, token_hash(secret))


def _keyed(token: str, secret: str) -> str:
    """The installation's token may be a chosen word, which a plain hash in a backup would give away."""
    return hmac.new(secret.encode(), token.encode(errors="backslashreplace"), "sha256").hexdigest()
