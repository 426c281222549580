"""What a press or a message in a two-way channel does."""

from collections.abc import Mapping
from dataclasses import replace

from tareas.channels.chat.buttons import Meaning, meaning_of
from tareas.channels.chat.interface import ChannelTable, Press, Said
from tareas.errors import TareasError, UnavailableError
from tareas.operations.approvals import approvals, questions
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.context import Actor, Context
from tareas.operations.permissions import Permission
from tareas.operations.runs import replies
from tareas.records import Approval
from tareas.store.approvals import approvals as stored_approvals
from tareas.store.deliveries import deliveries
from tareas.store.deliveries.deliveries import Address
from tareas.store.people import chat_senders
from tareas.store.runs import runs
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.upkeep import restores
from tareas.task.engines import engine_of

_TOO_OLD = "That button no longer works. Nothing was done. See what is pending with: tareas approvals"
_BEFORE_RESTORE = "That message is from before a restore, and may have been acted on. If not, send it again."

# Those that share a listener, by name.
Channels = Mapping[str, ChannelTable]


def press(ctx: Context, channels: Channels, pressed: Press) -> str:
    """Returns what to tell the person."""
    kind, meaning = next(iter(channels.values())).kind, meaning_of(pressed.data)
    with ctx.db.read() as tx:
        person = chat_senders.find(tx, kind, pressed.sender) if pressed.sender else None
        delivery = deliveries.get(tx, meaning.delivery_id) if meaning else None
        batch = stored_approvals.shown_with(tx, delivery.message.approval_id) if delivery else []
    if pressed.sender and person is None:
        return _own_id(pressed.sender)
    signed = (
        meaning
        and delivery
        and delivery.channel in channels
        and meaning.is_signed(pressed.data, delivery.secret)
    )
    if not (meaning and delivery and signed and batch):
        return _TOO_OLD
    # "Approved by default" would say that nobody decided.
    readers = "the default channel" if delivery.channel == "default" else delivery.channel
    # Without a sender, the button's secret shows only that somebody can read the channel.
    actor = Actor(person.name, kind, person.role) if person else Actor(readers, kind, "approver")
    try:
        return _decide(ctx.acting_as(actor), meaning, batch)
    except UnavailableError:
        raise
    except TareasError as error:
        return str(error)


def _decide(ctx: Context, meaning: Meaning, batch: list[Approval]) -> str:
    if meaning.action == "choose":
        questions.answer(ctx, batch[0].id, batch[0].choices[meaning.number])
        return "Answered."
    approvals.choose(ctx, batch[meaning.number].id, meaning.action)
    told = {"deny": "Denied.", "always": "Approved, and granted.", "read_only": "Granted read-only."}
    told["rerun"] = "Withdrawn. The task starts again as it is now."
    return told.get(meaning.action, "Approved.")


def hear(ctx: Context, channels: Channels, said: Said) -> str | None:
    """Returns what to answer at once. An agent's answer comes later, as a delivery."""
    channel = next((name for name, table in channels.items() if table.own_chat == said.place.chat), None)
    channel = channel or next(iter(channels))
    kind = channels[channel].kind
    once = KeyedRequest(f"{kind} {channels[channel].receiver()} {said.place.chat} {said.id}", "said")
    with ctx.db.read() as tx:
        person = chat_senders.find(tx, kind, said.sender)
        replayed = any(said.at and said.at < at.timestamp() for at in restores.times(tx))
    if person is None:
        return _own_id(said.sender) if said.addressed else None
    if replayed:
        return _BEFORE_RESTORE if said.addressed else None
    ctx = ctx.acting_as(Actor(person.name, kind, person.role, chat=Address(channel, said.place)))
    try:
        return _act_on(ctx, [*channels], said, once)
    except UnavailableError:
        raise
    except TareasError as error:
        return str(error)


def _act_on(ctx: Context, channels: list[str], said: Said, once: KeyedRequest) -> str | None:
    with ctx.db.write() as tx:
        if once.earlier_answer(tx):
            return None
        thread = (
            deliveries.in_thread(tx, channels, said.place.chat, said.replies_to) if said.replies_to else []
        )
        requests = [a for sent in thread for a in stored_approvals.shown_with(tx, sent.message.approval_id)]
        request = next((approval for approval in requests if approval.status == "pending"), None)
        result = next((d for d in thread if d.message.run_id and not d.message.approval_id), None)
        if request is None and result:
            if (earlier := runs.get(tx, result.message.run_id or "")) is None:
                return "That run is no longer kept."
            sender = ctx.acting_as(replace(ctx.actor, chat=Address(result.channel, said.place)))
            # A reminder has no agent of its own, and the reply may be "again in ten minutes".
            to_scheduler = not engine_of(earlier.model).takes_replies and ctx.actor.may(Permission.CHAT)
            text = questions.written(said.text, "reply")
            run = (
                replies.ask_scheduling_agent(sender, tx, text, earlier)
                if to_scheduler
                else replies.reply_in(sender, tx, earlier, text)
            )
            once.remember(tx, run.id)
            return run.reason
        if not requests:
            if not said.addressed:
                return None
            if said.text.strip() in ("", "/start", "/help"):
                return f"You are {ctx.actor.name}, {ctx.actor.role}. {_what_they_can_do(ctx)}"
            once.remember(
                tx, replies.ask_scheduling_agent(ctx, tx, questions.written(said.text, "message")).id
            )
            return None
    if request is None and not said.addressed:
        return None
    # On one that is no longer pending, these say what became of it.
    request = request or requests[0]
    approvals.choose(
        ctx, request.id, "answer" if kind_of(request).takes_answer else "deny", said.text, once=once
    )
    return None


def _what_they_can_do(ctx: Context) -> str:
    if ctx.actor.may(Permission.CHAT):
        return "Tell me what to schedule, or reply to a result to ask about it."
    return (
        "Reply to a result to ask about it."
        if ctx.actor.may(Permission.REPLY)
        else "You can read what is sent."
    )


def _own_id(sender: str) -> str:
    return f"Your id is {sender}."
