"""Anthropic's rule that a thinking block is bound to the system prompt, the tools and the earlier messages.

Its signature holds a digest of those. A request in which they differ is refused, unless it asks for such
blocks to be dropped, and the reply then lists them.
"""

import hashlib
import json

SIGNATURE = "c2lnbmVkIHRoaW5raW5n"
BINDING_MODELS = ("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5")
BOUND_ELSEWHERE = (
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the "
    'block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
)


def signature(body, messages):
    """Of a block that follows `messages`."""
    if not body["model"].startswith(BINDING_MODELS):
        return SIGNATURE
    said = [(message["role"], _unmarked(message["content"])) for message in messages]
    prefix = [_unmarked(body.get("system", [])), _unmarked(body.get("tools", [])), said]
    return SIGNATURE + hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def stale_blocks(body):
    """The path of each block whose conversation has changed."""
    messages = body["messages"] if body["model"].startswith(BINDING_MODELS) else []
    return [
        f"messages.{number}.content.{position}"
        for number, message in enumerate(messages)
        for position, block in enumerate(_unmarked(message["content"]))
        if block["type"] == "thinking" and block["signature"] != signature(body, messages[:number])
    ]


def refusal(body):
    behaviour = body.get("thinking", {}).get("block_binding", {}).get("prefix_mismatch_behavior")
    stale = stale_blocks(body)
    return f"{stale[0]}: {BOUND_ELSEWHERE}" if stale and behaviour != "drop_block" else None


def _unmarked(content):
    """Marks for the cache may move."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [block | {"cache_control": None} for block in blocks]
