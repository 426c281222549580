"""An ntfy channel's settings."""

import hashlib
import re
from contextlib import suppress
from typing import Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from tareas.channels.chat.interface import ChannelTable, ChatError, Variable, secret
from tareas.text.ntfy_topics import UNPROTECTED, guessable

PUBLIC_HOST = "ntfy.sh"
_TOPIC = re.compile(r"[-_A-Za-z0-9]{1,64}")
_TOKEN = re.compile(r"[!-~]+")
_BAD_TOKEN = "expected an access token such as tk_..., with no spaces or accents."


class NtfyTable(ChannelTable):
    model_config = ConfigDict(hide_input_in_errors=True)

    topic: str = Field(repr=False)
    reply_topic: str | None = Field(default=None, repr=False)
    api_url: str = f"https://{PUBLIC_HOST}"
    token: str | None = Field(default=None, repr=False)
    token_env: Variable | None = Field(default=None, repr=False)

    # These run before pydantic's own checks, whose messages quote the value.
    @field_validator("topic", "reply_topic", mode="before")
    @classmethod
    def _check_topic(cls, value: object) -> str:
        if not isinstance(value, str) or not _TOPIC.fullmatch(value):
            raise ValueError('expected a name in quotes, of 1 to 64 ASCII letters, digits, "-" and "_".')
        return value

    @field_validator("token", mode="before")
    @classmethod
    def _check_token(cls, value: object) -> str:
        if not isinstance(value, str) or not _TOKEN.fullmatch(value.strip()):
            raise ValueError(_BAD_TOKEN)
        return value.strip()

    @field_validator("api_url", mode="before")
    @classmethod
    def _check_url(cls, value: object) -> str:
        with suppress(ValueError):
            if isinstance(value, str) and not re.search(r"[\s?#@]", value) and value.isprintable():
                url = urlsplit(value)
                if url.scheme in ("http", "https") and url.hostname and url.port != 0:
                    return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"
        raise ValueError("expected an address such as https://ntfy.example.com, with no login or query.")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.token and self.token_env:
            raise ValueError("token and token_env are both set. Keep one.")
        if not _TOPIC.fullmatch(self.replies):
            raise ValueError('topic with "-replies" is over 64 characters. Shorten it, or set reply_topic.')
        if self.replies == self.topic:
            raise ValueError("reply_topic is the same as topic. Leave it out, or choose another name.")
        if urlsplit(self.api_url).path.endswith(f"/{self.topic}"):
            raise ValueError("api_url ends in the topic. Give the server's address alone.")
        if not (self.token or self.token_env):
            for key, name in (("topic", self.topic), ("reply_topic", self.replies)):
                if guessable(name):
                    raise ValueError(f"{key}: {UNPROTECTED}")
        return self

    @property
    def replies(self) -> str:
        return self.reply_topic or f"{self.topic}-replies"

    @property
    def reply_url(self) -> str:
        return f"{self.api_url}/{self.replies}"

    @property
    def is_public(self) -> bool:
        host = (urlsplit(self.api_url).hostname or "").rstrip(".")
        return host.removeprefix("www.") == PUBLIC_HOST

    @property
    def own_chat(self) -> str:
        return hashlib.sha256(f"{self.api_url}/{self.topic}".encode()).hexdigest()[:16]

    def receiver(self) -> str:
        return self.reply_url

    def secrets(self) -> list[str]:
        # Masking a topic such as "alerts" would hide that word in all output, and so give it away.
        found = [name for name in (self.replies, self.topic) if len(name.removesuffix("-replies")) >= 12]
        with suppress(ChatError):
            found.append(secret("token", self.token, self.token_env))
        return found

    def access_token(self) -> str | None:
        token = secret("token", self.token, self.token_env) if self.token or self.token_env else None
        if token and not _TOKEN.fullmatch(token):
            raise ChatError(f"The variable that token_env names: {_BAD_TOKEN}")
        return token
