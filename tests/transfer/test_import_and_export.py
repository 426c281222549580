"""Jobs come in as they ran, go out as they are, and are never doubled."""

import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tareas.errors import ForbiddenError, InputError
from tareas.operations.config import sync
from tareas.operations.people import people
from tareas.operations.transfer.importing import import_tasks
from tests.support.servers import wait_for
from tests.support.site import Site
from tests.support.web import serving

# Commands, with what Debian's cron 3.0pl1 made them print.
UNDER_CRON = {
    'echo "$SHELL $PATH $0 [$A] [$D]"': "/bin/sh /usr/bin:/bin /bin/sh [spaced  value] [$HOME/x # kept]",
    r"cat%a%b\%c%%d": "a\nb%c\n\nd",
    r"cat%a\\%b\n\x%": r"a\%b\n\x",
    r"printf '[\%s]' 'a\%b' 'c\\d' 'e\f' 'g\\\%h'": r"[a%b][c\d][e\f][g\%h]",
    'false | test "$PWD" = "$HOME"': None,
}


def table(name, more='schedule = "manual"', prompt="Hello"):
    return f'[[scheduler.tasks]]\nmodel = "script"\nprompt = {prompt!r}\nname = "{name}"\n{more}\n'


def test_crontab_jobs_print_what_they_did_under_cron(bench):
    lines = ["A = spaced  value  ", "D=$HOME/x # kept", *(f"@daily {text}" for text in UNDER_CRON), "A=later"]
    lines += ["@reboot true", "0 0 31 2 * true", "17 * * * * root cd / && true"]
    report = import_tasks(bench.ctx, "crontab", "\n".join(lines), trusted=True)
    assert len(report.left_out) == 3
    for task, printed in zip(report.added, UNDER_CRON.values(), strict=True):
        run = bench.work(task)
        assert (task.status, run.status, run.output) == ("paused", "succeeded", printed)


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
def test_a_crontab_job_finishes_its_work_and_fails_only_if_that_does(bench, tmp_path, shell):
    (tmp_path / "job").write_text('sleep 0.15; echo "$1" >> done; exit "$1"')
    forms = [
        "{} &>/dev/null",
        "{} &",
        "nohup {} >/dev/null 2>&1 & # 'a' \"$b\"",
        "[ -f job ] && {} &>/dev/null",
    ]
    forms += ["[ -f job ] && {}", "{} && true", "{} &%input"]
    jobs = {form.format(f"sh job {code}"): code for form in forms for code in (0, 1)}
    quiet = [
        '[ "$(date +\\%u)" = 9 ] && sh job 1 >/dev/null 2>&1',
        "cd / && test -x no && no",
        "[ -f no ] && no &",
    ]
    quiet += ["command -v no >/dev/null && no", "echo a | grep -q 'b|c' && no", "true; ! true && no; # off"]
    faulty = ["[ a -lt 1 ] && true", "cd no && true", "[ -f no ]", "[ -f no ] && true || exit 1"]
    jobs |= dict.fromkeys(quiet, 0) | dict.fromkeys(faulty, 1)
    lines = [f"HOME={tmp_path}", f"SHELL={shell}", *(f"@daily {job}" for job in jobs)]
    added = import_tasks(bench.ctx, "crontab", "\n".join(lines), trusted=True).added
    # What the first release stored is the same, so its jobs are covered.
    assert added[0].prompt == f"$ {shell} -c 'sh job 0 &>/dev/null'"
    for task, (job, code) in zip(added, jobs.items(), strict=True):
        run = bench.work(task)
        assert (run.status, run.quiet) == (("failed", False) if code else ("succeeded", True)), job
    assert (tmp_path / "done").read_text().split() == ["0", "1"] * len(forms)


def test_a_crontab_job_can_leave_a_server_running_and_a_word_hides_no_failure(bench, tmp_path):
    (tmp_path / "server").write_text(
        "timeout 60 sh -c 'until [ -f stop ]; do sleep 0.05; done' && touch lived"
    )
    jobs = ["[ -f no ] || setsid sh server >log 2>&1 &", "sh -c false --wait &", "nohup true &"]
    lines = [f"HOME={tmp_path}", *(f"@daily {job}" for job in jobs)]
    report = import_tasks(bench.ctx, "crontab", "\n".join(lines), trusted=True)
    assert [bench.work(task).status for task in report.added] == ["succeeded", "failed", "succeeded"]
    assert "setsid -f" in " ".join(report.warnings)
    (tmp_path / "stop").touch()
    wait_for((tmp_path / "lived").exists)


def test_an_import_is_whole_by_a_person_and_happens_once(site):
    ctx, text = site.ctx, 'MAILTO=""\nCRON_TZ=Asia/Tokyo\n0 9 * * * date\n0 9 * * * date\n'
    with pytest.raises(InputError, match="line 5"):
        import_tasks(ctx, "crontab", text + "61 * * * * date")
    with pytest.raises(ForbiddenError):
        import_tasks(ctx.acting_as(replace(ctx.actor, agent=True)), "crontab", text)
    assert len(import_tasks(ctx, "crontab", text, dry_run=True).added) == 2
    assert site.scheduler.list() == []
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda _: import_tasks(ctx, "crontab", text), range(2)))
    assert sorted(len(report.added) for report in reports) == [0, 2]
    task = site.scheduler.list()[0]
    assert (task.trusted, task.notify, task.timezone) == (False, (), "Asia/Tokyo")
    site.scheduler.resume(site.scheduler.edit(task, name="Renamed", schedule="hourly"))
    assert import_tasks(ctx, "crontab", text).added == []


def test_openclaw_keeps_anchors_and_models(sqlite_site):
    anchor, steps = datetime(2024, 3, 5, 7, 13, tzinfo=UTC), [15, 90, 120, 1440, 2880, 10080]
    turn = {"kind": "agentTurn", "message": "Go", "model": "anthropic/claude-x", "timeoutSeconds": 90}
    whens = [{"kind": "every", "everyMs": n * 60_000, "anchorMs": anchor.timestamp() * 1000} for n in steps]
    whens += [{"kind": "at", "at": "2020-01-01T00:00:00Z"}, {"kind": "stream"}]
    jobs = [{"id": n, "name": f"j{n}", "schedule": when, "payload": turn} for n, when in enumerate(whens)]
    report = import_tasks(sqlite_site.ctx, "openclaw", json.dumps({"jobs": jobs}))
    assert len(report.left_out) == 2
    for task, minutes in zip(report.added, steps, strict=True):
        assert not (sqlite_site.scheduler.resume(task).next_run_at - anchor) % timedelta(minutes=minutes)
        assert (task.model, task.timeout) == ("anthropic:claude-x", "1m30s")


def test_hermes_keeps_scripts_and_the_runs_that_are_left(bench, tmp_path):
    script = tmp_path / "check.sh"
    script.write_text("echo '{\"wakeAgent\": false}'")
    job = {"schedule": {"kind": "interval", "minutes": 45}, "prompt": "Go", "script": str(script)}
    jobs = [
        job | {"repeat": {"times": 5, "completed": 2}},
        job | {"no_agent": True},
        job | {"state": "completed"},
    ]
    report = import_tasks(bench.ctx, "hermes", json.dumps({"jobs": jobs}), trusted=True)
    gated, plain = report.added
    assert (gated.max_runs, len(report.left_out)) == (3, 1)
    assert bench.work(bench.scheduler.edit(gated, model="script")).status == "skipped"
    assert bench.work(plain).quiet


def test_an_export_gives_the_same_runs_and_no_secret_or_permission(sqlite_site, tmp_path):
    here, secret = sqlite_site, "s3cr3t-Value-12345"
    for schedule in ("in 2h", "every 45m", "every 3 days at 9am", "every 5 months", "weekdays at 9am"):
        options = {"variables": {"A": 'x "y"', "API_KEY": secret}, "allow": ["ls *"], "trusted": True}
        here.create(f"Use {secret}\r\nand\n'''", schedule=schedule, timezone="Europe/Madrid", **options)
    toml = here.scheduler.export_tasks().toml
    assert secret not in toml
    assert import_tasks(here.ctx, "tareas", toml).added == []
    times = [task.next_run_at for task in here.scheduler.list()]
    with Site(tmp_path / "file", config=toml) as by_file, Site(tmp_path / "import") as there:
        sync.sync(by_file.ctx)
        assert [task.next_run_at for task in by_file.scheduler.list()] == times
        added = import_tasks(there.ctx, "tareas", toml).added
        assert [there.scheduler.resume(task).next_run_at for task in added] == times
        first = added[0]
        assert (first.trusted, first.allow, first.env) == (False, (), ("API_KEY",))
        assert first.variables == {"A": 'x "y"'}


@pytest.mark.parametrize("sandbox", [False, True])
def test_variables_are_shown_reach_commands_and_end_grants(bench, sandbox):
    scheduler = bench.scheduler
    task = bench.create('$ echo "$A"', model="script", variables="A=b=c d", sandbox=sandbox)
    run = bench.work(task)
    [request] = scheduler.approvals()
    assert request.variables == ("A=b=c d",)
    scheduler.approve(request, always=True)
    assert bench.resume(run).output == "b=c d"
    assert not scheduler.call({"action": "edit", "id": task.id, "variables": {"PATH": "."}})["ok"]
    with pytest.raises(InputError, match="for Tareas to set"):
        scheduler.edit(task, variables={"TAREAS_RUN_ID": ""})
    assert task in {task}
    scheduler.edit(task, variables={"A": "other"})
    assert scheduler.grants() == []


def test_a_follower_is_told_apart_from_a_task_that_stays_behind(site):
    first = site.create(name="First")
    follower = site.create(name="Second", schedule="manual", after=first.id, after_on="any")
    alone = site.scheduler.export_tasks(follower)
    assert "after" not in alone.toml
    assert alone.warnings == ['Task "Second": its after is left out, since "First" is not exported with it.']
    assert import_tasks(site.ctx, "tareas", site.scheduler.export_tasks().toml).added == []

    report = import_tasks(
        site.ctx, "tareas", table("B", 'after = "A"') + table("A", 'schedule = "2020-01-01 09:00"')
    )
    assert [(task.name, task.after) for task in report.added] == [("B", None)]
    assert any('no longer follows "A"' in warning for warning in report.warnings)
    with pytest.raises(InputError, match="cycle"):
        import_tasks(site.ctx, "tareas", table("C", 'after = "D"') + table("D", 'after = "C"'))
    assert len(site.scheduler.list()) == 3


def test_an_imported_follower_runs_after_its_task_until_that_is_replaced(bench):
    text = table("B", 'after = "A"', '$ cat "$TAREAS_INPUT_FILE"') + table("A")
    would = import_tasks(bench.ctx, "tareas", text, trusted=True, dry_run=True).added
    assert (would[0].after_id, bench.scheduler.list()) == (would[1].id, [])
    follower, first = import_tasks(bench.ctx, "tareas", text, trusted=True).added
    bench.scheduler.resume(follower)
    bench.work(first)
    [run] = bench.scheduler.runs(follower)
    assert bench.resume(run).output == "Hello"
    assert import_tasks(bench.ctx, "tareas", text, trusted=True).warnings == []

    bench.scheduler.delete(first)
    again = import_tasks(bench.ctx, "tareas", text, trusted=True)
    assert f"tareas edit {follower.id[:8]} --after {again.added[0].id[:8]}" in again.warnings[-1]


def test_an_imported_follower_of_an_agents_task_is_said_to_run_untrusted(sqlite_site):
    sqlite_site.scheduler.call({"action": "create", "name": "A", "schedule": "manual", "prompt": "Go"})
    report = import_tasks(sqlite_site.ctx, "tareas", table("B", 'after = "A"'), trusted=True)
    assert 'It will run untrusted after "A"' in report.warnings[-1]


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("tareas", table("B", 'schedule = "daily"\nafter_on = "failure"'), "does nothing without after"),
        ("tareas", table("A") * 2 + table("B", 'after = "A"'), '2 tasks are named "A"'),
        ("tareas", table("A") + table("B", 'after = "C"'), 'no task matches "C".*\nNothing was imported'),
        ("openclaw", "\n", "it is empty"),
    ],
)
def test_a_file_that_cannot_be_read_in_one_way_adds_nothing(sqlite_site, format, text, cause):
    with pytest.raises(InputError, match=cause):
        import_tasks(sqlite_site.ctx, format, text)
    assert sqlite_site.scheduler.list() == []


def test_keywords_are_read_whatever_their_case_and_spaces(sqlite_site):
    job = {"schedule": {"kind": "cron", "expr": "0 9 * * *"}}
    quiet = job | {"payload": {"kind": "systemEvent", "text": "Go"}, "delivery": {"mode": " NONE "}}
    modelled = job | {"prompt": "Go", "model": "gpt-x", "provider": " OpenAI "}
    assert import_tasks(sqlite_site.ctx, "openclaw", json.dumps([quiet])).added[0].notify_on == "failure"
    assert import_tasks(sqlite_site.ctx, "hermes", json.dumps([modelled])).added[0].model == "openai:gpt-x"


def test_an_export_masks_secrets_by_their_form_and_nothing_that_only_resembles_one(sqlite_site):
    token, key = people.add(sqlite_site.ctx, "Ana", "admin").token, "ghp_" + "aB3" * 12
    plain = "sk-learn-model-training tareas_runs_finished_by_status_and_task https://me:$PASS@host"
    values = {
        "precheck": "psql postgres://me:hunter22@db/x",
        "variables": {"WHO": token, "A": plain.split()[0]},
    }
    sqlite_site.create(f"Bearer {token}. {plain}", name=f"curl {key}", **values)
    export = sqlite_site.scheduler.export_tasks()
    for secret in (token, key, "hunter22"):
        assert secret not in export.toml
    assert f"Bearer «masked». {plain}" in export.toml
    assert 'env = [\n    "WHO",\n]\nvariables.A' in export.toml
    assert import_tasks(sqlite_site.ctx, "tareas", export.toml).added == []


def test_the_routes_import_once_and_export_what_is_named(sqlite_site):
    asked = {"format": "crontab", "text": "0 9 * * * date\n@reboot true\n@daily uptime"}
    with serving(sqlite_site) as served, served.client(served.token) as client:

        def imported(**more):
            report = client.post("/api/import", json=asked | more).json()
            return [[(t["name"], t["trusted"]) for t in report[part]] for part in ("added", "existing")]

        for wrong in ({"format": "anacron"}, {"trusted": "yes"}, {"text": "@daily date\n61 * * * * date"}):
            assert client.post("/api/import", json=asked | wrong).status_code == 422
        assert imported(dry_run=True) == [[("date", False), ("uptime", False)], []]
        both = [("date", True), ("uptime", True)]
        assert [imported(trusted=True), imported()] == [[both, []], [[], both]]

        toml = client.get("/api/export", params={"task": "uptime"}).json()["toml"]
        assert [task["name"] for task in tomllib.loads(toml)["scheduler"]["tasks"]] == ["uptime"]
        assert client.get("/api/export").json()["toml"].count("[[scheduler.tasks]]") == 2
        assert client.get("/api/export", params={"task": "none"}).status_code == 404
