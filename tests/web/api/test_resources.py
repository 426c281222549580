from concurrent.futures import ThreadPoolExecutor

from tareas.operations.config import sync
from tests.support.web import ask_for_approval

NEW = {"name": "Report", "schedule": "daily at 9am", "prompt": "Write the report"}


def pages(api, path, **query):
    found = [api.get(path, params=query).json()]
    while cursor := found[-1]["next_cursor"]:
        found.append(api.get(path, params=query | {"cursor": cursor}).json())
    return [[item["id"] for item in page["items"]] for page in found]


def test_life_of_a_task(api, site):
    made = api.post("/api/tasks", json=NEW | {"trusted": True, "max_steps": 3})
    assert made.status_code == 201
    assert any("No beat" in warning for warning in made.json()["warnings"])
    path = made.headers["location"]
    [task] = site.scheduler.list()
    assert (task.trusted, task.source, task.cron) == (True, "person", "0 9 * * *")
    assert api.get(path).json() == api.get("/api/tasks/Report").json() == task.model_dump(mode="json")

    edited = api.patch(path, json={"schedule": "hourly", "max_steps": None}).json()
    assert (edited["cron"], edited["max_steps"], edited["prompt"]) == ("0 * * * *", 25, NEW["prompt"])
    assert api.post(f"{path}/pause").json()["status"] == "paused"
    assert api.post(f"{path}/resume").json()["status"] == "active"

    started = api.post(f"{path}/run")
    assert (started.status_code, started.json()["status"]) == (202, "queued")
    run = started.headers["location"]
    assert api.post(f"{run}/cancel").json()["reason"] == "Cancelled by token holder (http)."
    assert api.post(f"{run}/cancel").status_code == 409

    assert api.delete(path).json()["id"] == task.id
    assert api.get(path).status_code == 404
    assert api.get(run).json()["prompt"] == NEW["prompt"]


def test_listings_are_paged_and_filtered(api, site):
    tasks = [site.create(name=name).id for name in ("one", "two", "100% three")]
    runs = [site.scheduler.run(task).id for task in tasks]
    site.scheduler.cancel(runs[0])
    assert pages(api, "/api/tasks", limit=2) == [tasks[:2], tasks[2:]]
    assert pages(api, "/api/tasks", search="%") == [tasks[2:]]
    assert pages(api, "/api/runs", limit=2) == [[runs[2], runs[1]], [runs[0]]]
    assert pages(api, "/api/runs", task="two") == [[runs[1]]]
    assert pages(api, "/api/runs", status="cancelled") == [[runs[0]]]


def test_idempotency_key_makes_one_task_and_one_run(api, site):
    def together(path, key, body=None):
        with ThreadPoolExecutor(4) as pool:
            replies = pool.map(
                lambda _: api.post(path, json=body, headers={"Idempotency-Key": key}), range(4)
            )
        [answer] = {(reply.status_code, reply.json()["id"]) for reply in replies}
        return answer

    status, task_id = together("/api/tasks", "first", NEW)
    assert together(f"/api/tasks/{task_id}/run", "second") == (202, site.scheduler.runs()[0].id)
    assert (status, len(site.scheduler.list()), len(site.scheduler.runs())) == (201, 1, 1)

    other = api.post("/api/tasks", json=NEW | {"name": "Other"}, headers={"Idempotency-Key": "first"})
    assert other.status_code == 409
    site.scheduler.delete(task_id)
    assert together("/api/tasks", "first", NEW) == (201, task_id)
    assert site.scheduler.list() == []


def test_approvals_and_grants(api, site):
    first, second = (ask_for_approval(site, site.create(name=name), f"echo {name}") for name in "ab")
    assert pages(api, "/api/approvals", limit=1) == [[first.id], [second.id]]
    approve = f"/api/approvals/{first.id}/approve"
    assert api.get(approve).status_code == 405
    for body in ({"always": "no"}, {"alway": True}, {"lasting": "30d"}, {"always": True, "lasting": "long"}):
        assert api.post(approve, json=body).status_code == 422
    assert len(site.scheduler.approvals()) == 2

    assert api.post(approve, json={"always": True, "lasting": "30d"}).json()["status"] == "approved"
    again = api.post(approve)
    assert (again.status_code, "already approved by token holder (http)" in again.text) == (409, True)
    api.post(f"/api/approvals/{second.id}/deny", json={"reason": "Not today", "lasting": "2h"})
    denied = api.get(f"/api/approvals/{second.id}").json()
    assert denied["denial"] == "Not today" and denied["denied_until"] > denied["decided_at"]

    assert pages(api, "/api/grants", task="b") == [[]]
    [grant] = api.get("/api/grants").json()["items"]
    assert (grant["command"], grant["uses"], bool(grant["expires_at"])) == ("echo a", 0, True)
    assert api.delete(f"/api/grants/{grant['id']}").status_code == 200
    assert site.scheduler.grants() == []


def test_text_that_no_database_stores_breaks_nothing(api, site):
    approval = ask_for_approval(site, site.create(), "true")
    for path in ("/api/tasks/%00", "/api/runs/%00", "/api/runs?task=%00", "/api/grants?task=%ff"):
        assert api.get(path).status_code == 404
    assert api.get("/api/tasks?search=%00").json()["items"] == []
    for body in (rb'{"name": "\ud800"}', rb'{"\ud800": 1}', rb'{"prompt": "\u0000"}'):
        assert api.patch("/api/tasks/task", content=body).status_code == 422
    assert api.post(f"/api/approvals/{approval.id}/deny", content=rb'{"reason": "\u0000"}').status_code == 200


def test_task_of_the_config_file_is_not_changed(api, site):
    site.configure('[[scheduler.tasks]]\nname = "Filed"\nschedule = "daily"\nprompt = "Look"')
    sync.sync(site.ctx)
    for reply in (api.delete("/api/tasks/Filed"), api.patch("/api/tasks/Filed", json={"prompt": "Other"})):
        assert (reply.status_code, "config.toml" in reply.json()["error"]) == (409, True)


def test_rules_are_suggested_granted_and_tried(api, site):
    asked = api.get(f"/api/approvals/{ask_for_approval(site, site.create(), 'df -h').id}").json()
    tried = f"/api/tasks/{asked['task_id']}/permits"
    assert api.get(tried, params={"command": "df -h"}).json()["asks"]
    path = f"/api/approvals/{asked['id']}/approve"
    assert api.post(path, json={"rules": ["df > a"]}).status_code == 422
    approved = api.post(path, json={"rules": [*asked["suggested_rules"], "sh *"]}).json()
    assert (approved["granted_rules"], len(approved["warnings"])) == (["df -h", "sh *"], 1)
    assert api.get(tried, params={"command": "df -h"}).json()["rules"] == ["df -h"]


def test_a_request_from_before_an_edit_is_run_again(api, site):
    old = ask_for_approval(site, task := site.create(), "ls")
    site.sql("UPDATE runs SET attempt = 1")  # As after a worker's claim.
    rerun = f"/api/approvals/{old.id}/rerun"
    assert api.post(rerun).status_code == 409
    site.scheduler.edit(task, prompt="Edited")
    new = api.post(rerun)
    assert (new.status_code, api.post(rerun).status_code) == (202, 409)
    assert api.get(f"/api/runs/{new.json()['id']}").json()["prompt"] == "Edited"
    assert site.scheduler.get_run(old.run_id).status == "cancelled"
