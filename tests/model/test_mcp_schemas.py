import random
from contextlib import suppress

import pytest

from tareas_workers.mcp_client.schemas import adapt
from tareas_workers.mcp_client.subschemas import UnusableSchemaError
from tests.support.odd_schemas import ADAPTED, TEXT, assert_providers_take, having


@pytest.mark.parametrize("case", ADAPTED)
def test_a_schema_that_providers_refuse_is_adapted(case):
    published, given = ADAPTED[case]
    assert adapt("t", "", published).tool.parameters == given


def test_an_ordinary_schema_is_left_as_it_is():
    choice = {"anyOf": [TEXT | {"format": "date"}, {"type": "null"}], "default": None, "description": "When"}
    schema = having({"at": choice, "where": having({"$gt": TEXT})}, "at", additionalProperties=False)
    assert adapt("t", "", schema).tool.parameters == schema


def test_only_renamed_arguments_are_mapped_back():
    adapted = adapt("t", "", ADAPTED["odd keys"][0])
    sent = adapted.real_arguments({"_top_2": 5, "_top": {"ids__": 1}, "k" * 60: "long", "extra": 0})
    assert sent == {"$top": 5, "_top": {"ids__": 1}, "k" * 70: "long", "extra": 0}


def test_a_long_description_goes_on_in_the_parameters():
    tool = adapt("t", "word " * 400 + "Never delete.", None).tool
    assert len(tool.description) == 1024
    assert tool.parameters["description"].endswith("Never delete.")


def test_definitions_that_multiply_are_followed_less_far():
    levels = {str(n): having({key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcdefgh"}) for n in range(30)}
    parameters = adapt("t", "", {"$ref": "#/$defs/0", "$defs": levels}).tool.parameters
    assert parameters["properties"]["a"]["properties"]["b"] == {"type": "object"}


@pytest.mark.parametrize(
    ("schema", "says"),
    [
        (TEXT, "does not describe an object"),
        ([], "does not describe an object"),
        (having({f"k{n}": TEXT for n in range(2000)}), "2,000 parts"),
        (having({"a": {"description": "x" * 100_000}}), "100,000 characters"),
    ],
)
def test_what_cannot_be_adapted_says_why(schema, says):
    with pytest.raises(UnusableSchemaError, match=says):
        adapt("t", "", schema)


def test_any_json_is_either_adapted_or_left_out():
    chance = random.Random(1)
    keywords = "type properties properties required anyOf oneOf allOf items $ref $defs then not enum pattern"
    keys = [*keywords.split(), "patternProperties", "dependentSchemas", "description", "$top", "", "("]
    leaves = [None, True, False, 0, float("inf"), "object", "array", "#", "#/$defs", "#/anyOf/0", "(", "$top"]

    def anything(depth):
        if depth == 0 or chance.random() < 0.25:
            return chance.choice(leaves)
        if chance.random() < 0.3:
            return [anything(depth - 1) for _ in range(chance.randrange(3))]
        return {key: anything(depth - 1) for key in chance.sample(keys, 4)}

    adapted = []
    for _ in range(400):
        with suppress(UnusableSchemaError):
            adapted.append(adapt("t", "", anything(4)).tool)
    assert len(adapted) > 200
    for tool in adapted:
        assert_providers_take(tool.name, tool.parameters)
