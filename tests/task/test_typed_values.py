"""Values as people type them, at each entry."""

import json

import pytest

from tareas import InputError
from tareas.operations.config import sync
from tareas.task.definition import define
from tareas.task.stored_options import read_options
from tests.support.web import serving

PLAIN = {"name": "Report", "schedule": "daily", "prompt": " Write \n"}
IN_FILE = '[[scheduler.tasks]]\nname = "a"\nschedule = "daily"\nprompt = "p"\n'


@pytest.mark.parametrize(
    "typed",
    [
        {"max_tokens": "500.000"},
        {"max_tokens": " 500,000"},
        {"max_daily_cost": "1.500"},
        {"timeout": "1.500h"},
        {"jitter": "1.125m"},
    ],
)
def test_a_number_that_reads_two_ways_is_refused(typed):
    with pytest.raises(InputError, match="can be read two ways"):
        define(PLAIN | typed)


def test_what_reads_one_way_is_kept_and_spaces_are_trimmed():
    clean = {"max_tokens": 500, "max_daily_cost": 0.125, "queue": "gpu", "overlap": "queue", "sandbox": True}
    clean |= {"timeout": "26h", "workdir": "/srv/a b", "env": ["A"], "timezone": "UTC", "jitter": "1.125s"}
    typed = {name: f"\u00a0{value} \u200b" for name, value in (clean | {"schedule": "daily"}).items()}
    task = define(PLAIN | typed | {"env": [" A "]})
    assert task == define(PLAIN | clean) and task.prompt == PLAIN["prompt"]
    assert read_options(task.stored_options()).obstacle is None
    assert read_options('{"workdir": "/srv/a "}').options.workdir == "/srv/a "
    for cost in (1.125, "1.1250", "1234.567", "1.50"):
        assert define(PLAIN | {"max_daily_cost": cost, "max_steps": "7.0"}).max_daily_cost == float(cost)


def test_each_entry_refuses_thousands_and_keeps_its_errors_short(sqlite_site):
    site, body = sqlite_site, json.dumps(PLAIN)[:-1] + ', "max_tokens": 500.000'
    assert "two ways" in site.scheduler.call(body + ', "action": "create"}')["error"]
    huge = [{"env": ["="] * 100_000}, {"env": ["="] * 100}, {f"k{n}": 1 for n in range(50_000)}]
    huge += [{"notify": [f"c{n}" for n in range(100)]}, {"max_memory": "9" * 100_000}]
    with serving(site) as served, served.client(served.token) as client:
        assert "two ways" in client.post("/api/tasks", content=body + "}").text
        assert "two ways" in client.get("/api/tasks?limit=1.000").text
        assert client.get("/api/tasks?state=paused").json()["items"] == []
        assert client.get("/api/tasks?state=asleep").status_code == 422
        for values in huge:
            answer = client.post("/api/tasks", json=PLAIN | values)
            assert (answer.status_code, len(answer.text) < 1000) == (422, True)
    for values in huge:
        with pytest.raises(InputError) as raised:
            site.create(**values)
        assert len(str(raised.value)) < 1000

    site.configure(IN_FILE + "max_tokens = 500.000")
    with pytest.raises(InputError, match="two ways"):
        sync.sync(site.ctx)
    site.configure('[models."a:b"]\ninput_price = 1.250\noutput_price = 3.000\n' + IN_FILE * 1000)
    with pytest.raises(InputError, match="And 899 more"):
        sync.sync(site.ctx)
