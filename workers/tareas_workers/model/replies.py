"""Reads a provider's response into a Reply that is safe to store."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from pydantic_ai.messages import (
    ModelResponse,
    ModelResponsePart,
    NativeToolCallPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    WebCitationSource,
)
from pydantic_core import from_json

from tareas.text import clip
from tareas_workers.model import native, storable
from tareas_workers.model.conversation import Call, Reply, Usage
from tareas_workers.model.finish_reasons import ending_of
from tareas_workers.model.storable import LARGEST_STORED, LONGEST_TEXT, Mask

_MOST_SOURCES = 20
_LONGEST_TITLE = 100
_LINK = re.compile(r"https?://\S{1,2000}")

_START_OF_REASONING = re.compile(r"\s*(<(seed:)?think(ing)?>|\[THINK\]|<\|channel\|>analysis)")
_END_OF_REASONING = re.compile(r"</(seed:)?think(ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>")


def read(response: ModelResponse, usage: Usage, mask: Mask) -> Reply:
    parts = [_masked_part(part, mask) for part in response.parts]
    masked = replace(response, parts=parts, provider_details=storable.masked(response.provider_details, mask))
    text = storable.masked(response.text or "", mask)
    calls = tuple(_call(part, mask) for part in response.tool_calls)
    # Altered thinking no longer matches its signature, and the provider would refuse it on every later turn.
    thinking_altered = any(
        isinstance(before, ThinkingPart) and before != after
        for before, after in zip(response.parts, parts, strict=True)
    )
    secret_spans_parts = text != (masked.text or "")
    if any(map(_is_commentary, response.parts)):
        text = storable.masked(_without_commentary(response), mask)
    if thinking_altered or secret_spans_parts:
        masked = native.rebuild(text, calls)
    text, stored = clip(_without_reasoning(text), LONGEST_TEXT), native.dump(masked)
    if len(stored) > LARGEST_STORED:
        stored = native.dump(native.rebuild(clip(text, LONGEST_TEXT // 10), calls))
    searches = tuple(storable.masked(query, mask) for query in _searches(response))
    text += _sources(response, text, mask) if text.strip() else ""
    return Reply(text, calls, usage, ending_of(response) == "length", stored, searches)


def _is_commentary(part: ModelResponsePart) -> bool:
    """OpenAI's models say what they are about to do in messages of their own."""
    return isinstance(part, TextPart) and (part.provider_details or {}).get("phase") == "commentary"


def _without_commentary(response: ModelResponse) -> str:
    """Beside calls it is worth showing, but it is never an answer."""
    answer = replace(response, parts=[part for part in response.parts if not _is_commentary(part)]).text
    if answer or not response.tool_calls:
        return answer or ""
    return "\n\n".join(part.content for part in response.parts if isinstance(part, TextPart))


def _searches(response: ModelResponse) -> Iterator[str]:
    """A query is empty where the provider does not tell it, as OpenRouter never does."""
    if (response.provider_details or {}).get("server_tool_use", {}).get("web_search_requests"):
        yield ""
    for part in response.parts:
        if isinstance(part, NativeToolCallPart) and part.tool_name == "web_search":
            match _decoded(part.args):
                case {"queries": [*queries]} if queries:
                    yield from map(str, queries)
                case {"query": str(query)} | {"url": str(query)}:
                    yield query
                case _:
                    yield ""


def _sources(response: ModelResponse, text: str, mask: Mask) -> str:
    """The pages that the provider cites beside the text, and that the text does not link to itself."""
    citations = (
        each for part in response.parts if isinstance(part, TextPart) for each in part.citations or ()
    )
    pages = (page for each in citations for page in each.sources if isinstance(page, WebCitationSource))
    titles = {page.url: page.title for page in pages if _LINK.fullmatch(page.url) and page.url not in text}
    lines = []
    for url, title in storable.masked(dict([*titles.items()][:_MOST_SOURCES]), mask).items():
        # A page chooses its title, which must stay text in Markdown.
        words = " ".join(re.sub(r"[^\w.,:;?'-]|_", " ", title or "").split())[:_LONGEST_TITLE]
        lines.append(f"- [{words or 'A page'}]({quote(url, safe='%/:?#@&=+,;$!')})")
    return "\n\nSources:\n" + "\n".join(lines) if lines else ""


def _without_reasoning(text: str) -> str:
    """A server whose template opens the tag itself leaves only the closing one in the text."""
    tags = [tag.end() for tag in _END_OF_REASONING.finditer(text) if not _quoted(text, tag)]
    text = (text[tags[-1] :] if tags else text).lstrip("\r\n")
    return "" if _START_OF_REASONING.match(text) else text


def _quoted(text: str, tag: re.Match[str]) -> bool:
    """In backticks or quotes, or a word of a sentence."""
    before = text[max(0, tag.start() - 200) : tag.start()].rpartition("\n")[2]
    after = text[tag.end() : tag.end() + 200].partition("\n")[0]
    if before.count("`") % 2 == after.count("`") % 2 == 1 or text.count("```", 0, tag.start()) % 2:
        return True
    return before[-1:] + after[:1] in ('""', "''") or (
        before.endswith(" ") and bool(re.match(" [a-z]", after))
    )


def _masked_part(part: ModelResponsePart, mask: Mask) -> ModelResponsePart:
    if not isinstance(part, TextPart | ThinkingPart | ToolCallPart):
        return part
    details = storable.masked(part.provider_details, mask)
    if isinstance(part, ToolCallPart):
        call = _call(part, mask)
        # Broken JSON is not kept: it cannot be decoded, so it cannot be masked for certain.
        changes: dict[str, Any] = {"tool_name": call.tool, "args": call.arguments or {}}
        return replace(part, provider_details=details, **changes)
    return replace(part, content=storable.masked(part.content, mask), provider_details=details)


def _call(part: ToolCallPart, mask: Mask) -> Call:
    # Decoded first, because JSON's escapes would hide a secret from the mask.
    return Call(storable.masked(part.tool_name, mask), storable.masked(_decoded(part.args), mask))


def _decoded(arguments: object) -> dict[str, Any] | None:
    if arguments is None or arguments == "":
        return {}
    if isinstance(arguments, str):
        try:
            arguments = from_json(arguments.encode(errors="replace"), allow_inf_nan=False)
        except ValueError:
            return None
    return arguments if isinstance(arguments, dict) else None
