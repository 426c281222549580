"""What a server's count of input tokens says: how full its window is, and whether it cut the request."""

import re
from dataclasses import dataclass, replace

from tareas_workers.engines.builtin.shortening import size_of, texts_of
from tareas_workers.model import ModelCall, Usage

_BYTES_A_TOKEN = 4
_SMALLEST_WINDOW = 2048
# A margin for tokenizers that need even fewer tokens than our lowest estimate.
_SLACK = 0.75
_PIECE = re.compile(r"\w+|[^\w\s]+")
_SMALL_PIECE = re.compile(r"[A-Z]?[a-z]{1,6}|\S|\n| (?=\d)")
# What a template puts around a reply and its results.
_TOKENS_AROUND_A_TURN = 50


@dataclass(frozen=True)
class Count:
    """The last request to the same model: its size in bytes, and the tokens reported for it."""

    size: int
    tokens: int
    only_the_new: bool = False
    """The server counts only what its cache did not hold."""

    @property
    def believable(self) -> bool:
        return not self.only_the_new and 0 < self.size / (2 * _BYTES_A_TOKEN) <= self.tokens


def estimate(size: int, last: Count | None) -> int:
    """Errs on the high side, since commands print numbers and paths, which take more tokens than prose."""
    if last and last.believable:
        return round(
            last.tokens + (size - last.size) / 3 if size > last.size else last.tokens * size / last.size
        )
    return size // 3


def cannot_fit(request: ModelCall, window: int) -> bool:
    return size_of(request) > window * _BYTES_A_TOKEN and _SLACK * _fewest(request) > window


def counts_only_the_new(request: ModelCall, usage: Usage, last: Count | None) -> bool:
    """Whether the server reports only the tokens that are new since the last request.

    The second request shows it: the count is too small to include the instructions and tools, which even a
    cut request has.
    """
    if last is None or len(request.turns) != 1:
        return False
    new = ModelCall("", "", request.turns, ())
    most = (size_of(new) + size_of(_frame(request)) / 2) / _BYTES_A_TOKEN
    return usage.input_tokens < most and _SLACK * _fewest(new) <= usage.input_tokens


def overflowed(request: ModelCall, usage: Usage, last: Count | None, window: int) -> bool:
    """Whether Ollama may have cut the request to the window that it has told."""
    if usage.input_tokens >= window - 1:
        return True
    if not request.turns:
        # Newer versions keep the first four or five tokens, and half of the rest of the window.
        return 2 <= usage.input_tokens - window // 2 <= 3 and _most(request) > _SLACK * window
    # It drops whole messages, the task first, and the count of the rest can look like any other. So the
    # newest turn, which the server has not counted before, must fit at the most that it can take.
    turn = request.turns[-1]
    newest = ModelCall("", "", [replace(turn, images={})], ())
    results = ModelCall("", "".join([*turn.results, turn.remark]), (), ())
    said = _most(newest) - _most(results)
    # Templates drop a reply's reasoning once a remark follows.
    if not turn.remark:
        # Imported here, since it loads Pydantic AI.
        from tareas_workers.model.native import reasoning_in

        # Another model's count can include reasoning that never left its provider.
        shown = _most(ModelCall("", reasoning_in(turn.reply), (), ()))
        said = turn.reply.usage.output_tokens if last else said + shown
    before = estimate(size_of(request) - size_of(newest), last)
    return before + said + _most(results) / _SLACK + _TOKENS_AROUND_A_TURN > window


def was_cut(
    request: ModelCall, usage: Usage, last: Count | None, window: int | None, *, is_told: bool = False
) -> bool:
    """Ollama drops the oldest messages, or the oldest tokens, and answers the rest without a word."""
    if usage.is_estimate:
        return False
    reported, size = usage.input_tokens, size_of(request)
    usual = size / _BYTES_A_TOKEN
    if usage.cached_tokens > reported:
        reported += usage.cached_tokens
    # Once the server has told its window, a count that looks like another one is chance.
    if not is_told and _is_a_window(reported, window) and max(usual, _most(request)) >= 1.1 * reported:
        return True
    if usual < _SLACK * _SMALLEST_WINDOW or (reported >= usual and not (last and reported < last.tokens)):
        return False
    # Even a cut request holds the instructions and the tools.
    if reported < _SLACK * _fewest(_frame(request)):
        return False
    too_few = reported < _SLACK * _fewest(request)
    if last is None:
        return too_few and reported >= _SLACK * _SMALLEST_WINDOW
    if not last.believable or reported == last.tokens:
        return False
    # Some templates drop earlier reasoning once a remark follows it.
    grew = size > last.size and not any(turn.remark for turn in request.turns[-1:])
    return too_few or (grew and reported < 0.9 * last.tokens)


def window_behind(reported: int, last: Count | None) -> int:
    """The smallest usual window that holds what the server is known to have read."""
    read = max(reported, last.tokens if last else 0, _SMALLEST_WINDOW)
    return 1 << (read - 1).bit_length()


def _is_a_window(tokens: int, known: int | None) -> bool:
    """Ollama cuts to the window, to one token less, or to two more than half of it."""
    sizes = (tokens, tokens + 1, 2 * (tokens - 2))
    return tokens >= _SMALLEST_WINDOW - 1 and any(size == known or size.bit_count() == 1 for size in sizes)


def _frame(request: ModelCall) -> ModelCall:
    return replace(request, prompt="", turns=())


def _most(request: ModelCall) -> int:
    """Many tokenizers take each digit by itself, and all break up what is not a word."""
    return sum(len(_SMALL_PIECE.findall(text)) for text in texts_of(request))


def _fewest(request: ModelCall) -> float:
    return sum(min(len(_PIECE.findall(text)), len(text) / _BYTES_A_TOKEN) for text in texts_of(request))
