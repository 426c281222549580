"""Turns a stored message into what a channel is given: masked, readable, and with its link and files."""

import re
from functools import partial

from tareas.channels.content.links import leads_elsewhere
from tareas.channels.content.message import Attachment, Content
from tareas.channels.content.splitting import CUT_MARK
from tareas.channels.content.wording import one_line
from tareas.config import Settings
from tareas.operations.context import Context
from tareas.store.deliveries.deliveries import Message
from tareas.store.runs import files
from tareas.text import prose, short
from tareas.text.masking import Mask
from tareas.text.sizes import file_size

LONGEST_TEXT = 200_000


def link_to(settings: Settings, path: str | None) -> str | None:
    return settings.web_url + path if path and leads_elsewhere(settings.web_url) else None


def content_of(ctx: Context, mask: Mask, message: Message) -> Content:
    def readable(text: str) -> str:
        # A colour code can be in the middle of a secret.
        text = re.sub("[\u2028\u2029]", "\n", mask(prose(mask(text)))).strip("\n")
        return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + CUT_MARK

    at = len(message.body) if message.output_at is None else message.output_at
    text, output = readable(message.body[:at]), readable(message.body[at:])
    run_id = None if message.approval_id else message.run_id
    attached = _files_of(ctx, mask, run_id) if run_id else ()
    read_all = f"Read it all with: tareas log {short(run_id)}" if run_id else ""
    names = ", ".join(f"{one_line(file.name)} ({file_size(file.size)})" for file in attached)
    named = f"Files: {names}. Get them with: tareas files {short(run_id)}" if run_id and attached else ""
    return Content(
        readable(message.title),
        text,
        message.level,
        link_to(ctx.settings, message.path),
        output,
        message.output_format,
        closing="\n".join(filter(None, [read_all if len(output) > LONGEST_TEXT else "", named])),
        if_cut=read_all,
        files=attached,
        is_request=message.approval_id is not None,
        is_result=run_id is not None and message.news is None and message.level == "success",
    )


def _files_of(ctx: Context, mask: Mask, run_id: str) -> tuple[Attachment, ...]:
    def read(name: str) -> bytes | None:
        with ctx.db.read() as tx:
            return files.content(tx, run_id, name)

    with ctx.db.read() as tx:
        return tuple(
            Attachment(mask(f.name), f.size, partial(read, f.name)) for f in files.of_run(tx, run_id)
        )
