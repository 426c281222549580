"""Past a few alerts in a minute, a channel gets one summary. Requests and results are never alerts."""

from dataclasses import replace
from datetime import timedelta

from tareas.operations.context import Context
from tareas.records import Level
from tareas.store.deliveries import deliveries, delivery_order, summaries
from tareas.store.deliveries.deliveries import Message, StoredDelivery
from tareas.store.deliveries.summaries import Group
from tareas.store.engine.database import Purpose, Transaction
from tareas.text.times import moment

FEW = 3
_MINUTE = timedelta(minutes=1)
# A summary is sent once no alert has come for _QUIET, or at the latest after _LONGEST_WAIT.
_QUIET, _LONGEST_WAIT = timedelta(seconds=15), _MINUTE
# The same, for one that only repeats causes that the channel has just been told.
_QUIET_FOR_REPEATS, _LONGEST_WAIT_FOR_REPEATS = _MINUTE, timedelta(minutes=10)
_JUST_AFTER = timedelta(microseconds=1)
_MOST_CAUSES = 5
_MOST_NAMES = 10
_WORST_FIRST: tuple[Level, ...] = ("failure", "warning", "success", "info")


def to_send(ctx: Context, tx: Transaction, claimed: StoredDelivery) -> StoredDelivery | None:
    """The delivery as it should go out now, or None if it will go another way."""
    if claimed.is_open_summary:
        return _closed(ctx, tx, claimed)
    # A summary goes to the channel's own chat, and to all of its recipients.
    may_join = claimed.message.news is not None and not claimed.progress and not claimed.to
    if may_join:
        tx.lock_all(Purpose.SUMMARISE)
    ahead = delivery_order.summary_ahead(tx, claimed.id)
    summary = summaries.lock_if_open(tx, ahead) if ahead else None
    if summary and not may_join:
        # A result or a request must not wait for more alerts to gather, so the summary goes first, now.
        summaries.schedule(tx, summary, tx.now, tx.now)
        deliveries.put_back(tx, claimed, tx.now + _JUST_AFTER)
        return None
    if ahead and not summary and not claimed.message.approval_id:
        # Another beat has just closed it.
        deliveries.put_back(tx, claimed, tx.now)
        return None
    if not may_join:
        return claimed
    if not summary and summaries.others_counted(tx, claimed, tx.now - _MINUTE, FEW) < FEW:
        summaries.count(tx, claimed)
        return claimed
    _gather(tx, claimed)
    return None


def _gather(tx: Transaction, alert: StoredDelivery) -> None:
    summary = summaries.open_in(tx, alert.channel, tx.now + _LONGEST_WAIT_FOR_REPEATS)
    keys = summaries.gather(tx, summary, alert)
    due_by, opened_at = summary.due_by, summary.created_at
    only_repeats = due_by > tx.now + _LONGEST_WAIT and summaries.were_summarised(
        tx, alert.channel, keys, opened_at - 2 * _MINUTE, opened_at
    )
    if not only_repeats:
        due_by = min(due_by, tx.now + _LONGEST_WAIT)
    quiet = _QUIET_FOR_REPEATS if only_repeats else _QUIET
    summaries.schedule(tx, summary, min(tx.now + quiet, due_by), due_by)


def _closed(ctx: Context, tx: Transaction, summary: StoredDelivery) -> StoredDelivery | None:
    groups = summaries.groups(tx, summary.id)
    total = sum(group.size for group in groups)
    if total <= 1:
        summaries.dissolve(tx, summary.id)
        return None
    by_news: dict[str, list[Group]] = {}
    for group in groups:
        # The latest news comes last, as it would in separate messages.
        by_news[group.news] = by_news.pop(group.news, [])
        by_news[group.news].append(group)
    first, last = (
        moment(at, ctx.settings.timezone)
        for at in (min(group.first_at for group in groups), max(group.last_at for group in groups))
    )
    paragraphs = [text for same in by_news.values() for text in _paragraphs(tx, summary.id, same)]
    if latest := summaries.latest_titles(tx, summary.id, _MOST_NAMES):
        paragraphs.append("\n".join(["The latest news of tasks that had several:", *latest]))
    when = f"At {first}." if first == last else f"From {first} to {last}."
    body = "\n\n".join([*paragraphs, f"{when} See each with: tareas runs"])
    title = f"Tareas: {total:,} more alerts" + (f" ({groups[0].news})" if len(by_news) == 1 else "")
    level = min((group.level for group in groups), key=_WORST_FIRST.index)
    message = Message(title, body, level, "/runs")
    summaries.close(tx, summary.id, message)
    return replace(summary, message=message, is_open_summary=False)


def _paragraphs(tx: Transaction, summary_id: str, groups: list[Group]) -> list[str]:
    """For alerts with the same news: the commonest causes, and then the others together."""
    news = groups[0].news

    def paragraph(alike: list[Group]) -> str:
        size = sum(group.size for group in alike)
        titles = summaries.titles(tx, summary_id, [group.key for group in alike[:_MOST_NAMES]], _MOST_NAMES)
        names = ", ".join(dict.fromkeys(title.removesuffix(f": {news}") for title in titles))
        more = f" and {size - len(titles):,} more" if size > len(titles) else ""
        cause = alike[0].cause if len(alike) == 1 else f"They have {len(alike):,} other causes."
        return f"{news[0].upper()}{news[1:]} ({size:,}): {names}{more}\n{cause}".rstrip()

    groups = sorted(groups, key=lambda group: -group.size)
    shown = [[group] for group in groups[:_MOST_CAUSES]]
    return [paragraph(alike) for alike in (*shown, groups[_MOST_CAUSES:]) if alike]
