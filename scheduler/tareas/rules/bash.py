"""The bash parser."""

from collections.abc import Callable, Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())


def parse(source: bytes) -> Node:
    # A parser may not be shared between threads.
    return Parser(_BASH).parse(source).root_node


def walk(root: Node, enter: Callable[[Node], bool] = lambda _: True) -> Iterator[Node]:
    """In the order of the text. Not recursive, since a long `&&` chain is a deep tree."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        if enter(node):
            stack += reversed(node.children)


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
