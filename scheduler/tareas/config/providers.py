"""Where each provider of models is, and which variable holds its key."""

from typing import NamedTuple


class Variables(NamedTuple):
    key: str
    url: str
    public_url: str = ""
    other_key: str = ""
    may_be_local: bool = False


OPENAI = Variables("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", may_be_local=True)
VARIABLES = {
    "anthropic": Variables("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "cohere": Variables("CO_API_KEY", "CO_BASE_URL", "https://api.cohere.com"),
    "google": Variables(
        "GOOGLE_API_KEY",
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
        "GEMINI_API_KEY",
    ),
    "groq": Variables("GROQ_API_KEY", "GROQ_BASE_URL", "https://api.groq.com"),
    "huggingface": Variables("HF_TOKEN", "HF_BASE_URL", "https://router.huggingface.co"),
    "mistral": Variables("MISTRAL_API_KEY", "MISTRAL_BASE_URL", "https://api.mistral.ai"),
    "ollama": Variables("OLLAMA_API_KEY", "OLLAMA_BASE_URL", may_be_local=True),
    "openai": OPENAI,
    "openai-chat": OPENAI,
    "openai-responses": OPENAI,
    "openrouter": Variables("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1"),
}
