"""The environment that a command sees."""

import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

_ALLOWED = frozenset(
    {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TMPDIR", "XDG_RUNTIME_DIR"}
    | {"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}
    # Spelled out, since people smuggle secrets through ssh under other LC_ names.
    | {"LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"}
    | {"LC_ADDRESS", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_NAME", "LC_PAPER", "LC_TELEPHONE"}
)

_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "SYSTEMD_PAGER": "cat",
    "AWS_PAGER": "",
    "GIT_TERMINAL_PROMPT": "0",
    "PIP_NO_INPUT": "1",
    "DEBIAN_FRONTEND": "noninteractive",
}

_SYSTEM_ZONES = Path("/usr/share/zoneinfo")


def environment(names: Sequence[str], environ: Mapping[str, str], zone: str = "UTC") -> dict[str, str]:
    """The harmless basics of `environ`, plus those of `names` that it has."""
    passed = {name: environ[name] for name in _ALLOWED.union(names) if name in environ}
    # The C library takes a zone that it cannot find for UTC, and small images have no zones.
    zones = {} if (_SYSTEM_ZONES / zone).is_file() else {"TZDIR": str(files("tzdata") / "zoneinfo")}
    return {"PATH": os.defpath, "TZ": zone, **zones, **_UNATTENDED, **passed}
