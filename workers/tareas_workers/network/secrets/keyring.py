"""A run's secrets: which requests may go to their hosts, and the swap of a stand-in for the real value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import parse_qsl

from tareas.task import hosts, requests
from tareas_workers.network.addresses import RefusedError
from tareas_workers.network.secrets import credentials, graphql_query
from tareas_workers.network.secrets.echoes import Echoes

Headers = Sequence[tuple[str, str]]

# With these, some servers act on another method or path than the one that was checked.
OVERRIDES = re.compile(
    r"x.(http.method(.override)?|method.override|(original|rewrite).ur[li])|[_.]method|\$httpmethod",
    re.IGNORECASE,
)
# Servers log these, or store them and show them to others, so a stand-in there stays one.
_DESCRIPTIVE = re.compile(r"accept.*|content-.*|user-agent|referer|origin|from|host", re.IGNORECASE)
# An answer that is compressed or comes in slices could not be masked.
_HIDE_AN_ECHO = ("accept-encoding", "range", "if-range")


@dataclass(frozen=True)
class Secret:
    name: str
    hosts: tuple[str, ...]
    value: str = field(repr=False)
    # For a proxy that others on the machine can reach, where the stand-in must not be guessed.
    salt: str = field(default="", repr=False)

    @property
    def stand_in(self) -> str:
        """The same in every run, since a clone keeps it in its remote's address."""
        return f"tareas_{self.name}_stand_in{self.salt}"


@dataclass(frozen=True)
class Outgoing:
    """A request before the swap."""

    method: str
    secure: bool
    host: str
    port: int
    # The path, with its query.
    target: str
    headers: Headers = ()

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def authority(self) -> str:
        return self.host if self.port == (443 if self.secure else 80) else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.authority}{self.target}"


class Keyring:
    """`allowed` holds the task's `requests`."""

    def __init__(self, secrets: Sequence[Secret] = (), allowed: Sequence[str] = ()) -> None:
        self.secrets, self._allowed = tuple(secrets), tuple(allowed)

    def guards(self, host: str, port: int) -> bool:
        return bool(self.meant_for(host, port))

    def meant_for(self, host: str, port: int) -> list[Secret]:
        return [secret for secret in self.secrets if hosts.covering(secret.hosts, host, port)]

    def checked(self, request: Outgoing) -> Outgoing:
        """With its path normalised. Raises RefusedError for what not even a person can approve."""
        ours, used = self.meant_for(request.host, request.port), self.used_in(request)
        if stray := next((secret for secret in used if secret not in ours), None):
            raise RefusedError(f"{stray.name} is sent only to {', '.join(stray.hosts)}.")
        if not ours:
            return request
        address = hosts.address_in(request.host)
        if used and not (request.secure or (address and address.is_loopback)):
            raise RefusedError(f"{used[0].name} is sent only over https.")
        path, mark, query = request.target.partition("?")
        # Some servers also split parameters at a semicolon.
        parameters = parse_qsl(query.replace(";", "&"))
        if place := credentials.foreign_in(request.headers, parameters, [secret.stand_in for secret in ours]):
            names = " or ".join(f"${secret.name}" for secret in ours)
            raise RefusedError(f"It brings other credentials than {names}, in {place}.")
        named = [name for name, _ in (*request.headers, *parameters)]
        if override := next(filter(OVERRIDES.fullmatch, named), None):
            raise RefusedError(f"{override} could turn it into another request.")
        try:
            return replace(request, target=f"{requests.normalised(path)}{mark}{query}")
        except ValueError as error:
            raise RefusedError(f"Servers could read its address in different ways: {error}") from None

    def needs_body(self, request: Outgoing) -> bool:
        """Whether only a GraphQL query in its body could allow a checked request."""
        return self._query_entry(request) is not None and not self._entry(request, request.method)

    def allowance(self, request: Outgoing, body: bytes = b"") -> Literal["read", "write"] | None:
        """As what a checked request may go to a secret's host, if at all."""
        if request.method in requests.READS:
            return "read" if not self._allowed or self._entry(request, request.method) else None
        if self._query_entry(request) and graphql_query.is_query(request.target, request.headers, body):
            return "read"
        return "write" if self._entry(request, request.method) else None

    def why_not(self, request: Outgoing) -> str:
        """For a request that has no allowance."""
        if not self._allowed:
            return "The task has no requests, so only GET and HEAD go to the host of a secret."
        if self._query_entry(request):
            return "The task's requests allow only a GraphQL query there, sent as JSON, and no mutation."
        return "The task's requests do not cover it."

    def used_in(self, request: Outgoing) -> list[Secret]:
        values = [credentials.login_in(v) or v for n, v in request.headers if not _DESCRIPTIVE.fullmatch(n)]
        return [secret for secret in self.secrets if any(secret.stand_in in value for value in values)]

    def swapped(self, request: Outgoing) -> tuple[Headers, Echoes]:
        """The headers to send with a checked request, and what masks its answer."""
        real = {secret.stand_in: secret.value for secret in self.meant_for(request.host, request.port)}
        stand_ins = re.compile("|".join(sorted(real, key=len, reverse=True)))
        headers, sent = [("Accept-Encoding", "identity")], [secret.value for secret in self.secrets]
        for name, value in request.headers:
            login = credentials.login_in(value)
            if not _DESCRIPTIVE.fullmatch(name) and stand_ins.search(login or value):
                value = stand_ins.sub(lambda found: real[found[0]], login or value)
                if login:
                    value = credentials.basic(value)
                    sent.append(value.removeprefix("Basic "))
            if name.lower() not in _HIDE_AN_ECHO:
                headers.append((name, value))
        return headers, Echoes(sent)

    def _entry(self, request: Outgoing, method: str) -> str | None:
        # HTTP has a method that is named QUERY too, whose body nothing here would have read.
        if request.method not in requests.METHODS:
            return None
        return requests.covering(self._allowed, method, request.host, request.port, request.path)

    def _query_entry(self, request: Outgoing) -> str | None:
        return self._entry(request, requests.QUERY) if request.method == "POST" else None
