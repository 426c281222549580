"""The wire formats of the providers that need an extra: Gemini, Cohere, and Bedrock's Converse."""

import json
import struct
import zlib
from collections.abc import Iterator

from .replies import Scripted
from .requests import Json, Request

GOOGLE_STATUSES = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}


def error(request: Request, reply: Scripted) -> Json:
    if request.wire.startswith("google"):
        status = GOOGLE_STATUSES.get(reply.status, "INVALID_ARGUMENT")
        return {"error": {"code": reply.status, "message": reply.text, "status": status}}
    return {"message": reply.text}


def google(request: Request, reply: Scripted) -> Json:
    parts: list[Json] = [{"text": reply.text}] if reply.text else []
    for name, raw in reply.calls:
        parts.append(
            {"functionCall": {"name": name, "args": json.loads(raw)}, "thoughtSignature": "c2lnbmVk"}
        )
    candidate = {
        "content": {"role": "model", "parts": parts},
        "finishReason": "MAX_TOKENS" if reply.cut_off else "STOP",
    }
    if reply.searches:
        candidate["groundingMetadata"] = {"webSearchQueries": reply.searches}
    if reply.cites:
        segment = {"endIndex": len(reply.text.encode()), "text": reply.text}
        candidate["groundingMetadata"] |= {
            "groundingChunks": [{"web": {"uri": url, "title": title}} for url, title in reply.cites],
            "groundingSupports": [{"segment": segment, "groundingChunkIndices": [*range(len(reply.cites))]}],
        }
    sent, written = reply.tokens
    usage = {"promptTokenCount": sent, "candidatesTokenCount": written, "totalTokenCount": sent + written}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": request.model}


def cohere(request: Request, reply: Scripted) -> Json:
    message: Json = {"role": "assistant"}
    if reply.text:
        message["content"] = [{"type": "text", "text": reply.text}]
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": f"{name}_{request.turn}_{at}",
                "type": "function",
                "function": {"name": name, "arguments": raw},
            }
            for at, (name, raw) in enumerate(reply.calls)
        ]
    tokens = dict(zip(("input_tokens", "output_tokens"), reply.tokens, strict=True))
    return {
        "id": "c14c80c3",
        "finish_reason": "MAX_TOKENS" if reply.cut_off else "TOOL_CALL" if reply.calls else "COMPLETE",
        "message": message,
        "usage": {"billed_units": tokens, "tokens": tokens},
    }


def bedrock(request: Request, reply: Scripted) -> Json:
    content: list[Json] = [{"text": reply.text}] if reply.text else []
    for at, (name, raw) in enumerate(reply.calls):
        use = {"toolUseId": f"tooluse_{request.turn}_{at}", "name": name, "input": json.loads(raw)}
        content.append({"toolUse": use})
    sent, written = reply.tokens
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn",
        "usage": {"inputTokens": sent, "outputTokens": written, "totalTokens": sent + written},
        "metrics": {"latencyMs": 1},
    }


def bedrock_stream(request: Request, reply: Scripted) -> Iterator[bytes]:
    """With a `finish` of "", it ends before its last events."""
    whole = bedrock(request, reply)
    yield _frame("messageStart", role="assistant")
    for index, block in enumerate(whole["output"]["message"]["content"]):
        if use := block.get("toolUse"):
            deltas = [{"toolUse": {"input": json.dumps(use.pop("input"))}}]
            yield _frame("contentBlockStart", contentBlockIndex=index, start={"toolUse": use})
        else:
            deltas = [{"text": letter} for letter in block["text"]]
        yield from (_frame("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas)
        yield _frame("contentBlockStop", contentBlockIndex=index)
    if reply.finish != "":
        yield _frame("messageStop", stopReason=whole["stopReason"])
        yield _frame("metadata", usage=whole["usage"], metrics=whole["metrics"])


def _frame(event: str, **payload: object) -> bytes:
    named = {":event-type": event, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))
