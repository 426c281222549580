"""Adapts a tool to the strictest of the providers, since each refuses a whole request for one tool."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from tareas.text import clip
from tareas_workers.mcp_client.subschemas import Schema, UnusableSchemaError, self_contained
from tareas_workers.model import Tool

# OpenAI's limit, on some of its models.
DESCRIPTION_LIMIT = 1024
CONTINUATION_LIMIT = 16_384
_CONTINUED = "… (continued in the description of the parameters)"
# Anthropic's rule, which it applies to the top level only.
_SAFE_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")


@dataclass(frozen=True)
class Adapted:
    tool: Tool
    real_keys: Mapping[str, str]

    def real_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {self.real_keys.get(key, key): value for key, value in arguments.items()}


def adapt(name: str, description: str, schema: object) -> Adapted:
    """Raises UnusableSchemaError."""
    root = self_contained(schema) if isinstance(schema, dict) else {}
    if not isinstance(schema, dict | None) or "object" not in root.get("type", "object"):
        raise UnusableSchemaError("does not describe an object")
    properties, required = _flattened(root)
    properties |= {key: {} for key in required if key not in properties}
    safe: dict[str, str] = {}
    for key in properties:
        safe[key] = key if _SAFE_KEY.fullmatch(key) else free_name(key, {*properties, *safe.values()})

    parameters: Schema = {"type": "object", "properties": {safe[key]: properties[key] for key in properties}}
    if required:
        parameters["required"] = [safe[key] for key in required]
    parameters |= {key: root[key] for key in ("additionalProperties", "patternProperties") if key in root}
    notes = [root.get("description"), _choice_in(root, safe)]
    if len(description) > DESCRIPTION_LIMIT:
        end = DESCRIPTION_LIMIT - len(_CONTINUED)
        notes.insert(0, clip(f"…{description[end:]}", CONTINUATION_LIMIT))
        description = description[:end] + _CONTINUED
    if real_keys := {new: key for key, new in safe.items() if new != key}:
        notes.append(" ".join(f"Write {new} for {key}." for new, key in real_keys.items()))
    if any(notes):
        parameters["description"] = "\n".join(filter(None, notes))
    return Adapted(Tool(name, description, parameters), real_keys)


def free_name(wanted: str, taken: Container[str]) -> str:
    """Providers take up to 64 plain characters, and no name twice."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:60] or "_"
    return next(free for n in count(1) if (free := name if n == 1 else f"{name}_{n}") not in taken)


def _flattened(schema: Schema) -> tuple[dict[str, Schema], list[str]]:
    """Every property that any branch has, and those that all need. No provider takes branches here."""
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    for more, needed in map(_flattened, schema.get("allOf", ())):
        properties |= {key: part | properties.get(key, {}) for key, part in more.items()}
        required += needed
    optional = [schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values()]
    for group in (schema.get("anyOf", ()), schema.get("oneOf", ()), optional):
        branches = [_flattened(branch) for branch in group if isinstance(branch, dict)]
        forms: dict[str, list[Schema]] = {}
        for more, needed in branches:
            if group is not optional:
                required += [key for key in needed if all(key in others for _, others in branches)]
            for key, part in more.items():
                if part not in forms.setdefault(key, []):
                    forms[key].append(part)
        for key, parts in forms.items():
            properties.setdefault(key, parts[0] if len(parts) == 1 else {"anyOf": parts})
    return properties, list(dict.fromkeys(required))


def _choice_in(root: Schema, safe: Mapping[str, str]) -> str | None:
    """What flattening loses, in words."""
    branches = [_flattened(branch) for branch in root.get("anyOf") or root.get("oneOf") or ()]
    sets = dict.fromkeys(", ".join(safe.get(key, key) for key in needed) for _, needed in branches)
    if len(sets) < 2 or "" in sets:
        return None
    return f"Give one of these sets of arguments: {' or '.join(f'({keys})' for keys in sets)}."
