"""Tells a GraphQL query from a mutation. Whatever a server could read in another way is no query."""

import json
import re
from collections.abc import Sequence

LARGEST = 1_000_000

_MOST_TOKENS = 20_000
_JSON = re.compile(r"application/json\s*(;\s*charset=\"?utf-?8\"?)?", re.IGNORECASE)
# Any other key could name a stored operation, which may be a mutation.
_KEYS = {"query", "variables", "operationName"}


def is_query(target: str, headers: Sequence[tuple[str, str]], body: bytes) -> bool:
    from graphql import GraphQLError

    described = [(name.lower(), value) for name, value in headers if name.lower().startswith("content-")]
    types = [value for name, value in described if name != "content-length"]
    # Some servers prefer an operation in the address to the one in the body.
    if "?" in target or len(body) > LARGEST or len(types) != 1 or not _JSON.fullmatch(types[0]):
        return False
    try:
        sent = json.loads(body.decode(), object_pairs_hook=_without_repeats)
        return all(map(_only_reads, sent if isinstance(sent, list) and sent else [sent]))
    except (ValueError, RecursionError, GraphQLError):
        return False


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError("A key is repeated.")
    return table


def _only_reads(sent: object) -> bool:
    from graphql import FragmentDefinitionNode, OperationDefinitionNode, OperationType, parse

    if not (isinstance(sent, dict) and sent.keys() <= _KEYS and isinstance(sent.get("query"), str)):
        return False
    # Servers differ on whether a lone carriage return ends a comment.
    if re.search(r"\r(?!\n)", sent["query"]):
        return False
    return all(
        isinstance(node, FragmentDefinitionNode)
        or (isinstance(node, OperationDefinitionNode) and node.operation is OperationType.QUERY)
        for node in parse(sent["query"], no_location=True, max_tokens=_MOST_TOKENS).definitions
    )
