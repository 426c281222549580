"""Calls to the Bot API, with its refusals in plain words and the token kept out of logs."""

import asyncio
import logging
import re
import ssl
import warnings
from collections.abc import Coroutine
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from tareas.channels.chat.interface import ChatError, ChatLocation, Post, RefusedError
from tareas.channels.chat.pacing import Pace, Pacer
from tareas.channels.services.telegram.formatting import content
from tareas.channels.services.telegram.updates import Json, place_of

T = TypeVar("T")
_UPLOAD_SECONDS = 100

WEBHOOK = (
    "This Telegram bot has a webhook, so it cannot be polled. "
    "Remove that with the Bot API's deleteWebhook, or give Tareas a bot of its own."
)
_SECOND_POLLER = (
    "Another program is polling this Telegram bot (409). Stop it, or give Tareas a bot of its own."
)
_RATE_LIMITED = "Telegram is limiting this bot's requests (429). Wait until it allows more."
OUTAGE = "Telegram cannot be reached, or is not answering properly. Check the network and api_url."


class SecondPollerError(ChatError):
    """Another program is polling the same bot."""


def paces_of(chat: str) -> dict[str, Pace]:
    # Telegram allows 30 messages a second in all, one a second to a chat, and 20 a minute to a group.
    return {"": Pace(0.05, 10), chat: Pace(4, 5) if chat.startswith("-") else Pace(1, 10)}


@dataclass
class Account:
    """A bot's state, which all its channels in this process share."""

    api_url: str
    token: str = field(repr=False)
    has_rival: bool = False
    pacer: Pacer = field(default_factory=Pacer)


@cache
def account_of(api_url: str, token: str) -> Account:
    return Account(api_url, token)


class Client:
    """Connections and their event loop, for one thread."""

    def __init__(self, account: Account) -> None:
        from telegram import Bot
        from telegram.request import HTTPXRequest

        self.account = account
        try:
            self._http = HTTPXRequest(connect_timeout=10, httpx_kwargs={"verify": _tls_context()})
        except Exception:
            raise ChatError(
                "No connection to Telegram can be set up. Check the proxy variables and SSL_CERT_FILE."
            ) from None
        self._bot = Bot(
            account.token, f"{account.api_url}/bot", request=self._http, get_updates_request=self._http
        )
        # Not asyncio.run, which on leaving waits for a name lookup that hangs.
        self.loop = asyncio.new_event_loop()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return self.loop.run_until_complete(work)

    def close(self) -> None:
        self.run(self._disconnect())
        self.run(self.loop.shutdown_asyncgens())
        self.loop.close()

    async def _disconnect(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        # The HTTP client can swallow a cancellation that arrives as it connects.
        while pending := [task for task in others if task.cancel()]:
            await asyncio.wait(pending, timeout=0.05)
        await asyncio.gather(*others, return_exceptions=True)
        await self._http.shutdown()

    async def call(self, method: str, returns: type = dict, /, **values: Any) -> Any:
        self.account.pacer.refuse_if_held()
        try:
            # Bot.get_updates would fail a whole batch, each time, over one update that it cannot read.
            result = await self._bot.do_api_request(
                method,
                values,
                read_timeout=values.get("timeout", 0) + 15,
                write_timeout=_UPLOAD_SECONDS if "document" in values else 5,
            )
        except Exception as error:
            # The client's own errors can hold the token.
            raise self._explained(error) from None
        if not isinstance(result, returns):
            raise ChatError(OUTAGE)
        return result

    async def send(self, post: Post, to: ChatLocation) -> ChatLocation:
        return await self.publish("sendMessage", content(post), to)

    async def publish(self, method: str, fields: Json, to: ChatLocation) -> ChatLocation:
        values = fields | {"chat_id": to.chat}
        message, _, topic = (to.message or "").partition("/")
        if message:
            values["reply_parameters"] = {"message_id": int(message), "allow_sending_without_reply": True}
        try:
            sent = await self.call(method, **values, message_thread_id=topic or None)
        except RefusedError as error:
            if not (topic and re.search("thread not found|topic_(closed|deleted)", str(error).lower())):
                raise
            sent = await self.call(method, **fields, chat_id=to.chat)
        if "message_id" not in sent:
            raise ChatError(OUTAGE)
        return place_of(
            to.chat, sent["message_id"], sent.get("is_topic_message") and sent.get("message_thread_id")
        )

    async def edit(self, place: ChatLocation, post: Post) -> None:
        message = (place.message or "").partition("/")[0]
        try:
            await self.call("editMessageText", **content(post), chat_id=place.chat, message_id=message)
        except RefusedError as error:
            if not re.search("not modified|to edit not found|message_id_invalid", str(error).lower()):
                raise

    def _explained(self, error: Exception) -> ChatError:
        from telegram.error import BadRequest, ChatMigrated, Conflict, Forbidden, InvalidToken, RetryAfter

        cause = str(error).replace(self.account.token, "***")[:200].rstrip(".")
        match error:
            case RetryAfter(retry_after=wait):
                return self.account.pacer.hold(
                    wait if isinstance(wait, int) else wait.total_seconds(), _RATE_LIMITED
                )
            case InvalidToken():
                return ChatError(
                    "Telegram does not know this token. Copy it again from @BotFather, and check api_url."
                )
            case Conflict():
                return ChatError(WEBHOOK) if "webhook" in cause.lower() else SecondPollerError(_SECOND_POLLER)
            case ChatMigrated(new_chat_id=chat):
                return ChatError(f"The Telegram group has become a supergroup. Set chat = {chat}.")
            case Forbidden():
                return ChatError(
                    "Telegram does not let the bot write to this chat (403). "
                    "Unblock it and press Start, or add it to the group."
                )
            case BadRequest() if "chat not found" in cause.lower():
                return ChatError(
                    "Telegram does not know this chat. Check chat, and write to the bot from there first."
                )
            case BadRequest():
                return RefusedError(f"Telegram refused the request: {cause}.")
        if "Entity Too Large" in cause:
            return RefusedError("It is too large for Telegram.")
        # A proxy's 429 names no time.
        limited = cause.startswith("Too Many Requests")
        return self.account.pacer.hold(5, _RATE_LIMITED) if limited else ChatError(OUTAGE)


@cache
def _tls_context() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


def silence_client() -> None:
    # The library logs the token, the buttons' secrets, and a traceback for every bad reply of an outage.
    for name in ("telegram.Bot", "telegram.request.BaseRequest"):
        logging.getLogger(name).addFilter(_drop)
    logging.getLogger("httpx").addFilter(_mask_token)
    warnings.filterwarnings("ignore", r"Please use 'Bot\.\w+' instead of 'Bot\.do_api_request")
    warnings.filterwarnings("ignore", r".*`retry_after` will be of type")


def _drop(record: logging.LogRecord) -> bool:
    return False


def _mask_token(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(r"/bot[\w:%-]+(?=/\w+ )", "/bot***", record.getMessage()), ()
    return True
