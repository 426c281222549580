"""Makes a conversation fit a context window. The instructions and the task are never touched."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from tareas.text import clip
from tareas_workers.model import Call, ModelCall, Turn
from tareas_workers.runs import wrappers
from tareas_workers.runs.attempt import StepKey
from tareas_workers.tools.read_output import pointer_to

Cuts = Mapping[int, int]

# Shortening spoils the provider's cache, so it is done seldom and by a lot.
FULL, ROOMY = 0.8, 0.5
_LENGTHS = (16_000, 8000, 4000, 2000, 1000, 500)
_SHORT = 200
# Mistral takes eight images in a request. The oldest go four at a time, which spares the cache.
_MOST_IMAGES, _IMAGES_DROPPED = 8, 4
_BYTES_A_TOKEN = 3
_IMAGE_REMOVED = "[An image was removed here to save room. Get it again if you need it.]"
_IMAGE_REFUSED = "[The image is left out: this model does not take images. Do not guess what it shows.]"


def shortened(whole: ModelCall, background: str, cuts: Cuts) -> ModelCall:
    if 0 in cuts:
        background = wrappers.clip_inside(background, cuts[0])
    turns = [
        _cut_turn(turn, number, cuts[number]) if number in cuts else turn
        for number, turn in enumerate(whole.turns, 1)
    ]
    request = replace(whole, prompt="\n\n".join(filter(None, [whole.prompt, background])), turns=turns)
    excess = len(request.images) - _MOST_IMAGES
    return _drop_images(request, math.ceil(excess / _IMAGES_DROPPED) * _IMAGES_DROPPED, _IMAGE_REMOVED)


def without_images(request: ModelCall) -> ModelCall:
    return _drop_images(request, len(request.images), _IMAGE_REFUSED)


def _drop_images(request: ModelCall, count: int, note: str) -> ModelCall:
    """Puts the note in place of the oldest images."""
    if count <= 0:
        return request
    turns = []
    for turn in request.turns:
        results, kept = list(turn.results), {}
        for at, images in turn.images.items():
            if count > 0:
                results[at] += f"\n{note}"
            if count < len(images):
                kept[at] = images[max(count, 0) :]
            count -= len(images)
        turns.append(replace(turn, results=tuple(results), images=kept))
    return replace(request, turns=turns)


def cuts_for(whole: ModelCall, background: str, cuts: Cuts, share_of_window: Callable[[int], float]) -> Cuts:
    """Blanks old results, oldest first. Only if that is not enough, clips the background and the newest."""
    cuts, newest = dict(cuts), len(whole.turns)
    while newest and not whole.turns[newest - 1].results:
        newest -= 1
    request = shortened(whole, background, cuts)
    size = size_of(request)
    for number, turn in enumerate(request.turns[: max(newest - 1, 0)], 1):
        if share_of_window(size) <= ROOMY:
            break
        blanked = _cut_turn(whole.turns[number - 1], number, 0)
        size -= size_of(ModelCall("", "", [turn], ())) - size_of(ModelCall("", "", [blanked], ()))
        cuts[number] = 0
    for length in _LENGTHS:
        if share_of_window(size_of(shortened(whole, background, cuts))) <= FULL:
            break
        cuts |= {number: min(cuts.get(number, length), length) for number in (0, newest)}
    return cuts


def size_of(request: ModelCall) -> int:
    """In bytes. An image counts as text of as many tokens."""
    return _bytes(texts_of(request)) + _BYTES_A_TOKEN * sum(image.tokens for image in request.images)


def texts_of(request: ModelCall) -> Iterator[str]:
    yield request.instructions
    for tool in request.tools:
        yield from (tool.name, tool.description, json.dumps(tool.parameters, ensure_ascii=False))
    yield request.prompt
    for turn in request.turns:
        yield from _texts_of(turn)


def _texts_of(turn: Turn) -> Iterator[str]:
    yield turn.reply.text
    yield from (json.dumps(call.arguments, ensure_ascii=False) for call in turn.reply.calls)
    yield from (*turn.results, turn.remark)


def _bytes(texts: Iterator[str]) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts)


def _cut_turn(turn: Turn, number: int, length: int) -> Turn:
    results = tuple(_cut(text, length, StepKey(number, at)) for at, text in enumerate(turn.results, 1))
    reply = turn.reply
    if not length and (calls := tuple(map(_cut_call, reply.calls))) != reply.calls:
        reply = replace(reply, calls=calls, native="")
    if length > _LENGTHS[-1]:
        return replace(turn, reply=reply, results=results)
    noted = (f"{text}\n{_IMAGE_REMOVED}" if at in turn.images else text for at, text in enumerate(results))
    return replace(turn, reply=reply, results=tuple(noted), images={})


def _cut(result: str, length: int, place: StepKey) -> str:
    if len(result) <= length + _SHORT:
        return result
    if length:
        notice = (
            f"Shortened to fit the context window. {pointer_to(place)} Read {length} characters at a time."
        )
        return f"{clip(result, length)}\n[{notice}]"
    status = result.partition("\n")[0][:60]
    return f"{status}\n[Removed to fit the context window. {pointer_to(place)}]"


def _cut_call(call: Call) -> Call:
    arguments = call.arguments and {
        name: clip(value, _LENGTHS[-2]) if isinstance(value, str) else value
        for name, value in call.arguments.items()
    }
    return Call(call.tool, arguments)
