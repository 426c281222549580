"""A one-way ntfy channel needs a topic that nobody can guess, or a login."""

import pytest

from tareas.config.loading import settings_from
from tareas.errors import ConfigError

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
