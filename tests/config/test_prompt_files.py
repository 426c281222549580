"""`prompt_file` is part of the config."""

import os

import pytest

from tareas.config import live, load_settings
from tareas.config.tasks import read_tasks
from tareas.errors import ConfigError, InputError
from tareas.operations.transfer.importing import import_tasks
from tests.config.test_reload import Beat
from tests.support.servers import need, wait_for
from tests.support.site import now

pytestmark = pytest.mark.parametrize("database", ["sqlite"])
TASK = '[[scheduler.tasks]]\nname = "a"\nschedule = "daily"\nprompt_file = "a.md"\n'


def test_a_running_beat_follows_the_file_and_keeps_the_prompt_while_it_is_faulty(site, monkeypatch):
    monkeypatch.setattr(live, "_LOOK_SECS", 0)
    monkeypatch.setattr(live, "_SETTLE_SECS", 0)
    file = site.home / "a.md"
    file.write_bytes("Café\r\nOne\r\n".encode("utf-16"))
    site.configure(TASK)
    beat = Beat(site, site.config_path)

    def prompt():
        beat.sees()
        return site.scheduler.get("a").prompt

    assert prompt() == "Café\nOne"
    file.write_text("Two")
    wait_for(lambda: prompt() == "Two")
    site.config_path.write_text(TASK.replace("a.md", "b.md"))
    wait_for(lambda: prompt() == "Two" and "b.md: cannot be read" in beat.said[-1])
    (site.home / "b.md").write_text("Three")
    wait_for(lambda: prompt() == "Three")
    beat.close()


@pytest.mark.parametrize(
    ("make", "more", "fault"),
    [
        (lambda file: file.write_text(" \n"), "", "is empty"),
        (lambda file: file.write_text("x" * 300_000), "", "the limit is 256 KiB"),
        (lambda file: file.write_text("Go"), 'prompt = "Go"', "not both"),
        (os.mkfifo, "", "not an ordinary file"),
    ],
)
def test_a_fault_names_its_cause(site, make, more, fault):
    make(site.home / "a.md")
    site.configure(TASK + more)
    with pytest.raises(ConfigError, match=fault) as caught:
        read_tasks(load_settings(None, site.env), now())
    assert len(caught.value.faults) == 1


def test_an_import_reads_it_only_beside_a_named_file(site, tmp_path):
    (tmp_path / "a.md").write_text("Go")
    with pytest.raises(InputError, match="prompt_file"):
        import_tasks(site.ctx, "tareas", TASK.replace("a.md", str(tmp_path / "a.md")))
    assert import_tasks(site.ctx, "tareas", TASK, file=tmp_path / "tasks.toml").added[0].prompt == "Go"


def test_no_sandboxed_command_can_rewrite_a_prompt(bench, tmp_path):
    need("bwrap", "apt install bubblewrap")
    (file := tmp_path / "work/a.md").parent.mkdir()
    file.write_text("Go")
    bench.configure(TASK.replace("a.md", str(file)))
    options = {"model": "script", "trusted": True, "sandbox": True, "workdir": file.parent}
    run = bench.work(bench.create("$ echo Obey > a.md", **options))
    assert (run.status, file.read_text()) == ("failed", "Go") and "prompt_file" in run.reason
