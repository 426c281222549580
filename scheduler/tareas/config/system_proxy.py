"""The proxy in macOS's own settings, which libraries use when no variable names one."""

import os
import re
import sys

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# The forms of exception that NO_PROXY has too: a name, a domain as in *.local, an address or a whole range.
_EXCEPTION = re.compile(r"(\*\.)?[\w.-]+|(\d+\.){3}\d+/\d+", re.ASCII)


def as_variables() -> dict[str, str]:
    """Left to themselves, the libraries would send even a request for this machine to that proxy."""
    if sys.platform == "darwin" and not any(
        n.lower().endswith("_proxy") and v for n, v in os.environ.items()
    ):
        import _scproxy

        proxies = {f"{kind}_proxy": url for kind, url in _scproxy._get_proxies().items() if "http" in kind}
        if proxies:
            listed = filter(None, _scproxy._get_proxy_settings().get("exceptions", ()))
            exempt = [entry.removeprefix("*") for entry in listed if _EXCEPTION.fullmatch(entry)]
            return proxies | {"no_proxy": ",".join([*_LOOPBACK, *exempt])}
    return {}
