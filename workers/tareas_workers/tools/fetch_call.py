"""Reads the arguments of `fetch`, and says what the gate is asked and what is sent."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from tareas.operations.approvals.permits import Action
from tareas.task.requests import METHODS, READS
from tareas.text import quoted
from tareas_workers.network import fetching
from tareas_workers.network.download import Message
from tareas_workers.network.secrets import credentials
from tareas_workers.network.secrets.keyring import OVERRIDES, Headers, Keyring, Outgoing
from tareas_workers.tools.built_in import BadCallError

LONGEST_BODY = 100_000
MOST_HEADERS = 30

_HEADER = re.compile(r"[A-Za-z0-9_-]{1,100}: [ -~]{0,4000}")
_SET_BY_TAREAS = re.compile(
    r"host|content-length|transfer-encoding|connection|upgrade|te|expect|accept-encoding|proxy-.*",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"\$(\{)?(?P<name>[A-Za-z_]\w*)(?(1)\})")


@dataclass(frozen=True)
class FetchCall:
    """`action` and `message` raise RefusedError for what not even a person can approve."""

    keyring: Keyring
    target: fetching.Target
    method: str = "GET"
    # As the agent wrote them, with $NAME for a secret.
    headers: Headers = ()
    body: str = ""

    @property
    def outgoing(self) -> Outgoing:
        scheme, _, _, path = self.target.url.split("/", 3)
        headers = [(name, self._with_stand_ins(value)) for name, value in self.headers]
        place = self.target.host, self.target.port
        return Outgoing(self.method, scheme == "https:", *place, f"/{path}", headers)

    @property
    def text(self) -> str:
        return self._text(self.target.url)

    def action(self) -> Action:
        request, place = self.keyring.checked(self.outgoing), (self.target.host, self.target.port)
        text, only_reads = self._text(request.url), self.method in READS
        if self.keyring.guards(*place):
            if (allowance := self.keyring.allowance(request, self.body.encode())) is None:
                return Action("request", text, reaches=place, beyond_requests=self.keyring.why_not(request))
            only_reads = allowance == "read"
        return Action("tool" if only_reads else "request", text, reaches=place)

    def message(self) -> Message:
        request = self.keyring.checked(self.outgoing)
        plain = Message(self.method, request.target, request.headers, self.body.encode())
        if not self.keyring.guards(request.host, request.port):
            return plain
        headers, echoes = self.keyring.swapped(request)
        return replace(plain, headers=headers, masked=echoes.masked)

    def redirected(self, to: fetching.Target) -> "FetchCall":
        """Its headers are for the origin that the agent named, and no other."""
        same_origin = to.url.split("/")[:3] == self.target.url.split("/")[:3]
        return replace(self, target=to, headers=self.headers if same_origin else ())

    def _text(self, url: str) -> str:
        first = f"fetch {url}" if self.method == "GET" else f"{self.method} {url}"
        head = "\n".join([first, *(f"{name}: {value}" for name, value in self.headers)])
        return f"{head}\n\n{self.body}" if self.body else head

    def _with_stand_ins(self, value: str) -> str:
        stand_ins = {secret.name: secret.stand_in for secret in self.keyring.secrets}
        value = _REFERENCE.sub(lambda found: stand_ins.get(found["name"], found[0]), value)
        scheme, _, login = value.partition(" ")
        # A model cannot encode a secret that it does not have.
        return credentials.basic(login) if scheme.lower() == "basic" and ":" in login else value


def read_call(arguments: Mapping[str, Any], keyring: Keyring) -> FetchCall:
    if not isinstance(url := arguments.get("url"), str):
        raise BadCallError("url must be the address of a page, such as https://example.com/news.")
    try:
        target = fetching.target_of(url)
    except fetching.FetchError as error:
        raise BadCallError(str(error)) from None
    if (method := str(arguments.get("method") or "GET").strip().upper()) not in METHODS:
        raise BadCallError(f"method must be one of {', '.join(METHODS)}.")
    headers, body = _headers(arguments.get("headers") or {}, keyring), _body(arguments.get("body"))
    if body and method in READS:
        raise BadCallError(f"A {method} has no body. Set method, such as POST.")
    if body and not any(name.lower() == "content-type" for name, _ in headers):
        kind = "application/json" if isinstance(_parsed(body), dict | list) else "text/plain; charset=utf-8"
        headers.append(("Content-Type", kind))
    return FetchCall(keyring, target, method, headers, body)


def _headers(given: object, keyring: Keyring) -> list[tuple[str, str]]:
    # Small models put an object in quotes.
    table = _parsed(given) if isinstance(given, str) else given
    if not isinstance(table, dict) or len(table) > MOST_HEADERS:
        raise BadCallError(f"headers must be an object of up to {MOST_HEADERS} names and their values.")
    headers = [(name, str(value).strip()) for name, value in table.items()]
    known = [secret.name for secret in keyring.secrets]
    for name, value in headers:
        if ":" in name or not _HEADER.fullmatch(f"{name}: {value}"):
            raise BadCallError(f"The header {quoted(name)} must be one line of up to 4,000 ASCII characters.")
        if OVERRIDES.fullmatch(name):
            raise BadCallError(f"The header {name} cannot be sent. Use method and url.")
        for found in _REFERENCE.finditer(value):
            if found["name"].isupper() and found["name"] not in known:
                has = f"It has {', '.join(known)}." if known else "It has none."
                raise BadCallError(f"{found[0]} is not one of the task's secrets. {has}")
    return [(name, value) for name, value in headers if not _SET_BY_TAREAS.fullmatch(name)]


def _body(given: object) -> str:
    body = given if isinstance(given, str) else "" if given is None else json.dumps(given, ensure_ascii=False)
    if len(body) > LONGEST_BODY:
        raise BadCallError(f"body has {len(body):,} characters, and the most is {LONGEST_BODY:,}.")
    if re.search("[\ud800-\udfff]", body):
        raise BadCallError("body holds bytes that are not text.")
    return body


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None
