"""Asks one model for a reply to a request that it has read whole."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from tareas.config.settings import ModelTable
from tareas.text.masking import Mask
from tareas_workers.engines.builtin import shortening, token_counts
from tareas_workers.engines.builtin.shortening import Cuts, size_of
from tareas_workers.engines.builtin.stored_reply import Asked
from tareas_workers.engines.builtin.token_counts import Count
from tareas_workers.model import (
    ImagesRefusedError,
    ModelCall,
    Reply,
    TooLongError,
    ask,
    is_hosted,
    loaded_window,
)
from tareas_workers.runs.attempt import Attempt

_NOT_CONFIGURED = ModelTable()


class Patience(NamedTuple):
    """Seconds for a whole call, and for a stretch of it in which nothing arrives."""

    timeout: float
    silence: float


@dataclass(frozen=True)
class Question:
    whole: ModelCall
    """Before any shortening, and with the task alone as its prompt."""
    background: str
    last: Asked
    """How the request before this one was made."""
    is_closing: bool = False
    without_images: bool = False
    also_sent: list[tuple[str, str]] = field(default_factory=list)
    """Whoever asks it adds a label and a text for anything else that it sends, for `log --full`."""

    def closing(self, remark: str) -> Self:
        """This request with `remark` added to its last turn."""
        *earlier, newest = self.whole.turns
        whole = replace(self.whole, turns=[*earlier, replace(newest, remark=remark)])
        return replace(self, whole=whole, is_closing=True)

    def request(self, cuts: Cuts) -> ModelCall:
        whole = shortening.without_images(self.whole) if self.without_images else self.whole
        return shortening.shortened(whole, self.background, cuts)

    def count_by(self, model: str | None) -> Count | None:
        if not self.whole.turns or model != self.last.model:
            return None
        return Count(
            self.last.size, self.whole.turns[-1].reply.usage.input_tokens, self.last.counts_only_the_new
        )


def ask_within_window(
    attempt: Attempt, model: str, question: Question, mask: Mask, patience: Callable[[], Patience]
) -> tuple[Reply, Asked]:
    table, count = attempt.ctx.settings.models.get(model, _NOT_CONFIGURED), question.count_by(model)
    cuts: Cuts = question.last.cuts
    learned = question.last.window if count else None
    question = replace(question, without_images=bool(count) and question.last.without_images)

    def tokens(cuts: Cuts) -> int:
        return token_counts.estimate(size_of(question.request(cuts)), count)

    def cut_to(window: float) -> Cuts:
        return shortening.cuts_for(
            question.whole,
            question.background,
            cuts,
            lambda size: token_counts.estimate(size, count) / window,
        )

    window = min(filter(None, [table.context_tokens, learned]), default=None)
    if window and tokens(cuts) > shortening.FULL * window:
        cuts = cut_to(window)
    while True:
        request = question.request(cuts)
        if table.context_tokens and token_counts.cannot_fit(request, table.context_tokens):
            cause = f"The request does not fit the {table.context_tokens:,} tokens of {model}"
            raise TooLongError(f"{cause}. {_remedy(model)}")
        try:
            reply = ask(
                model,
                request,
                prices=table,
                **patience()._asdict(),
                stop=attempt.lease.stopped,
                mask=mask,
                charge=attempt.charge,
            )
            if count and token_counts.counts_only_the_new(request, reply.usage, count):
                count = replace(count, only_the_new=True)
            told = loaded_window(model, attempt.lease.stopped)
            learned = told or learned
            if told and token_counts.overflowed(request, reply.usage, count, told):
                cause = f"The request outgrew the {told:,} tokens that Ollama gives {model}"
            elif not is_hosted(model) and token_counts.was_cut(
                request, reply.usage, count, window, is_told=bool(told)
            ):
                read = reply.usage.input_tokens
                cause = f"{model} read only {read:,} tokens of about {tokens(cuts):,}"
                cause += ", so its server cut the prompt"
            else:
                only_the_new = bool(count and count.only_the_new)
                asked = Asked(model, size_of(request), dict(cuts), learned, only_the_new, question.last.limit)
                return reply, replace(asked, without_images=question.without_images)
            attempt.charge(reply.usage)
            learned = told or token_counts.window_behind(reply.usage.input_tokens, count)
        except ImagesRefusedError:
            question = replace(question, without_images=True)
            continue
        except TooLongError as error:
            learned, cause = error.window or tokens(cuts), str(error).rstrip(".")
        # The estimate may be what was wrong, so each try is well short of the one before.
        cuts = cut_to(min(learned, shortening.FULL * tokens(cuts)))
        if size_of(question.request(cuts)) >= size_of(request):
            raise TooLongError(f"{cause}. {_remedy(model)}")
        attempt.before_a_step()


def _remedy(model: str) -> str:
    return (
        "Nothing more can be shortened. Shorten the prompt, offer fewer tools, or give the model a larger "
        f'context window (OLLAMA_CONTEXT_LENGTH on Ollama) and raise any context_tokens of [models."{model}"]'
    )
