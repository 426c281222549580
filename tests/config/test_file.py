"""config.toml as editors save it and as people mistype it."""

import pytest

from tareas import InputError
from tareas.config import load_settings
from tareas.config.tasks import read_tasks
from tareas.errors import ConfigError
from tests.support.site import now

CLEAN = '''\
[scheduler]
tick_interval_secs = 30
timezone = "Europe/Madrid"

[[scheduler.tasks]]
name = "Revisión"
schedule = "weekdays at 9am"
prompt = """
Mira el disco.
$ df -h"""
trusted = true
max_steps = 10
'''


@pytest.fixture
def read(tmp_path):
    def read(content, **environ):
        path = tmp_path / "config.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        settings = load_settings(path, {"TAREAS_HOME": str(tmp_path), **environ})
        return settings, [task.definition for task in read_tasks(settings, now())]

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.rstrip(),
        CLEAN.replace("30", '"30"').replace("true", '"true"').replace("10", '"10"'),
        CLEAN + '[tool.other]\nname = "x"\n[llm]\nmodel = 3\n',
    ],
    ids=["bom", "crlf", "utf-16", "utf-16-unmarked", "no-final-newline", "quoted", "foreign-tables"],
)
def test_it_gives_the_same_tasks_as_a_clean_file(read, saved):
    settings, [task] = read(saved)
    assert (settings.scheduler.tick_interval_secs, task.prompt) == (30, "Mira el disco.\n$ df -h")
    assert (task.name, task.trusted, task.max_steps, task.timezone) == ("Revisión", True, 10, "Europe/Madrid")


@pytest.mark.parametrize(
    ("plain", "pasted", "name"),
    [('"Europe', "“Europe", "LEFT DOUBLE QUOTATION MARK"), ("= 30", "=\xa030", "NO-BREAK SPACE")],
)
def test_a_pasted_character_that_breaks_the_file_is_named(read, plain, pasted, name):
    with pytest.raises(ConfigError, match=name):
        read(CLEAN.replace(plain, pasted))


def test_the_text_false_is_not_true(read):
    assert not read(CLEAN.replace("true", '"false"'))[1][0].trusted


def test_every_fault_is_listed_with_its_file_task_and_cause(read, tmp_path):
    task = '[[scheduler.tasks]]\nname = "{}"\nschedule = "{}"\nprompt = "Hi"\n{}\n'.format
    broken = "[scheduler]\ntick_interval_sec = 5\n" + task("a", "daily", "trustd = true")
    broken += (
        task("a", "daily", "")
        + task("b", "every 5 parsecs", "")
        + task("c", "daily", 'timezone = "Europe/Madird"')
    )
    with pytest.raises(ConfigError) as raised:
        read(broken)
    expected = [
        ("", "tick_interval_secs"),
        ('task "a"', '"trusted"'),
        ('task "a"', "another task has this name"),
        ('task "b"', "parsecs"),
        ('task "c"', '"Europe/Madrid"'),
    ]
    for fault, (place, cause) in zip(raised.value.faults, expected, strict=True):
        assert fault.startswith(str(tmp_path / "config.toml")) and place in fault and cause in fault


@pytest.mark.parametrize("table", ["[[tasks]]", "[[scheduler.task]]", "[scheduler.tasks]"])
def test_tasks_in_the_wrong_table_are_a_fault_and_not_an_empty_list(read, table):
    with pytest.raises(ConfigError, match="tasks"):
        read(CLEAN.replace("[[scheduler.tasks]]", table))


def test_the_environment_beats_the_file_and_is_named_when_wrong(read):
    assert read(CLEAN, TAREAS_TIMEZONE="Asia/Tokyo")[0].timezone == "Asia/Tokyo"
    with pytest.raises(ConfigError, match="TAREAS_WEB_PORT"):
        read(CLEAN, TAREAS_WEB_PORT="eighty")


def test_a_file_in_the_current_folder_is_not_loaded_and_no_model_is_guessed(tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text(CLEAN)
    monkeypatch.chdir(tmp_path)
    settings = load_settings(environ={"TAREAS_HOME": str(tmp_path / "home"), "OPENAI_API_KEY": "made-up"})
    assert (read_tasks(settings, now()), settings.agent.model) == ([], None)


def test_a_file_over_the_limit_is_refused(read):
    with pytest.raises(ConfigError, match="32 MiB"):
        read(b"#" * (32 * 1024**2 + 1))


@pytest.mark.parametrize(
    ("field", "fits", "limit"),
    [
        ("name", "n" * 200, "200"),
        ("prompt", "é" * 128 * 1024, "256 KiB"),
        ("schedule", "daily".ljust(499) + ".", "500"),
    ],
    ids=["name", "prompt", "schedule"],
)
def test_a_field_over_its_limit_is_refused_and_nothing_is_stored(sqlite_site, field, fits, limit):
    with pytest.raises(InputError, match=limit):
        sqlite_site.create(**{field: fits[0] + fits})
    assert sqlite_site.scheduler.list() == []
    assert getattr(sqlite_site.create(**{field: fits}), field) == fits


@pytest.mark.parametrize("schedule", ["2999-01-01", "2999-01-01T09:00:00", "09:30:00"])
def test_a_toml_date_or_time_is_a_schedule(read, schedule):
    assert read(CLEAN.replace('"weekdays at 9am"', schedule))[1][0].schedule == schedule
