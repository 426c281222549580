"""A running process follows its config file, and a bad or half-saved file costs nothing."""

import sys
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

import pytest

from tareas.config import live, load_settings
from tareas.config.live import LiveSettings
from tareas.errors import ConfigError, ConflictError
from tareas.operations.config.state import ConfigState, config_state
from tareas.operations.config.sync import sync
from tareas.operations.context import Actor, Context
from tareas.operations.notices import notices
from tareas.operations.transfer import backups
from tareas.service.known_secrets import mask_for
from tareas.task.definition import define
from tareas.task.guards import taken_off
from tareas_beat import startup
from tareas_beat.delivery.chat_services import ChatServices
from tareas_beat.delivery.delivery_sender import DeliverySender
from tareas_beat.jobs import config_follower
from tareas_beat.jobs.config_follower import ConfigFollower
from tareas_workers.claim import claim
from tareas_workers.drain import Drain
from tareas_workers.runs.slots import Slots
from tareas_workers.tools.mcp_tools import McpTools
from tests.config.test_sync import entry, synced
from tests.support.receivers import HttpReceiver
from tests.support.servers import wait_for
from tests.support.site import Site, now

A, B, C = entry("a"), entry("b"), entry("c")
LIMIT = "[agent]\nmax_daily_tokens = 7\n"
SECRET = "n3w-s3cr3t-0f-the-file"


class Beat:
    """Beat's steps for the file, taken by the test."""

    def __init__(self, site, path):
        self.said = []
        settings = load_settings(path, site.env)
        config = LiveSettings(settings, "beat", site.env, lambda message, _: self.said.append(message))
        self.ctx = Context.connect(config, Actor("test", "beat"))
        self.path, self.follower = settings.config_path, ConfigFollower(self.ctx)
        startup.open_for_work(self.ctx)

    def close(self):
        self.ctx.close()

    def sees(self, text=None):
        if text is not None:
            self.path.write_text(text)
        self.follower.follow()
        return config_state(self.ctx)


@pytest.fixture
def start(site, monkeypatch):
    for module, name in ((live, "_LOOK_SECS"), (live, "_SETTLE_SECS"), (config_follower, "_LOOK_SECS")):
        monkeypatch.setattr(module, name, 0)
    beats = []

    def started(text, path=None):
        assert site.scheduler
        if text is not None:
            (path or site.config_path).write_text(text)
        beats.append(Beat(site, path))
        return beats[-1]

    yield started
    for beat in beats:
        beat.close()


def names(site):
    return sorted(task.name for task in site.scheduler.list())


def test_a_bad_file_changes_nothing_until_it_is_put_right(site, start):
    beat = start(None)
    assert beat.sees() == beat.sees(LIMIT + A + B) == ConfigState()
    before = site.scheduler.list()
    assert len(before) == 2
    for text, words in [
        ("[agent", "not valid TOML"),
        (A + entry("b", "sometimes"), "sometimes"),
        ("", "is empty"),
        ("# My tasks\n", "is empty"),
        (None, "No such file"),
    ]:
        if text is None:
            beat.path.unlink()
        assert words in beat.sees(text).fault
        assert (site.scheduler.list(), beat.ctx.settings.agent.max_daily_tokens) == (before, 7)
    assert len(beat.said) == len(set(beat.said))
    assert beat.sees(LIMIT + A + B) == beat.sees(A + B + C) == ConfigState()
    assert (names(site), beat.ctx.settings.agent.max_daily_tokens) == (["a", "b", "c"], 10_000_000)


def states(site):
    return {task.name: (task.status, *(t.kind for t in task.troubles)) for task in site.scheduler.list()}


HELD, GOING, PAUSED = ("paused", "needs_sync"), ("active",), ("paused",)


def test_a_reload_pauses_what_it_would_remove_until_the_file_is_whole(site, start):
    beat = start(A + B + C)
    site.scheduler.pause("c")
    site.sql("UPDATE scheduled_tasks SET next_run_at = :at WHERE name = 'b'", at=now() - timedelta(seconds=1))
    owed = site.scheduler.get("b").next_run_at
    assert 'has paused the tasks "b", "c". If you meant that, run `tareas sync`' in beat.sees(A).fault
    assert states(site) == {"a": GOING, "b": HELD, "c": HELD}
    assert [task.name for task in site.scheduler.list(state="attention")] == ["b", "c"]
    with pytest.raises(ConflictError, match="tareas sync"):
        site.scheduler.resume("b")
    assert beat.sees(A + B + C) == ConfigState()
    b = site.scheduler.get("b")
    assert (b.status, b.next_run_at, states(site)["c"]) == ("active", owed, PAUSED)


def test_a_person_who_pauses_a_held_task_keeps_it_paused(site, start):
    beat = start(A + B)
    beat.sees(A)
    site.scheduler.pause("b")
    beat.sees(A + B)
    assert states(site) == {"a": GOING, "b": PAUSED}


def test_a_held_task_waits_for_a_person_after_a_restore(site, start, tmp_path):
    start(A + B).sees(A)
    backups.back_up(site.ctx, tmp_path / "backup")
    (tmp_path / "other").mkdir()
    with Site(tmp_path / "other") as other:
        backups.restore(other.ctx, tmp_path / "backup")
        synced(other, A + B)
        assert states(other)["b"] == ("paused", "restored")


@pytest.mark.parametrize("confirm", ["sync", "restart"])
def test_a_sync_or_a_start_confirms_what_a_reload_held(site, start, confirm):
    beat = start(entry("a", more="sandbox = true") + B)
    assert "tareas sync" in beat.sees(LIMIT + A).fault
    assert (site.scheduler.get("a").sandbox, beat.ctx.settings.agent.max_daily_tokens) == (True, 7)
    assert "(sandbox)" in site.scheduler.get("a").troubles[0].reason
    site.configure(LIMIT + A)
    sync(site.ctx) if confirm == "sync" else start(None)
    assert beat.sees() == ConfigState()
    assert (states(site), site.scheduler.get("a").sandbox) == ({"a": GOING}, False)
    beat.sees(A + B)
    assert states(site) == {"a": GOING, "b": GOING}


def test_a_task_that_returns_without_a_guard_is_held_too(site, start):
    guarded = entry("b", more="sandbox = true")
    start(A + guarded)
    beat = start(A)
    beat.sees(A + B)
    assert (states(site)["b"], site.scheduler.get("b").sandbox) == (HELD, True)
    assert (beat.sees(A + guarded), states(site)["b"]) == (ConfigState(), GOING)


@pytest.mark.parametrize("unasked", ["trusted = true", 'allow = ["ls"]'])
@pytest.mark.parametrize(("rest", "state"), [("", GOING), ("paused = true", PAUSED)])
def test_a_new_task_runs_nothing_unasked_until_a_sync(site, start, unasked, rest, state):
    beat = start(A)
    for text in (unasked, whole := f"{unasked}\nsandbox = true\n{rest}"):
        assert "tareas sync" in beat.sees(A + entry("b", more=text)).fault
        b = site.scheduler.get("b")
        assert (states(site)["b"], b.trusted, b.allow) == (HELD, False, ())
    synced(site, A, entry("b", more=whole))
    b = site.scheduler.get("b")
    assert (states(site)["b"], b.sandbox, bool(b.trusted or b.allow)) == (state, True, True)


def test_a_reload_renames_adds_and_tightens_at_once(site, start):
    beat = start(A + entry("b", more="trusted = true"))
    ids = [task.id for task in site.scheduler.list()]
    new = A.replace('"a"', '"renamed"') + entry("b", "weekly", "max_steps = 2") + C
    assert beat.sees(new) == ConfigState()
    assert states(site) == {"renamed": GOING, "b": GOING, "c": GOING}
    assert [task.id for task in site.scheduler.list()][:2] == ids


def test_no_beginning_of_a_file_loses_a_task_or_lets_one_run_with_fewer_guards(sqlite_site):
    site, guards = sqlite_site, 'trusted = true\nalways_ask = ["rm *"]\nsandbox = true\nmax_steps = 2'
    lines = (A + entry("b", more=f'after = "a"\n{guards}') + C).splitlines(keepends=True)
    synced(site, *lines)
    before, held = site.scheduler.list(), 0
    for length in range(1, len(lines) + 1):
        site.configure("".join(lines[:length]))
        with suppress(ConfigError):
            sync(site.ctx, reload=True)
        b = site.scheduler.get("b")
        assert (names(site), b.always_ask, b.sandbox, b.max_steps) == (["a", "b", "c"], ("rm *",), True, 2)
        held += b.status == "paused"
    assert held > 5
    assert [(task.id, task.status) for task in site.scheduler.list()] == [(t.id, t.status) for t in before]


@pytest.mark.parametrize(
    ("option", "guarded", "looser"),
    [
        ("sandbox", True, False),
        ("trusted", False, True),
        ("always_ask", ["rm *", "git push *"], ["rm *"]),
        ("allow", ["ls"], ["ls", "df"]),
        ("hosts", ["example.com"], []),
        ("hosts", ["example.com"], ["example.com", "example.org"]),
        ("verify", "true", None),
        ("precheck", "true", None),
        ("timeout", "90s", "2m"),
        ("max_daily_cost", 1, None),
        ("max_memory", "900MB", "1GB"),
        ("max_runs", 3, None),
    ],
)
def test_what_takes_a_guard_off(option, guarded, looser):
    basics = {"name": "a", "schedule": "daily", "prompt": "Hi", "sandbox": True}
    old, new = (define(basics | {option: value}) for value in (guarded, looser))
    assert taken_off(old, new) == [option]
    assert taken_off(old, old) == []
    # The first host opens a sandbox's network.
    assert taken_off(new, old) == ([option] if looser == [] else [])


def test_keys_that_need_a_restart_are_named_and_kept_while_new_secrets_are_masked(start):
    beat = start("")
    mask = mask_for(beat.ctx.config).plus(["given-to-the-run"])
    state = beat.sees(f'{LIMIT}[web]\nport = 1\ntoken = "{SECRET}"\n[flower]\nenabled = false')
    assert state.restart.endswith(": [web] port, [web] token, [flower] enabled.")
    settings = beat.ctx.settings
    assert (settings.web.port, settings.web.token, settings.agent.max_daily_tokens) == (8765, None, 7)
    assert mask(f"{SECRET} given-to-the-run") == "«masked» «masked»"
    assert beat.sees(LIMIT) == ConfigState()
    assert mask(SECRET) == "«masked»"


def test_a_message_hides_a_secret_of_the_file_that_awaits_a_restart(start):
    with HttpReceiver() as hook:
        beat = start(channels := f'[channels]\ndefault = "{hook.url}"\n')
        with closing(DeliverySender(beat.ctx, ChatServices())) as sender:
            beat.sees(f'{channels}[web]\ntoken = "{SECRET}"')
            with beat.ctx.db.write() as tx:
                notices.about_installation(beat.ctx, tx, "Stored", SECRET, "info")
            sender.dispatch()
            sender.send_without_database("Direct", SECRET, "info")
    assert [message["message"] for message in hook.accepted] == ["«masked»"] * 2


def test_a_swapped_link_is_followed_and_a_long_file_is_read_too(site, start, tmp_path):
    link, new = tmp_path / "linked.toml", tmp_path / "new"
    link.symlink_to(tmp_path / "first")
    beat = start(A, link)
    (tmp_path / "second").write_text("# padding\n" * 10_000 + A + B)
    new.symlink_to(tmp_path / "second")
    new.replace(link)
    wait_for(lambda: beat.sees() and names(site) == ["a", "b"], what="the new task")


def test_beats_with_different_files_do_not_fight(site, start, tmp_path):
    first, last = start(A, tmp_path / "first.toml"), start(B, tmp_path / "last.toml")
    assert 'paused the task "b"' in first.sees(LIMIT + A).fault
    assert first.ctx.settings.agent.max_daily_tokens == 7
    last.sees(B + C)
    first.sees()
    assert states(site) == {"a": HELD, "b": GOING, "c": GOING}
    with closing(Context.open(load_settings(first.path, site.env), Actor("person", "cli"))) as ctx:
        sync(ctx)
    assert first.sees() == last.sees() == ConfigState()
    assert names(site) == ["a"]


def test_without_sync_on_start_only_the_settings_follow(site, start):
    off = "[scheduler]\nsync_on_start = false\n"
    beat = start(off + A)
    assert beat.sees(LIMIT + off + A + B) == ConfigState()
    assert (names(site), beat.ctx.settings.agent.max_daily_tokens) == ([], 7)


def test_tasks_that_were_faulty_at_the_start_are_stored_once_they_are_right(site, start):
    task = entry("a", more='notify = ["ops"]')
    beat = start(task)
    assert "no channel" in beat.sees().fault
    assert beat.sees('[channels]\nops = "json://127.0.0.1:9"\n' + task) == ConfigState()
    assert names(site) == ["a"]


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_run_under_way_keeps_an_mcp_server_that_leaves_the_file(site, start):
    server = Path(__file__).parents[1] / "support" / "mcp_server.py"
    site.configure(f'[mcp.files]\ncommand = "{sys.executable}"\nargs = ["{server}"]')
    beat, run = start(None), site.scheduler.run(site.create(tools=["files"]).id)
    attempt = claim(beat.ctx, run.id, Slots("test", 1), Drain())
    with closing(McpTools(attempt, mask_for(beat.ctx.config))) as tools:
        beat.sees(LIMIT)
        assert not attempt.ctx.settings.mcp
        assert tools.tools()


@pytest.mark.parametrize(("database", "pool"), [("sqlite", "threads"), ("postgres", "prefork")])
def test_a_running_service_takes_up_a_new_file_without_harm_to_a_run(cluster, pool, marker):
    slow = "[scheduler]\ntick_interval_secs = 3600\n"
    cluster.configure(slow + A)
    cluster.start("--pool", pool, "--concurrency", "1")
    script = f"$ touch {marker}; until [ -e {marker}.go ]; do sleep 0.1; done\n$ cat {cluster.config_path}"
    run = cluster.run_now(cluster.create(script, trusted=True))
    wait_for(marker.exists, what="the command")

    new = f'[channels]\nops = "json://me:{SECRET}@127.0.0.1:9"\n[worker]\nconcurrency = 2\n'
    cluster.configure(slow + new + A + B)
    wait_for(lambda: names(cluster) == ["a", "b", "task"], what="the new tasks")
    cluster.worker.wait_for_log("[worker] concurrency")
    marker.with_suffix(".go").touch()
    ended = cluster.wait_until_finished(run)
    shown = ended.model_dump_json()
    assert ("«masked»" in shown, SECRET in shown) == (True, False)
    assert cluster.scheduler.get_run(run.id).status == "succeeded"
