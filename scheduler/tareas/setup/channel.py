"""Setting up the channel `default`: what each kind needs, and how the phone joins it."""

import os
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tareas.channels.chat.interface import ChannelTable, Post, Press, Said
from tareas.channels.services import read_table
from tareas.channels.services.ntfy.table import PUBLIC_HOST
from tareas.channels.services.telegram.service import Telegram
from tareas.config import key_file, references
from tareas.console.output import err, remark
from tareas.errors import InputError, TareasError
from tareas.operations.people import person_fields
from tareas.setup.questions import ask, can_ask, show_code
from tareas.text import quoted

TOPIC = "TAREAS_NTFY_TOPIC"
_START_SECS = 600


@dataclass(frozen=True)
class Flags:
    url: str | None = None
    chat: str | None = None
    user_id: str | None = None


@dataclass
class Plan:
    kind: str
    home: Path
    # As the config file will have them, with each secret as `${NAME}`.
    values: dict[str, object] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    # The person's own id in the service. Without it, nobody could approve there.
    user_id: str | None = None

    @property
    def written(self) -> dict[str, object]:
        return {"kind": self.kind, **self.values}

    def table(self) -> ChannelTable:
        try:
            return read_table(references.expand(self.written, self.keys))
        except ValueError as error:
            raise InputError(f"{self.kind}: {error}") from None

    def add_secret(self, key: str, name: str, question: str, *, ask_again: bool) -> None:
        in_shell = "" if ask_again else os.environ.get(name, "").strip()
        otherwise = f"Set {name}, or put it in {self.home / key_file.NAME}."
        known = key_file.read(self.home).get(name) or in_shell
        self.keys[name] = known or ask(f"{question} (not shown)", otherwise=otherwise, secret=True)
        self.values[key] = f"${{{name}}}"


def choose() -> str | None:
    if can_ask():
        remark("Where should requests and results go? ntfy is a phone app that needs no account.")
    kind = ask(f"Channel ({', '.join(_KINDS)} or none)", default="ntfy")
    return None if kind.lower() == "none" else kind


def checked(kind: str) -> str:
    if (name := kind.strip().lower()) not in _KINDS:
        raise InputError(f"channel: expected one of {', '.join(_KINDS)}, got {quoted(kind[:20])}.")
    return name


def plan(kind: str, home: Path, flags: Flags, *, ask_again: bool) -> Plan:
    made = Plan(checked(kind), home, {"api_url": flags.url} if flags.url else {})
    _KINDS[made.kind](made, flags, ask_again)
    return made


def _ntfy(made: Plan, flags: Flags, _: bool) -> None:
    made.keys[TOPIC] = key_file.read(made.home).get(TOPIC) or secrets.token_hex(16)
    made.values["topic"] = f"${{{TOPIC}}}"
    made.table()
    server = (flags.url or f"https://{PUBLIC_HOST}").rstrip("/")
    # Output that goes anywhere but to a terminal may be kept, and read by others.
    if err.file.isatty():
        remark("Scan this to open your topic, and subscribe to that topic in the ntfy app.")
        show_code(f"{server}/{made.keys[TOPIC]}")
        remark("Keep it secret, since whoever reads the topic can approve.")
        ask("Press Enter once you have subscribed", default="")


def _telegram(made: Plan, flags: Flags, ask_again: bool) -> None:
    question = "Send /newbot to @BotFather in Telegram, and paste the bot's token"
    made.add_secret("token", "TELEGRAM_BOT_TOKEN", question, ask_again=ask_again)
    made.values["chat"] = flags.chat or 0
    table = made.table()
    if not (flags.chat or can_ask()):
        raise InputError("There is no terminal to ask at. Give --chat with your Telegram id.")
    made.values["chat"] = chat = int(table.own_chat if flags.chat else _who_presses_start(table))
    # A private chat's id is its person's, and a group's is negative.
    own = flags.user_id or (chat if chat > 0 else ask("Your own Telegram id", otherwise="Give --user-id."))
    made.user_id = person_fields.telegram(own)


def _slack(made: Plan, flags: Flags, ask_again: bool) -> None:
    made.add_secret("token", "SLACK_BOT_TOKEN", "Your Slack app's bot token, xoxb-", ask_again=ask_again)
    made.add_secret("app_token", "SLACK_APP_TOKEN", "Its app-level token, xapp-", ask_again=ask_again)
    made.values["chat"] = flags.chat or ask(
        "The id of a channel that the bot is in", otherwise="Give --chat."
    )
    made.user_id = person_fields.slack(flags.user_id or ask("Your member id", otherwise="Give --user-id."))


_KINDS: dict[str, Callable[[Plan, Flags, bool], None]] = {
    "ntfy": _ntfy,
    "telegram": _telegram,
    "slack": _slack,
}


def _who_presses_start(table: ChannelTable) -> str:
    bot, inbox = table.open(), _StartInbox()
    assert isinstance(bot, Telegram)
    link = f"https://t.me/{bot.username()}?start={inbox.code}"
    remark("Scan this, and press Start in Telegram.")
    show_code(link)
    patience = threading.Timer(_START_SECS, inbox.done.set)
    patience.daemon = True
    patience.start()
    bot.listen(inbox, inbox.done)
    patience.cancel()
    if inbox.sender is None:
        raise TareasError(f"Nobody pressed Start in {_START_SECS // 60} minutes.")
    return inbox.sender


class _StartInbox:
    """Anyone can write to a bot, so only a message with the link's code names its owner."""

    def __init__(self) -> None:
        self.code, self.done = secrets.token_hex(8), threading.Event()
        self.sender: str | None = None

    def said(self, said: Said) -> Post | None:
        if self.code in said.text:
            self.sender = said.sender
            self.done.set()
        return None

    def pressed(self, press: Press) -> str:
        return "Tareas is not running yet."

    def cursor(self) -> str | None:
        return None

    def advance(self, cursor: str) -> None:
        pass

    def connected(self) -> None:
        pass
