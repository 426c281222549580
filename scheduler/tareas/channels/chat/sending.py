"""Sends a result or an alert to a two-way channel: each of its parts and files once."""

from collections.abc import Callable
from dataclasses import replace

from tareas.channels.chat.interface import ChatLocation, Post, RefusedError, Service
from tareas.channels.content import quota
from tareas.channels.content.blocks import Block
from tareas.channels.content.message import Content, Progress
from tareas.channels.content.splitting import MessagePart, split


def send(
    service: Service,
    content: Content,
    to: ChatLocation | None,
    progress: Progress,
    sent: Callable[[ChatLocation], None],
) -> None:
    """`sent` is told of each message that a person could reply to."""

    def forms_of(part: MessagePart) -> tuple[Post, Post]:
        post = Post(part.title, part.blocks, link=part.link, form="styled" if content.format else "literal")
        return post, replace(post, form="bare")

    def fits(part: MessagePart) -> bool:
        return all(map(service.fits, forms_of(part)))

    whole = MessagePart(content.title, content.blocks() or (Block("(no text)"),), content.link)
    parts = split(whole, fits, if_cut=content.if_cut)
    if quota.must_cut(content, len(parts), service.spare_messages, progress):
        parts = split(whole, fits, 1, content.if_cut)
    for number, part in enumerate(parts):
        if (name := f"part {number}") in progress.marks:
            continue
        if len(parts) > 1:
            progress.save()
        post, bare = forms_of(part)
        try:
            sent(service.send(post, to))
        except RefusedError:
            sent(service.send(bare, to))
        progress.marks[name] = ""
    for file in content.files:
        if (name := f"file {file.name}") in progress.marks or progress.is_refused(file.name):
            continue
        progress.save()
        try:
            if (data := file.read()) is not None and (place := service.send_file(file.name, data, to)):
                sent(place)
            progress.marks[name] = ""
        except RefusedError as error:
            progress.refuse(file.name, str(error))
