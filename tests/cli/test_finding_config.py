"""Which config file a command in a second terminal gets."""

import pytest

from tareas.config import load_settings
from tareas.supervisor.lock import home_lock

CREATE = ("create", "--name", "a", "--schedule", "daily", "--prompt", "Hi")
ZONE = '[scheduler]\ntimezone = "{}"\n'


@pytest.fixture
def here(cli):
    path = cli.site.folder / "config.toml"
    path.write_text(ZONE.format("Asia/Tokyo"))
    return path


def test_the_file_of_up_is_used_only_while_it_runs(cli, here):
    with home_lock(cli.site.home, here):
        assert cli.json(*CREATE)["timezone"] == "Asia/Tokyo"
        assert cli("check").err == ""
        assert load_settings(follow_up=False).config_digest is None
    assert cli.json(*CREATE)["timezone"] == "UTC"
    with home_lock(cli.site.home, None):
        assert cli.json(*CREATE)["timezone"] == "UTC"


def test_a_named_file_and_the_homes_beat_that_of_up(cli, here):
    (cli.site.folder / "other.toml").write_text(ZONE.format("America/Lima"))
    with home_lock(cli.site.home, here):
        assert cli.json(*CREATE, "--config", "other.toml")["timezone"] == "America/Lima"
        cli.site.configure(ZONE.format("Europe/Madrid"))
        assert cli.json(*CREATE)["timezone"] == "Europe/Madrid"


def test_a_file_of_up_that_is_gone_is_named(cli):
    with home_lock(cli.site.home, cli.site.folder / "gone.toml"):
        assert "gone.toml, the file of the running `tareas up`, is gone" in cli.refusal(*CREATE)


def test_a_file_in_the_current_folder_is_pointed_out_until_one_is_loaded(cli, here):
    commands = [CREATE, ("edit", "a", "--prompt", "Ho"), ("check",), ("sync",), ("notify-test",)]
    for command in commands:
        assert "add --config config.toml" in cli(*command).err
    assert cli.json("show", "a")["timezone"] == "UTC"
    cli.site.configure("")
    for command in commands:
        assert "add --config" not in cli(*command).err


def test_check_warns_of_what_is_ignored_and_leaves_other_programs_alone(cli):
    cli.site.configure('model = "script"\ntitle = "x"\n[channel]\nops = "json://127.0.0.1:9/hunter2"\n')
    result = cli("check")
    assert (result.status, result.err.count("Warning"), "hunter2" in result.err) == (0, 2, False)
    assert "Put it under [agent]" in result.err
    assert "Did you mean [channels]?" in result.err
    cli.site.configure('[channel]\nname = "stable"\n[model]\nsize = 3\n[links]\nhome = "http://localhost"\n')
    assert cli("check").err == ""


@pytest.mark.parametrize("secure", ["", "s"])
def test_check_suggests_json_for_a_plain_webhook(cli, secure):
    cli.site.configure(f'[channels]\nops = "http{secure}://127.0.0.1:9/hunter2"')
    line = cli.refusal("check")
    assert f"json{secure}://" in line
    assert "hunter2" not in line
