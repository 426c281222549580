"""Schemas that MCP servers publish and providers refuse, and the providers' rules."""

import re

from jsonschema import Draft202012Validator as Draft

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def having(properties, *required, **more):
    needed = {"required": list(required)} if required else {}
    return {"type": "object", "properties": properties} | needed | more


# By name: what a server publishes, and what the model should be given.
ADAPTED = {
    "no schema": (None, having({})),
    "no properties": ({"type": "object"}, having({})),
    "no type": ({"properties": {"a": TEXT}}, having({"a": TEXT})),
    "nullable": ({"type": ["object", "null"], "properties": None, "required": None}, having({})),
    "anyOf": (
        {
            "anyOf": [
                having({"id": NUMBER, "q": TEXT}, "id", "q"),
                having({"url": TEXT, "q": TEXT}, "url", "q"),
            ]
        },
        having(
            {"id": NUMBER, "q": TEXT, "url": TEXT},
            "q",
            description="Give one of these sets of arguments: (id, q) or (url, q).",
        ),
    ),
    "oneOf": (
        {"oneOf": [having({"do": {"const": "a"}}, "do"), having({"do": {"const": "b"}}, "do")]},
        having({"do": {"anyOf": [{"const": "a"}, {"const": "b"}]}}, "do"),
    ),
    "allOf": (
        {"allOf": [having({"a": TEXT}, "a"), having({"b": TEXT})]},
        having({"a": TEXT, "b": TEXT}, "a"),
    ),
    "conditions": (
        having(
            {"a": TEXT}, enum=[{}], then=having({"b": TEXT}, "b"), **{"if": {}, "not": {"required": ["c"]}}
        ),
        having({"a": TEXT, "b": TEXT}),
    ),
    "odd keys": (
        having({"$top": NUMBER, "_top": TEXT, "ids[]": TEXT, "k" * 70: TEXT}, "$top"),
        having(
            {"_top_2": NUMBER, "_top": TEXT, "ids__": TEXT, "k" * 60: TEXT},
            "_top_2",
            description=f"Write _top_2 for $top. Write ids__ for ids[]. Write {'k' * 60} for {'k' * 70}.",
        ),
    ),
    "root reference": (
        {"$ref": "#/definitions/a~1b", "definitions": {"a/b": having({"a": TEXT}, "a")}},
        having({"a": TEXT}, "a"),
    ),
    "recursion": (
        having({"n": {"$ref": "#/$defs/n"}}, **{"$defs": {"n": having({"next": {"$ref": "#/$defs/n"}})}}),
        having({"n": having({"next": {"type": "object"}})}),
    ),
    "lost references": (
        having({"a": {"$ref": "#/$defs/gone"}, "b": {"$ref": "other.json#/b"}}),
        having({"a": {}, "b": {}}),
    ),
    "arrays": (
        having({"bare": {"type": "array"}, "pair": {"type": "array", "items": [TEXT, NUMBER]}}),
        having(
            {
                "bare": {"type": "array", "items": {}},
                "pair": {"type": "array", "prefixItems": [TEXT, NUMBER], "items": {}},
            }
        ),
    ),
    "old drafts": (
        having({"a": NUMBER | {"required": True, "minimum": 0, "exclusiveMinimum": True}}),
        having({"a": NUMBER | {"minimum": 0}}),
    ),
    "mistakes": (
        having({"a": {"type": "str", "description": None}, "type": "object", "never": False}, "unlisted"),
        having({"a": {}, "type": {}, "unlisted": {}}, "unlisted"),
    ),
    "patterns": (
        having({"a": TEXT | {"pattern": r"^\p{L}+$"}}, patternProperties={r"\p{L}": TEXT, "^x": TEXT}),
        having({"a": TEXT}, patternProperties={"^x": TEXT}),
    ),
}


def assert_providers_take(name, schema):
    """Anthropic's rules and OpenAI's together."""
    assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name)
    Draft.check_schema(schema)
    assert schema["type"] == "object"
    assert not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema["properties"])
    for part in _parts(schema):
        assert "$ref" not in part
        assert "items" in part or part.get("type") != "array"


def _parts(schema):
    if isinstance(schema, dict):
        yield schema
        inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
        for part in inner:
            yield from _parts(part)
