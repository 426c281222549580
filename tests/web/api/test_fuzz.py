import subprocess

from tests.support.site import BIN
from tests.support.web import ask_for_approval, serving

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(sqlite_site):
    for name in "ab":
        approval = ask_for_approval(sqlite_site, sqlite_site.create(name=name), "true")
    sqlite_site.scheduler.approve(approval.id, always=True)
    with serving(sqlite_site) as web:
        command = [BIN / "schemathesis", "run", f"{web.url}/openapi.json", "--checks", CHECKS]
        command += ["--header", f"Authorization: Bearer {web.token}", "--seed", "1", "--max-examples", "10"]
        # Without a beat, /healthz rightly answers 503.
        command += ["--phases", "examples,fuzzing", "--exclude-path", "/healthz", "--no-shrink"]
        command += ["--generation-database", "none", "--suppress-health-check", "all"]
        done = subprocess.run(
            command, env=sqlite_site.env, cwd=sqlite_site.folder, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 39" in done.stdout
