"""A variable that looks like a secret reaches its commands, and nobody else."""

import json
import tomllib
from dataclasses import replace

import psutil
import pytest

from tareas.errors import ForbiddenError, InputError
from tareas.operations.approvals import approvals
from tareas.operations.transfer import exporting
from tareas.operations.transfer.importing import import_tasks
from tareas.task.variables import masked
from tareas.text.masking import HIDDEN
from tareas_workers.terminal import command
from tests.support.web import serving
from tests.web.pages.visitor import Visitor

SECRET = "s3same-Street-77"
VARIABLES = {"PGPASSWORD": SECRET, "REGION": "eu", "SOURCE": f"postgres://me:{SECRET}x@db/shop"}
SHOWN = VARIABLES | {"PGPASSWORD": HIDDEN, "SOURCE": HIDDEN}


def stored(site):
    [(options,)] = site.sql("SELECT options FROM scheduled_tasks")
    return json.loads(options)["variables"]


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("PGPASSWORD", "abc", True),
        ("SSHPASS", "sesame", True),
        ("SECRET_KEY_BASE", SECRET, True),
        ("MYSQL_PWD", "sesame", True),
        ("ANY", "https://me:sesame@example.com/", True),
        *((name, SECRET, True) for name in ("REDISCLI_AUTH", "SMTP_PW", "DBPWD", "GH_PAT", "SLACK_WEBHOOK")),
        ("CONNECTION", "host=db password=sesame", True),
        ("FEED", f"https://example.com/?api_key={SECRET}", True),
        ("HEADER", f"Authorization: Bearer {SECRET}", True),
        ("USE_AUTH", "true", False),
        ("FEED", "https://example.com:8443/@me?sort_key=name", False),
        ("MAX_TOKENS", "100000", False),
        ("PATH", "/usr/bin:/bin", False),
    ],
)
def test_what_looks_like_a_secret(name, value, hidden):
    assert masked({name: value}) == {name: HIDDEN if hidden else value}


def test_an_imported_password_is_shown_nowhere(bench):
    bench.configure('[channels]\ndefault = "json://127.0.0.1:9/"')
    scheduler = bench.scheduler
    report = import_tasks(bench.ctx, "crontab", f'PGPASSWORD={SECRET}\n@daily echo "is $PGPASSWORD"')
    [task] = report.added
    run = bench.work(task)
    [request] = scheduler.approvals()
    assert f"PGPASSWORD={HIDDEN}" in request.variables
    scheduler.approve(request)
    done = bench.resume(run)
    assert done.output == f"is {HIDDEN}"
    edited = scheduler.call({"action": "edit", "id": task.id, "trusted": True})
    [for_trust] = scheduler.approvals()
    assert "PGPASSWORD" in for_trust.command and "PGPASSWORD" in str(bench.notices())
    seen = [report, request, done, edited, for_trust, bench.notices(), scheduler.list(), scheduler.get(task)]
    seen += [approvals.audit_trail(bench.ctx, limit=99), scheduler.export_tasks()]
    seen += [scheduler.call({"action": action, "id": task.id}) for action in ("show", "list")]
    assert [each for each in seen if SECRET in str(each)] == []


def test_a_request_that_a_release_stored_is_masked(bench):
    bench.work(bench.create("$ true", model="script", variables=VARIABLES))
    bench.sql("UPDATE approvals SET variables = replace(variables, :a, :b)", a="REGION=eu", b="A_PASSWORD=x")
    assert f"A_PASSWORD={HIDDEN}" in bench.scheduler.approvals()[0].variables


def test_a_mask_that_is_sent_back_keeps_the_value(sqlite_site):
    task = sqlite_site.create(variables=VARIABLES)
    assert task.variables == SHOWN
    sqlite_site.scheduler.edit(task, variables=SHOWN | {"REGION": "us"})
    assert stored(sqlite_site) == VARIABLES | {"REGION": "us"}
    with pytest.raises(InputError, match="Type the real one"):
        sqlite_site.scheduler.edit(task, variables={"RENAMED": HIDDEN})
    with pytest.raises(InputError, match="Type the real one"):
        sqlite_site.create(variables=SHOWN)


def test_the_editor_shows_the_mask_and_saves_the_value(sqlite_site):
    task = sqlite_site.create(variables=VARIABLES)
    with serving(sqlite_site) as served, served.client() as client:
        person = Visitor(client)
        assert SECRET not in person.open(f"/login?token={served.token}&next=/tasks/{task.id}").text
        page = person.open(f"/tasks/{task.id}/edit")
        assert HIDDEN in page.text and SECRET not in page.text
        lines = "\r\n".join(f"{name}={value}" for name, value in (SHOWN | {"REGION": "us"}).items())
        assert person.submit(page, f"/tasks/{task.id}/edit", variables=lines).status == 200
    assert stored(sqlite_site) == VARIABLES | {"REGION": "us"}


def test_only_an_admin_exports_the_secrets(sqlite_site):
    sqlite_site.create(f"Use {SECRET}", variables=VARIABLES)
    ctx, toml = sqlite_site.ctx, sqlite_site.scheduler.export_tasks(with_secrets=True).toml
    [entry] = tomllib.loads(toml)["scheduler"]["tasks"]
    assert (entry["variables"], entry["prompt"]) == (VARIABLES, f"Use {SECRET}")
    assert import_tasks(ctx, "tareas", toml).added == []
    for actor in (replace(ctx.actor, role="approver"), replace(ctx.actor, agent=True)):
        with pytest.raises(ForbiddenError):
            exporting.export(ctx.acting_as(actor), with_secrets=True)


@pytest.mark.parametrize("options", [{}, {"sandbox": True}, {"sandbox": True, "hosts": ["127.0.0.1:9"]}])
def test_no_value_travels_in_arguments(bench, monkeypatch, options):
    started, send = [], command.Process.send

    def look_and_send(process, *arguments):
        started.append(" ".join(psutil.Process(process.pid).cmdline()))
        send(process, *arguments)

    monkeypatch.setattr(command.Process, "send", look_and_send)
    monkeypatch.setenv("FROM_WORKER", SECRET)
    script = '$ test "$PGPASSWORD" = "$FROM_WORKER" && echo "$REGION"'
    task = bench.create(
        script, model="script", trusted=True, variables=VARIABLES, env=["FROM_WORKER"], **options
    )
    assert bench.work(task).output == "eu"
    [arguments] = started
    assert "_tareas_" in arguments and SECRET not in arguments and "REGION" not in arguments


@pytest.mark.parametrize("database", ["sqlite"])
@pytest.mark.parametrize(
    "lead",
    [f"PGPASSWORD={SECRET}", f"cd / && A='b c' PGPASSWORD='{SECRET}'", f'export PGPASSWORD="{SECRET}";'],
)
def test_a_password_on_a_crontab_line_reaches_only_its_command(bench, marker, lead):
    crontab = f"@daily {lead} printenv PGPASSWORD | tee {marker}"
    report = import_tasks(bench.ctx, "crontab", crontab, trusted=True)
    run = bench.work(report.added[0])
    assert marker.read_text() == f"{SECRET}\n"
    assert SECRET not in f"{report!r} {run!r}"
    assert not import_tasks(bench.ctx, "crontab", crontab).added
