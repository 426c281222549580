"""examples/seen-watcher.toml loses no item, over days on which runs fail and workers are killed."""

import json
import re
import threading
from pathlib import Path

import pytest

from tareas.operations.config.sync import sync
from tests.faults.scenes import CONFIG, MODEL, SHORT_LEASE, lines, other_config
from tests.support.model_server import call, error, terminal, text
from tests.support.origin import origin
from tests.support.servers import need, wait_for
from tests.workspace.scenes import left_behind

EXAMPLE = Path(__file__).parents[2] / "examples/seen-watcher.toml"

WITH_A_HERE_DOCUMENT = """\
curl -fsS "$FEED_URL" -o /tmp/feed.json && touch seen.txt && python3 - <<'PY'
import json
seen = set(open("seen.txt").read().split())
new = [item["id"] for item in json.load(open("/tmp/feed.json")) if item["id"] not in seen]
with open("seen.txt", "a") as out:
    out.writelines(f"{id}\\n" for id in new)
print("NEW:", *new)
PY"""
WITH_A_LOOP = """\
mkdir -p logs && cd logs && for id in $(curl -fsS "$FEED_URL" | grep -o 'item-[0-9]*'); do
  if ! grep -qx "$id" ../seen.txt; then echo "$id" >> ../seen.txt; echo "NEW: $id"; fi
done | tee "run-$(date +%F).log\""""
WITH_SED = """\
cp seen.txt seen.bak && ids=$(curl -fsS "$FEED_URL" | python3 -c "import json, sys
print(*(item['id'] for item in json.load(sys.stdin)), sep='\\n')") &&
new=$(comm -13 <(sort seen.bak) <(sort <<<"$ids"))
echo "NEW:" $new; printf '%s\\n' "$new" >> seen.txt && sed -i '/^$/d' seen.txt && rm seen.bak"""


@pytest.fixture
def database():
    return "sqlite"


def report(request):
    new = re.findall(r"item-\d+", request.results[-1])
    return text(f"New: {' '.join(new)}") if new else call("finish", {"outcome": "nothing_to_report"})


def test_no_item_is_lost_or_reported_twice(cluster, model, tmp_path):
    need("curl", "apt install curl")
    (served := tmp_path / "served").mkdir()
    items = []

    def day(command, *then):
        items.append(f"item-{len(items) + 1}")
        (served / "releases.json").write_text(json.dumps([{"id": item} for item in items]))
        model.reset()
        model.replies(terminal(command), *then)
        model.respond_with(report)
        return cluster.run_now(task)

    with origin(served) as web:
        example = EXAMPLE.read_text().replace("https://", "http://").replace("feeds.example.com", web.entry)
        cluster.configure(CONFIG + example)
        cluster.env["TAREAS_MODEL"] = MODEL
        assert sync(cluster.ctx).warnings == []
        [task] = cluster.scheduler.list()
        seen, short_lease = cluster.home / "work" / task.id / "seen.txt", other_config(cluster, SHORT_LEASE)
        cluster.worker = cluster.start_worker(env=short_lease, wait=False)
        cluster.start_beat()
        runs = [cluster.wait_until_finished(day(WITH_A_HERE_DOCUMENT))]
        runs.append(cluster.wait_until_finished(day(WITH_A_LOOP, error(400))))
        runs.append(cluster.wait_until_finished(day(WITH_SED, call("finish", {"outcome": "failed"}))))
        assert lines(seen) == items[:1]

        # Killed after it has noted the items and before the agent has read them, it then finds nothing new.
        run = day(f"{WITH_A_LOOP}; sleep 600", terminal(WITH_SED))
        noted = cluster.home / "runs" / run.id / "view-1/upper/seen.txt"
        wait_for(lambda: noted.exists() and lines(noted) == items, what="the items to be noted")
        cluster.worker.kill()
        cluster.worker = cluster.start_worker(env=short_lease)
        runs.append(cluster.wait_until_finished(run))
        assert "half done" in runs[-1].reason and lines(seen) == items[:1]

        never = threading.Event()
        run = day(WITH_SED, text("Lost", hold=never))
        wait_for(lambda: len(model.requests) == 2, what="the model to be asked again")
        cluster.worker.kill()
        never.set()
        cluster.worker = cluster.start_worker()
        runs.append(cluster.wait_until_finished(run))
        runs.append(cluster.wait_until_finished(day(WITH_A_LOOP)))

    assert [run.status for run in runs] == ["succeeded", *["failed"] * 3, *["succeeded"] * 2]
    reported = [
        item for run in runs if run.status == "succeeded" for item in re.findall(r"item-\d+", run.output)
    ]
    assert reported == lines(seen) == items
    wait_for(lambda: not left_behind(cluster), what="the views to be removed")
