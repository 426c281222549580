"""Rewrites a schema as valid JSON Schema 2020-12 with no references, which every provider takes.

Whatever is dropped only loosens what the model is told. The server still checks the arguments.
"""

import functools
import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

MOST_PARTS = 2000
MOST_CHARACTERS = 100_000
DEEPEST = 32

_MAPS = ("properties", "patternProperties", "dependentSchemas")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = (
    *("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties", "contentSchema"),
)
# These, and every keyword that starts with "$", hold references or serve them.
_DROPPED = ("definitions", "dependencies", "additionalItems", "discriminator", "id")


class UnusableSchemaError(Exception):
    """Its text completes "the tool's schema ..."."""


def self_contained(root: Schema) -> Schema:
    # Definitions that refer to each other multiply when written out, so follow fewer until it fits.
    for references in (8, 4, 2, 1):
        with suppress(UnusableSchemaError):
            rewritten = _Rewriter(root, references).rewrite(root)
            if len(json.dumps(rewritten, ensure_ascii=False)) <= MOST_CHARACTERS:
                return rewritten
    raise UnusableSchemaError(f"has more than {MOST_PARTS:,} parts or {MOST_CHARACTERS:,} characters")


class _Rewriter:
    def __init__(self, root: Schema, references: int) -> None:
        self._root, self._references, self._parts = root, references, 0

    def rewrite(self, schema: object, followed: tuple[str, ...] = (), depth: int = 0) -> Schema:
        self._parts += 1
        if self._parts > MOST_PARTS:
            raise UnusableSchemaError
        if not isinstance(schema, dict) or depth > DEEPEST:
            return {}
        inner = functools.partial(self.rewrite, followed=followed, depth=depth + 1)
        new = self._referred(schema["$ref"], followed, depth) if isinstance(schema.get("$ref"), str) else {}
        for keyword, value in schema.items():
            if keyword in _MAPS:
                if isinstance(value, dict):
                    own = {
                        key: inner(part)
                        for key, part in value.items()
                        if part is not False and (keyword != "patternProperties" or _is_valid("pattern", key))
                    }
                    new[keyword] = new.get(keyword, {}) | own
            elif keyword in _LISTS:
                if isinstance(value, list) and value:
                    new[keyword] = [inner(part) for part in value if part is not False] or [{}]
            elif keyword == "items" and isinstance(value, list):
                # A tuple, as drafts before 2020-12 wrote it.
                new |= inner({"prefixItems": value})
            elif keyword in _SINGLE:
                new[keyword] = value if isinstance(value, bool) and keyword != "items" else inner(value)
            elif keyword not in _DROPPED and not keyword.startswith("$") and _is_valid(keyword, value):
                merges = keyword == "required"
                new[keyword] = list(dict.fromkeys([*new.get(keyword, ()), *value])) if merges else value
        if "array" in new.get("type", ()):
            new.setdefault("items", {})
        return new

    def _referred(self, reference: str, followed: tuple[str, ...], depth: int) -> Schema:
        target = self._look_up(reference)
        if reference in followed or len(followed) >= self._references:
            target = {key: target[key] for key in ("type", "description") if key in target}
        return self.rewrite(target, (*followed, reference), depth)

    def _look_up(self, reference: str) -> Schema:
        """The schema that a reference names.

        A broken or external reference gives the empty schema, which allows anything.
        """
        start, *path = unquote(reference).split("/")
        found: Any = self._root if start == "#" else None
        try:
            for key in path:
                found = found[
                    int(key) if isinstance(found, list) else key.replace("~1", "/").replace("~0", "~")
                ]
        except (LookupError, TypeError, ValueError):
            return {}
        return found if isinstance(found, dict) else {}


def _is_valid(keyword: str, value: object) -> bool:
    if keyword in ("description", "title"):
        return isinstance(value, str)
    try:
        return _fits_the_draft(json.dumps({keyword: value}, allow_nan=False))
    except (ValueError, OverflowError, RecursionError):
        return False


@functools.lru_cache(maxsize=4096)
def _fits_the_draft(schema: str) -> bool:
    from jsonschema import Draft202012Validator as Draft

    return bool(Draft(Draft.META_SCHEMA, format_checker=Draft.FORMAT_CHECKER).is_valid(json.loads(schema)))
