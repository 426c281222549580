"""Text and JSON as the ntfy server reads and measures them."""

import json
import re
from contextlib import suppress
from typing import Any


def object_in(text: str | bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}


def valid_text(text: str) -> str:
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def header_text(text: str) -> str:
    # The server passes titles and buttons through headers and decodes "=?UTF-8?...?=" in them. In a label,
    # that could add a button. A word joiner is invisible, and breaks the pattern.
    return re.sub(r"[\0- \x85\u2028\u2029]+", " ", valid_text(text)).strip().replace("=?", "=\u2060?")


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def push_size(fields: dict[str, Any]) -> int:
    """An upper bound on what the server measures for Firebase: two copies and an alert."""

    def size(value: object) -> int:
        # Go's JSON spends six bytes on each of these, or seven inside the actions.
        return len(re.sub("[<>&\u2028\u2029]", "x" * 7, as_json(value)).encode())

    added_to_each_copy, added_to_each_action, envelope = 150, 25, 150
    copy = size(fields | {"actions": as_json(fields["actions"])})
    copy += added_to_each_copy + added_to_each_action * len(fields["actions"])
    return 2 * copy + size([fields["topic"], fields["title"], fields["message"][:100]]) + envelope
