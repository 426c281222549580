"""Writes commands that a person can still read when asked to approve them."""

import re
import shlex


def word(text: str) -> str:
    """One word on one line, in the quotes that need the fewest escapes."""
    if re.search("[\n\r]", text):
        return "$'" + re.sub(r"[\\']", r"\\\g<0>", text).replace("\n", r"\n").replace("\r", r"\r") + "'"
    if "'" not in text:
        return shlex.quote(text)
    in_double = '"' + re.sub(r'[\\"$`]', r"\\\g<0>", text) + '"'
    return min(in_double, "'" + text.replace("'", r"'\''") + "'", key=len)


def text_of_word(written: str) -> str | None:
    """The text of one line for which `word` gives this, if there is any."""
    inner = written[1:-1]
    readings = (written, inner.replace(r"'\''", "'"), re.sub(r"\\(.)", r"\1", inner))
    return next((text for text in readings if word(text) == written), None)


def path(text: str) -> str:
    return f"~/{word(text[2:])}" if text.startswith("~/") else word(text)


def fed(command: str, text: str) -> str:
    """`command`, with `text` as its standard input."""
    if not text:
        return command
    if text.endswith("\n"):
        return rf"printf '%s\n' {' '.join(map(word, text[:-1].split(chr(10))))} | {command}"
    return f"printf %s {word(text)} | {command}"
