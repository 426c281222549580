import json

import pytest

from tests.support.receivers import HttpReceiver
from tests.support.servers import free_port

TASK = '[[scheduler.tasks]]\nname = "{}"\nschedule = "{}"\nprompt = "Hi"\ntimezone = "Asia/Tokyo"\n'


def test_check_prints_next_runs_without_a_database(cli):
    cli.site.configure(TASK.format("brief", "daily at 9am") + TASK.format("old", "2020-01-01T00:00"))
    result = cli("check")
    assert (result.status, result.out.count("09:00 JST")) == (0, 3)
    assert "is in the past" in result.err
    assert "2 tasks would fail" in result.err
    assert [len(task["next"]) for task in cli.json("check")["tasks"]] == [3, 0]
    assert list(cli.site.home.iterdir()) == [cli.site.config_path]


def test_check_lists_every_fault_and_no_secret(cli):
    channels = '[channels]\nops = "nonsense://hunter2secret"\n'
    cli.site.configure(channels + TASK.format("a", "sometimes") + TASK.format("b", "daily") + "timout = 1")
    result = cli("check", "--json")
    assert (result.status, result.out) == (2, "")
    faults = result.err.splitlines()
    for fault, words in zip(faults, ['task "a"', 'Did you mean "timeout"', 'channel "ops"'], strict=True):
        assert fault.startswith(str(cli.site.config_path))
        assert words in fault
    assert "hunter2" not in result.err


@pytest.mark.parametrize("command", ["check", "sync"])
def test_a_missing_file_is_bad_input(cli, command):
    assert "no config file" in cli.refusal(command)
    assert "absent.toml" in cli.refusal(command, "--config", "absent.toml")


def test_the_config_flag_stands_before_or_after_the_command(cli):
    (cli.site.folder / "other.toml").write_text(TASK.format("brief", "daily"))
    assert "1 task" in cli.out("--config", "other.toml", "check")
    assert "1 task" in cli.out("--config=other.toml", "check")
    assert "1 task" in cli.out("check", "--config", "other.toml")


def test_sync_reports_changes_and_its_tasks_can_only_be_paused(cli):
    cli.site.configure(TASK.format("a", "daily") + TASK.format("b", "daily"))
    assert cli.json("sync")["added"] == ["a", "b"]
    assert str(cli.site.config_path) in cli.refusal("edit", "a", "--prompt", "New")
    assert str(cli.site.config_path) in cli.refusal("delete", "a")
    assert cli.json("pause", "a")["status"] == "paused"
    cli.site.configure(TASK.format("a", "weekly"))
    assert cli.out("sync").startswith('Updated "a"\nRemoved "b"\n')


def test_notify_test_reports_each_channel(cli):
    assert "no channels" in cli.refusal("notify-test")
    with HttpReceiver() as up, HttpReceiver() as down:
        cli.site.configure(f'[channels]\nup = "{up.url}"\ndown = "{down.url}"')
        assert "accepted" in cli.out("notify-test", "up")
        assert (len(up.accepted), down.requests) == (1, [])
        down.answer(502)
        result = cli("notify-test", "--json")
    good, bad = json.loads(result.out)
    assert (result.status, good["ok"], bad["ok"]) == (1, True, False)
    assert "502" in bad["error"]
    assert 'Did you mean "down"' in cli.refusal("notify-test", "donw")


def test_status_fails_without_a_beat(cli):
    cli.site.scheduler.run(cli.site.create().id)
    result = cli("status")
    assert result.status == 1
    assert "1 queued" in result.out
    assert "Problem: No beat" in result.out
    assert json.loads(cli("status", "--json").out)["ok"] is False


def test_a_database_that_is_down_is_one_line(cli, monkeypatch):
    monkeypatch.setenv("TAREAS_DATABASE_URL", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/tareas")
    line, status = cli.refusal("list", "--json", status=1), cli("status")
    assert "Cannot use the database" in line
    assert (status.status, "down" in status.out, "queued" in status.out) == (1, True, False)
    assert "hunter2" not in line + status.out
