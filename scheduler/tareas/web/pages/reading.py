"""Results and output, as the pages show them."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from markupsafe import Markup

from tareas.operations.approvals.kinds import kind_of
from tareas.records import Run, Transcript
from tareas.task.engines import engine_of
from tareas.text import clip, prose
from tareas.text.markdown import file_addresses, to_html, to_words
from tareas.text.sizes import file_size
from tareas.text.words import passage
from tareas.web.downloads import named_as_image

__all__ = ["clip", "file_size", "named_as_image", "passage"]

_ROOM_FOR_ALL_STEPS = 600_000
_GAP_BETWEEN_COLUMNS = re.compile(r"\S(  |\t)[ \t]*\S")
# The parser escapes each "<" of the text, so these match only its own tags.
_FOR_THE_PAGE = (
    # The content policy forbids style attributes.
    (re.compile(r'<(t[hd]) style="text-align:'), r'<\1 class="'),
    (re.compile(r"<table>"), '<div class="wide" tabindex="0"><table>'),
    (re.compile(r"</table>"), "</table></div>"),
    (re.compile(r"<a href="), '<a rel="noopener noreferrer nofollow" href='),
    (re.compile(r"<(/?)h[3-6]>"), r"<\1h4>"),
    (re.compile(r"<(/?)h[12]>"), r"<\1h3>"),
    (re.compile(r"<(p|li|h3|h4)\b"), r'<\1 dir="auto"'),
)


def markdown(text: str, files: Mapping[str, str] | None = None) -> Markup:
    html = _html(text, tuple((files or {}).items()))
    return Markup(html) if html else Markup('<p class="prose">{}</p>').format(prose(text))


# An open page asks again every few seconds.
@lru_cache(maxsize=128)
def _html(text: str, files: tuple[tuple[str, str], ...]) -> str:
    html = to_html(text, dict(files))
    for pattern, replacement in _FOR_THE_PAGE:
        html = pattern.sub(replacement, html)
    return html


@lru_cache(maxsize=128)
def words(start: str) -> str:
    return to_words(start)


def beginning(text: str, length: int) -> str:
    """Whole lines where it can, so that no table row or link is cut in two."""
    if len(text) <= length:
        return text
    end = text.rfind("\n", length // 2, length)
    return text[:end] if end > 0 else f"{text[:length]}…"


def end(text: str, lines: int, length: int) -> str:
    kept = "\n".join(text.rstrip()[-length:].split("\n")[-lines:])
    return kept if len(kept) == len(text.rstrip()) else f"…\n{kept}"


def has_columns(text: str) -> bool:
    return "\n" in text.strip() and bool(_GAP_BETWEEN_COLUMNS.search(text))


def room_for_each(count: int) -> int:
    """The characters that each of so many steps may show."""
    return min(max(_ROOM_FOR_ALL_STEPS // max(count, 1), 400), 20_000)


def files_of(run: Run | None, link: Callable[[str], str]) -> dict[str, str]:
    """The address of each, by its name."""
    return file_addresses(link(f"/runs/{run.id}"), (file.name for file in run.files)) if run else {}


def activity(run: Transcript) -> str:
    """What an unfinished run is doing, when nothing that it needs is missing."""
    if run.status == "waiting":
        asked = (kind_of(each).to_do for each in run.approvals if each.status == "pending")
        return f"Waiting for a person to {next(asked, 'decide')}."
    if run.status == "queued":
        return "Queued." if run.reason else "Queued. The next free worker takes it."
    if run.steps and run.steps[-1].status == "started":
        return "A tool call is under way." if run.steps[-1].kind == "tool" else "A command is running."
    thinks = run.model and engine_of(run.model).has_agent
    return f"Waiting for {run.model} to reply." if thinks else "Between two steps."
