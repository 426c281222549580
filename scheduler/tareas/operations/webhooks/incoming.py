"""What a sender posted, read by the conventions of HTTP, GitHub, GitLab and Standard Webhooks. Pure."""

import base64
import hashlib
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import unquote_to_bytes

from tareas.errors import ForbiddenError, InputError
from tareas.operations.webhooks import events

LONGEST_ID = 255
TOLERANCE_SECS = 300
# The one that a signature covers comes first, so that adding another cannot make a replay look new.
_ID_HEADERS = ("webhook-id", "svix-id", "x-github-delivery", "idempotency-key")
_GITHUB_SIGNATURE = "x-hub-signature-256"
_GITHUB_FORM = re.compile(rb"payload=([^&]*)")


class UnprovenError(ForbiddenError):
    """The sender has not shown that it has the secret."""


@dataclass(frozen=True, repr=False)
class Incoming:
    # With names in lower case, and values read as Latin-1.
    headers: Mapping[str, str]
    body: bytes

    def prove(self, secret: str, now: datetime) -> None:
        """One right proof is enough: a proxy may add an Authorization of its own."""
        if self._bears(secret) or self._signed_as_github(secret):
            return
        if not self._signed_as_standard(secret):
            raise UnprovenError(
                "The secret or signature is missing or wrong. Send the webhook's secret as "
                '"Authorization: Bearer SECRET", or sign with it as GitHub, GitLab or Standard Webhooks do.'
            )
        stamp = self._standard("timestamp")
        if not re.fullmatch("[0-9]{1,12}", stamp) or abs(int(stamp) - now.timestamp()) > TOLERANCE_SECS:
            raise UnprovenError(
                f"webhook-timestamp must be the Unix time in seconds, within {TOLERANCE_SECS // 60} minutes. "
                "Check the sender's clock, and sign each attempt anew."
            )

    @property
    def is_ping(self) -> bool:
        """GitHub sends one when a webhook is set up."""
        return self._header("x-github-event") == "ping"

    def delivery_id(self) -> str | None:
        for name in _ID_HEADERS:
            if len(value := self._header(name)) > LONGEST_ID:
                raise InputError(f"{name}: the limit is {LONGEST_ID} characters.")
            if value:
                return value
        return None

    def fingerprint(self) -> str | None:
        """GitHub signs only the body, so the body alone tells a replay from a new delivery."""
        if not self._header(_GITHUB_SIGNATURE):
            return None
        # No header can hold a line end, so this is never a delivery's id.
        return f"body\n{hashlib.sha256(self.body).hexdigest()}"

    def event(self) -> str | None:
        return events.name_of(self._header("x-github-event") or self._header("x-gitlab-event"), self.text())

    def text(self) -> str:
        body = self.body
        # curl calls every body a form, so only GitHub's own is unwrapped.
        from_github = self._header("x-github-event") or self._header(_GITHUB_SIGNATURE)
        is_form = self._header("content-type").lower().startswith("application/x-www-form-urlencoded")
        if from_github and is_form and (form := _GITHUB_FORM.fullmatch(body)):
            body = unquote_to_bytes(form[1].replace(b"+", b" "))
        try:
            return body.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("The body is not UTF-8 text. Send it in UTF-8, and uncompressed.") from None

    def _header(self, name: str) -> str:
        return self.headers.get(name, "").strip(" \t")

    def _bears(self, secret: str) -> bool:
        scheme, _, token = self._header("authorization").partition(" ")
        given = [self._header("x-gitlab-token")]
        if scheme.lower() == "bearer":
            given.append(token.strip())
        elif scheme.lower() == "basic":
            login = _from_base64(token.strip()).decode("latin-1")
            given += [login, *login.split(":", 1)]
        return any(_same(each, secret) for each in given)

    def _signed_as_github(self, secret: str) -> bool:
        """Its key is the secret as it is written."""
        given = self._header(_GITHUB_SIGNATURE).lower()
        return _same(given, f"sha256={hmac.digest(secret.encode(), self.body, 'sha256').hex()}")

    def _signed_as_standard(self, secret: str) -> bool:
        """Its key is the bytes that the secret spells, if it is base64."""
        delivery_id, stamp = self._standard("id"), self._standard("timestamp")
        if not delivery_id:
            return False
        key = _from_base64(secret.removeprefix("whsec_")) or secret.encode()
        digest = hmac.digest(key, f"{delivery_id}.{stamp}.".encode("latin-1") + self.body, "sha256")
        expected = f"v1,{base64.b64encode(digest).decode()}"
        return any(_same(given, expected) for given in self._standard("signature").split())

    def _standard(self, part: str) -> str:
        """Svix has its own names for these headers. The id that counts is always the one that is signed."""
        return self._header(f"webhook-{part}" if self._header("webhook-id") else f"svix-{part}")


def _from_base64(text: str) -> bytes:
    """Empty if it is not base64."""
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
