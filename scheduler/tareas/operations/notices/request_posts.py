"""Lays out requests as one message that a service will take."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

from tareas.changes import wording
from tareas.channels.chat.buttons import Action
from tareas.channels.chat.interface import Block, Button, Post, Service
from tareas.channels.content.wording import one_line
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.approvals.kinds.calls import READ_ONLY
from tareas.operations.approvals.kinds.kind import RERUN
from tareas.operations.permissions import ROLES
from tareas.records import Approval, Diff
from tareas.records.permits import BEFORE_EDIT, how_it_ended, read_only_offer
from tareas.text import clip, prose, short, visible
from tareas.text.times import moment

# More than this is a wall of buttons, and then only the next request gets its own.
_MOST_BUTTONS = 13
_BUTTONS_OF_A_REQUEST = 3
_LONGEST_LABEL = 40
# Where room is short, a longer offer of the read-only grant is left out.
_SHORT_OFFER = 400
# The buttons that give way, in order, where a service has few.
_GIVE_WAY: tuple[Action, ...] = ("always", "approve")
# Tried in order: the room for each command, for the agent's words and reasons, and for the last output.
_ROOMS = (
    *((None, 2000, 2000), (None, 600, 200), (None, 300, 0), (None, 150, 0)),
    *((None, 0, 0), (2000, 0, 0), (500, 0, 0), (100, 0, 0)),
)

# No service takes a longer message.
_LONGEST_DIFF = 40_000

Mask = Callable[[str], str]


@dataclass(frozen=True)
class Requests:
    """The requests that were made at once, as they stand now."""

    service: Service
    batch: Sequence[Approval]
    title: str
    link: str | None
    timezone: str
    mask: Mask
    sign: Callable[[Action, int], str]
    diffs: Mapping[str, Diff]
    """By the request's id."""
    files_sent: Collection[str]

    def post(self) -> Post:
        return self._fitted()[0]

    def files(self) -> dict[str, bytes]:
        """Each diff that the message cannot hold, by its file's name. Once sent, it counts as shown."""
        if not (self.diffs and self.service.keeps_files):
            return {}
        whole = self._fitted()[1]
        cut = (a for n, a in enumerate(self.batch) if n not in whole and a.status == "pending")
        return {_file_name(a): f"{self._diff_texts[a.id]}\n".encode() for a in cut if a.id in self.diffs}

    @cached_property
    def _diff_texts(self) -> dict[str, str]:
        return {key: self.mask(wording.as_text(diff)) for key, diff in self.diffs.items()}

    def _fitted(self) -> tuple[Post, set[int]]:
        """With the numbers of the requests that it shows whole."""
        for rooms in _ROOMS:
            post, whole = self._post(*rooms)
            if self.service.fits(post):
                return post, whole
        count = sum(approval.status == "pending" for approval in self.batch)
        note = f"Too much to show here, with {count} waiting. Use the web page or tareas review."
        return replace(post, blocks=(Block(note),), buttons=()), set()

    def _post(self, room: int | None, extras: int, output: int) -> tuple[Post, set[int]]:
        blocks: list[Block] = []
        whole, pending = set(), [n for n, approval in enumerate(self.batch) if approval.status == "pending"]
        for number, approval in enumerate(self.batch):
            kind = kind_of(approval)
            text = (self._prose if kind.takes_answer else self._shown)(approval.command)
            variables = self._shown("\n".join(approval.variables))
            diff = self.diffs.get(approval.id)
            text = "" if diff and kind.text_is_summary else text
            changes, is_seen = self._changes(approval, diff, room) if diff else ([], True)
            if is_seen and (room is None or max(len(text), len(variables)) <= room):
                whole.add(number)
            lead = f"{number + 1}. It" if len(self.batch) > 1 else "It"
            blocks.append(Block(f"{lead} {kind.asks}:"))
            blocks += [Block(clip(text, room or len(text)), code=True), *changes] if text else changes
            if variables and approval.status == "pending":
                blocks += [
                    Block("With the variables:"),
                    Block(clip(variables, room or len(variables)), code=True),
                ]
            blocks += self._about(approval, extras, whole=number in whole)
        reading = next((n for n in pending if self._offers_read_only(self.batch[n])), None)
        offer = "" if reading is None else self._shown(read_only_offer(self.batch[reading]))
        if len(offer) > max(extras, _SHORT_OFFER):
            reading = None
        elif offer:
            blocks.append(Block(offer))
        if pending:
            blocks += self._closing(self.batch[pending[0]], extras, output)
        title = self.title if pending else one_line(self.mask(self.batch[0].task_name))
        buttons = self._buttons(pending, whole, reading)
        return Post(title, tuple(blocks), buttons, self.link, urgent=bool(pending)), whole

    def _changes(self, approval: Approval, diff: Diff, room: int | None) -> tuple[list[Block], bool]:
        """With whether the reader has all of it."""
        text, name = self._diff_texts[approval.id], _file_name(approval)
        complete, is_sent = not any(file.too_large for file in diff.files), name in self.files_sent
        if approval.status == "pending" and not is_sent and len(text) <= (room or _LONGEST_DIFF):
            return [Block(text, code=True)], complete
        summary = self.mask("\n".join(wording.summary(diff, wording.FEW_FILES)))
        blocks = [Block(clip(summary, room or len(summary)), code=True)]
        if is_sent:
            blocks.append(Block(f"The diff is in the file {name}."))
        return blocks, complete and is_sent

    def _about(self, approval: Approval, room: int, *, whole: bool) -> Iterator[Block]:
        if approval.status != "pending":
            yield Block(clip(self._prose(_verdict(approval)), max(room, 200)))
            return
        # On one line, so that it cannot pose as a paragraph of Tareas's own.
        lines = (
            [f"Its reason: {one_line(clip(self.mask(approval.reason), room))}"]
            if approval.reason and room
            else []
        )
        lines += [f"- {one_line(self.mask(choice))}" for choice in approval.choices]
        if approval.why and approval.run_id is None:
            lines.append(self._shown(approval.why))
        if not whole:
            lines.append("It is too long to show. Read it whole on the web page or with tareas review.")
        elif not self._can_approve(approval):
            lines.append("Only an admin can approve this: use the web page or tareas review.")
        elif (kind := kind_of(approval)).offers("always") and self._has_room_for_always(approval):
            lines.append(f"Always grants {self._shown(kind.always_grants)}.")
        if lines:
            yield Block("\n".join(lines))

    def _closing(self, first: Approval, words: int, room: int) -> Iterator[Block]:
        if first.agent_words and words:
            # On one line, so that it cannot pose as a paragraph of Tareas's own.
            yield Block(f"The agent wrote: {' '.join(clip(self._prose(first.agent_words), words).split())}")
        if first.before_edit:
            yield Block(BEFORE_EDIT)
        if first.origin:
            yield Block(self._shown(first.origin))
        if first.last_command is not None and room:
            yield Block(f"Its last command {how_it_ended(first)}:")
            output = self._prose(first.last_output or "")[-room:]
            yield Block(f"$ {visible(self.mask(first.last_command))}\n{output}".rstrip(), code=True)
        kind = kind_of(first)
        replying = f" Reply to {kind.reply_does}." if self.service.has_senders else ""
        if kind.takes_answer and not self.service.has_senders:
            replying = f" For another answer, use the web page or tareas {kind.how_to_answer()}"
        yield Block(f"Expires {moment(first.expires_at, self.timezone)}.{replying}")

    def _buttons(
        self, pending: list[int], whole: set[int], reading: int | None
    ) -> tuple[tuple[Button, ...], ...]:
        """`reading` is the request for which the read-only grant is offered."""
        if not pending:
            return ()
        first = self.batch[pending[0]]
        last = [(Button(RERUN.button, self.sign("rerun", pending[0])),)] if first.before_edit else []
        if kind_of(first).takes_answer:
            choices = first.choices[: self.service.most_buttons - len(last)] if whole else ()
            labels = [one_line(self.mask(choice))[:60] for choice in choices]
            return (*((Button(label, self.sign("choose", n)),) for n, label in enumerate(labels)), *last)
        rows = [self._row(number, whole=number in whole) for number in pending]
        if len(pending) > 1 and whole.issuperset(pending):
            rows.insert(0, {"together": Button(f"Approve all {len(pending)}", self.sign("together", 0))})
        # It allows any command, so it needs none to have been shown whole, and one button serves them all.
        last += [] if reading is None else [(Button(READ_ONLY.button, self.sign("read_only", reading)),)]
        room = self.service.most_buttons - len(last)
        if sum(map(len, rows)) > min(room, _MOST_BUTTONS):
            rows = rows[: 2 if "together" in rows[0] else 1]
        for action in _GIVE_WAY:
            if sum(map(len, rows)) > room:
                rows[-1].pop(action, None)
        return (*(tuple(row.values()) for row in rows), *last)

    def _row(self, number: int, *, whole: bool) -> dict[Action, Button]:
        approval, which = self.batch[number], f" {number + 1}" if len(self.batch) > 1 else ""
        named = visible(self.mask(approval.host or approval.command))
        ends = {"always": f": {named}"} if len(named) <= _LONGEST_LABEL else {}
        offered = {
            choice.name: choice.button
            for choice in kind_of(approval).choices()
            if choice.button and choice != READ_ONLY
        }
        return {
            action: Button(f"{offered[action]}{which}{ends.get(action, '')}", self.sign(action, number))
            for action in get_args(Action)
            if action in offered and (action == "deny" or (whole and self._can_approve(approval)))
        }

    def _has_room_for_always(self, approval: Approval) -> bool:
        return self._has_spare_buttons or not (approval.read_only_paths or approval.before_edit)

    def _offers_read_only(self, approval: Approval) -> bool:
        return bool(approval.read_only_paths) and (self._has_spare_buttons or not approval.before_edit)

    @property
    def _has_spare_buttons(self) -> bool:
        return self.service.most_buttons > _BUTTONS_OF_A_REQUEST

    def _can_approve(self, approval: Approval) -> bool:
        return self.service.has_senders or kind_of(approval).permission in ROLES["approver"]

    def _shown(self, text: str) -> str:
        return visible(self.mask(text), lines=True)

    def _prose(self, text: str) -> str:
        return self.mask(prose(self.mask(text)))


def _file_name(approval: Approval) -> str:
    return f"changes-{short(approval.id)}.txt"


def _verdict(approval: Approval) -> str:
    if approval.why_withdrawn:
        return f"Withdrawn: {approval.why_withdrawn}."
    if approval.status in ("expired", "cancelled"):
        return kind_of(approval).expired if approval.status == "expired" else "Withdrawn."
    said = approval.answer or approval.denial
    verb = "Answered" if approval.answer else approval.status.capitalize()
    # A message is not edited when a grant ends, so it tells only what was done then.
    given = [*map(visible, approval.granted_rules)]
    given += ["Always"] * approval.always + ["Read-only"] * approval.read_only
    granted = (
        f" It came with a grant: {', '.join(given)}. See what still holds: tareas grants" if given else ""
    )
    return f"{verb} by {approval.decided_by}{f': {said}' if said else '.'}{granted}"
