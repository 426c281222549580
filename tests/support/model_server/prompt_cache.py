"""Counts a request's tokens as Anthropic bills them under its rules for prompt caching.

A prefix is tools, then system, then messages. It is stored only at a block marked with `cache_control`
(a mark on the request stands for its last block), and found again from a mark up to 20 blocks later.
A token is four characters.
"""

import json
from itertools import accumulate

SHORTEST = 1024
LOOK_BACK = 20
MOST_MARKS = 4


class PromptCache:
    def __init__(self):
        self._stored = set()

    def usage(self, body):
        """The tokens that are read from the cache, written to it, and neither."""
        blocks = [*body.get("tools", []), *_blocks(body.get("system", []))]
        blocks += [block for message in body["messages"] for block in _blocks(message["content"])]
        marks = {index for index, block in enumerate(blocks) if block.get("cache_control")}
        marks |= {len(blocks) - 1} if body.get("cache_control") else set()
        assert len(marks) <= MOST_MARKS
        prefixes = list(
            accumulate(json.dumps(block | {"cache_control": None}, sort_keys=True) for block in blocks)
        )
        tokens = [len(prefix) // 4 for prefix in prefixes]
        marks = {mark for mark in marks if tokens[mark] >= SHORTEST}
        looked_at = {index for mark in marks for index in range(max(0, mark - LOOK_BACK + 1), mark + 1)}
        read = max((tokens[index] for index in looked_at if prefixes[index] in self._stored), default=0)
        written = max((tokens[mark] for mark in marks), default=0) - read
        self._stored |= {prefixes[mark] for mark in marks}
        return read, written, tokens[-1] - read - written


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
