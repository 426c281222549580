"""What a Content-Type says about whether a body is text."""

import re

HTML = ("text/html", "application/xhtml+xml")
# File stores give these to anything, logs and CSV included.
UNKNOWN = ("", "application/octet-stream", "binary/octet-stream")
FILES = ("application/pdf", "image/png", "image/jpeg", "image/gif", "image/webp")

_TYPE = re.compile(r"\s*([a-z0-9.+_-]{1,40}/[a-z0-9.+_-]{1,100})")
_TEXT = re.compile(
    r"text/.*|.*\+(json|xml|yaml)|application/(x-)?"
    r"(json|jsonl|jsonlines|ndjson|json-seq|xml|csv|yaml|toml|javascript|ecmascript|sh|sql|www-form-urlencoded)"
)


def media_type(content_type: str) -> str:
    found = _TYPE.match(content_type.lower())
    return found[1] if found else ""


def is_binary(content_type: str) -> bool:
    name = media_type(content_type)
    return name not in UNKNOWN and not _TEXT.fullmatch(name)
