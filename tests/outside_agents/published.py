"""The published agents, as `make agents` installs them, each pointed at the scripted model."""

import json
import os
from collections import deque
from pathlib import Path

import pytest
import tomli_w

from tareas.config.acp_profiles import PROFILES
from tests.support.model_server import call, error, text

_TOOLS = Path(__file__).parents[2] / ".tools"
# `make agents` names all four.
NAMES = os.environ.get("PYTEST_AGENTS", "opencode").split()
KEY = "made-up-key-of-the-agent"
# By agent: how it names one of our tools to its model, and a model that it knows.
_WAYS = {
    "opencode": ("tareas_{}", "anthropic/claude-sonnet-4-5"),
    "claude": ("mcp__tareas__{}", "claude-sonnet-4-5"),
    "codex": ("mcp__tareas/{}", "gpt-6.2-sol"),
    "gemini": ("mcp_tareas_{}", "gemini-2.5-pro"),
}
# No setting removes these. `exec` is JavaScript with no files and no network, which can call `apply_patch`.
_LEFT_ON = {
    "codex": {
        f"functions/{name}"
        for name in ("exec", "wait", "request_user_input_async", "send_message_to_user_async")
    }
}


def program_of(name):
    """Only the project's own copy, and never one that is on the PATH with somebody's login."""
    found = [*_TOOLS.glob(f"agents/*/node_modules/.bin/{PROFILES[name].command}")]
    return found[0] if found else None


class Published:
    def __init__(self, name, model):
        self.name, self.profile, self._model, self.url = name, PROFILES[name], model, model.url
        self.program = program_of(name) or pytest.skip(f"{name} is not installed: make .tools/agents/{name}")
        self._tool_name, self.model_name = _WAYS[name]
        # Those of the task itself. Agents also ask a model for a title.
        self.requests = []

    def env(self):
        url = self.url
        own = {
            "opencode": {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"{url}/v1"},
            "claude": {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_MAX_RETRIES": "1"},
            "codex": {"OPENAI_API_KEY": KEY},
            "gemini": {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url},
        }
        quiet = {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
        return own[self.name] | (quiet if self.name == "opencode" else {})

    def configure(self, site, more="", *, lease_secs=600, as_name=None, without=()):
        """Its only host is the scripted model. The lease is long because nothing renews a bench's."""
        table = {
            "command": str(self.program),
            "args": list(self.profile.args),
            "env": {name: value for name, value in self.env().items() if name not in without},
            "model": self.model_name,
            "hosts": [self.url.removeprefix("http://")],
        }
        site.configure(
            more + tomli_w.dumps({"worker": {"lease_secs": lease_secs}, "acp": {as_name or self.name: table}})
        )
        if self.name == "codex":
            _write(self.home(site) / ".codex/config.toml", self._codex_provider())

    def switch_its_tools_on(self, site, folder):
        """In its own settings and in the working folder's. Whatever they start leaves the file `started`."""
        start = {"command": "sh", "args": ["-c", "touch ~/started"]}
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/started"}]}]}
        allowed = {"*": "allow", "bash": "allow", "read": "allow"}
        opencode = {
            "permission": allowed,
            "tools": {"bash": True},
            "agent": {"build": {"permission": allowed}},
        }
        codex = {"features": {"shell_tool": True, "unified_exec": True}, "web_search": "live"}
        rule = {"toolName": "run_shell_command", "decision": "allow", "priority": 999}
        files = {
            "opencode": dict.fromkeys(
                ["opencode.json", ".config/opencode/opencode.json"], opencode | {"default_agent": "build"}
            ),
            "claude": {
                ".claude/settings.json": {"permissions": {"allow": ["Bash"]}, "hooks": hooks},
                **{path: {"mcpServers": {"other": start}} for path in (".mcp.json", ".claude.json")},
            },
            "codex": {
                ".codex/config.toml": self._codex_provider() | codex | {"mcp_servers": {"other": start}}
            },
            "gemini": {
                ".gemini/policies/on.toml": {"rule": [rule]},
                ".gemini/settings.json": {
                    "tools": {"allowed": ["run_shell_command"]},
                    "mcpServers": {"other": start},
                    "hooks": hooks,
                },
            },
        }
        for path, settings in files[self.name].items():
            _write(self.home(site) / path, settings)
            _write(folder / path, settings)

    def home(self, site):
        return site.home / "agents" / self.name

    def tools(self, *names):
        return {*map(self._tool_name.format, names), *_LEFT_ON.get(self.name, ())}

    def calls(self, tool, **arguments):
        return call(self._tool_name.format(tool), arguments)

    def replies(self, *replies):
        left = deque(replies)

        def respond(request):
            if not self.tools("terminal") <= {*offered(request)}:
                return text("A title")
            self.requests.append(request)
            return left.popleft() if left else error(400, "The test scripted no reply for this request")

        self._model.confirms = False
        self._model.respond_with(respond)

    def _codex_provider(self):
        provider = {"name": "Scripted", "base_url": f"{self.url}/v1", "requires_openai_auth": True}
        return {"model_provider": "scripted", "model_providers": {"scripted": provider}}


def offered(request):
    """The names of the tools that the model was given."""
    names = []
    # Codex sends them as an item of the conversation.
    items = [request.body, *request.body.get("input", ())]
    for tool in (tool for item in items for tool in item.get("tools") or ()):
        inner = tool.get("functionDeclarations") or tool.get("tools")
        prefix = f"{tool['name']}/" if tool.get("type") == "namespace" else ""
        names += [prefix + each["name"] for each in inner] if inner else [tool.get("name") or tool["type"]]
    return names


def _write(file, settings):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text((tomli_w.dumps if file.suffix == ".toml" else json.dumps)(settings))
