"""The cookie that says a browser has logged in, and the proof that a form is its own."""

import hashlib
import hmac
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import Response

from tareas.operations.context import Actor, Context
from tareas.operations.people import sessions


@dataclass(frozen=True)
class Session:
    actor: Actor
    secret: str = field(repr=False)

    @property
    def proof(self) -> str:
        return hmac.new(self.secret.encode(), b"form", "sha256").hexdigest()

    def proves(self, proof: str) -> bool:
        return hmac.compare_digest(proof.encode(), self.proof.encode())


class Sessions:
    """The cookie never holds a token: browsers send a host's cookies to every port of it."""

    def __init__(self, ctx: Context, installation_token: str) -> None:
        self._ctx, self._token = ctx, installation_token
        web = ctx.settings.web
        self._secure = (web.public_url or "").startswith("https://")
        # With its address in the name, two installations on one host do not log each other out.
        address = hashlib.sha256(web.public_url.encode()).hexdigest()[:8] if web.public_url else web.port
        self._name = f"{'__Host-' if self._secure else ''}tareas-{address}"

    def of(self, request: Request) -> Session | None:
        secret = request.cookies.get(self._name)
        if secret and (actor := sessions.actor_of(self._ctx, secret, installation_token=self._token)):
            return Session(actor, secret)
        return None

    def begin(self, request: Request, response: Response, token: str) -> None:
        self._forget(request)
        secret = sessions.begin(self._ctx, token, installation_token=self._token)
        self._set(response, secret, int(sessions.LIFETIME.total_seconds()))

    def end(self, request: Request, response: Response) -> None:
        self._forget(request)
        self._set(response, "", 0)

    def _forget(self, request: Request) -> None:
        if secret := request.cookies.get(self._name):
            sessions.end(self._ctx, secret)

    def _set(self, response: Response, value: str, seconds: int) -> None:
        # Strict would leave the cookie out when a link in a notification is opened.
        response.set_cookie(self._name, value, seconds, secure=self._secure, httponly=True, samesite="lax")
