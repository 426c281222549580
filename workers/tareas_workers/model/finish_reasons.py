"""What a provider means by the reason that it gives for ending a reply."""

from typing import Literal

from pydantic_ai.messages import ModelResponse

FinishReason = Literal["whole", "length", "no room", "refused", "broken"]

# Pydantic AI maps a reason that it does not know to None, so these are the providers' own words.
_WORDS: dict[FinishReason, str] = {
    "whole": "stop stop_sequence stopped end end_turn eos eos_token eot complete completed done finished "
    "normal tool_call tool_calls tool_use function_call",
    "length": "length max_tokens max_output_tokens max_length model_length",
    "no room": "model_context_window_exceeded",
    "refused": "content_filter content_filtered refusal safety sensitive guardrail_intervened recitation "
    "blocklist prohibited_content spii",
}
_ENDINGS = {word: ending for ending, words in _WORDS.items() for word in words.split()}


def reason_of(response: ModelResponse) -> str:
    own = (response.provider_details or {}).get("finish_reason")
    if response.provider_name in ("anthropic", "bedrock") and not own:
        # A stream that a proxy closed cleanly halfway would pass for a whole reply.
        return "it ended before it was complete"
    # Small servers often give none.
    return str(own or response.finish_reason or "stop")


def ending_of(response: ModelResponse) -> FinishReason:
    """A reason that nobody knows counts as broken, since half an answer must not pass for a result."""
    if response.finish_reason == "content_filter":
        return "refused"
    mapped = _ENDINGS.get(response.finish_reason or "") if response.provider_name != "anthropic" else None
    return _ENDINGS.get(reason_of(response).lower()) or mapped or "broken"
