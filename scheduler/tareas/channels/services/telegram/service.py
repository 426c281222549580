"""What fits in a Telegram message, and when it may be sent."""

import threading
from contextlib import closing, suppress

from tareas.channels.chat.interface import ChatError, ChatLocation, Inbox, Post, Service
from tareas.channels.content.blocks import utf16_length
from tareas.channels.services.telegram.client import WEBHOOK, Account, Client, paces_of
from tareas.channels.services.telegram.formatting import MOST_ENTITIES, content
from tareas.channels.services.telegram.listener import Listener, StoppedError

_MOST_TEXT = 4096
_MOST_DATA_BYTES = 64


class Telegram(Service):
    # Telegram shows 100, but also has an undocumented limit on their total size.
    most_buttons = 30

    def __init__(self, account: Account, chat: str) -> None:
        self._account = account
        self._chat = chat

    def fits(self, post: Post) -> bool:
        fields = content(post)
        buttons = [button for row in post.buttons for button in row]
        return (
            utf16_length(fields["text"]) <= _MOST_TEXT
            and len(fields["entities"]) <= MOST_ENTITIES
            and len(buttons) <= self.most_buttons
            and all(len(button.data.encode()) <= _MOST_DATA_BYTES for button in buttons)
        )

    def send(self, post: Post, to: ChatLocation | None = None) -> ChatLocation:
        to = to or ChatLocation(self._chat)
        self._take_turn(post, to.chat)
        with closing(Client(self._account)) as client:
            return client.run(client.send(post, to))

    def send_file(self, name: str, data: bytes, to: ChatLocation | None = None) -> ChatLocation:
        from telegram import InputFile

        to = to or ChatLocation(self._chat)
        self._account.pacer.wait_for_turn(paces_of(to.chat))
        with closing(Client(self._account)) as client:
            return client.run(client.publish("sendDocument", {"document": InputFile(data, name)}, to))

    def edit(self, place: ChatLocation, post: Post) -> None:
        self._take_turn(post, place.chat)
        with closing(Client(self._account)) as client:
            client.run(client.edit(place, post))

    def listen(self, inbox: Inbox, stop: threading.Event) -> None:
        with closing(Client(self._account)) as client, suppress(StoppedError):
            Listener(client, inbox, stop).run()

    def username(self) -> str:
        with closing(Client(self._account)) as client:
            return str(client.run(client.call("getMe")).get("username", ""))

    def check(self) -> None:
        with closing(Client(self._account)) as client:
            if client.run(client.call("getWebhookInfo")).get("url"):
                raise ChatError(WEBHOOK)

    def _take_turn(self, post: Post, chat: str) -> None:
        if not self.fits(post):
            raise ChatError("The message is too large for Telegram. Shorten it.")
        self._account.pacer.wait_for_turn(paces_of(chat))
