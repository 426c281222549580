"""Every setting, with its default."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from tareas.channels.chat.interface import ChannelTable
from tareas.config import references
from tareas.config.acp_table import AcpTables
from tareas.config.channels import Channel, UnsetChannel
from tareas.config.prompt_files import PromptFile
from tareas.config.redis_url import read_redis_url
from tareas.errors import TareasError
from tareas.schedules import host_zone_name
from tareas.task import fields
from tareas.task.agent_rules import AgentRules
from tareas.text import quoted


def _url(*schemes: str) -> AfterValidator:
    return AfterValidator(_url_check(*schemes))


def _url_check(*schemes: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        value = value.strip()
        # The value is not repeated: it may hold a password.
        if value.partition("://")[0].partition("+")[0] not in schemes or "://" not in value:
            raise ValueError(f"expected a URL that starts with {' or '.join(f'{s}://' for s in schemes)}")
        if value.startswith("postgres") and "," in value.rpartition("@")[2]:
            # It may list several servers, which the store checks.
            return value
        try:
            _ = urlsplit(value).port
        except ValueError:
            raise ValueError("the URL's host or port is malformed. Percent-encode its password.") from None
        return value

    return check


def _redis_url(value: str) -> str:
    read_redis_url(value.strip())
    return value.strip()


def _token(value: str) -> str:
    if not (value.isascii() and value.isprintable()) or " " in value or "," in value:
        raise ValueError("expected printable ASCII without spaces or commas.")
    return value


HttpUrl = Annotated[str, _url("http", "https")]
Port = Annotated[fields.Count, Field(le=65535)]
Seconds = Annotated[fields.Amount, Field(le=86400)]
Token = Annotated[fields.Text, AfterValidator(_token)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SchedulerTable(Table):
    enabled: bool = True
    tick_interval_secs: Seconds = 30
    timezone: fields.Zone | None = None
    agents_may_trust: bool = False
    sync_on_start: bool = True
    history: fields.Period = "30d"
    heartbeat_url: HttpUrl | None = Field(None, repr=False)
    agents: AgentRules = AgentRules()
    # Checked by `config.tasks`, and only when they are needed: there may be very many.
    tasks: object = Field((), repr=False)


class DatabaseTable(Table):
    url: Annotated[str, _url("sqlite", "postgresql", "postgres")] | None = Field(None, repr=False)


class RedisTable(Table):
    url: Annotated[str, AfterValidator(_redis_url)] | None = Field(None, repr=False)


class AgentTable(Table):
    model: fields.ModelName | None = None
    fallback_models: fields.ModelNames = ()
    instructions: Annotated[str, Field(max_length=32 * 1024)] | None = None
    max_daily_tokens: fields.Count = 10_000_000
    max_daily_cost: fields.Amount = 20.0


class ModelTable(Table):
    context_tokens: Annotated[fields.Count, Field(ge=1024)] | None = None
    input_price: fields.Price | None = None
    output_price: fields.Price | None = None
    max_concurrent: fields.Count | None = None

    @model_validator(mode="after")
    def _both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("set both input_price and output_price, in US dollars a million tokens.")
        return self


# Twenty workers, beat and the web page then fit the 100 that PostgreSQL allows by default.
CONNECTIONS = 4


class WorkerTable(Table):
    concurrency: Annotated[fields.Count, Field(le=10_000)] = 32
    connections: Annotated[fields.Count, Field(ge=2, le=1000)] = CONNECTIONS
    lease_secs: Annotated[Seconds, Field(ge=1)] = 30
    grace_secs: Seconds = 20
    host_wait: fields.Duration = "1h"


class WebTable(Table):
    host: fields.Text = "127.0.0.1"
    port: Port = 8765
    public_url: HttpUrl | None = None
    token: Token | None = Field(None, repr=False)
    agent_token: Token | None = Field(None, repr=False)

    @model_validator(mode="after")
    def _tokens_differ(self) -> Self:
        if self.token and self.token == self.agent_token:
            raise ValueError("token and agent_token must differ, or an agent could approve its own commands.")
        return self


class FlowerTable(Table):
    enabled: bool = True
    host: fields.Text = "127.0.0.1"
    port: Port = 5555
    public_url: HttpUrl | None = None


class LogTable(Table):
    format: Literal["text", "json"] = "text"


_http_url = _url_check("http", "https")


def _url_or_template(value: str) -> str:
    return value.strip() if references.is_in(value) else _http_url(value)


class McpTable(Table):
    """As it is written. `Settings.mcp_server` puts the variables in."""

    command: fields.Text | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field({}, repr=False)
    url: Annotated[str, AfterValidator(_url_or_template)] | None = Field(None, repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    allow: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("set either command or url.")
        return self

    @property
    def has_authorization(self) -> bool:
        return "authorization" in map(str.lower, self.headers)


class SecretTable(Table):
    hosts: fields.Hosts
    # Without it, the value is the worker's variable of the secret's name.
    file: fields.Text | None = None

    @model_validator(mode="after")
    def _has_a_host(self) -> Self:
        if not self.hosts:
            raise ValueError('list the hosts that may be sent it, such as hosts = ["api.github.com"].')
        return self


def own_secrets(table: object) -> dict[str, object]:
    """Another program that shares the file can have a [secrets] table too, with plain values."""
    entries = table.items() if isinstance(table, dict) else ()
    return {name: entry for name, entry in entries if isinstance(entry, dict)}


def _server_name(name: str) -> str:
    if name == "scheduler":
        raise ValueError("that is the name of the built-in tool; choose another.")
    return name


def _own_models(table: object) -> dict[str, object]:
    """Another program that shares the file can have a [models] table too."""
    entries = table.items() if isinstance(table, dict) else ()
    return {name: entry for name, entry in entries if ":" in name}


class Tables(Table):
    """The tables of the config file that are ours."""

    # Only its subclass ever validates, and building a validator is a cost at every start.
    model_config = ConfigDict(defer_build=True)

    scheduler: SchedulerTable = SchedulerTable()
    database: DatabaseTable = DatabaseTable()
    redis: RedisTable = RedisTable()
    agent: AgentTable = AgentTable()
    models: Annotated[dict[fields.ModelName, ModelTable], BeforeValidator(_own_models)] = {}
    worker: WorkerTable = WorkerTable()
    web: WebTable = WebTable()
    flower: FlowerTable = FlowerTable()
    log: LogTable = LogTable()
    channels: dict[fields.Label, Channel] = Field({}, repr=False)
    mcp: dict[Annotated[fields.Label, AfterValidator(_server_name)], McpTable] = {}
    acp: AcpTables = {}
    secrets: Annotated[dict[fields.Variable, SecretTable], BeforeValidator(own_secrets)] = {}


class Settings(Tables):
    home: Path
    config_path: Path
    # None when there is no file.
    config_digest: str | None = None
    config_text: SkipJsonSchema[str] = Field("", repr=False, exclude=True)
    # Read along with the file, so that the digest covers them.
    prompt_files: SkipJsonSchema[dict[Path, PromptFile]] = Field({}, repr=False, exclude=True)
    # This process's values for what the file names as `${NAME}`.
    variables: SkipJsonSchema[dict[str, str]] = Field({}, repr=False, exclude=True)

    @cached_property
    def timezone(self) -> str:
        return self.scheduler.timezone or host_zone_name()

    @property
    def two_way_channels(self) -> dict[str, ChannelTable]:
        return {name: table for name, table in self.channels.items() if isinstance(table, ChannelTable)}

    @property
    def unset_channels(self) -> list[str]:
        """A sentence about each channel that this process cannot use."""
        return [
            f"The channel {quoted(name)} {channel.cause}"
            for name, channel in self.channels.items()
            if isinstance(channel, UnsetChannel)
        ]

    def channel(self, name: str) -> str | ChannelTable:
        if isinstance(channel := self.channels[name], UnsetChannel):
            raise TareasError(f"it {channel.cause}")
        return channel

    def mcp_server(self, name: str) -> McpTable:
        """With the variables put in. Raises TareasError if one is missing, or makes no URL."""
        table = self.mcp[name]
        written = table.model_dump(include={"command", "args", "env", "url", "headers"})
        try:
            values = references.expand(written, self.variables)
            values["url"] = table.url and _http_url(values["url"])
        except references.UnsetError as error:
            raise TareasError(f"[mcp.{name}] {error}") from None
        except ValueError as error:
            raise TareasError(f"[mcp.{name}] url, with its variables put in: {error}") from None
        return table.model_copy(update=values)

    @property
    def database_url(self) -> str:
        return self.database.url or f"sqlite:///{self.home / 'tareas.db'}"

    @property
    def web_url(self) -> str:
        return _address(self.web)

    @property
    def flower_url(self) -> str:
        return _address(self.flower)


def _address(server: WebTable | FlowerTable) -> str:
    if server.public_url:
        return server.public_url.rstrip("/")
    host = "127.0.0.1" if server.host in ("0.0.0.0", "::") else server.host
    return f"http://[{host}]:{server.port}" if ":" in host else f"http://{host}:{server.port}"
