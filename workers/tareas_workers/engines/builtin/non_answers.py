"""Replies that are neither a call nor an answer. The model gets one chance to put each right."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tareas_workers.model import Reply, Turn
from tareas_workers.tools import BUILT_IN, FINISH, REMEMBER, TERMINAL


@dataclass(frozen=True)
class Mistake:
    remark: str
    correction: str
    failure: str


EMPTY = Mistake(
    "The model gave an empty answer, and was asked again.",
    "Your reply was empty. Go on with the task, or give your answer.",
    "The model gave an empty answer twice.",
)
CALL_AS_TEXT = Mistake(
    "A tool call that the model wrote as text was not run.",
    "That tool call came as text, so nothing ran. Make it again as a real tool call.",
    "The model wrote its tool call as text again, so the server is not parsing tool calls. Use a model and a "
    "chat template that support tools: llama.cpp needs --jinja, and vLLM --tool-call-parser.",
)

_NAMES = "|".join(tool.name for tool in BUILT_IN)
_MARKED_CALL = re.compile(
    r"<((?:\w+:)?(?:tool_calls?|toolcall|tool_use|tool_code|tools?|function_calls?|function|invoke))[\s=>].*?"
    r"(?:</\1>|\Z)"
    r"|(?:\[TOOL_(?:CALLS|REQUEST)\]|<\|(?:python_tag|tool_call\w*)\|?>|<\|channel\|>commentary|<｜tool▁call"
    r"|<start_function_call>|\bfunctools\[|<｜DSML｜|```tool_(?:code|call)).*"
    rf"|^\[?(?:functions\.)?(?:{_NAMES}|[a-z0-9]+_\w+)(?:\(\s*(?:\w+\s*=|[\"'{{]).*\)|\s?\{{.*\}})\]?$",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_START_OF_JSON = re.compile(r'(?:\[\s*)?\{\s*"')
_BROKEN_JSON_CALL = re.compile(
    r"""\{\s*["']name["']:\s*["'][\w.-]+["'],\s*["'](arguments|parameters)["']:\s*[{\0].*""", re.DOTALL
)
_DEBRIS = re.compile(r"```\w*|</[\w:]+>|<\|\w+\|>|(?i:please wait|one moment)")
_KEYS_OF_A_CALL = {"name", "tool", "tool_name", "function", "type", "id"}
_KEYS_OF_ARGUMENTS = {"arguments", "parameters", "args", "input"}
_ANNOUNCEMENT = re.compile(
    r"\b(I['’]ll|I will|I['’]m going|I am going|I need to|let me|let['’]s|voy a|vamos a)\b"
    r"|^(sure|ok|okay|certainly|alright|(check|runn|call|look|fetch|read|execut|search|start|try)ing)\b",
    re.IGNORECASE,
)
_LONGEST_ANNOUNCEMENT = 300
_MOST_JSON_VALUES = 50


def mistake_in(reply: Reply, turns: Sequence[Turn]) -> Mistake | None:
    if reply.calls or reply.cut_off:
        return None
    if not answer_in(reply, turns):
        return EMPTY
    return CALL_AS_TEXT if is_call(reply.text) else None


def repeats(mistake: Mistake, turns: Sequence[Turn]) -> bool:
    """Whether the model was already corrected for this mistake since its last real tool call."""
    for turn in reversed(turns):
        if turn.reply.calls or turn.remark == mistake.correction:
            return not turn.reply.calls
    return False


def answer_in(reply: Reply, turns: Sequence[Turn]) -> str:
    texts = [reply.text]
    # Models often give their answer together with the note, and then have little or nothing to add.
    if turns and {call.tool for call in turns[-1].reply.calls} == {REMEMBER.name}:
        texts.insert(0, turns[-1].reply.text)
    return "\n\n".join(dict.fromkeys(text.strip() for text in texts if text.strip()))


def is_call(text: str) -> bool:
    """Whether the text is only tool calls written out, perhaps after a short announcement.

    A report that quotes a call is not.
    """
    rest = _BROKEN_JSON_CALL.sub("\0", _without_json_calls(_MARKED_CALL.sub("\0", text.strip())))
    before, found, after = _DEBRIS.sub("", rest).partition("\0")
    if not found or re.search(r"\w", after):
        return False
    # An odd number of backticks means that the call is being quoted, and not made.
    if before.count("`") % 2 or len(before) > _LONGEST_ANNOUNCEMENT:
        return False
    return not re.search(r"\w", before) or bool(_ANNOUNCEMENT.search(before))


def _without_json_calls(text: str) -> str:
    position = 0
    for _ in range(_MOST_JSON_VALUES):
        if not (start := _START_OF_JSON.search(text, position)):
            break
        position = start.end()
        with suppress(ValueError, RecursionError):
            value, position = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            if _is_json_call(value):
                text, position = f"{text[: start.start()]}\0{text[position:]}", start.start()
    return text


def _is_json_call(value: Any) -> bool:
    match value:
        case [first, *_] | {"tool_calls": [first, *_]} | {"function": dict(first)} | {"tool_call": first}:
            return _is_json_call(first)
        case {"name": str()} | {"tool": str()} | {"function": str()} | {"tool_name": str()}:
            rest = value.keys() - _KEYS_OF_A_CALL
            return len(rest) == 1 and rest <= _KEYS_OF_ARGUMENTS and isinstance(value[rest.pop()], dict | str)
        case {"command": str()} | {"outcome": "failed" | "nothing_to_report"}:
            return any(value.keys() <= tool.parameters["properties"].keys() for tool in (TERMINAL, FINISH))
    return False
