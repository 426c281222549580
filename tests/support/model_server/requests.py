"""Reads a request in any of the wire formats into one shape."""

import re
from dataclasses import dataclass, field
from typing import Any

from . import thinking

Json = dict[str, Any]


@dataclass
class Request:
    wire: str
    """`chat`, `responses`, `anthropic`, `cohere`, `google` or `bedrock`. Those two also have `-stream`."""
    model: str
    body: Json = field(repr=False)
    instructions: str = ""
    prompt: str = ""
    tools: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What the user says after the prompt."""
    turn: int = 0
    call_ids: list[str] = field(default_factory=list, repr=False)
    result_ids: list[str] = field(default_factory=list, repr=False)

    @property
    def asks_to_confirm(self) -> bool:
        return any(remark.startswith("Before your answer is sent") for remark in self.remarks[-1:])

    def fault(self) -> str | None:
        """Why a real provider would refuse this conversation."""
        if not all(self.call_ids) or len(set(self.call_ids)) < len(self.call_ids):
            return f"Tool call ids must be present and unique: {self.call_ids}"
        if self.call_ids != self.result_ids:
            return f"Each tool call needs one result: calls {self.call_ids}, results {self.result_ids}"
        if self.wire == "anthropic" and any(map(_is_blank, self.body["messages"])):
            return "messages: text content blocks must contain non-whitespace text"
        if self.body.get("store") is False and any(map(_needs_storage, self.body.get("input", []))):
            return "Item not found. Items are not persisted when `store` is set to false."
        return thinking.refusal(self.body) if self.wire == "anthropic" else None


def read(path: str, body: Json) -> Request | None:
    for ending, wire, reader in (
        ("/chat/completions", "chat", _chat),
        ("/v2/chat", "cohere", _chat),
        ("/responses", "responses", _responses),
        ("/messages", "anthropic", _anthropic),
    ):
        if path.partition("?")[0].endswith(ending):
            tools = [tool.get("function", tool).get("name") or tool["type"] for tool in body.get("tools", [])]
            request = Request(wire, body["model"], body, tools=tools)
            reader(request, body)
            return request
    if found := re.fullmatch(
        r".*/models?/(.+)[:/](generateContent|converse|converse-stream|streamGen.*)", path
    ):
        wire = found[2].replace("generateContent", "google").replace("converse", "bedrock")
        wire = "google-stream" if wire.startswith("streamGen") else wire
        messages = body.get("contents") or body["messages"]
        return Request(wire, found[1], body, turn=sum(message["role"] != "user" for message in messages))
    return None


def _chat(request: Request, body: Json) -> None:
    for message in body["messages"]:
        if message["role"] == "assistant":
            request.turn += 1
            request.call_ids += [call["id"] for call in message.get("tool_calls", [])]
        elif message["role"] == "tool":
            _result(request, message["tool_call_id"], message["content"])
        else:
            _said(request, message)


def _responses(request: Request, body: Json) -> None:
    request.instructions = body.get("instructions") or ""
    # One reply is a run of items, with nothing to mark where it starts.
    in_reply = False
    for item in body["input"]:
        kind = item.get("type")
        from_model = (
            kind in ("function_call", "reasoning", "web_search_call") or item.get("role") == "assistant"
        )
        request.turn += from_model and not in_reply
        in_reply = from_model
        if kind == "function_call":
            request.call_ids.append(item["call_id"])
        elif kind == "function_call_output":
            _result(request, item["call_id"], item["output"])
        elif not from_model:
            _said(request, item)


def _anthropic(request: Request, body: Json) -> None:
    request.instructions = _text(body.get("system"))
    for message in body["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        if message["role"] == "assistant":
            request.turn += 1
            request.call_ids += [block["id"] for block in blocks if block["type"] == "tool_use"]
            continue
        _said(request, message)
        for block in blocks:
            if block["type"] == "tool_result":
                _result(request, block["tool_use_id"], block.get("content"))


def _needs_storage(item: Json) -> bool:
    return item.get("type") == "reasoning" and "id" in item and not item.get("encrypted_content")


def _is_blank(part: Json) -> bool:
    content = part["text"] if part.get("type") == "text" else part.get("content", "-")
    return not content.strip() if isinstance(content, str) else not content or any(map(_is_blank, content))


def _said(request: Request, message: Json) -> None:
    if message.get("role") == "user":
        if not request.prompt:
            request.prompt = _text(message["content"])
        elif remark := _text(message["content"]):
            request.remarks.append(remark)
    else:
        request.instructions += _text(message.get("content"))


def _result(request: Request, call_id: str, content: str | list[Json] | None) -> None:
    request.result_ids.append(call_id)
    request.results.append(_text(content))


def _text(content: str | list[Json] | None) -> str:
    return (
        content if isinstance(content, str) else "".join(block.get("text") or "" for block in content or [])
    )
