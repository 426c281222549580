"""Paced calls to Slack's Web API, with its refusals in plain words."""

import logging
import re
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tareas.channels.chat.interface import ChatError, RefusedError, secret
from tareas.channels.chat.pacing import Pace, Pacer
from tareas.channels.services.slack.payloads import Json, text_in
from tareas.channels.services.slack.tokens import TOKENS, token_fault

if TYPE_CHECKING:
    from ssl import SSLContext

    from slack_sdk.web import SlackResponse


REQUEST_SECONDS = 10
UPLOAD_SECONDS = 100
# The seconds between calls, and how many may go at once.
PACES = {
    "chat.postMessage": (1.0, 5),
    "chat.update": (1.2, 10),
    "chat.postEphemeral": (0.6, 10),
    "apps.connections.open": (3.0, 5),
}
_WRONG_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_SERVER_FAULTS = {"fatal_error", "internal_error", "request_timeout", "service_unavailable"}
OUTAGE = "Slack cannot be reached, or is failing. If this lasts, check the network and api_url."
_RATE_LIMITED = "Slack is limiting this app's requests. They resume when it allows."


@cache
def _pacer_of(api_url: str, bot_token: str) -> Pacer:
    """Shared, because Slack counts a bot's requests together, whichever channel makes them."""
    return Pacer()


class WebApi:
    def __init__(self, url: str, sources: dict[str, tuple[str | None, str | None]]) -> None:
        self._url = url
        self._sources = sources

    def socket_url(self) -> str:
        url = required(self.call("apps.connections.open", key="app_token"), "url")
        # slack-sdk leaves TLS out on every port but 443.
        if self._url.startswith("https:") and not re.match(r"wss://[\w.-]+(:443)?/", url):
            raise ChatError("Slack's socket would not be encrypted, so it was not opened. Check api_url.")
        return url

    def upload(self, url: str, data: bytes) -> None:
        from http.client import HTTPException
        from urllib.request import Request, urlopen

        if urlsplit(url).scheme not in ("https", urlsplit(self._url).scheme):
            raise RefusedError("The upload to Slack would not be encrypted. Check api_url.")
        request = Request(url, data, {"Content-Type": "application/octet-stream"})
        try:
            urlopen(request, timeout=UPLOAD_SECONDS, context=tls_context()).close()
        except (OSError, HTTPException):
            raise ChatError(OUTAGE) from None

    def call(
        self, method: str, chat: str = "", body: Json | None = None, *, key: str = "token", harmless: str = ""
    ) -> "SlackResponse":
        pacer = _pacer_of(self._url, self._token("token"))
        token = self._token(key)
        # Slack counts new messages by channel, and the rest by workspace.
        counted_as = f"{method} {chat}" if method == "chat.postMessage" else method
        pacer.wait_for_turn({counted_as: Pace(*PACES[method])} if method in PACES else {})
        reply = self._request(method, token, (body or {}) | ({"channel": chat} if chat else {}))
        code = text_in(reply.data, "error")
        if reply.status_code == 429 or code in ("ratelimited", "rate_limited"):
            header = header_of(reply, "retry-after")
            seconds = float(header) if re.fullmatch(r"\d{1,5}(\.\d+)?", header) else 30.0
            raise pacer.hold(seconds, _RATE_LIMITED)
        if reply.status_code >= 500 or not isinstance(reply.data, dict):
            raise ChatError(OUTAGE)
        if reply.data.get("ok") or (harmless and code == harmless):
            return reply
        raise _refusal(code, text_in(reply.data, "needed"), key, chat)

    def _token(self, key: str) -> str:
        token = secret(key, *self._sources[key])
        if fault := token_fault(key, token):
            raise ChatError(f"The variable that {key}_env names: {fault}")
        return token

    def _request(self, method: str, token: str, body: Json) -> "SlackResponse":
        from slack_sdk.errors import SlackApiError
        from slack_sdk.web import WebClient

        # Its own retry after a lost reply would post twice.
        client = WebClient(token, self._url, REQUEST_SECONDS, logger=silent_logger(), retry_handlers=[])
        # It reads the proxy variables but not NO_PROXY. Left to itself, urllib reads them all.
        client.proxy = None
        try:
            if method.startswith("chat."):
                return client.api_call(method, json=body)
            return client.api_call(method, params=body)
        except SlackApiError as error:
            refused: SlackResponse = error.response
            return refused
        except Exception:
            # It passes on errors of urllib, ssl and decoding, whose words vary and may hold a token.
            raise ChatError(OUTAGE) from None


def silent_logger() -> logging.Logger:
    """For slack-sdk, which would log every failed attempt, the buttons' secrets and the socket's ticket."""
    return logging.Logger("slack_sdk", logging.CRITICAL + 1)


@cache
def tls_context() -> "SSLContext":
    """Made once, because loading the system's certificates is slow."""
    from ssl import create_default_context

    return create_default_context()


def header_of(reply: "SlackResponse", name: str) -> str:
    return next((str(value) for key, value in reply.headers.items() if key.lower() == name), "")


def required(reply: "SlackResponse", key: str) -> str:
    if value := text_in(reply.data, key):
        return value
    raise ChatError(OUTAGE)


def _refusal(code: str, needed: str, key: str, chat: str) -> ChatError:
    if code in _WRONG_TOKEN or (code == "missing_scope" and key == "app_token"):
        return ChatError(f"Slack refused {key}. Set it to {TOKENS[key][1]}.")
    if code == "missing_scope":
        return missing_scope(needed if re.fullmatch(r"[a-z_:.,]{1,200}", needed) else "that this needs")
    if code in ("not_in_channel", "channel_not_found"):
        return ChatError(
            f"The bot is not in Slack channel {chat}. Check the id, and add the bot there with /invite."
        )
    if code == "is_archived":
        return ChatError(f"Slack channel {chat} is archived. Unarchive it, or set chat to another.")
    if code in _SERVER_FAULTS or not re.fullmatch(r"[a-z_]{1,60}", code):
        return ChatError(OUTAGE)
    return RefusedError(f"Slack refused the request with {code}. Check the app's and the channel's settings.")


def missing_scope(scope: str) -> ChatError:
    # An app that may not upload files can still send the message that names them.
    return (RefusedError if scope.startswith("files:") else ChatError)(
        f"The Slack app lacks the scope {scope}. Add it under OAuth & Permissions, and reinstall the app."
    )
