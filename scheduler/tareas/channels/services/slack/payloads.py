"""Reading presses and messages from Slack's JSON."""

import re
from typing import Any

from tareas.channels.chat.interface import ChatLocation, Press, Said

Json = dict[str, Any]


def press_in(payload: Json) -> Press | None:
    actions = payload.get("actions")
    if payload.get("type") != "block_actions" or not isinstance(actions, list) or not actions:
        return None
    sender, data = text_in(part_in(payload, "user"), "id"), text_in(actions[0], "value")
    return Press(sender, data) if sender and data else None


def said_in(event: Json, bot: str) -> Said | None:
    sender, chat, ts, text = (text_in(event, key) for key in ("user", "channel", "ts", "text"))
    if event.get("type") not in ("message", "app_mention") or not (sender and chat and ts):
        return None
    # A thread_broadcast is an ordinary reply, with "Also send to the channel" ticked.
    if event.get("subtype") not in (None, "thread_broadcast") or event.get("edited"):
        return None
    if event.get("bot_id") or sender in (bot, "USLACKBOT"):
        return None
    text, mentions = re.subn(rf"<@{re.escape(bot)}(\|[^<>]*)?>[:,]? ?", "", text)
    addressed = mentions > 0 or event.get("channel_type") == "im"
    thread = text_in(event, "thread_ts") or ts
    replies_to = thread if thread != ts else None
    if not addressed and not replies_to:
        return None
    at = float(ts) if re.fullmatch(r"[0-9]+\.[0-9]+", ts) else None
    return Said(
        f"{chat}:{ts}", sender, _as_typed(text), ChatLocation(chat, ts, thread), replies_to, addressed, at
    )


def _as_typed(text: str) -> str:
    text = re.sub(r"<([^<>|]+)(?:\|([^<>]*))?>", lambda found: _unlinked(found[1], found[2]), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _unlinked(target: str, label: str | None) -> str:
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":
        return label or f"@{target[1:]}"
    if not label:
        return target
    added_by_slack = ("", "http://", "https://", "mailto:", "tel:")
    return label if any(target == start + label for start in added_by_slack) else f"{label} ({target})"


def part_in(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def text_in(parent: object, key: str) -> str:
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, str) else ""
