"""`${NAME}` keeps secrets out of the config file."""

import json
import sys

import pytest

from tareas.config import load_settings, references
from tareas.errors import ConfigError, TareasError
from tareas.operations.config import checks
from tareas.service.known_secrets import mask_for
from tareas.text.masking import HIDDEN
from tests.support import mcp_server
from tests.support.model_server import call, text

VALUE = "made-up-0123456789"
FILE = """
[channels]
default = "${ALERTS}"
phone = { kind = "telegram", token = "${BOT}", chat = "${CHAT}" }

[mcp.tracker]
url = "${BASE}/mcp"
headers = { X-Team = "team ${TEAM}" }
"""
SET = {
    "ALERTS": "json://127.0.0.1:9/hook",
    "BOT": "12345:abcDEF678\r\n",
    "CHAT": "987654321",
    "BASE": "https://tracker.example.com",
    "TEAM": VALUE,
}


def loaded(folder, variables):
    (folder / "config.toml").write_text(FILE)
    return load_settings(environ={"TAREAS_HOME": str(folder)} | variables)


@pytest.mark.parametrize(
    ("written", "means"),
    [
        ("a${A}b${env:A}", "a1b1"),
        ("${A:-x} ${B:-x y} ${B:-}", "1 x y "),
        ("$A $${A} $${B} ${1} ${A $$", "$A ${A} ${B} ${1} ${A $$"),
        ("${NESTED}", r"${A}\1"),
    ],
)
def test_the_forms(written, means):
    assert references.expand(written, {"A": "1", "NESTED": r"${A}\1"}) == means


def test_values_are_put_in_and_masked(tmp_path):
    settings = loaded(tmp_path, SET)
    server, phone = settings.mcp_server("tracker"), settings.channel("phone")
    assert (server.url, server.headers) == ("https://tracker.example.com/mcp", {"X-Team": f"team {VALUE}"})
    assert (settings.channel("default"), phone.token, phone.chat) == (
        SET["ALERTS"],
        "12345:abcDEF678",
        987654321,
    )
    assert mask_for(settings)(f"{VALUE} {phone.token} {phone.chat}") == f"{HIDDEN} {HIDDEN} 987654321"
    assert VALUE not in repr(settings) and checks.check(settings).warnings == []


def test_a_process_without_them_has_the_same_config_and_names_what_it_lacks(tmp_path):
    settings = loaded(tmp_path, {"CHAT": ""})
    assert settings.config_digest == loaded(tmp_path, SET).config_digest
    assert [warning.partition(", which")[0] for warning in checks.check(settings).warnings] == [
        'The channel "default" needs the variable ALERTS',
        'The channel "phone" needs the variables BOT, CHAT',
        "[mcp.tracker] needs the variables BASE, TEAM",
    ]
    [tried] = checks.try_channels(settings, "default")
    assert not tried.ok and "ALERTS" in tried.error


def test_a_bad_value_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(TareasError, match="expected a URL") as of_server:
        loaded(tmp_path, SET | {"BASE": VALUE}).mcp_server("tracker")
    with pytest.raises(ConfigError, match="BotFather") as of_channel:
        loaded(tmp_path, SET | {"BOT": f"{VALUE} !"})
    assert VALUE not in f"{of_server.value} {of_channel.value.faults}"


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_server_is_given_the_value_and_the_model_is_not(bench, model):
    config = f"[mcp.local]\ncommand = {json.dumps(sys.executable)}\n"
    config += 'args = ["${SCRIPT}"]\nenv = { SEEN = "is ${TEAM}" }'
    bench.env["SCRIPT"] = mcp_server.__file__
    bench.configure(config)
    task = bench.create(trusted=True, tools=["local"])
    assert "[mcp.local] needs the variable TEAM" in bench.work(task).reason

    bench.env["TEAM"] = VALUE
    bench.configure(config)
    model.replies(call("local_getenv", {"name": "SEEN"}), text("done"))
    assert bench.work(task).status == "succeeded"
    assert f"is {HIDDEN}" in model.requests[-1].results[0]
