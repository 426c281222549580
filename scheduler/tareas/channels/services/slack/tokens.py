"""Slack's two tokens, and what is wrong with a mistaken one."""

import re

TOKENS = {
    "token": ("xoxb-", "the Bot User OAuth Token, from the app's OAuth & Permissions page"),
    "app_token": ("xapp-", "an app-level token with connections:write, from the app's Basic Information"),
}


def token_fault(key: str, token: str) -> str | None:
    prefix, source = TOKENS[key]
    if re.fullmatch(rf"{prefix}[\w.-]+", token, re.ASCII):
        return None
    for other, (other_prefix, _) in TOKENS.items():
        if other != key and token.startswith(other_prefix):
            return f"starts with {other_prefix}, so it belongs in {other}. Are the two swapped?"
    return f"expected {source}. It starts with {prefix} and has no spaces."
