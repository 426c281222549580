from types import SimpleNamespace

import pytest

from tareas.config import load_settings
from tareas.errors import ConfigError
from tareas.web.access import Access, ThrottledError
from tareas.web.server import connect


def coming_from(address):
    return SimpleNamespace(client=SimpleNamespace(host=address))


@pytest.fixture
def clock():
    return SimpleNamespace(now=0.0)


@pytest.fixture
def access(tmp_path, clock):
    environ = {"TAREAS_HOME": str(tmp_path), "TAREAS_TOKEN": "short", "TAREAS_AGENT_TOKEN": "agent"}
    return Access(connect(load_settings(environ=environ)), lambda: clock.now)


def holder(access, token, address):
    actor = access.identify(token, coming_from(address), "http")
    return actor and actor.name


def test_only_the_exact_tokens_are_known(access):
    tokens = ("short", "agent", "", "shor", "Short", "ñ\ud800")
    assert [holder(access, token, "a") for token in tokens] == ["token holder", "agent", *[None] * 4]


def test_guessing_a_short_token_is_held_back_for_a_minute(access, clock):
    for _ in range(10):
        holder(access, "agent", "a")
        holder(access, "guess", "a")
    clock.now = 45
    with pytest.raises(ThrottledError, match="in 15 s"):
        holder(access, "short", "a")
    assert holder(access, "short", "b") == "token holder"
    clock.now = 60
    assert holder(access, "short", "a") == "token holder"


def test_changing_address_does_not_escape_the_throttle(access):
    for number in range(100):
        holder(access, "guess", str(number))
    with pytest.raises(ThrottledError):
        holder(access, "short", "new")


def test_agent_token_cannot_be_the_one_kept_for_the_person(tmp_path):
    (tmp_path / "token").write_text("same")
    with pytest.raises(ConfigError, match="must differ"):
        Access(connect(load_settings(environ={"TAREAS_HOME": str(tmp_path), "TAREAS_AGENT_TOKEN": "same"})))
