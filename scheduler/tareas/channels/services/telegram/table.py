"""A Telegram channel's settings."""

import os
import re
from contextlib import suppress
from importlib import import_module
from typing import Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from tareas.channels.chat.interface import ChannelTable, ChatError, Service, Variable, secret
from tareas.channels.services.telegram.client import account_of, silence_client
from tareas.channels.services.telegram.service import Telegram

_TOKEN = re.compile(r"[A-Za-z0-9_:-]+")
_TOKEN_EXPECTED = "expected the token from @BotFather: digits, a colon and letters, with no spaces."


class Table(ChannelTable):
    model_config = ConfigDict(hide_input_in_errors=True)

    token: str | None = Field(default=None, repr=False)
    token_env: Variable | None = None
    chat: int
    api_url: str = "https://api.telegram.org"

    # No cause repeats its value, since the token may have been pasted under any key.

    @field_validator("token", mode="before")
    @classmethod
    def _read_token(cls, value: object) -> str:
        if isinstance(value, str) and _TOKEN.fullmatch(value.strip()):
            return value.strip()
        raise ValueError(_TOKEN_EXPECTED)

    @field_validator("chat", mode="before")
    @classmethod
    def _read_chat(cls, value: object) -> int:
        if isinstance(value, int | str) and re.fullmatch(r"-?[0-9]{1,18}", str(value).strip()):
            return int(value)
        raise ValueError("expected the chat's id, a whole number such as 123456789. A group's is negative.")

    @field_validator("api_url", mode="before")
    @classmethod
    def _read_url(cls, value: object) -> str:
        if isinstance(value, str) and re.fullmatch(r"https?://[^\s@?#{}]+", value):
            with suppress(ValueError):
                url = urlsplit(value)
                if url.hostname and url.port != 0 and not re.search(r":|/bot/?$", url.path):
                    return value.rstrip("/")
        raise ValueError('expected an address such as "https://api.telegram.org", without /bot or the token.')

    @model_validator(mode="after")
    def _has_one_token(self) -> Self:
        if (self.token is None) == (self.token_env is None):
            raise ValueError("expected either token or token_env, and not both.")
        return self

    @property
    def own_chat(self) -> str:
        return str(self.chat)

    def receiver(self) -> str:
        return " ".join(["telegram", self.api_url, *(self.secrets() or [f"${self.token_env}"])])

    def secrets(self) -> list[str]:
        token = self.token or os.environ.get(self.token_env or "", "").strip()
        return [token] if token else []

    def open(self) -> Service:
        token = secret("token", self.token, self.token_env)
        if not _TOKEN.fullmatch(token):
            raise ChatError(f"The variable that token_env names: {_TOKEN_EXPECTED}")
        # Loaded here, since `listen` could not be stopped during the import.
        import_module("telegram")
        silence_client()
        return Telegram(account_of(self.api_url, token), self.own_chat)
