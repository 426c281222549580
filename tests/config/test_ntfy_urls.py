"""A one-way ntfy channel needs a topic that nobody can guess, or a login."""

from contextlib import nullcontext

import pytest

from tareas.channels.apprise.sending import DeliveryError, send
from tareas.config.loading import settings_from
from tareas.errors import ConfigError
from tests.support.ntfy_server import NtfyServer

RANDOM = "3f9c1e7ab25d48c06e1f7a9b"


def channel(url, folder):
    return settings_from(f'channels.default = "{url}"', folder / "c.toml", folder, {}).channels["default"]


@pytest.mark.parametrize(
    "url",
    [
        "ntfys://hush",
        "ntfy://127.0.0.1:9/hush",
        f"ntfy://own.test/{RANDOM}/hush",
        "ntfy://own.test?to=hush",
        f"ntfy://hush/{RANDOM}?mode=cloud",
        "https://ntfy.sh/hush",
        "ntfys://me:pw@hush",
        "ntfys://hush?token=tk_1",
        "ntfys://your-own-long-random-topic",
    ],
)
def test_a_guessable_topic_is_refused_and_not_repeated(url, tmp_path):
    with pytest.raises(ConfigError, match="could be guessed") as refusal:
        channel(url, tmp_path)
    assert "hush" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    "url",
    [
        f"ntfys://{RANDOM}",
        f"ntfy://own.test/{RANDOM}",
        "ntfy://me:pw@own.test/a",
        "ntfy://own.test/a?token=tk_1",
    ],
)
def test_a_random_topic_or_a_login_is_enough(url, tmp_path):
    assert channel(url, tmp_path) == url


@pytest.mark.parametrize(("strangers", "sent"), [("deny-all", 1), ("read-write", 0)])
def test_a_login_counts_only_if_the_server_keeps_strangers_out(tmp_path, strangers, sent):
    with NtfyServer(tmp_path, access_control=True, topic="alerts", auth_default_access=strangers) as server:
        url = f"ntfy://127.0.0.1:{server.port}/alerts?token={server.token}"
        with nullcontext() if sent else pytest.raises(DeliveryError, match="could be guessed"):
            send(channel(url, tmp_path), title="Disk", body="Full", level="success")
        assert len(server.messages) == sent
