"""The form of a webhook's secret, by which any process can mask one without asking the database."""

import re
import secrets
import string

# Standard Webhooks reads what follows "whsec_" as base64, and GitLab takes only a key of 32 bytes.
START = "whsec_tareas"
_RANDOM = 36
# The last character before the padding has two bits that must be zero.
_LAST = "AEIMQUYcgkosw048"
# Secrets that earlier releases made have this many characters after the start, and no padding.
_LONGEST = 42

LENGTH = len(START) + _LONGEST
WHOLE = re.compile(f"{START}[A-Za-z0-9]{{{_RANDOM + 1}}}(?:=|[A-Za-z0-9]{{{_LONGEST - _RANDOM - 1}}})?")
UNFINISHED = re.compile(rf"{START}[A-Za-z0-9]{{0,{_LONGEST - 1}}}\Z")


def new_secret() -> str:
    middle = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(_RANDOM))
    return f"{START}{middle}{secrets.choice(_LAST)}="
