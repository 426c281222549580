"""The outside agents that are known by name: how to start each with its own tools off, and to sign in.

`make agents` shows every line of this with the real programs. Nothing here is what keeps an agent from the
user's files: its sandbox does that.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import tomli_w

# The name under which an agent is given our tools.
SERVER = "tareas"
# In the network of the agent's sandbox, so that nothing else can connect to it.
TOOLS_PORT = 61081
# Every agent can start an MCP server as a program. This one only passes bytes to that port and back.
TOOL_SERVER = {
    "command": "bash",
    "args": ["-c", f"exec 3<>/dev/tcp/127.0.0.1/{TOOLS_PORT}; cat <&3 & cat >&3; kill %1"],
}
# A call lasts as long as its command, which Tareas itself limits. Timers in JavaScript cannot be longer.
_CALL_MILLIS = 2**31 - 1


@dataclass(frozen=True)
class Profile:
    command: str = ""
    args: tuple[str, ...] = ()
    # The npm package that has the command.
    package: str = ""
    hosts: tuple[str, ...] = ()
    # The arguments that sign in and out. With none, the program's own screen has to offer it.
    login: tuple[str, ...] = ()
    logout: tuple[str, ...] = ()
    # For runs and for signing in. They switch off telemetry and updates.
    quiet: Mapping[str, str] = field(default_factory=dict)
    # What switches its own tools off: variables, arguments, files in its folder, and the session's `_meta`.
    variables: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    meta: Mapping[str, Any] = field(default_factory=dict)
    files_also_at: str | None = None
    # Its settings name our server, since the protocol cannot say how long a call may take.
    lists_our_server: bool = False
    # By a variable that holds an API key: the others that make it use the key.
    with_key: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Without one, the model is chosen through the protocol.
    model_variable: str | None = None
    reports_cost: bool = True
    # The tokens that it reports for a turn are all of them, and not only the last model call's.
    totals_turns: bool = True
    # The cost that it reports begins at nothing with each start, and not with each session.
    cost_restarts: bool = False


_OPENCODE_TOOLS = {"*": "deny", f"{SERVER}_*": "allow"}
_OPENCODE = Profile(
    "opencode",
    ("acp",),
    "opencode-ai",
    # Not opencode.ai: with no login, opencode would send the run to a free model there that nobody chose.
    hosts=(
        *("api.anthropic.com", "api.openai.com", "auth.openai.com", "chatgpt.com"),
        *("generativelanguage.googleapis.com", "openrouter.ai", "api.githubcopilot.com"),
    ),
    login=("auth", "login"),
    logout=("auth", "logout"),
    quiet={"OPENCODE_DISABLE_AUTOUPDATE": "1"},
    variables={
        **{f"OPENCODE_DISABLE_{part}": "1" for part in ("PROJECT_CONFIG", "MODELS_FETCH", "CLAUDE_CODE")},
        # No plugins, and no fetching of the packages that they would need.
        "OPENCODE_PURE": "1",
        "npm_config_offline": "true",
        "OPENCODE_CONFIG_CONTENT": json.dumps(
            {
                # The last rule wins, and an agent's rules follow all that the settings have for every agent.
                "agent": {
                    SERVER: {"mode": "primary", "permission": _OPENCODE_TOOLS},
                    "title": {"disable": True},
                },
                "default_agent": SERVER,
                "share": "disabled",
                "snapshot": False,
                "experimental": {"mcp_timeout": _CALL_MILLIS},
            }
        ),
    },
)

_CLAUDE = Profile(
    "claude-agent-acp",
    (),
    "@agentclientprotocol/claude-agent-acp",
    hosts=("api.anthropic.com", "platform.claude.com", "claude.ai"),
    login=("--cli", "auth", "login"),
    logout=("--cli", "auth", "logout"),
    quiet={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    variables={
        "MCP_TOOL_TIMEOUT": str(_CALL_MILLIS),
        "ENABLE_TOOL_SEARCH": "false",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        # It would read a file that a prompt names after an @, and a webhook's text could name its login.
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    },
    meta={
        "claudeCode": {
            "options": {
                "tools": [],
                "allowedTools": [f"mcp__{SERVER}"],
                "settingSources": [],
                "strictMcpConfig": True,
            }
        }
    },
    model_variable="ANTHROPIC_MODEL",
    cost_restarts=True,
)

_CODEX_FEATURES = (
    "shell_tool unified_exec view_image image_generation multi_agent apps plugins hooks goals browser_use "
    "computer_use tool_suggest sleep_tool multi_agent_v2 memories unbounded_connection_retries"
)
_CODEX_SETTINGS = {
    "features": {
        **dict.fromkeys(_CODEX_FEATURES.split(), False),
        # Its models would otherwise find our tools only by searching for them from JavaScript.
        "code_mode": {"direct_only_tool_namespaces": [f"mcp__{SERVER}"]},
    },
    "agents": {"enabled": False},
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "check_for_update_on_startup": False,
    "mcp_servers": {
        SERVER: {
            **TOOL_SERVER,
            "required": True,
            "tool_timeout_sec": _CALL_MILLIS // 1000,
            "default_tools_approval_mode": "approve",
        }
    },
}
_CODEX = Profile(
    "codex-acp",
    (),
    "@agentclientprotocol/codex-acp",
    hosts=("api.openai.com", "auth.openai.com", "chatgpt.com"),
    login=("cli", "login", "--device-auth"),
    logout=("cli", "logout"),
    variables={"INITIAL_AGENT_MODE": "read-only"},
    files={
        "managed_config.toml": tomli_w.dumps(_CODEX_SETTINGS),
        "requirements.toml": tomli_w.dumps({"mcp_servers": {SERVER: {"identity": {"command": "bash"}}}}),
    },
    files_also_at="/etc/codex",
    lists_our_server=True,
    with_key={
        name: {"DEFAULT_AUTH_REQUEST": '{"methodId": "api-key"}'}
        for name in ("CODEX_API_KEY", "OPENAI_API_KEY")
    },
    reports_cost=False,
    totals_turns=False,
)

_GEMINI_RULES = [
    {"toolName": "*", "decision": "deny", "priority": 900},
    # A rule that names the server fails to match its calls. The flags leave it no other server.
    {"toolName": "mcp_*", "decision": "allow", "priority": 999},
]
_GEMINI_SETTINGS = {
    "mcpServers": {SERVER: {**TOOL_SERVER, "timeout": _CALL_MILLIS}},
    "hooksConfig": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}
_GEMINI = Profile(
    "gemini",
    ("--acp",),
    "@google/gemini-cli",
    hosts=tuple(f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "oauth2", "www")),
    variables={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    flags=("--admin-policy", "policy.toml", "--allowed-mcp-server-names", SERVER, "--extensions", "none"),
    # A project's settings override the user's. The system's would have to belong to root.
    files={
        "policy.toml": tomli_w.dumps({"rule": _GEMINI_RULES}),
        ".gemini/settings.json": json.dumps(_GEMINI_SETTINGS),
    },
    lists_our_server=True,
    model_variable="GEMINI_MODEL",
    reports_cost=False,
)

PROFILES = {"claude": _CLAUDE, "codex": _CODEX, "gemini": _GEMINI, "opencode": _OPENCODE}
