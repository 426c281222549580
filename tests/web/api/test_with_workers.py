"""Against a real beat and worker."""

from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.model_server import terminal, text
from tests.support.servers import wait_for
from tests.support.site import now
from tests.support.web import serving


def figures(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_timed_run_is_approved_read_and_counted(service, model, tmp_path):
    marker = tmp_path / "marker"
    model.replies(terminal(f"echo ran >> {marker}"), text("All tidy"))
    with serving(service) as web, web.client(web.token) as api:
        assert api.get("/healthz").json() == {"ok": True, "error": None}
        api.post("/api/tasks", json={"name": "Private name", "schedule": "in 1s", "prompt": "Tidy up"})
        [approval] = wait_for(lambda: api.get("/api/approvals").json()["items"], what="an approval")
        assert figures(api)["tareas_pending_approvals",] == 1
        assert not marker.exists()

        api.post(f"/api/approvals/{approval['id']}/approve")
        path = f"/api/runs/{approval['run_id']}"
        wait_for(lambda: api.get(path).json()["finished_at"], what="the run to finish")
        run, after = api.get(path).json(), figures(api)
        assert "Private name" not in api.get("/metrics").text
    assert (run["status"], run["output"], marker.read_text()) == ("succeeded", "All tidy", "ran\n")
    assert [step["permit"] for step in run["steps"] if step["kind"] == "command"] == ["approval"]
    assert (after["tareas_runs_total", "succeeded"], after["tareas_pending_approvals",]) == (1, 0)
    assert (after["tareas_tokens_total",], run["tokens"]) == (30, 30)
    assert after["tareas_cost_dollars_total",] == pytest.approx(run["cost"])
    stored = service.scheduler.get_run(run["id"])
    assert after["tareas_lateness_seconds", "1"] == (stored.started_at - stored.due_at).total_seconds()


@pytest.mark.parametrize("database", ["sqlite"])
def test_health_fails_and_backlog_grows_once_beat_is_gone(cluster):
    beat = cluster.start_beat()
    with serving(cluster) as web, web.client() as stranger, web.client(web.token) as api:
        assert [stranger.get("/healthz").status_code, stranger.head("/healthz").status_code] == [200, 200]
        beat.kill()
        cluster.sql("UPDATE processes SET silent_at = :past", past=now() - timedelta(seconds=1))
        health = stranger.get("/healthz")
        assert (health.status_code, health.json()["error"]) == (503, "No beat is running.")
        cluster.run_now(cluster.create())
        after = figures(api)
        assert (after["tareas_beats",], after["tareas_backlog_runs",]) == (0, 1)
