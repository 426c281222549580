"""Choosing a model or an outside agent, finding its keys, and trying it."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import tomli_w
from pydantic import TypeAdapter, ValidationError

from tareas.config import Settings, key_file
from tareas.config.acp_profiles import PROFILES
from tareas.config.outside_agents import home_of
from tareas.config.providers import VARIABLES
from tareas.console.output import remark
from tareas.errors import InputError, TareasError
from tareas.setup.findings import Findings
from tareas.setup.questions import ask, can_ask
from tareas.task.engines import acp
from tareas.task.fields import ModelName
from tareas.text import clip

_TRIAL_SECS = 300
_OLLAMA = "http://localhost:11434/v1"
_BEDROCK = (
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
    *("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)
# The trial gets no other variable of this shell, so that it cannot pass on a key that the service will lack.
_INHERITED = ("PATH", "HOME", "USER", "LANG", "TMPDIR", "PYTHON", "LD_", "DYLD_", "SSL_CERT_")


def choose(settings: Settings) -> str:
    if can_ask():
        remark(
            "Which model should tasks use? Write PROVIDER:NAME, with the provider's own name for the model."
        )
        remark("Providers include anthropic, openai, openrouter, google and ollama.")
        if found := [acp.PREFIX + name for name, agent in PROFILES.items() if shutil.which(agent.command)]:
            remark(f"Or use an agent that is installed here: {', '.join(found)}.")
        remark("To run only shell commands, with no model, write script.")
    return ask("Model", otherwise="Give --model.", default=settings.agent.model)


def checked(model: str) -> str:
    try:
        return TypeAdapter[str](ModelName).validate_python(model)
    except ValidationError as error:
        raise InputError(f"model: {error.errors()[0]['ctx']['error']}") from None


def keys_for(model: str, home: Path, *, ask_again: bool) -> dict[str, str]:
    """What the key file must gain: taken from this shell, or else asked for."""
    provider, kept = model.partition(":")[0], key_file.read(home)
    names = VARIABLES.get(provider)
    wanted = (names.url, names.key, names.other_key) if names else _BEDROCK if provider == "bedrock" else ()
    new = {n: value for n in wanted if n not in kept and (value := os.environ.get(n, "").strip())}
    known = kept if ask_again else kept | new
    if names is None:
        return new
    # The format of openai-chat is what people's own servers speak.
    if names.url not in known and (not names.public_url or (provider == "openai-chat" and can_ask())):
        new[names.url] = ask("The server's address", default=new.get(names.url, names.public_url or _OLLAMA))
    if names.public_url and names.key not in known and names.other_key not in known:
        is_own = names.may_be_local and (kept | new).get(names.url, names.public_url) != names.public_url
        new[names.key] = ask(
            f"{names.key}{', if the server wants one' if is_own else ''} (not shown as you type)",
            otherwise=f"Set {names.key}, or put it in {home / key_file.NAME}.",
            default=new.get(names.key, "" if is_own else None),
            secret=True,
        )
    return {name: value for name, value in new.items() if value}


def sign_in(settings: Settings, model: str, *, again: bool) -> None:
    """An outside agent has a login of its own for Tareas, which only a person can make."""
    name = model.removeprefix(acp.PREFIX)
    if name != model and name in PROFILES and can_ask() and (again or not home_of(settings, name).exists()):
        remark(f"Sign in to {name}. This login is kept apart from your own.")
        # The config file does not exist yet.
        env = os.environ | {"TAREAS_CONFIG": os.devnull}
        if subprocess.call([sys.executable, "-P", "-m", "tareas", "connect", name], env=env, stdout=2):
            raise TareasError(f"Signing in to {name} did not work.")


def try_out(settings: Settings, model: str, keys: Mapping[str, str]) -> Findings:
    tables: dict[str, object] = {"agent": {"model": model}}
    if (name := model.removeprefix(acp.PREFIX)) in PROFILES:
        tables["acp"] = {name: {"home": str(home_of(settings, name))}}
    env = {n: v for n, v in os.environ.items() if n.startswith(_INHERITED) or n.lower().endswith("_proxy")}
    # Tareas's own settings could lead to the real database.
    env |= {n: v for n, v in key_file.read(settings.home).items() if not n.startswith("TAREAS_")}
    with tempfile.TemporaryDirectory(prefix="tareas-init-", ignore_cleanup_errors=True) as home:
        Path(home, "config.toml").write_text(tomli_w.dumps(tables), encoding="utf-8")
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-m", "tareas_workers.first_run"],
                env={**env, **keys, "TAREAS_HOME": home},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TRIAL_SECS,
            )
        except subprocess.TimeoutExpired:
            raise TareasError(f"{model} gave no answer in {_TRIAL_SECS // 60} minutes.") from None
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TareasError(f"The trial of {model} ended with status {done.returncode}. {clip(last, 300)}")
    return Findings.model_validate_json(done.stdout.splitlines()[-1])
