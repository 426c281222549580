"""The cookie that says a browser has logged in, and the proof that a form is its own."""

import hmac
import secrets
import time
from datetime import timedelta

from starlette.requests import Request
from starlette.responses import Response

from tareas.config import Settings

LIFETIME = timedelta(days=30)


class Sessions:
    """Signed with the token, so a session survives a restart and ends when the token changes.

    The cookie never holds the token: browsers send a host's cookies to every port of it.
    """

    def __init__(self, settings: Settings, token: str) -> None:
        self._key = token.encode()
        self._secure = (settings.web.public_url or "").startswith("https://")
        # With the port in the name, two installations on one host do not log each other out.
        self._name = f"{'__Host-' if self._secure else ''}tareas-{settings.web.port}"

    def of(self, request: Request) -> str | None:
        session, _, signature = request.cookies.get(self._name, "").rpartition(".")
        if not _same(signature, self._sign("session", session)):
            return None
        return session if int(session.partition(".")[0]) > time.time() else None

    def begin(self, response: Response) -> None:
        seconds = int(LIFETIME.total_seconds())
        session = f"{int(time.time()) + seconds}.{secrets.token_hex(16)}"
        self._set(response, f"{session}.{self._sign('session', session)}", seconds)

    def end(self, response: Response) -> None:
        self._set(response, "", 0)

    def form_proof(self, session: str) -> str:
        return self._sign("form", session)

    def proves(self, session: str, proof: str) -> bool:
        return _same(proof, self.form_proof(session))

    def _set(self, response: Response, value: str, seconds: int) -> None:
        # Strict would leave the cookie out when a link in a notification is opened.
        response.set_cookie(self._name, value, seconds, secure=self._secure, httponly=True, samesite="lax")

    def _sign(self, purpose: str, session: str) -> str:
        return hmac.new(self._key, f"{purpose}:{session}".encode(), "sha256").hexdigest()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
