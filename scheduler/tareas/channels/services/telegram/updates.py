"""Reading presses and messages from Telegram's updates."""

from typing import TYPE_CHECKING, Any

from tareas.channels.chat.interface import ChatLocation, Press, Said

if TYPE_CHECKING:
    from telegram import Message, User


Json = dict[str, Any]


def update_id_in(update: Any) -> int | None:
    found = update.get("update_id") if isinstance(update, dict) else None
    return found if isinstance(found, int) else None


def event_in(update: Json, me: "User") -> Press | Said | None:
    from telegram import Message

    if query := update.get("callback_query"):
        sender, data = query["from"], query.get("data")
        if sender["is_bot"] or "id" not in query or not isinstance(data, str):
            return None
        return Press(str(int(sender["id"])), data)
    return _said(Message.de_json(update["message"]), me) if "message" in update else None


def _said(message: "Message", me: "User") -> Said | None:
    sender, chat = message.from_user, str(message.chat.id)
    # Anonymous admins and channels have a sender_chat, and all share a made-up user.
    if not sender or sender.is_bot or message.sender_chat:
        return None
    if message.forward_origin or message.via_bot or "forward_date" in message.api_kwargs:
        return None
    target = message.reply_to_message
    # In a topic, a message that replies to nothing is given as a reply to the topic's creation.
    if target and target.forum_topic_created:
        target = None
    text, mentioned = _without_mention(message, me)
    replies_to_bot = target and target.from_user and target.from_user.id == me.id
    if not text or not (message.chat.type == "private" or mentioned or replies_to_bot):
        return None
    return Said(
        id=f"{chat}:{message.message_id}",
        sender=str(int(sender.id)),
        text=text,
        place=place_of(chat, message.message_id, message.is_topic_message and message.message_thread_id),
        replies_to=place_of(chat, target.message_id).thread if target else None,
        at=message.date.timestamp(),
    )


def _without_mention(message: "Message", me: "User") -> tuple[str, bool]:
    whole = (message.text or message.caption or "").encode("utf-16-le", "replace")
    name, text = f"@{me.username}".lower(), whole
    for entity in sorted(message.entities or message.caption_entities, key=lambda entity: -entity.offset):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        word = whole[start:end].decode("utf-16-le", "replace").lower()
        if entity.type == "bot_command" and word.endswith(name):
            text = text[: end - 2 * len(name)] + text[end:]
        elif (entity.type == "mention" and word == name) or (entity.user and entity.user.id == me.id):
            text = text[:start] + text[end:].removeprefix(" ".encode("utf-16-le"))
    return text.decode("utf-16-le", "replace").strip(), text != whole


def place_of(chat: str, message: int, topic: int | None = None) -> ChatLocation:
    # A reply needs the topic in case its target is gone. Message ids are unique only within a chat.
    return ChatLocation(chat, f"{message}/{topic}" if topic else str(message), f"{chat}:{message}")
