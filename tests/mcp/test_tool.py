"""The `scheduler` tool's actions, and what it makes of the calls that models really send."""

import json
import uuid
from datetime import datetime, timedelta

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tareas import TOOL_SCHEMA
from tareas.task.definition import Definition
from tests.support.site import now

NEW = {"action": "create", "name": "Report", "schedule": "daily at 9am", "prompt": "Write the report"}
PROPERTIES = TOOL_SCHEMA["parameters"]["properties"]


def done(site, **arguments):
    reply = site.scheduler.call(arguments)
    assert reply["ok"], reply
    return json.loads(json.dumps(reply))


def test_schema_is_flat_and_describes_every_option():
    jsonschema.Draft202012Validator.check_schema(TOOL_SCHEMA["parameters"])
    assert TOOL_SCHEMA["name"] == "scheduler"
    assert len(TOOL_SCHEMA["description"]) <= 1024
    assert TOOL_SCHEMA["parameters"].keys() == {"type", "properties", "required"}
    # An option that is closed to agents is not offered.
    closed = {"max_memory", "max_disk", "variables", "secrets", "requests", "skills"}
    assert Definition.model_fields.keys() - PROPERTIES.keys() == closed
    for shape in PROPERTIES.values():
        assert shape.keys() <= {"type", "enum", "items", "description"}
        assert shape["type"] in ("string", "boolean", "integer", "number", "array")
        assert shape["description"]


def test_create_list_pause_resume_delete(site):
    made = done(site, **NEW, timezone="Asia/Tokyo")
    task = made["task"]
    assert uuid.UUID(made["id"]) == uuid.UUID(task["id"])
    assert (task["cron"], task["oneshot"], task["trusted"]) == ("0 9 * * *", False, False)
    assert [at[-9:] for at in made["next_runs_local"]] == ["09:00 JST"] * 3
    assert done(site, action="list")["tasks"] == [task]

    paused = done(site, action="pause", id=task["id"])["task"]
    assert (paused["status"], paused["next_run_at"]) == ("paused", None)
    site.sql("UPDATE scheduled_tasks SET paused_run_at = :past", past=now() - timedelta(days=3))
    resumed = done(site, action="resume", id=task["id"])["task"]
    assert resumed["status"] == "active"
    assert datetime.fromisoformat(resumed["next_run_at"]) > now()

    done(site, action="delete", id=task["id"])
    assert site.scheduler.list() == []


def test_relative_schedule_runs_once(sqlite_site):
    made = done(sqlite_site, **NEW | {"schedule": "in 2h"})
    assert (made["task"]["oneshot"], made["task"]["cron"], len(made["next_runs_local"])) == (True, None, 1)


def test_preview_stores_nothing(sqlite_site):
    reply = done(sqlite_site, action="preview", schedule="weekdays at 8:30", timezone="Asia/Tokyo")
    assert reply["cron"] == "30 8 * * 1-5"
    assert reply["next_runs_local"][0].endswith("08:30 JST")
    assert sqlite_site.scheduler.list() == []


def test_preview_follows_the_calendar(sqlite_site):
    calendar = {"starts": "2091-01-01", "holidays": "ES", "skip_dates": ["2091-01-03"], "timezone": "UTC"}
    for limit in ({"max_runs": 2, "ends": ""}, {"max_runs": 0, "ends": "2091-01-04"}):
        reply = done(sqlite_site, action="preview", schedule="daily at 9am", **calendar, **limit)
        assert [at[4:14] for at in reply["next_runs_local"]] == ["2091-01-02", "2091-01-04"]


def test_edit_changes_only_what_is_named_even_among_nulls(site):
    task = done(site, **NEW, max_steps=3)["task"]
    done(site, **dict.fromkeys(PROPERTIES) | {"action": "edit", "id": task["id"], "schedule": "hourly"})
    stored = site.scheduler.get(task["id"])
    assert (stored.cron, stored.prompt, stored.max_steps) == ("0 * * * *", NEW["prompt"], 3)


BLANKS = {"string": "", "integer": 0, "number": 0.0, "boolean": False, "array": [], "object": {}}
FILLED = {name: BLANKS[shape["type"]] for name, shape in PROPERTIES.items()}


@pytest.mark.parametrize("more", [{}, {"catch_up": 0, "notify": {}, "env": [""], "max_steps": "0"}])
def test_blanks_in_every_unused_field_undo_nothing(sqlite_site, more):
    site, filled = sqlite_site, FILLED | more
    assert done(site, **filled | NEW)["id"] == done(site, **NEW)["id"]
    before = site.create(oneshot=True, sandbox=True, catch_up="1h", max_steps=3, env=["TOKEN"])
    edit = filled | {"action": "edit", "id": before.id}
    assert "name it in reset" in site.scheduler.call(edit)["error"]
    assert "turn off oneshot, sandbox" in done(site, **edit | {"prompt": "New"})["message"]
    assert site.scheduler.get(before.id).written() == before.written() | {"prompt": "New"}


@pytest.mark.parametrize("others", [{}, {"prompt": ""}, dict.fromkeys(PROPERTIES)])
def test_a_false_that_was_chosen_turns_a_switch_off(sqlite_site, others):
    task = sqlite_site.create(oneshot=True)
    assert not done(sqlite_site, **others | {"action": "edit", "id": task.id, "oneshot": False})["task"][
        "oneshot"
    ]


def test_reset_puts_options_back_within_the_agents_rules(sqlite_site):
    site = sqlite_site
    site.configure('[scheduler.agents]\nmax_steps = 10\nmodels = ["ollama:small"]')
    options = {
        "jitter": "5m",
        "oneshot": True,
        "max_steps": 3,
        "model": "ollama:small",
        "timezone": "Asia/Tokyo",
    }
    own = done(site, **NEW, **options)["id"]
    done(site, **FILLED | {"action": "edit", "id": own, "reset": [*options]})
    assert [getattr(site.scheduler.get(own), name) for name in options] == [None, False, 10, None, "UTC"]

    task = site.create(sandbox=True, verify="true", workdir="/srv", max_memory="1GB", always_ask=["rm *"])
    for sent, advice in [
        ({"reset": ["sandbox"]}, "may not loosen sandbox"),
        ({"reset": "verify"}, "may not weaken verify"),
        ({"reset": '["workdir"]'}, "may not set workdir"),
        ({"reset": ["max_memory"]}, "for a person"),
        ({"reset": ["prompt"]}, "has no default"),
        ({"reset": ["jiter"]}, 'Did you mean "jitter"'),
        ({"reset": ["jitter"], "jitter": "1m"}, "one or the other"),
    ]:
        assert advice in site.scheduler.call({"action": "edit", "id": task.id} | sent)["error"]
    assert "has been asked" in done(site, action="edit", id=task.id, reset=["always_ask"])["message"]
    assert site.scheduler.get(task.id).written() == task.written()


def test_the_schema_s_examples_of_schedules_work_and_include_spanish(sqlite_site):
    description = PROPERTIES["schedule"]["description"]
    assert "Spanish" in description
    for example in description.split('"')[1::2]:
        coming = done(sqlite_site, action="preview", schedule=example)["next_runs_local"]
        assert bool(coming) == (example != "manual")


def test_run_is_queued_and_shows_in_runs(site):
    task, other = site.create(), site.create(name="other")
    site.scheduler.run(other.id)
    reply = done(site, action="run", id=task.id)
    assert "No beat" in reply["warnings"][0]
    assert done(site, action="runs", id=task.id)["runs"] == [reply["run"]]
    assert [run["task_name"] for run in done(site, action="runs")["runs"]] == ["task", "other"]


def test_long_list_comes_in_pages_and_says_so(site):
    ids = [site.create(name=f"task {number}").id for number in range(52)]
    first = done(site, action="list")
    assert first["next_cursor"] in first["message"]
    last = done(site, action="list", cursor=int(first["next_cursor"]), limit="10")
    assert [task["id"] for task in first["tasks"] + last["tasks"]] == ids
    assert (last["next_cursor"], "message" in last) == (None, False)


def test_long_texts_do_not_flood_the_model(sqlite_site):
    for _ in range(5):
        sqlite_site.create("p" * 15_000, precheck="c" * 200_000)
    assert len(json.dumps(done(sqlite_site, action="list"))) < 50_000
    assert done(sqlite_site, action="list", limit=1)["tasks"][0]["prompt"] == "p" * 15_000


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ({"oneshot": "true"}, {"oneshot": True}),
        ({"oneshot": "False", "trusted": "false"}, {"oneshot": False, "trusted": False}),
        ({"action": " Create "}, {}),
        ({"id": "", "timezone": "null", "env": [], "tools": "[]", "limit": 0}, {"timezone": "UTC"}),
        ({"max_steps": "5", "max_tokens": 1000.0}, {"max_steps": 5, "max_tokens": 1000}),
        ({"queue": "tareas", "sandbox": False, "timeout": "60m", "max_steps": 25}, {"timeout": "60m"}),
    ],
)
def test_sloppy_calls_are_understood(sqlite_site, sent, stored):
    done(sqlite_site, **NEW | sent)
    [task] = sqlite_site.scheduler.list()
    assert stored.items() <= vars(task).items()


def test_arguments_may_come_as_json_text(sqlite_site):
    assert sqlite_site.scheduler.call(json.dumps(NEW))["task"]["name"] == "Report"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({}, "Use one of: create, list"),
        ("list", '{"action": "list"}'),
        ({"action": "remove"}, 'Unknown action "remove". Use one of'),
        ({"action": "delete"}, 'id is missing. The action "list"'),
        ({"action": "pause", "id": str(uuid.uuid4())}, 'The action "list" shows the ids'),
        ({"action": "preview"}, "schedule is missing"),
        ({"action": "list", "limit": -1}, "from 1 to 100"),
        ({"action": "list", "cursor": "next"}, "next_cursor"),
        (NEW | {"prompt": None}, "prompt is missing"),
        (NEW | {"cron": "daily"}, 'Did you mean "schedule"'),
        (NEW | {"schedule": "whenever"}, "whenever"),
        (NEW | {"timezone": "Europe/Madird"}, "Europe/Madrid"),
        (NEW | {"trusted": "maybe"}, "true or false"),
        (NEW | {"timeout": 300}, "with its unit"),
    ],
)
def test_error_says_how_to_correct_the_call(sqlite_site, arguments, advice):
    reply = sqlite_site.scheduler.call(arguments)
    assert reply["ok"] is False
    assert advice in reply["error"]
    assert sqlite_site.scheduler.list() == []


def test_made_up_short_id_deletes_nothing(site):
    task = site.create()
    assert not site.scheduler.call({"action": "delete", "id": task.id[:1]})["ok"]
    assert done(site, action="pause", id=task.id[:8])["task"]["id"] == task.id
    assert done(site, action="delete", name="task")["task"]["id"] == task.id


_TEXT = st.text() | st.sampled_from(["\x00", "a\ud800", "task", "daily", "in 1s", "1h", "[1]", "9" * 30])
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_TEXT, inner, max_size=2),
    max_leaves=3,
)


@settings(
    max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    action=st.sampled_from(PROPERTIES["action"]["enum"]),
    junk=st.dictionaries(st.sampled_from([*PROPERTIES, *["id"] * 10]), _TEXT | _VALUES, max_size=2),
)
def test_no_call_raises(site, action, junk):
    site.scheduler.call(NEW | {"name": "task"})
    reply = site.scheduler.call(NEW | {"action": action, "id": "task"} | junk)
    assert reply["ok"] or reply["error"]
    json.dumps(reply, ensure_ascii=False, allow_nan=False).encode()
