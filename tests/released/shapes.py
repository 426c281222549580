"""Lines for the fields of a JSON Schema, or of a JSON value."""

import json

from tests.released.listing import need


class Schemas:
    """`document` is what a `$ref` points into."""

    def __init__(self, document):
        self._document = document

    def taken(self, owner, schema):
        """An inner object is an owner of its own, so that a new one may have required fields."""
        for shape in self._alternatives(schema):
            for name, field in shape.get("properties", {}).items():
                yield from self.argument(owner, name, field, name in shape.get("required", ()))
            for step, inner in (("[]", shape.get("items")), (".*", _values(shape))):
                if inner:
                    yield from self.taken(owner + step, inner)

    def argument(self, owner, name, schema, required):
        """A line for each type, so that accepting another is an addition."""
        for shape in self._alternatives(schema):
            yield f"{owner}: {name} as {self._type(shape)}{need(required)}"
            yield from (f"{owner}: {name} can be {json.dumps(value)}" for value in shape.get("enum", ()))
        if not isinstance(default := schema.get("default"), dict | None):
            yield f"{owner}: {name} defaults to {json.dumps(default)}"
        yield from self.taken(f"{owner} {name}", schema)

    def given(self, owner, schema, path=""):
        """All of a field's types are on one line, since a reader must be ready for each."""
        shapes = self._alternatives(schema)
        if path and not path.endswith("[]"):
            yield f"{owner}: {path} is {' or '.join(sorted({self._type(shape) for shape in shapes}))}"
        for shape in shapes:
            yield from (f"{owner}: {path} can be {json.dumps(value)}" for value in shape.get("enum", ()))
            for name, field in shape.get("properties", {}).items():
                yield from self.given(owner, field, f"{path}.{name}".lstrip("."))
            if "items" in shape:
                yield from self.given(owner, shape["items"], f"{path}[]")

    def _alternatives(self, schema):
        if "$ref" in schema:
            target = self._document
            for step in schema["$ref"].split("/")[1:]:
                target = target[step]
            return self._alternatives(target)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return [shape for choice in choices for shape in self._alternatives(choice)]
        return [schema]

    def _type(self, shape):
        if shape.get("type") == "array":
            items = {self._type(item) for item in self._alternatives(shape.get("items", {}))}
            return f"array of {' or '.join(sorted(items))}"
        return "instant" if shape.get("format") == "date-time" else shape.get("type", "anything")


def _values(shape):
    """The schema of the values of a table whose keys are free."""
    found = [shape.get("additionalProperties"), *shape.get("patternProperties", {}).values()]
    return next((schema for schema in found if isinstance(schema, dict)), None)


def fields(owner, value, path=""):
    """Names only: one sample cannot show a field's types."""
    if isinstance(value, list):
        for item in value:
            yield from fields(owner, item, f"{path}[]")
    elif isinstance(value, dict):
        for name, inner in value.items():
            place = f"{path}.{name}".lstrip(".")
            yield f"{owner}: {place}"
            yield from fields(owner, inner, place)
