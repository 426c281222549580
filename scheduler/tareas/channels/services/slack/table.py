"""A Slack channel's settings."""

import os
import re
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tareas.channels.chat.interface import ChannelTable, Service, Variable
from tareas.channels.services.slack.service import Slack
from tareas.channels.services.slack.tokens import TOKENS, token_fault
from tareas.channels.services.slack.web_api import WebApi


class Table(ChannelTable):
    token: str | None = Field(default=None, repr=False)
    token_env: Variable | None = None
    app_token: str | None = Field(default=None, repr=False)
    app_token_env: Variable | None = None
    chat: str
    api_url: str = "https://slack.com/api"

    # These run before pydantic's own checks, whose messages would quote the value.
    @field_validator("token", "app_token", mode="before")
    @classmethod
    def _a_token(cls, value: object, info: ValidationInfo) -> str:
        token = value.strip() if isinstance(value, str) else ""
        if fault := token_fault(str(info.field_name), token):
            raise ValueError(fault)
        return token

    @field_validator("chat", mode="before")
    @classmethod
    def _a_channel_id(cls, value: object) -> str:
        if isinstance(value, str) and re.fullmatch(r"[CDG][A-Z0-9]{6,20}", value.strip()):
            return value.strip()
        raise ValueError(
            "expected a channel's id, such as \"C0123456789\", not its #name or a person's id. "
            "Slack shows it at the end of the channel's details."
        )

    @field_validator("api_url", mode="before")
    @classmethod
    def _an_address(cls, value: object) -> str:
        address = value.strip().rstrip("/") if isinstance(value, str) else ""
        hosts = r"https://([\w.-]+|\[[0-9a-f:]+\])|http://(localhost|127\.0\.0\.1|\[::1\])"
        if re.fullmatch(rf"({hosts})(:\d{{1,5}})?(/[\w.~/-]*)?", address, re.ASCII):
            return address
        raise ValueError(
            'expected an address such as "https://slack.com/api". Plain http is only for this machine.'
        )

    @model_validator(mode="after")
    def _one_source_for_each_token(self) -> Self:
        faults = []
        for key, (value, variable) in self._sources().items():
            if value and variable:
                faults.append(f"{key} and {key}_env are both set. Keep one.")
            elif not value and not variable:
                faults.append(f"{key} or {key}_env is missing. It is {TOKENS[key][1]}.")
        if faults:
            raise ValueError(" ".join(faults))
        return self

    def _sources(self) -> dict[str, tuple[str | None, str | None]]:
        return {"token": (self.token, self.token_env), "app_token": (self.app_token, self.app_token_env)}

    def _known(self, key: str) -> str:
        value, variable = self._sources()[key]
        return (value or os.environ.get(variable or "", "")).strip()

    @property
    def own_chat(self) -> str:
        return self.chat

    def receiver(self) -> str:
        return f"slack {self.api_url} {self._known('app_token') or self.app_token_env}"

    def secrets(self) -> list[str]:
        return [token for key in TOKENS if (token := self._known(key))]

    def open(self) -> Service:
        return Slack(WebApi(self.api_url, self._sources()), self.chat)
