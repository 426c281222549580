"""Writes a scripted reply as each provider would."""

import itertools
import json
import time
from collections.abc import Iterator

from . import other_wires
from .replies import Scripted
from .requests import Json, Request
from .thinking import SIGNATURE, signature, stale_blocks

JSON = "application/json"
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}

_serial = itertools.count(1)


def write(request: Request, reply: Scripted) -> tuple[str, str]:
    """Return the content type and the body."""
    streamed = request.body.get("stream")
    if reply.body is not None:
        return "text/event-stream" if streamed and reply.status == 200 else JSON, reply.body
    if reply.status != 200:
        return JSON, json.dumps(_error(request, reply))
    if request.wire == "google-stream":
        return "text/event-stream", f"data: {json.dumps(other_wires.google(request, reply))}\n\n"
    if request.wire in ("anthropic", "responses") and streamed:
        events = (_anthropic_events if request.wire == "anthropic" else _responses_events)(request, reply)
        return "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
    writer = {
        "chat": _chat,
        "responses": _responses,
        "anthropic": _anthropic,
        "google": other_wires.google,
        "cohere": other_wires.cohere,
        "bedrock": other_wires.bedrock,
    }[request.wire]
    return JSON, json.dumps(writer(request, reply))


def _id(prefix: str) -> str:
    return f"{prefix}_{next(_serial):08}"


def _annotations(reply: Scripted) -> list[Json]:
    span = {"type": "url_citation", "start_index": 0, "end_index": len(reply.text)}
    return [{**span, "url": url, "title": title} for url, title in reply.cites]


def _call_id(reply: Scripted, prefix: str) -> str:
    return _id(prefix) if reply.call_id is None else reply.call_id


def _error(request: Request, reply: Scripted) -> Json:
    if request.wire not in ("chat", "responses", "anthropic"):
        return other_wires.error(request, reply)
    detail = {"type": ERROR_TYPES.get(reply.status, "api_error"), "message": reply.text}
    if request.wire == "anthropic":
        return {"type": "error", "error": detail}
    return {"error": {**detail, "param": None, "code": reply.code}}


def _chat(request: Request, reply: Scripted) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None}
    if reply.thinking:
        message["reasoning"] = reply.thinking
    if reply.cites:
        message["annotations"] = [{"type": it.pop("type"), "url_citation": it} for it in _annotations(reply)]
    if reply.calls:
        message["tool_calls"] = [
            {"id": _call_id(reply, "call"), "type": "function", "function": {"name": name, "arguments": raw}}
            for name, raw in reply.calls
        ]
    finish = reply.finish or ("length" if reply.cut_off else "tool_calls" if reply.calls else "stop")
    sent, written = reply.tokens
    return {
        "id": _id("chatcmpl"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.model,
        "provider": "Some provider",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": sent,
            "completion_tokens": written,
            "total_tokens": sent + written,
            **reply.usage,
        },
    }


def _responses(request: Request, reply: Scripted) -> Json:
    output: list[Json] = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        sealed = SIGNATURE if "reasoning.encrypted_content" in request.body.get("include", []) else None
        output.append({"type": "reasoning", "id": _id("rs"), "summary": summary, "encrypted_content": sealed})
    for query in reply.searches:
        action = {"type": "search", "query": query}
        output.append({"type": "web_search_call", "id": _id("ws"), "status": "completed", "action": action})
    for phase, said in (("commentary", reply.commentary), ("final_answer", reply.text)):
        if said:
            content = [{"type": "output_text", "text": said, "annotations": _annotations(reply)}]
            message = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
            output.append({**message, "status": "completed", "phase": phase if reply.commentary else None})
    for name, raw in reply.calls:
        ids = {"id": _id("fc"), "call_id": _call_id(reply, "call")}
        # Codex puts each MCP server's tools in a namespace.
        namespace, _, name = name.rpartition("/")
        ids |= {"namespace": namespace} if namespace else {}
        output.append({"type": "function_call", **ids, "name": name, "arguments": raw, "status": "completed"})
    sent, written = reply.tokens
    return {
        "id": _id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "incomplete" if reply.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": sent,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sent + written,
        },
    }


def _responses_events(request: Request, reply: Scripted) -> Iterator[Json]:
    response = _responses(request, reply)
    yield {"type": "response.created", "response": response | {"output": [], "status": "in_progress"}}
    for index, item in enumerate(response["output"]):
        at = {"output_index": index}
        yield {"type": "response.output_item.added", **at, "item": item | {"content": []}}
        for part in item.get("content", ()):
            where = {"item_id": item["id"], **at, "content_index": 0}
            yield {"type": "response.output_text.delta", **where, "delta": part["text"]}
        yield {"type": "response.output_item.done", **at, "item": item}
    yield {"type": "response.completed", "response": response}


def _anthropic(request: Request, reply: Scripted) -> Json:
    content: list[Json] = []
    if reply.thinking:
        signed = signature(request.body, request.body["messages"])
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": signed})
    for query in reply.searches:
        use = {
            "type": "server_tool_use",
            "id": _id("srvtoolu"),
            "name": "web_search",
            "input": {"query": query},
        }
        page = {"url": "https://example.com/", "title": "A page", "encrypted_content": "sealed page"}
        found = [{"type": "web_search_result", **page}]
        content += [use, {"type": "web_search_tool_result", "tool_use_id": use["id"], "content": found}]
    searches = {"web_search_requests": len(reply.searches), "web_fetch_requests": 0}
    usage = {"server_tool_use": searches, **reply.usage} if reply.searches else reply.usage
    if reply.text:
        cited = {"type": "web_search_result_location", "cited_text": "It says.", "encrypted_index": "sealed"}
        citations = [{**cited, "url": url, "title": title} for url, title in reply.cites]
        content.append(
            {"type": "text", "text": reply.text, **({"citations": citations} if citations else {})}
        )
    for name, raw in reply.calls:
        try:
            arguments = raw if request.body.get("stream") else json.loads(raw)
        except ValueError:
            arguments = raw
        content.append({"type": "tool_use", "id": _call_id(reply, "toolu"), "name": name, "input": arguments})
    return {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": reply.finish
        or ("max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"),
        "stop_sequence": None,
        "input_transformations": [
            {"type": "thinking_dropped", "reason": "prefix_binding_mismatch", "path": path}
            for path in stale_blocks(request.body)
        ],
        "usage": {"input_tokens": reply.tokens[0], "output_tokens": reply.tokens[1], **usage},
    }


def _anthropic_events(request: Request, reply: Scripted) -> Iterator[Json]:
    message = _anthropic(request, reply)
    opening = {"content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            blank: Json = {"text": "", **({"citations": []} if "citations" in block else {})}
            deltas = [{"type": "citations_delta", "citation": each} for each in block.get("citations", ())]
            deltas.append({"type": "text_delta", "text": block["text"]})
        elif block["type"] == "thinking":
            blank = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in blank]
        elif block["type"] == "server_tool_use":
            blank = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        elif block["type"] == "web_search_tool_result":
            blank, deltas = {}, []
        else:
            blank = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": block["input"]}]
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.tokens[1]}}
    yield {"type": "message_stop"}
