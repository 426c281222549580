"""Checks a person's name, role and chat ids, and gives each its stored form."""

import re
import unicodedata
from typing import cast, get_args

from tareas.errors import InputError
from tareas.records import PersonRole
from tareas.text import quoted, visible
from tareas.text.validation_messages import did_you_mean

LONGEST_NAME = 64
_PUNCTUATION = " .-_'\u2019@+"
# What the audit trail calls those who are not a named person.
_RESERVED = re.compile(r"token ?holder|anonymous|agent( of .*)?|run( .*)?|uid \d+")


def folded(name: str) -> str:
    """Two names that fold alike are the same name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name(given: str) -> str:
    text = unicodedata.normalize("NFC", re.sub(" +", " ", given.strip(" ")))
    if not 1 <= len(text) <= LONGEST_NAME:
        raise InputError(f"name: expected 1 to {LONGEST_NAME} characters, got {len(text):,}.")
    plain = all(unicodedata.category(char)[0] in "LMN" or char in _PUNCTUATION for char in text)
    if not (plain and text[0].isalnum() and visible(text) == text):
        raise InputError(
            f"name: expected a letter or digit, then those, spaces and . - _ ' @ +, got {quoted(given)}."
        )
    if _RESERVED.fullmatch(folded(re.sub("[._-]", " ", text))):
        raise InputError(
            f"name: {quoted(text)} would read as the token holder, an agent or a run. Choose another."
        )
    return text


def role(given: str) -> PersonRole:
    if given not in (roles := get_args(PersonRole)):
        raise InputError(
            f"role: expected viewer, approver or admin, got {quoted(given)}.{did_you_mean(given, roles)}"
        )
    return cast(PersonRole, given)


def telegram(given: str | int) -> str:
    digits = str(given).strip().lstrip("0")
    if not re.fullmatch(r"[0-9]{1,19}", digits):
        raise InputError(
            f"telegram: expected a person's id, which is digits, got {quoted(given)}. "
            "To find theirs, they write to the bot, which answers with it."
        )
    return digits


def slack(given: str) -> str:
    # No digit would be a name such as "ursula", not an id.
    if not re.fullmatch(r"(?=.*[0-9])[UW][A-Z0-9]{1,20}", given.strip(), re.IGNORECASE | re.ASCII):
        raise InputError(
            f"slack: expected a member id, such as U012AB3CD, got {quoted(given)}. "
            "To find theirs, they write to the bot, which answers with it."
        )
    return given.strip().upper()
