"""Each provider that the docs name, through its real library and its own wire format."""

import json
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from tareas.config.providers import VARIABLES
from tareas_workers.model import ImagesRefusedError, TooLongError, Turn, access, images, is_hosted
from tests.engines.test_images import RED
from tests.model.asking import ANTHROPIC, OLLAMA, RESPONSES, ask, failure
from tests.support.model_server import error, raw, terminal, text

BEDROCK_STREAMED = "bedrock:us.anthropic.claude-sonnet-4-6"
BEDROCK = "bedrock:us.amazon.nova-pro-v1:0"
COHERE = "cohere:command-a-03-2025"
GOOGLE = "google:gemini-3-flash-preview"
GROQ = "groq:openai/gpt-oss-120b"
HUGGINGFACE = "huggingface:Qwen/Qwen3-32B"
MISTRAL = "mistral:mistral-medium-latest"
OPENROUTER = "openrouter:anthropic/claude-sonnet-4.6"
ALL = [BEDROCK_STREAMED, BEDROCK, COHERE, GOOGLE, GROQ, HUGGINGFACE, MISTRAL, OPENROUTER]
every_provider = pytest.mark.parametrize("name", ALL)


@pytest.fixture(autouse=True)
def addresses(server, monkeypatch, tmp_path):
    for provider in ("cohere", "google", "groq", "huggingface", "mistral", "openrouter"):
        monkeypatch.setenv(VARIABLES[provider].url, server.url)
        monkeypatch.setenv(VARIABLES[provider].key, "made-up-key")
    for name, value in {
        "ENDPOINT_URL_BEDROCK_RUNTIME": server.url,
        "REGION": "us-east-1",
        "ACCESS_KEY_ID": "made-up",
        "SECRET_ACCESS_KEY": "made-up",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": tmp_path / "none",
        "SHARED_CREDENTIALS_FILE": tmp_path / "none",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))


@every_provider
def test_a_call_its_result_and_an_answer(server, name):
    server.replies(terminal("df -h", tokens=(120, 7)), text("All is well."), text("Half", cut_off=True))
    first = ask(name)
    assert [(call.tool, call.arguments) for call in first.calls] == [("terminal", {"command": "df -h"})]
    assert (first.usage.input_tokens, first.usage.output_tokens) == (120, 7)
    last = ask(name, Turn(first, ("12% used",)))
    assert (last.text, last.cut_off) == ("All is well.", False)
    sent = json.dumps(server.requests[1].body)
    assert all(words in sent for words in ("Nobody is watching.", "Tidy up", "df -h", "12% used"))
    assert ask(name).cut_off


@every_provider
@pytest.mark.parametrize(("status", "retry"), [(401, False), (429, True), (503, True)])
def test_an_error_is_quoted_and_the_library_does_not_retry(server, name, status, retry):
    server.replies(error(status, "Their own words"), text("unasked"))
    problem = failure(name)
    assert (problem.retry, len(server.requests)) == (retry, 1)
    assert str(problem).endswith(f"(HTTP {status}): Their own words")


@every_provider
def test_a_dropped_connection_is_worth_a_retry(server, name):
    server.replies(text("", dropped=True), text("unasked"))
    assert (failure(name).retry, len(server.requests)) == (True, 1)


@pytest.mark.parametrize("name", [BEDROCK_STREAMED, BEDROCK, GOOGLE, GROQ, HUGGINGFACE, MISTRAL, OPENROUTER])
def test_an_image_is_sent(server, name):
    server.replies(terminal("look"), text("Red."))
    ask(name, Turn(ask(name), ("An image",), images={0: [images.prepare(RED)]}))
    assert "iVBORw0KGgo" in json.dumps(server.requests[1].body)


def test_a_model_known_to_take_no_images_is_not_sent_one(server):
    server.replies(terminal("look"))
    name = "mistral:codestral-latest"
    turn = Turn(ask(name), ("An image",), images={0: [images.prepare(RED)]})
    with pytest.raises(ImagesRefusedError):
        ask(name, turn)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "name",
    [
        *(ANTHROPIC, RESPONSES, BEDROCK_STREAMED, GOOGLE, GROQ, OPENROUTER),
        *("cohere:command-a-reasoning-08-2025", "ollama:gpt-oss:20b"),
    ],
)
def test_effort_changes_the_request(server, name):
    server.respond_with(lambda _: text("done"))
    for effort in (None, "low", "high"):
        ask(name, effort=effort)
    assert len({json.dumps(request.body) for request in server.requests}) == 3


@pytest.mark.parametrize(
    "name",
    [
        *("openai:gpt-4o", "openai-chat:homemade", BEDROCK, COHERE, HUGGINGFACE, "groq:qwen/qwen3-32b"),
        *(OLLAMA, "ollama:deepseek-r1"),
    ],
)
def test_effort_that_would_be_dropped_is_refused(server, name):
    assert "cannot be told an effort" in str(failure(name, effort="high"))
    assert server.requests == []


@pytest.mark.parametrize("name", [OLLAMA, BEDROCK, GROQ, MISTRAL, "google:gemini-2.5-flash"])
def test_search_is_refused_where_there_is_none(server, name):
    assert "MCP" in str(failure(name, search=True))
    assert server.requests == []


@pytest.mark.parametrize("name", [ANTHROPIC, RESPONSES, GOOGLE])
def test_searches_are_reported_and_paid_for(server, name):
    server.replies(text("Sunny."), text("Sunny.", searches=("weather Lima", "weather Cusco")), text("Yes."))
    plain, searched = ask(name), ask(name, search=True)
    assert ["earch" in json.dumps(request.body["tools"]) for request in server.requests] == [False, True]
    assert (searched.text, searched.searches) == ("Sunny.", ("weather Lima", "weather Cusco"))
    assert 0.02 <= round(searched.usage.cost - plain.usage.cost, 6) <= 0.03
    assert ask(name, Turn(searched, (), "Sure?"), search=True).text == "Yes."


@pytest.mark.parametrize("name", [ANTHROPIC, RESPONSES, GOOGLE, OPENROUTER])
def test_the_pages_that_an_answer_cites_are_listed_under_it_once_and_as_text(server, name):
    said, rain = "Rain, says https://a.test/.", ("https://b.test/Lima_(city)", "Rain](x) <b>\n@all")
    cites = ("https://a.test/", "Linked already"), rain, rain, ("javascript:go()", "No page")
    server.replies(text(said, searches=("weather",), cites=cites), text("Yes."))
    reply = ask(name, search=True)
    assert reply.text == f"{said}\n\nSources:\n- [Rain x b all](https://b.test/Lima_%28city%29)"
    ask(name, Turn(reply, (), "Sure?"), search=True)
    assert "Sources:" not in json.dumps(server.requests[1].body)


@pytest.mark.parametrize("name", [BEDROCK_STREAMED, BEDROCK])
def test_bedrock_is_told_to_cache_the_instructions_that_last(server, name):
    server.replies(text("Done."))
    ask(name, lasting=len("Nobody is"))
    blocks = [block.get("text") or [*block] for block in server.requests[0].body["system"]]
    assert blocks[-3:] == ["Nobody is", ["cachePoint"], "watching."]


def test_a_bedrock_stream_that_keeps_arriving_is_not_silent(server):
    server.replies(text("warm"), text("Slowly but surely, it comes.", pace=0.08))
    ask(BEDROCK_STREAMED)
    assert ask(BEDROCK_STREAMED, silence=1.5).text == "Slowly but surely, it comes."


def test_a_bedrock_stream_that_stalls_or_ends_early_is_no_answer(server):
    server.replies(text("Half", finish=""), text("Never", pace=30))
    assert "broke off" in str(failure(BEDROCK_STREAMED))
    assert "sent nothing for 0.3 s" in str(failure(BEDROCK_STREAMED, silence=0.3))


def upstream(status, said):
    about = {"raw": said, "provider_name": "DeepInfra"}
    body = {"error": {"message": "Provider returned error", "code": status, "metadata": about}}
    return raw(json.dumps(body), status=status)


def test_openrouter_gives_the_cause_behind_its_own_words(server):
    too_long = json.dumps({"error": {"message": "prompt is too long: 250000 tokens > 200000 maximum"}})
    server.replies(upstream(429, "It is temporarily rate-limited upstream."), upstream(400, too_long))
    assert str(failure(OPENROUTER)).endswith("DeepInfra said: It is temporarily rate-limited upstream.")
    problem = failure(OPENROUTER)
    assert (type(problem), problem.window) == (TooLongError, 200_000)


def test_openrouter_may_not_drop_an_effort_and_tells_that_it_searched(server):
    server.replies(
        text("Sunny.", usage={"server_tool_use_details": {"web_search_requests": 2}, "cost": 0.03})
    )
    reply = ask(OPENROUTER, effort="high", search=True)
    assert server.requests[0].body["provider"] == {"require_parameters": True}
    assert (reply.searches, reply.usage.cost) == (("",), 0.03)


def test_openais_commentary_is_no_part_of_its_answer(server):
    plan = "I will look first."
    server.replies(terminal("ls", commentary=plan), text("42", commentary=plan), text("", commentary=plan))
    first = ask(RESPONSES)
    assert [first.text, ask(RESPONSES, Turn(first, ("a",))).text, ask(RESPONSES).text] == [plan, "42", ""]
    assert "commentary" in [item.get("phase") for item in server.requests[1].body["input"]]


def test_only_a_server_of_ones_own_is_suspected_of_cutting(monkeypatch):
    assert all(map(is_hosted, [*ALL, "deepseek:deepseek-chat", "openai-chat:claude-sonnet-4-6", RESPONSES]))
    assert not any(map(is_hosted, [OLLAMA, "openai-chat:gpt-oss-20b", "anthropic:qwen3", "openai:llama"]))
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.groq.com/openai/v1")
    assert is_hosted("openai-chat:llama")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:11434/v1")
    assert not is_hosted("openai-chat:gpt-3.5-turbo")


@pytest.mark.parametrize("extra", access.EXTRAS)
def test_a_missing_library_names_the_command_that_installs_it(monkeypatch, extra):
    named_otherwise = {
        "bedrock": "boto3",
        "google": "google.genai",
        "huggingface": "huggingface_hub",
        "mistral": "mistralai",
    }
    library = named_otherwise.get(extra, extra)
    for module in [library, *(name for name in sys.modules if name.startswith(f"{library}."))]:
        monkeypatch.setitem(sys.modules, module, None)
    for kind in ("providers", "models"):
        monkeypatch.delitem(sys.modules, f"pydantic_ai.{kind}.{extra}", raising=False)
    command = shlex.split(str(failure(f"{extra}:not-installed")).split("`")[1])
    assert command == [sys.executable, "-m", "pip", "install", f"pydantic-ai-slim[{extra}]"]
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"][extra] == [f"pydantic-ai-slim[{extra}]"]
