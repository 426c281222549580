"""An HTTP client that picks its proxy for each request.

httpx2 sets up every proxy of the environment at once, so one that it cannot use fails even the hosts that
NO_PROXY exempts.
"""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

import httpx2
import socksio

# GNOME writes socks:// for SOCKS5.
_SCHEMES = {"http": "http", "https": "https", "socks": "socks5", "socks5": "socks5", "socks5h": "socks5h"}
# Up to the last "@", because people paste passwords that hold "@", "/" or "#" unquoted.
_SETTING = re.compile(r"(?:(?P<scheme>\w+)://)?(?:(?P<login>.*)@)?(?P<address>.*)", re.DOTALL)
# httpcore2 tells a refused login from other failures only in its words.
_LOGIN_REFUSED = ("407", "Invalid username/password", "Requested ")
_USUAL_LIMITS = httpx2.Limits(max_connections=100, max_keepalive_connections=20)


class ProxySettingError(httpx2.ProxyError):
    """Nothing was sent, and trying again will not help until the variable is changed."""


@dataclass(frozen=True)
class _Setting:
    variable: str
    value: str = field(repr=False)

    def proxy(self) -> httpx2.Proxy:
        parts = _SETTING.fullmatch(self.value)
        assert parts
        scheme = (parts["scheme"] or "http").lower()
        if scheme not in _SCHEMES:
            raise ProxySettingError(
                f"{self.variable} starts with {scheme}://. Use http://, https://, socks5:// or socks5h://."
            )
        user, _, password = (parts["login"] or "").partition(":")
        login = (unquote(user), unquote(password)) if parts["login"] else None
        with suppress(ValueError, httpx2.InvalidURL):
            address = urlsplit(f"//{parts['address']}")
            if re.fullmatch(r"[\w.:-]+", address.hostname or "") and address.port != 0:
                return httpx2.Proxy(f"{_SCHEMES[scheme]}://{address.netloc}", auth=login)
        # The value is not shown: there is no telling which part of it is a password.
        raise ProxySettingError(f"{self.variable} is not an address such as http://proxy.example.com:3128.")

    def login_refused(self) -> ProxySettingError:
        return ProxySettingError(f"The proxy wants a valid user name and password in {self.variable}.")


def http_client(*, limits: httpx2.Limits = _USUAL_LIMITS, **options: Any) -> httpx2.AsyncClient:
    """`options` are those of `httpx2.AsyncClient`."""
    return httpx2.AsyncClient(transport=_Router(limits), **options)


def proxy_for(url: str) -> str | None:
    """For messages: the proxy that a request to `url` goes through, without its credentials."""
    try:
        setting = _setting_for(httpx2.URL(url))
    except httpx2.InvalidURL:
        return None
    if setting is None:
        return None
    try:
        return f"the proxy {setting.proxy().url} ({setting.variable})"
    except ProxySettingError:
        return f"the proxy in {setting.variable}"


class _Router(httpx2.AsyncBaseTransport):
    def __init__(self, limits: httpx2.Limits) -> None:
        self._limits = limits
        self._tls = httpx2.create_ssl_context()
        self._direct = httpx2.AsyncHTTPTransport(self._tls, limits=limits)
        self._proxied: dict[_Setting, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        setting = _setting_for(request.url)
        if setting is None:
            return await self._direct.handle_async_request(request)
        if setting not in self._proxied:
            proxy = setting.proxy()
            self._proxied[setting] = httpx2.AsyncHTTPTransport(self._tls, limits=self._limits, proxy=proxy)
        try:
            response = await self._proxied[setting].handle_async_request(request)
        except socksio.ProtocolError:
            raise httpx2.ProxyError("The proxy did not answer in SOCKS5.") from None
        except httpx2.ProxyError as error:
            if str(error).startswith(_LOGIN_REFUSED):
                raise setting.login_refused() from None
            raise
        if response.status_code == httpx2.codes.PROXY_AUTHENTICATION_REQUIRED:
            await response.aclose()
            raise setting.login_refused()
        return response

    async def aclose(self) -> None:
        for transport in (self._direct, *self._proxied.values()):
            await transport.aclose()


def _setting_for(url: httpx2.URL) -> _Setting | None:
    settings = {kind: value.strip() for kind, value in getproxies().items()}
    kind = next((kind for kind in (url.scheme, "all") if settings.get(kind)), None)
    exempt = settings.get("no", "").lower().replace(",", " ").split()
    if kind is None or any(_exempts(entry, url) for entry in exempt):
        return None
    names = [name for name in os.environ if name.lower() == f"{kind}_proxy"]
    # Lower case wins, and sorts last. With no variable, macOS supplies its own settings.
    return _Setting(max(names, default="the system's settings"), settings[kind])


def _exempts(entry: str, url: httpx2.URL) -> bool:
    """An entry of NO_PROXY that cannot be read exempts nothing, as in curl."""
    host = url.host.rstrip(".")
    with suppress(ValueError):
        network = ipaddress.ip_network(
            re.sub(r"[][]", "", entry) if "]:" not in entry else entry, strict=False
        )
        return ipaddress.ip_address(host) in network
    try:
        parts = urlsplit(entry if "://" in entry else f"//{entry}")
        port = parts.port
    except ValueError:
        return False
    if parts.scheme not in ("", "all", url.scheme):
        return False
    if port not in (None, url.port or {"http": 80, "https": 443}.get(url.scheme)):
        return False
    domain = (parts.hostname or "").lstrip("*").strip(".")
    return parts.hostname == "*" or f".{host}".endswith(f".{domain}")
